"""A project's features. Each chunk is a file, and brings its rows' groups and their turns in the reserve."""

import json
import secrets
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from shotcast.core.caveats import Caveat, gathered
from shotcast.core.containers import read_versioned, write_versioned
from shotcast.core.versions import Format
from shotcast.data.dataset import Dataset
from shotcast.data.features import Features
from shotcast.data.provenance import read_provenance
from shotcast.data.split import split_of
from shotcast.data.split.reserve import SHARE
from shotcast.data.task import Task
from shotcast.measuring.changes import Change, change_between
from shotcast.project.store import Store

CHUNK = Format("shotcast-project-features")
_PER_ROW = ("numbers", "groups", "turns", "tuned_on")


@dataclass(frozen=True, eq=False)
class Embedded:
    """The rows that have features, with no labels. Each array has a value for each row of `data`."""

    data: Dataset
    numbers: np.ndarray
    """In the project."""
    batches: np.ndarray
    groups: np.ndarray
    """The number of the group's first row, as it was when the row came."""
    turns: np.ndarray
    """Between 0 and 1, and the same throughout a group. The lowest third are the reserve."""
    positions: np.ndarray
    """For each number in the project, its row here, or -1."""

    @property
    def reserved(self) -> np.ndarray:
        return self.turns < SHARE

    def rows(self, numbers: Sequence[int] | np.ndarray) -> np.ndarray:
        """Of those that are embedded."""
        found = np.asarray(numbers, np.intp)
        found = self.positions[found[found < len(self.positions)]]
        return found[found >= 0]

    def has(self, number: int) -> bool:
        return number < len(self.positions) and self.positions[number] >= 0


def load_embedded(store: Store, more: dict[str, np.ndarray] | None = None) -> Embedded | None:
    """Features stay in their files until they are read. `more` is a chunk that is not stored yet."""
    with store.reading():
        chunks = []
        for file in store.column("SELECT file FROM chunks ORDER BY chunk"):
            with read_versioned(store.folder / file, CHUNK, mapped=True) as (arrays, _):
                chunks.append({name: arrays[name] for name in ("features", *_PER_ROW)})
        if not (chunks := [*chunks, more] if more else chunks):
            return None
        numbers, groups, turns, tuned_on = (np.concatenate([each[name] for each in chunks]) for name in _PER_ROW)
        batches, ids, examples, names = (
            np.array(store.column(f"SELECT {name} FROM rows ORDER BY row"), object)[numbers]
            for name in ("batch", "id", "example", "group_name")
        )
        notes = (Caveat(*each) for stored in store.column("SELECT caveats FROM batches") for each in json.loads(stored))
        columns = store.setting("columns")
        data = Dataset(
            features=Features(tuple(each["features"] for each in chunks)),
            task=Task(),
            labels=np.zeros(len(numbers), np.intp),
            known=np.zeros(len(numbers), bool),
            roles=np.zeros(len(numbers), np.uint8),
            ids=ids,
            group_names=names if any(name is not None for name in names) else None,
            examples=tuple(text or "" for text in examples) if any(examples) else None,
            tuned_on=tuned_on.astype(bool) if tuned_on.any() else None,
            repeats=store.setting("repeats", False),
            columns=columns and tuple(columns),
            provenance=read_provenance(store.setting("provenance")),
            caveats=gathered(*notes),
        )
    positions = np.full(numbers.max() + 1, -1)
    positions[numbers] = np.arange(len(numbers))
    return Embedded(data, numbers, batches.astype(np.intp), groups, turns, positions)


