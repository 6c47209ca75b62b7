"""Texts in a script that the encoder's vocabulary lacks. They all get about the same features."""

from collections.abc import Mapping
from typing import Any

from shotcast.core.errors import InputError

MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
_FEWEST_TO_REFUSE = 5


def unread_rows(texts: Mapping[int, str], tokenizer: Any) -> set[int]:
    """The rows where most letters become the tokenizer's mark for what it does not know."""
    unknown = {tokenizer.token_to_id(mark) for mark in ("[UNK]", "<unk>")}

    def is_unread(text: str) -> bool:
        tokens = tokenizer.encode(text)
        letters = [sum(map(str.isalpha, text[start:end])) for start, end in tokens.offsets]
        return 2 * sum(n for n, token in zip(letters, tokens.ids, strict=True) if token in unknown) > sum(letters)

    return {row for row, text in texts.items() if not text.isascii() and is_unread(text)}


def check_script(name: str, unread: int, texts: int) -> None:
    if unread >= _FEWEST_TO_REFUSE and 2 * unread > texts:
        raise InputError(
            f"{name} cannot read the script of {unread:,} of these {texts:,} texts, so it cannot tell them apart. "
            f"Give one that can, such as --encoder {MULTILINGUAL}"
        )
