"""Fitting a block's heads and scoring its queries, in large matrix products under a memory budget."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from shotcast.core.backend import Array, beside, cast, in_parallel, namespace, on_host, row_slices, take_rows, to_host
from shotcast.core.results import Progress
from shotcast.data.embeddings import Embeddings
from shotcast.learning.heads import Head
from shotcast.learning.learner import Learner
from shotcast.learning.sample import Sample
from shotcast.research.episodes.design import Design
from shotcast.research.episodes.prepared import Prepared
from shotcast.research.episodes.sampling import Block, blocks

HOST_CELLS = 1 << 20  # numbers in one step's largest array: near the cache's size, yet few steps to hold the GIL
DEVICE_CELLS = 1 << 27

Leads: TypeAlias = tuple[tuple[slice, slice], np.ndarray | None, Array]


@dataclass(frozen=True, eq=False)
class Scores:
    """How a block went. A query's weight is its share of its episode's class-balanced accuracy."""

    block: Block
    slot_weights: np.ndarray
    """[episodes, ways] 1 / ways, unless groups that span classes have left a class without a query."""
    slot_accuracy: np.ndarray
    """[episodes, ways]"""
    query_weights: np.ndarray
    """[lanes, window], summed over the rounds."""
    query_hits: np.ndarray
    """[lanes, window] The part of that weight that was labelled correctly."""
    confusions: np.ndarray
    """Rows of (lane, the lane that it was taken for, the share of its queries summed over episodes)."""

    @property
    def accuracy(self) -> np.ndarray:
        return (self.slot_weights * self.slot_accuracy).sum(axis=1)


def score(
    embeddings: Embeddings,
    design: Design,
    learner: Learner,
    *,
    split_ties: bool = True,
    confusions: bool = False,
    progress: Progress | None = None,
    rows: Prepared | None = None,
) -> Iterator[Scores]:
    """Each block's scores, in order. A tie is shared evenly among the tied classes, or else is an error."""
    prepared = rows or Prepared(embeddings, learner)
    done = 0
    for scores in in_parallel(
        lambda block: _score_block(block, prepared, learner.head, split_ties, confusions),
        blocks(design),
        embeddings.features,
    ):
        done += len(scores.block.members)
        if progress:
            progress(done, design.episodes)
        yield scores


def episode_errors(
    embeddings: Embeddings, design: Design, learner: Learner, *, progress: Progress | None = None
) -> np.ndarray:
    """Each episode's class-balanced error, with ties counted as errors."""
    scored = score(embeddings, design, learner, split_ties=False, progress=progress)
    return np.clip(1 - np.concatenate([scores.accuracy for scores in scored]), 0, 1)


def _score_block(block: Block, rows: Prepared, head: Head, split_ties: bool, confusions: bool) -> Scores:
    lanes, depth, width = block.asked.shape
    slots = block.members, block.rounds[:, None]
    queries = np.einsum("lrw->lr", block.asked.view(np.uint8), dtype=np.int32)
    slot_weights = (queries[slots] > 0) / np.count_nonzero(queries[slots], axis=1, keepdims=True)
    weight = np.zeros((lanes, depth), np.float32)
    weight[slots] = slot_weights / np.maximum(queries[slots], 1)

    hits, query_weights, query_hits = np.zeros((lanes, depth)), np.zeros((lanes, width)), np.zeros((lanes, width))
    confused = [np.zeros((0, 3))]
    for part, rivals, leads in (_leads if head.rule.fit_batch else _leads_one_by_one)(block, rows, head):
        xp = namespace(leads)
        asked, share = beside(block.asked[part], leads), beside(weight[part][:, None], leads)
        lead = xp.max(leads, axis=1)
        credit = cast((lead < 0) & asked, "float32")
        tied = (lead == 0) & asked
        if split_ties and xp.any(tied):
            credit += tied / (1 + xp.sum(leads == 0, axis=1, dtype=xp.float32))
        hits[part] = to_host(credit @ xp.ones_like(credit[0, 0]))
        query_weights[part[0]] += to_host(share @ cast(asked, "float32"))[:, 0]
        query_hits[part[0]] += to_host(share @ credit)[:, 0]
        if confusions:
            winners = (leads == lead[:, None]) & (asked & (lead > 0))[:, None]
            lost = to_host(cast(winners, "float32") @ xp.ones_like(credit[0, 0]))
            lane, rival, turn = np.nonzero(lost)
            shares = lost[lane, rival, turn] / queries[part][lane, turn]
            taken_for = rival if rivals is None else rivals[lane, rival, turn]
            confused.append(np.column_stack([part[0].start + lane, taken_for, shares]))
    accuracy = hits[slots] / np.maximum(queries[slots], 1)
    return Scores(block, slot_weights, accuracy, query_weights, query_hits, np.concatenate(confused))


