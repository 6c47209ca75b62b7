"""Whether two sets of features come from one encoder: the same weights, layer, prompt and preprocessing."""

from collections.abc import Iterator, Mapping
from typing import Any

from shotcast.core.caveats import Caveat, Kind
from shotcast.core.errors import InputError
from shotcast.data.provenance import TAPPED, Provenance

CALLERS = "the caller's"
"""All that is recorded of a `preprocess` function."""
# Settings that move features by rounding at most, or that libraries rename from one release to the next.
_INCIDENTAL = {"precision", "prompt", "anonymous", "image_processor_type", "processor_class"}


def check_same_encoder(fitted: Provenance, given: Provenance) -> list[Caveat]:
    """Refuse features that are known to come from another encoder, and give a caveat where that cannot be told."""
    if fitted.encoder is None and given.encoder is None:
        return []
    if given.encoder is None:
        return [_unchecked(f"The features do not name their encoder. They have to come from {fitted.encoder}.")]
    if fitted.encoder is None:
        return [_unchecked(f"The classifier's features did not name their encoder. It has to be {given.encoder}.")]
    if not _same_weights(fitted, given) or _layers(fitted) != _layers(given):
        remedy = "Give the tuned classifier's file as --encoder" if fitted.tuning else "Embed with the first"
        raise InputError(
            f"The classifier was fitted on features from {_describe(fitted)}, and these come from {_describe(given)}. "
            f"{remedy}, or fit again."
        )
    for what, then, now in _differences(fitted, given):
        raise InputError(
            f"The classifier was fitted on features from {fitted.encoder} with {what} {then!r}, and these have "
            f"{now!r}. Embed as it was fitted, or fit again."
        )
    return [
        _unchecked(f"It cannot be checked that these features come from the classifier's encoder: {doubt}.")
        for doubt in _doubts(fitted, given)
    ]


def known_to_differ(one: Provenance, other: Provenance) -> bool:
    if one.encoder is None or other.encoder is None:
        return False
    return not _same_weights(one, other) or _layers(one) != _layers(other) or any(_differences(one, other))


def prompt_of(origin: Provenance) -> str:
    """What stood before each text: the prompt that was asked for, or else the model's own."""
    preprocessing = origin.settings.get("preprocessing")
    return origin.settings.get("prompt", preprocessing.get("prompt", "") if isinstance(preprocessing, Mapping) else "")


def _unchecked(text: str) -> Caveat:
    return Caveat(Kind.ENCODER_UNCHECKED, text)


def _layers(origin: Provenance) -> object:
    """Asking for inner layers gives the last one alone, where a model has no others."""
    return origin.taps or (None if origin.layer == TAPPED else origin.layer)


def _same_weights(fitted: Provenance, given: Provenance) -> bool:
    """The revision identifies the weights wherever they have moved. A folder's may have a second part, after a "+"."""
    if fitted.tuning != given.tuning:
        return False
    if not (fitted.revision and given.revision):
        return fitted.encoder == given.encoder
    return all(a == b for a, b in zip(fitted.revision.split("+"), given.revision.split("+"), strict=False))


def _differences(fitted: Provenance, given: Provenance) -> Iterator[tuple[str, Any, Any]]:
    if fitted.modality and given.modality and fitted.modality != given.modality:
        return  # CLIP and its kin put texts and images in one space, each through preprocessing of its own
    if prompt_of(fitted) != prompt_of(given):
        yield "the prompt", prompt_of(fitted), prompt_of(given)
    yield from _unequal(fitted.settings, given.settings)


def _unequal(then: Mapping[str, Any], now: Mapping[str, Any]) -> Iterator[tuple[str, Any, Any]]:
    """Only what both record is compared, so that a release may record more than the one before."""
    for name in then:
        if name not in now or name in _INCIDENTAL:
            continue
        if isinstance(then[name], Mapping) and isinstance(now[name], Mapping):
            yield from _unequal(then[name], now[name])
        elif then[name] != now[name]:
            yield name, then[name], now[name]


def _doubts(fitted: Provenance, given: Provenance) -> Iterator[str]:
    if fitted.settings.get("anonymous") or given.settings.get("anonymous") or "<lambda>" in str(fitted.encoder):
        yield f"{fitted.encoder} is a name that other functions may share"
    if fitted.settings.get("preprocessing") == CALLERS:
        yield "`preprocess` has to be the function that it was then"
    if fitted.revision and given.revision and fitted.revision != given.revision:
        yield "the digest of one of them leaves out some of the folder's files"


def _describe(origin: Provenance) -> str:
    parts = [part.removeprefix("sha256:")[:10] for part in (origin.revision or "").split("+")]
    revision = f" at revision {'+'.join(parts)}" if origin.revision else ""
    tuned = f", tuned to {origin.tuning[:10]}" if origin.tuning else ""
    layer = " + ".join(name for name, _ in origin.taps) or origin.layer
    return f"{origin.encoder}{revision}{tuned}" + (f", layer {layer}" if layer else "")
