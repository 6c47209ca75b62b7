"""A dataset that needs no download: characters drawn from the fonts that Matplotlib ships, each one a class."""

import unicodedata
from pathlib import Path

import matplotlib
import numpy as np
from matplotlib.ft2font import FT2Font
from PIL import Image, ImageDraw, ImageFont

from shotcast.research.pretraining.datasets.collection import Collection, last_sixth

SOURCE, VALIDATION, TARGET = 300, 50, 200
RENDERINGS = 32
_FONTS = (
    "DejaVuSans DejaVuSans-Bold DejaVuSans-Oblique DejaVuSansMono DejaVuSansMono-Bold DejaVuSerif DejaVuSerif-Bold "
    "DejaVuSerif-Italic STIXGeneral STIXGeneralBol"
)
_SIDE = 48  # of the upright drawing, from which renderings are sampled
_ALIKE = 0.9  # the correlation past which two characters count as the same shape


def render(size: int) -> Collection:
    rng = np.random.default_rng(0)
    paths = [Path(matplotlib.get_data_path(), "fonts", "ttf", f"{name}.ttf") for name in _FONTS.split()]
    fonts = [(ImageFont.truetype(path, _SIDE), FT2Font(str(path)).get_charmap()) for path in paths]
    codes = [code for code in sorted(fonts[0][1]) if _is_plain(chr(code)) and sum(code in has for _, has in fonts) >= 6]

    pixels, names = [], []
    shapes = np.zeros((0, 144))
    for code in rng.permutation(codes).tolist():
        shape = np.asarray(_draw(fonts[0][0], code).reduce(_SIDE // 12), float).ravel()
        shape = (shape - shape.mean()) / (12 * shape.std() + 1e-9)
        if (shapes @ shape).max(initial=0) > _ALIKE:
            continue
        shapes = np.vstack([shapes, shape])
        drawings = [_draw(font, code) for font, has in fonts if code in has]
        pixels += [_jitter(drawings[turn % len(drawings)], size, rng) for turn in range(RENDERINGS)]
        names.append(f"{chr(code)} U+{code:04X}")
        if len(names) == SOURCE + VALIDATION + TARGET:
            break
    labels = np.repeat(names, RENDERINGS)
    return Collection(
        pixels=np.stack(pixels)[..., None],
        labels=labels,
        held_out=last_sixth(labels),
        target=tuple(names[:TARGET]),
        validation=tuple(names[TARGET : TARGET + VALIDATION]),
        inverted=True,
    )


def _is_plain(character: str) -> bool:
    """A letter, digit or symbol with no accent, which does not reorder the text around it."""
    return (
        unicodedata.category(character) in {"Lu", "Ll", "Lo", "Nd", "Sm", "Sc", "So"}
        and not unicodedata.decomposition(character)
        and unicodedata.bidirectional(character) not in {"R", "AL", "AN"}
        and not "\u2500" <= character <= "\u259f"  # box drawing and blocks
        and not "\u2800" <= character <= "\u28ff"  # Braille, which would be a third of the classes
    )


def _draw(font: ImageFont.FreeTypeFont, code: int) -> Image.Image:
    """The character in light on dark, centred, with its longer side filling two thirds of the square."""
    page = Image.new("L", (3 * _SIDE, 3 * _SIDE))
    ImageDraw.Draw(page).text((1.5 * _SIDE, 1.5 * _SIDE), chr(code), fill=255, font=font, anchor="mm")
    left, top, right, bottom = page.getbbox() or (0, 0, 1, 1)
    x, y, reach = (left + right) / 2, (top + bottom) / 2, 0.75 * max(right - left, bottom - top)
    box = (x - reach, y - reach, x + reach, y + reach)
    return page.transform((_SIDE, _SIDE), Image.Transform.EXTENT, box, Image.Resampling.BILINEAR)


def _jitter(drawing: Image.Image, size: int, rng: np.random.Generator) -> np.ndarray:
    linear = (np.eye(2) + rng.uniform(-0.15, 0.15, (2, 2))) * _SIDE / (2 * size)
    offset = _SIDE * (0.5 + rng.uniform(-0.07, 0.07, 2)) - linear @ [size, size]
    affine = np.column_stack([linear, offset]).ravel().tolist()
    large = drawing.transform((2 * size, 2 * size), Image.Transform.AFFINE, affine, Image.Resampling.BILINEAR)
    return np.asarray(large.reduce(2))