def _leads(block: Block, rows: Prepared, head: Head) -> Iterator[Leads]:
    """How far each rival class's score is ahead of the query's own class's.

    Yields a slice of (lanes, rounds), the rivals' lanes [lanes, rivals, rounds] (None for every lane, in order), and
    the leads [lanes, rivals, rounds, window].
    """
    xp = namespace(rows.features)
    cells = HOST_CELLS if on_host(rows.features) else DEVICE_CELLS
    (lanes, depth, width), ways, p = block.asked.shape, block.members.shape[1], rows.dimensions
    for turns in row_slices(depth, max(lanes * p // 8, ways * width // 2), cells):
        episodes = slice(*np.searchsorted(block.rounds, [turns.start, turns.stop]))
        members, rounds = block.members[episodes], block.rounds[episodes, None] - turns.start
        weights, bias = _fit(block.support_rows[episodes], rows, head, cells)
        deep = turns.stop - turns.start

        if ways == lanes:  # every query meets every head, so one product serves many lanes
            weights, bias = xp.reshape(weights, (-1, p)), bias[..., None, None]
            for some in row_slices(lanes, width, max(cells // (ways * deep), min(512, 16 * cells // p))):
                scores = weights @ xp.reshape(rows[block.window_rows[some]], (-1, p)).mT
                scores = xp.permute_dims(xp.reshape(scores, (deep, ways, -1, width)), (2, 1, 0, 3))
                scores += xp.permute_dims(bias, (2, 1, 0, 3))
                own = beside(np.arange(some.stop - some.start), scores)
                scores -= scores[own, own + some.start][:, None]
                scores[own, own + some.start] = -xp.inf
                yield (some, turns), None, scores
            continue

        # A lane that sits a round out borrows slot 0, and asks nothing.
        slot = np.zeros((lanes, 1, deep), np.intp)
        slot[members, 0, rounds] = np.arange(members.size).reshape(members.shape)
        weights, bias = xp.reshape(weights, (-1, p)), xp.reshape(bias, (-1,))
        for some in row_slices(lanes, max(ways * deep * max(p, width), width * p), cells):
            others = slot[some] - slot[some] % ways + (slot[some] + np.arange(1, ways)[:, None]) % ways
            gaps = take_rows(weights, others)
            gaps -= take_rows(weights, slot[some])
            scores = xp.reshape(gaps, (len(others), -1, p)) @ rows[block.window_rows[some]].mT
            scores = xp.reshape(scores, (*others.shape, width))
            scores += (take_rows(bias, others) - take_rows(bias, slot[some]))[..., None]
            yield (some, turns), members.ravel()[others], scores


def _leads_one_by_one(block: Block, rows: Prepared, head: Head) -> Iterator[Leads]:
    """The same for a head that is not linear, or fits no batch: an episode at a time, on the host."""
    ways, shots = block.support_rows.shape[1:]
    codes = np.repeat(np.arange(ways), shots)
    for lanes, turn, support in zip(block.members, block.rounds, block.support_rows, strict=True):
        sample = Sample.of(to_host(rows[support.ravel()]), np.arange(len(codes)), codes)
        function = head.rule.fit(sample, head.alpha).function
        for own, lane in enumerate(lanes):
            scores = function(to_host(rows[block.window_rows[lane]]).astype(np.float64))
            leads = np.delete(scores - scores[:, [own]], own, axis=1).T[None, :, None]
            yield (slice(lane, lane + 1), slice(turn, turn + 1)), np.delete(lanes, own)[None, :, None], leads


def _fit(support: np.ndarray, rows: Prepared, head: Head, cells: int) -> tuple[Array, Array]:
    episodes, ways, shots = support.shape
    fit_batch, cells = head.rule.fit_batch, cells * head.rule.batch_scale
    assert fit_batch is not None
    fits = [
        fit_batch(rows[support[part].reshape(-1, ways * shots)], ways, head.alpha)
        for part in row_slices(episodes, ways * shots * rows.dimensions, cells)
    ]
    xp = namespace(rows.features)
    return xp.concat([weights for weights, _ in fits]), xp.concat([bias for _, bias in fits])
