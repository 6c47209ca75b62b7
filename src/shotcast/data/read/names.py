"""The names that people give to columns, arrays and folders."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import lru_cache

from shotcast.core.errors import listing

FEATURES = (
    "features",
    "feature",
    "embeddings",
    "embedding",
    "embeds",
    "embs",
    "emb",
    "feats",
    "vectors",
    "vector",
    "x",
)
# The first of these that a file has decides, so `label` wins over `category`, and either over a coordinate `y`.
LABELS = (
    ("label", "labels"),
    (
        *("class", "category", "intent", "target", "targets", "categories", "intents"),
        *("label_text", "label_name", "class_name", "class_label", "category_name"),
    ),
    ("label_id", "label_ids", "class_id", "class_ids", "category_id", "y", "ys"),
    ("tags", "choice"),
)
ANY_LABEL = sum(LABELS, ())
CLASS_NAMES = ("class_names", "classes", "label_names", "target_names")
IDS = ("id", "ids", "row_id", "sample_id", "example_id", "uid", "uuid")
TEXTS = (
    *("text", "texts", "sentence", "sentences", "question", "utterance", "query", "content", "body", "message"),
    *("review", "comment", "document", "caption", "description"),
)
IMAGES = (
    *("path", "paths", "file", "files", "filename", "filenames", "file_name", "filepath", "file_path"),
    *("image", "images", "img", "image_path", "image_paths", "img_path", "photo"),
)
KNOWN = frozenset((*FEATURES, *ANY_LABEL, *IDS, *TEXTS, *IMAGES))

# Each of these is matched against a whole plain name.
GROUP = r"(group|patient|speaker|video|subject|user|author|session|participant|recording)(s|_?ids?|_name)?"
BOOKKEEPING = (
    r"unnamed_.*|(index_)?level_\d+|(.+_)?(ids?|idx|index|uu?id|key|fold|split|timestamp)|"
    rf"(row|line)(_?(no|num|number|names?))?|no|nr|{GROUP}|"
)
MAYBE_MEASURED = r"(?!row_|line_|sample_).+_(index|key|fold|split)"
ANSWERS = r"(.+_)?(label|class|target|category|one_?hot|pred(iction|icted)?|proba?|probabilit(y|ie)|logit)s?(_.+|\d+)?"
EMBEDDING = r"(.+_)?(emb(ed|edding)?|feat(ure)?|vec(tor)?|dim)s?_?\d+"
TOKENS = r"(.+_)?(mask|tokens?|offsets?|offset_mapping)"
SPLIT = r"train|training|val|valid|validation|dev|test|testing|unlabell?ed"
TEST = r"test(ing)?\d*"
NO_CLASS = r"unlabell?ed|unsup(ervised)?"
MADE_UP = r"(arr|column)_\d+"


@lru_cache(maxsize=1 << 16)
def plain_name(name: str) -> str:
    """One spelling for "File Name", "fileName" and " file-name "."""
    return re.sub(r"[\W_]+", "_", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).casefold()).strip("_")


def like(name: str, *patterns: str) -> bool:
    return any(re.fullmatch(pattern, plain_name(name)) for pattern in patterns)


def splits(name: str) -> set[str]:
    """The words such as "train" in a name."""
    return {word for word in plain_name(name).split("_") if like(word.rstrip("0123456789"), SPLIT)}


def split_of(name: str) -> str:
    return "_".join(sorted(splits(name)))


def are_splits(names: Sequence[str]) -> bool:
    """`train_images` and `test_images` are; `freight_train` and `night_train` are not."""
    return (
        all(map(splits, names))
        and len({frozenset(set(plain_name(name).split("_")) - splits(name)) for name in names}) == 1
    )


def series(names: Iterable[str]) -> list[list[str]]:
    """The runs of names such as emb_0, emb_1, emb_2, each in the order of its numbers."""
    stems = defaultdict(list)
    for name in names:
        stems[re.sub(r"\d+", "#", plain_name(name))].append(name)
    runs = [members for stem, members in stems.items() if "#" in stem and len(members) > 1]
    return [sorted(run, key=lambda name: [int(digits[:18]) for digits in re.findall(r"\d+", name)]) for run in runs]


def numbered(names: Iterable[str]) -> list[str]:
    return [name for members in series(names) for name in members]


def among(expected: Iterable[str], names: Iterable[str]) -> dict[str, str]:
    """Each expected name that is there, with the spelling that it has there."""
    spelt = {name: name for name in names}
    spelt = {plain_name(name): name for name in spelt} | spelt
    found = {name: spelt.get(name, spelt.get(plain_name(name))) for name in expected}
    return {name: spelling for name, spelling in found.items() if spelling}


def quoted(names: Iterable[str], most: int = 8) -> str:
    """Names for a message, with each long series as its two ends."""
    names = list(names)
    runs = [run for run in series(names) if len(run) > 2]
    members = {name for run in runs for name in run}
    parts = [repr(name) for name in names if name not in members] + [f"{run[0]!r} to {run[-1]!r}" for run in runs]
    return listing(parts, most) or "none"
