"""Tuning an encoder until its classes collapse: each row is pulled to its class's mean, and away from the others.

The means come from a bank of every row's latest features, so there are no pairs, and cost and memory are linear in
the rows.
"""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from shotcast.core.errors import InputError
from shotcast.core.results import Progress
from shotcast.data.modality import Modality, modality_of
from shotcast.data.rows import Rows
from shotcast.encoding.batches import batches, token_counts
from shotcast.encoding.encoder import FINAL, Encoder, Options
from shotcast.encoding.forward import device_for, explained, moved
from shotcast.encoding.models import as_model
from shotcast.encoding.models import tuned_model as tuned_model
from shotcast.encoding.pipeline import encode
from shotcast.encoding.tuned import Tuned as Tuned
from shotcast.encoding.tuned import check_tunable as check_tunable
from shotcast.encoding.tuned import copied, row_keys

_EPOCHS, _FEWEST_STEPS, _ROWS_A_STEP = 8, 40, 16
_RATE, _WARM_UP = 1e-4, 0.1
_SHARPNESS = 10.0
_WORDS_DROPPED = 0.1


def tune(
    examples: Rows,
    targets: np.ndarray,
    encoder: Any,
    options: Options,
    *,
    several: bool = False,
    seed: int = 0,
    progress: Progress | None = None,
) -> Tuned:
    """Tune a copy of the encoder on these texts or pictures.

    `targets` is rows x classes: one-hot, or with `several`, 0 or 1 for each tag and NaN where that is not known.
    `options.batch_size` limits the rows that are in memory at once, and does not change the result.
    """
    modality = modality_of(examples.provenance.modality)
    model = as_model(encoder, modality, options)
    check_tunable(model)
    if targets.ndim != 2 or len(targets) != len(examples):
        raise InputError(f"The targets have shape {targets.shape}. Give a row for each of {len(examples):,} examples.")
    frozen = encode(examples, model, [FINAL], options)
    values, targets = examples.without(list(frozen.left_out)).values, np.delete(targets, list(frozen.left_out), axis=0)
    targets = targets[:, (targets == 1).any(axis=0) & (targets == 0).any(axis=0)]  # a mean needs rows
    if not targets.size:
        raise InputError("Tuning needs rows that differ in their labels. Label more rows, or leave out --tune.")
    import torch

    rng, device = np.random.default_rng(seed), device_for(model, options)
    with torch.inference_mode(False), torch.enable_grad(), explained(model, device, options.batch_size or _ROWS_A_STEP):
        student = copied(model.load())
        # Evaluation mode keeps batch norm's statistics, and draws nothing from torch's generator.
        weights = _trainable(student.module.to(device, torch.float32).eval())
        optimizer = torch.optim.AdamW(weights.values(), _RATE, fused=True)
        bank = _Bank(torch.tensor(frozen.layers[FINAL].values, device=device), torch.tensor(targets).float().to(device))
        sizes = np.array([len(value) if modality.has_tokens else 1 for value in values])
        steps = list(_steps(sizes, rng))
        for step, rows in enumerate(steps):
            warm, left = (step + 1) / (_WARM_UP * len(steps)), (1 - step / len(steps)) / (1 - _WARM_UP)
            optimizer.param_groups[0]["lr"] = _RATE * min(warm, left, 1)
            shown = {row: _thinned(values[row], rng) if modality.has_tokens else values[row] for row in rows}
            means = bank.means()
            for some, batch in _prepared(modality, shown, student, device.type, options.batch_size):
                features = torch.nn.functional.normalize(student.forward(moved(batch, device)))
                loss = (_tags_loss if several else _classes_loss)(features, bank.targets[some], *means)
                (loss / len(rows)).backward()
                bank.write(some, features.detach())
            torch.nn.utils.clip_grad_norm_(weights.values(), 1.0)
            optimizer.step()
            optimizer.zero_grad()
            if progress:
                progress(step + 1, len(steps))

    # Half precision halves the file, and its rounding is far smaller than what tuning changed.
    used = {name: weight for name, weight in weights.items() if weight in optimizer.state}
    changed = {name: weight.detach().half().contiguous().cpu().numpy() for name, weight in used.items()}
    if not all(np.isfinite(weight).all() for weight in changed.values()):
        raise InputError(f"Tuning {model.name} diverged. Choose another encoder, or leave out --tune.")
    keys, earlier = row_keys(modality, values), model.tuned or Tuned({}, np.empty(0, np.uint64))
    return Tuned(earlier.weights | changed, np.union1d(earlier.keys, keys))


