"""A grid of recipes and seeds, and its shards."""

import itertools
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from shotcast.core.errors import InputError, whole_number
from shotcast.core.result_files import plain
from shotcast.research.pretraining.recipe import Recipe, make_recipe

_MOST_RUNS = 100_000


@dataclass(frozen=True)
class Job:
    recipe: Recipe
    setting: Mapping[str, Any]
    """Its values of the fields that the grid varies, as JSON values."""


def expand(sweep: Mapping[str, Any]) -> list[Job]:
    """Every run of a sweep: recipe fields and a `preset`, `seeds`, and a table `grid` of fields to vary."""
    fixed = dict(sweep)
    grid, seeds = fixed.pop("grid", {}), fixed.pop("seeds", 1)
    if not isinstance(grid, Mapping):
        raise InputError("grid must be a table. Write [grid] on a line, and under it lines such as rate = [0.1, 0.01].")
    if "seed" in fixed or grid.keys() & {"seed", "seeds"}:
        raise InputError("Give a sweep's seeds above [grid], as a count (seeds = 5) or a list (seeds = [3, 4]).")
    for name, values in grid.items():
        if not isinstance(values, list) or not values:
            raise InputError(f"In [grid], {name} must be a list of values. Put a fixed value above [grid].")
        if name in fixed:
            raise InputError(f"{name} is both fixed and in [grid]. Remove one of them.")
    seeds = seeds if isinstance(seeds, list) and seeds else range(min(whole_number("seeds", seeds), _MOST_RUNS + 1))
    if math.prod(map(len, grid.values())) * len(seeds) > _MOST_RUNS:
        raise InputError(f"The sweep has more than {_MOST_RUNS:,} runs. Vary fewer values, or use fewer seeds.")

    jobs: dict[str, Job] = {}
    for values, seed in itertools.product(itertools.product(*grid.values()), seeds):
        varied = dict(zip(grid, values, strict=True))
        recipe = make_recipe(**fixed, **varied, seed=seed)
        if recipe.name in jobs:  # it would be trained once and counted twice
            raise InputError(f"The sweep has the same recipe twice, at seed {seed} and {varied}. Remove the repeat.")
        jobs[recipe.name] = Job(recipe, {name: plain(getattr(recipe, name, value)) for name, value in varied.items()})
    return list(jobs.values())


def take_shard(jobs: Sequence[Job], shard: str | None) -> list[Job]:
    """Every nth job from the ith. n/n is 0/n, so that arrays which count from 0 and from 1 both cover the sweep."""
    match = re.fullmatch(r"(\d{1,9})/([1-9]\d{0,8})", "0/1" if shard is None else shard)
    if not match or int(match[1]) > int(match[2]):
        raise InputError(f"--shard must be i/n with i from 0 to n - 1, or from 1 to n, such as 3/8; not {shard!r}.")
    index, shards = map(int, match.groups())
    return list(jobs[index % shards :: shards])
