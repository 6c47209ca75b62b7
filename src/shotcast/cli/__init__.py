"""The `shotcast` command: parse, call, print. Each subcommand has a module, loaded only when it is used."""

import io
import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from cyclopts import App, CycloptsError, Group, Parameter

from shotcast.core.errors import InputError
from shotcast.report.wording import printable

_OF_THE_CLASSIFIER = {
    "label": "Label a pile in the browser, until its classifier is proved.",
    "add": "Add a pile, a new batch or filled sheets to a project.",
    "status": "Say how good a project's classifier is, and what to do next.",
    "suggest": "Write a sheet of the rows that are most worth labelling.",
    "prove": "Freeze a project's classifier, and draw its test.",
    "embed": "Turn images or texts into stored embeddings.",
    "validate": "Say how good the classifier is, where it fails, and what more labels buy.",
    "fit": "Fit a classifier, with its promises, and save it.",
    "predict": "Label new images or texts with a saved classifier.",
    "export": "Write a classifier and its encoder as a folder that needs no torch.",
    "serve": "Answer requests for labels over HTTP.",
}
_OF_THE_PAPER = {
    "demo": "Assess a bundled example, with no download.",
    "assess": "Say how good the classifier from these rows is, then how good their encoder is.",
    "compare": "Rank encoders, layers or checkpoints, or set stored classifiers side by side.",
    "bound": "Show the guarantee beside the paper's bounds.",
    "train": "Pretrain a classifier as the paper does.",
    "sweep": "Train a grid of recipes, locally, in shards or on Ray.",
    "reproduce": "Run one of the paper's experiments.",
}
_COMMANDS = _OF_THE_CLASSIFIER | _OF_THE_PAPER


def _app(arguments: Sequence[str]) -> App:
    app = App(
        name="shotcast",
        help="From a pile of examples and a pretrained encoder to a classifier that you can trust, with few labels.",
        default_parameter=Parameter(negative_iterable=(), negative_none=()),
        result_action="return_int_as_exit_code_else_zero",
        print_error=False,
        exit_on_error=False,
        suppress_keyboard_interrupt=False,
    )
    classifier, paper = Group("Your classifier", sort_key=0), Group("Encoders, and the paper", sort_key=1)
    for place, (name, summary) in enumerate(_COMMANDS.items()):
        # The summary spares the list of commands from importing them all. A command's own help is its docstring.
        brief: dict[str, Any] = {} if name in arguments[:1] else {"help": summary}
        group = classifier if name in _OF_THE_CLASSIFIER else paper
        app.command(f"shotcast.cli.{name}:{name}", name=name, group=group, sort_key=place, **brief)
    return app


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command and return its exit code: 2 for bad input, 130 for Ctrl-C."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    arguments = sys.argv[1:] if arguments is None else arguments
    try:
        code = _app(arguments)(arguments)
        sys.stdout.flush()  # so that a full disk is met here
        return code
    except InputError as error:
        return _fail(str(error), 2)
    except CycloptsError as error:
        return _fail(f"{' '.join(str(error).split())} See --help.", 2)
    except MemoryError:
        return _fail("Out of memory. Use fewer rows or classes, or a larger machine.", 2)
    except KeyboardInterrupt:
        return _fail("Interrupted. Files that were already written are whole.", 130)
    except OSError as error:
        if error.filename is not None:
            return _fail(f"Cannot use {error.filename}: {error.strerror}. Check the path.", 2)
        with suppress(OSError):  # or Python would try again as it exits
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if isinstance(error, BrokenPipeError):  # the reader, `head` say, has all that it wants
            return 0
        return _fail(f"Cannot read or write: {error.strerror or error}. Check the disk and its free space.", 2)


def _fail(message: str, code: int) -> int:
    print(f"shotcast: {printable(message)}", file=sys.stderr)
    return code
