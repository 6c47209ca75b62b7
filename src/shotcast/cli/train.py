"""`shotcast train`."""

import sys
from dataclasses import asdict, field, fields, make_dataclass
from pathlib import Path
from typing import Annotated, Any, get_origin

from cyclopts import Group, Parameter

from shotcast import pretraining
from shotcast.cli.own_files import Outputs
from shotcast.cli.progress import progress_bar
from shotcast.cli.saving import check_outputs, save
from shotcast.core.errors import InputError
from shotcast.encoding.runs.record import FILES, Run
from shotcast.report.terminal.style import console
from shotcast.research.pretraining.recipe import Recipe, make_recipe, read_toml
from shotcast.research.report.terminal.run import LEGEND, epoch_line, render_run

_RECIPE = Group("The recipe (defaults are the glyphs preset's)", sort_key=1)


def _flag(item: Any) -> Any:
    default = " ".join(map(str, item.default)) if isinstance(item.default, tuple) else item.default
    about = item.metadata["about"] + (f" Default: {default}." if default not in (None, "") else "")
    listed = get_origin(item.type) is tuple
    options = Parameter(help=about, group=_RECIPE, show_default=False, consume_multiple=listed or None)
    return item.name, Annotated[item.type | None, options], field(default=None)


# A flag for each field of a recipe. None means "not given", which leaves the preset's or the file's value alone.
_Flags: Any = make_dataclass(
    "Flags", map(_flag, fields(Recipe)), namespace={"__module__": __name__}, frozen=True, kw_only=True
)


def train(
    recipe: str | None = None,
    /,
    *,
    out: Path | None = None,
    data: Path | None = None,
    device: str = "auto",
    graph: bool = True,
    compile: Annotated[bool, Parameter(negative=())] = False,
    join: Annotated[tuple[Path, ...], Parameter(consume_multiple=True, show_default=False)] = (),
    outputs: Outputs = Outputs(),  # noqa: B008
    flags: Annotated[_Flags, Parameter(name="*")] = _Flags(),  # noqa: B008
) -> None:
    """Pretrain a classifier on source classes, and watch collapse and few-shot accuracy on classes it never sees.

    Repeat a command to resume its run. The run's folder is an encoder for the other commands.

    Example: `shotcast train glyphs --out runs/glyphs`, or `shotcast train paper-selected --source-classes 20`

    Parameters
    ----------
    recipe
        A TOML file, or a preset: glyphs, omniglot, relu, paper-constant, paper-stepped, paper-selected, strong or
        strong-mixup. Flags change it.
    out
        The run's folder. By default, one under runs/ that is named by the recipe.
    data
        A folder that holds the dataset's published files. Without it they are downloaded.
    device
        auto, cpu, cuda or cuda:N.
    graph
        On a GPU, replay each step as a captured CUDA graph.
    compile
        Compile the network: slower to start, faster a step.
    join
        In place of training, make one encoder from the features of these finished runs.
    """
    check_outputs(outputs.json, outputs.html, inputs=[recipe])
    changes = {name: value for name, value in asdict(flags).items() if value is not None}
    if join:
        if recipe or changes or out is None:
            raise InputError("--join takes finished runs and --out, and no recipe. Train the runs first.")
        outputs.spare(out, FILES)
        run = pretraining.join_runs(join, out, data=data, device=device)
    else:
        stored = read_toml(recipe) if recipe and (recipe.endswith(".toml") or Path(recipe).is_file()) else None
        chosen = make_recipe(**({"preset": recipe} if stored is None else stored) | changes)
        out = out or Path("runs", chosen.name)
        outputs.spare(out, FILES)
        run = _train(chosen, out, data=data, device=device, graph=graph, compile=compile)
    console().print(render_run(run))
    save(run, outputs.json, outputs.html)


def _train(recipe: Recipe, folder: Path, **options: Any) -> Run:
    with progress_bar(f"Training in {folder}") as progress:
        legend = [LEGEND]

        def on_epoch(run: Run) -> None:
            progress(run.epoch, recipe.epochs)
            if run.history[-1].epoch == run.epoch:
                print(*legend, epoch_line(run), sep="\n", file=sys.stderr)  # the bar lifts this above itself
                legend.clear()

        return pretraining.train(recipe, folder, progress=progress, on_epoch=on_epoch, **options)