class _Bank:
    """Every row's latest features at length one, with their sums over the rows that have and that lack each label."""

    def __init__(self, features: Any, targets: Any) -> None:
        import torch

        self.features, self.targets = torch.nn.functional.normalize(features), targets
        self._sides = torch.stack([targets.T == 1, targets.T == 0]).float()
        self._sums, self._counts = self._sides @ self.features, self._sides.sum(dim=2, keepdim=True)

    def write(self, rows: list[int], features: Any) -> None:
        self._sums += self._sides[:, :, rows] @ (features - self.features[rows])
        self.features[rows] = features

    def means(self) -> Any:
        """For each label, the mean of the rows that have it; and then that of the rows that lack it."""
        return self._sums / self._counts


def _classes_loss(features: Any, targets: Any, own: Any, _others: Any) -> Any:
    """(1 - cos to the row's own class's centre)^2, plus the mean over the other classes of (cos to theirs)^2.

    A softmax stops pulling once a row is on the right side. This goes on until the classes have collapsed.
    """
    import torch

    # Many encoders put all rows in a narrow cone, where the means give no direction to pull in. So the centres keep
    # only as much of what they share as leaves them at right angles, on average.
    rivals, shared = len(own) - 1, own.mean(dim=0)
    kept = ((own - shared).square().sum(dim=1).mean() / rivals).sqrt() / shared.norm().clamp(min=1e-12)
    centres = torch.nn.functional.normalize(own - shared + kept.clamp(max=1) * shared)
    return ((features @ centres.T - targets) ** 2 * (targets + (1 - targets) / rivals)).sum()


def _tags_loss(features: Any, targets: Any, own: Any, others: Any) -> Any:
    """A row cannot sit on the means of all its tags, so each only asks for its side of the plane between two means."""
    import torch

    directions = torch.nn.functional.normalize(own - others)
    logits = _SHARPNESS * (features @ directions.T - ((own + others) / 2 * directions).sum(dim=1))
    losses = torch.nn.functional.binary_cross_entropy_with_logits(logits, targets.nan_to_num(), reduction="none")
    return (losses * ~targets.isnan()).sum()


def _trainable(module: Any) -> dict[str, Any]:
    """All weights but the tables of tokens: few of their rows would move, away from the words that are like them."""
    import torch

    module.requires_grad_(True)
    tables = [part for part in module.modules() if isinstance(part, torch.nn.Embedding)]
    for table in tables:
        table.requires_grad_(False)
    return {name: weight for name, weight in module.named_parameters() if weight.requires_grad}


def _steps(sizes: np.ndarray, rng: np.random.Generator) -> Iterator[list[int]]:
    """Each step's rows. They are of about one size, so that little of a batch is padding."""
    an_epoch = math.ceil(len(sizes) / _ROWS_A_STEP)
    for _ in range(max(_EPOCHS, math.ceil(_FEWEST_STEPS / an_epoch))):
        parts = np.array_split(np.argsort(sizes * rng.lognormal(0, 0.15, len(sizes))), an_epoch)
        yield from (parts[part].tolist() for part in rng.permutation(an_epoch))


def _thinned(text: str, rng: np.random.Generator) -> str:
    """Without some of its words, so that no single one decides a row's class."""
    return " ".join(word for word in text.split() if rng.random() >= _WORDS_DROPPED) or text


def _prepared(
    modality: Modality, examples: dict[int, Any], encoder: Encoder, device: str, size: int | None
) -> Iterator[tuple[list[int], Any]]:
    """Texts go by their length in tokens, except to sentence-transformers, which pads them."""
    tokens = (
        {}
        if encoder.settings["library"] == "sentence-transformers"
        else token_counts(examples, list(examples), encoder)
    )
    for prepared in batches(modality, examples, tokens, encoder, device, size):
        yield from prepared.batches
