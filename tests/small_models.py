"""Tiny models with random weights, saved as their libraries save real ones, and examples for them."""

import csv

import numpy as np
from PIL import Image

WORDS = ["my", "card", "is", "lost", "late", "where", "cash", "fee", "why", "the", "top", "up"]
SIZES = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 24}
MAX_TOKENS = 12


def sentences(number=18):
    rng = np.random.default_rng(0)
    return [" ".join([WORDS[n % 12], *rng.choice(WORDS, n % 5 + 1)]) for n in range(number)]


def questions(rows, seed):
    """The class is whether "lost" comes before "card", which a mean over untrained tokens hardly shows."""
    rng, others = np.random.default_rng(seed), [word for word in WORDS if word not in ("lost", "card")]
    first = rng.random(rows) < 0.5
    texts = [" ".join([*("lost", "card")[:: 1 if each else -1], *rng.choice(others, 6)]) for each in first]
    return texts, np.where(first, "lost", "found").tolist()


def write_table(path, texts):
    with open(path, "w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([("text", "intent"), *((text, "abc"[n % 3]) for n, text in enumerate(texts))])
    return path


def write_photos(root, per_class=3):
    rng = np.random.default_rng(0)
    for shade, name in enumerate(("cat", "dog", "éland")):
        (root / name).mkdir(parents=True)
        for number in range(per_class):
            pixels = rng.integers(0, 60, (36 + 4 * number, 40, 3), np.uint8)
            pixels[..., shade] += 150
            Image.fromarray(pixels).save(root / name / f"{number}.png")
    return root


def word_tokenizer():
    import tokenizers

    words = {word: place for place, word in enumerate(["[PAD]", "[UNK]", *WORDS])}
    core = tokenizers.Tokenizer(tokenizers.models.WordLevel(words, "[UNK]"))
    core.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    return core


def _tokenizer(side):
    from transformers import PreTrainedTokenizerFast

    special = {"pad_token": "[PAD]", "unk_token": "[UNK]"}
    return PreTrainedTokenizerFast(
        tokenizer_object=word_tokenizer(), padding_side=side, model_max_length=MAX_TOKENS, **special
    )


def save_timm(folder, seed=0):
    import timm
    import torch
    from timm.models._hub import save_for_hf

    torch.manual_seed(seed)
    model = timm.create_model("test_resnet", pretrained_cfg_overlay={"input_size": (3, 32, 32)})
    for weight in model.parameters():  # timm starts each block's last scale at zero, which would hide the blocks
        weight.data += 0.05 * torch.randn_like(weight)
    save_for_hf(model, folder, safe_serialization=True)
    return folder


def save_transformers(folder, kind, side="right", depth=2):
    import torch
    import transformers as hf

    torch.manual_seed(0)
    sizes = SIZES | {"num_hidden_layers": depth}
    text, vision = {"vocab_size": 14, **sizes}, {"image_size": 32, "patch_size": 8, **sizes}
    t5 = {"vocab_size": 14, "d_model": 16, "d_kv": 8, "d_ff": 24, "num_layers": 1, "num_heads": 2}
    build = {
        "bert": lambda: hf.BertForMaskedLM(hf.BertConfig(**text)),
        "gpt2": lambda: hf.GPT2Model(hf.GPT2Config(vocab_size=14, n_embd=16, n_layer=2, n_head=2)),
        "t5": lambda: hf.T5Model(hf.T5Config(**t5)),
        "t5 encoder": lambda: hf.T5EncoderModel(hf.T5Config(**t5)),
        "dpr questions": lambda: hf.DPRQuestionEncoder(hf.DPRConfig(**text)),
        "dpr passages": lambda: hf.DPRContextEncoder(hf.DPRConfig(**text)),
        "mamba": lambda: hf.MambaForCausalLM(hf.MambaConfig(vocab_size=14, hidden_size=16, num_hidden_layers=1)),
        "xlnet": lambda: hf.XLNetModel(hf.XLNetConfig(vocab_size=14, d_model=16, n_layer=2, n_head=2, d_inner=24)),
        "clip texts": lambda: hf.CLIPTextModel(hf.CLIPTextConfig(**text)),
        "clip projected texts": lambda: hf.CLIPTextModelWithProjection(hf.CLIPTextConfig(projection_dim=8, **text)),
        "clip projected": lambda: hf.CLIPVisionModelWithProjection(hf.CLIPVisionConfig(projection_dim=8, **vision)),
        "vit": lambda: hf.ViTForImageClassification(hf.ViTConfig(**vision)),
        "dinov2": lambda: hf.Dinov2Model(hf.Dinov2Config(**vision)),
        "resnet": lambda: hf.ResNetModel(hf.ResNetConfig(embedding_size=8, hidden_sizes=[8, 16], depths=[1, 1])),
        "clip": lambda: hf.CLIPModel(hf.CLIPConfig(text_config=text, vision_config=vision, projection_dim=8)),
    }
    build[kind]().save_pretrained(folder)
    if kind not in ("vit", "dinov2", "resnet"):
        _tokenizer(side).save_pretrained(folder)
    if kind in ("vit", "dinov2", "resnet", "clip", "clip projected"):
        hf.ViTImageProcessor(size={"height": 32, "width": 32}).save_pretrained(folder)
    return folder


def save_sentence_model(folder, side="right", depth=2, width=None):
    """With a `width`, its last layer keeps only that many numbers."""
    from sentence_transformers import SentenceTransformer
    from sentence_transformers.sentence_transformer.modules import Dense

    plain = save_transformers(folder.with_name(f"{folder.name}-plain"), "bert", side, depth)
    model = SentenceTransformer(str(plain), prompts={"query": "why "}, default_prompt_name="query")
    if width:
        model.append(Dense(SIZES["hidden_size"], width))
    model.save(str(folder), create_model_card=False)
    return folder