def add_chunk(
    store: Store,
    batch: int,
    numbers: np.ndarray,
    features: np.ndarray,
    tuned_on: np.ndarray | None,
    also: Callable[[], None] = lambda: None,
) -> None:
    """The file is whole before the one transaction that names it, in which `also` runs too."""
    rng = np.random.default_rng([store.setting("seed"), batch, int(numbers[0]), len(numbers)])
    chunk = {"features": features, "numbers": numbers, "groups": numbers, "turns": rng.random(len(numbers))}
    chunk["tuned_on"] = np.zeros(len(numbers), bool) if tuned_on is None else tuned_on
    both = load_embedded(store, chunk)
    assert both is not None
    start = len(both.data) - len(numbers)
    # A row that copies an earlier one joins its group and its side.
    split = split_of(both.data)
    first, turns = split.groups[start:], both.turns.copy()
    turns[split.tuned_on] = 1.0  # what the encoder was tuned on can measure nothing
    chunk["groups"], chunk["turns"] = both.groups[first], turns[first]
    both = replace(both, groups=np.append(both.groups[:start], chunk["groups"]))
    both = replace(both, turns=np.append(both.turns[:start], chunk["turns"]))

    is_traffic, traffic = store.run("SELECT is_traffic, traffic FROM batches WHERE batch = ?", batch)[0]
    change = _change(store, both, batch, rng) if is_traffic and traffic is None else None
    traffic = store.traffic + bool(change and change.drifted) if change else traffic
    file = f"features/{batch}-{secrets.token_hex(6)}.safetensors"
    write_versioned(store.folder / file, CHUNK, chunk, {})
    with store.writing():
        store.run("INSERT INTO chunks (batch, file, size) VALUES (?, ?, ?)", batch, file, len(numbers))
        store.run("DELETE FROM plan")
        store.run_each("DELETE FROM reserve WHERE row = ?", both.numbers[split.tuned_on, None].tolist())
        if change:
            _record_change(store, both, batch, traffic, change)
        if is_traffic:
            _join_the_reserve(store, both, start, traffic, rng)
        also()


def of_traffic(store: Store, embedded: Embedded, traffic: int) -> np.ndarray:
    return np.isin(embedded.batches, store.column("SELECT batch FROM batches WHERE traffic = ?", traffic))


def _one_of_each_group(embedded: Embedded, rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    rows = rng.permutation(rows)
    return rows[np.unique(embedded.groups[rows], return_index=True)[1]]


def _change(store: Store, embedded: Embedded, batch: int, rng: np.random.Generator) -> Change:
    """Until a fair row has been offered, nothing rests on the old rows being the traffic."""
    if not store.value("SELECT 1 FROM roles JOIN rows USING (row) WHERE role != 'chosen' AND batch != ?", batch):
        return Change(None)
    sides = (of_traffic(store, embedded, store.traffic), embedded.batches == batch)
    # Each side keeps its own copies, so that a flood of one item shows. Given groups give a row each.
    old, new = (np.flatnonzero(side) for side in sides)
    if embedded.data.group_names is not None or len(np.unique(embedded.groups[old])) < 0.8 * len(old):
        old, new = (_one_of_each_group(embedded, rows, rng) for rows in (old, new))
    return change_between(embedded.data.features, old, new)


def _record_change(store: Store, embedded: Embedded, batch: int, traffic: int, change: Change) -> None:
    """No view shows a reserved row before its turn."""
    kinds = [
        {"share": len(rows) / change.tested, "rows": embedded.numbers[rows[~embedded.reserved[rows]]].tolist()}
        for rows in change.kinds
    ]
    found = json.dumps([kind for kind in kinds if kind["rows"]])
    store.run(
        "UPDATE batches SET traffic = ?, p_value = ?, kinds = ? WHERE batch = ?", traffic, change.p_value, found, batch
    )


def _join_the_reserve(store: Store, embedded: Embedded, start: int, traffic: int, rng: np.random.Generator) -> None:
    """One row of each reserved group that this traffic does not have yet, and that has not been drawn before."""
    earlier = of_traffic(store, embedded, traffic)
    earlier[start:] = False
    earlier[embedded.rows(store.column("SELECT row FROM roles"))] = True
    rows = start + np.flatnonzero((embedded.reserved & ~np.isin(embedded.groups, embedded.groups[earlier]))[start:])
    rows = _one_of_each_group(embedded, rows, rng)
    lines = zip(embedded.numbers[rows].tolist(), embedded.turns[rows].tolist(), strict=True)
    store.run_each(f"INSERT INTO reserve VALUES (?, {traffic}, ?)", lines)
