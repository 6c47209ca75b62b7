"""`shotcast demo`."""

from importlib.resources import as_file, files
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

from shotcast.cli.progress import progress_bar
from shotcast.cli.saving import check_outputs, save
from shotcast.core.errors import InputError
from shotcast.data.embeddings import Embeddings
from shotcast.data.read.loading import load
from shotcast.report.terminal.style import console, text
from shotcast.research.assessment import assess
from shotcast.research.report.terminal.assessment import render_assessment

_STORIES = {
    "glyphs": "A small network was trained to tell some glyphs apart. These are its features for other glyphs, which "
    "it never saw. They still cluster by class, so a few labels are enough to learn them.",
    "digits": "These are scikit-learn's handwritten digits, with raw pixels for features.",
}


def demo(
    data: Literal["glyphs", "digits"] = "glyphs",
    /,
    *,
    json: Path | None = None,
    html: Path = Path("shotcast-demo.html"),
    label: Annotated[bool, Parameter(negative=())] = False,
    port: int | None = None,
    browser: bool = True,
) -> None:
    """Assess a bundled example and write its report, or try the labelling app. It needs no download and no torch.

    Example: `shotcast demo digits --html digits.html`

    Parameters
    ----------
    data
        A trained network's features for glyphs that it never saw, or the pixels of scikit-learn's digits.
    json
        Also write the result to this file.
    html
        Where to write the report.
    label
        Open the labelling app on pictures of handwritten digits, in the folder shotcast-demo.
    port
        The app's port. 0 takes any.
    browser
        Open the app's address in a browser.
    """
    if label:
        if json:
            raise InputError("--label opens the app, and writes no result. Leave out --json.")
        return _label(port, browser)
    check_outputs(json, html)
    with progress_bar("Assessing") as progress:
        result = assess(_example(data), progress=progress)
    save(result, json, html, command=f"shotcast demo {data}")
    screen = console()
    screen.print(text(_STORIES[data]), "", render_assessment(result, data), sep="\n")
    screen.print(text(f"The report is in {html.resolve()}"), soft_wrap=True)
    screen.print(text("For your own data: shotcast assess --help"))
    return None


def _label(port: int | None, browser: bool) -> None:
    from shotcast.app.digits import digits_project
    from shotcast.cli.label import listen_on, open_app

    listening, address = listen_on("127.0.0.1", port)
    with listening:
        open_app(digits_project(Path("shotcast-demo")), listening, address, host="127.0.0.1", browser=browser)


def _example(data: str) -> Embeddings:
    if data == "digits":
        from sklearn.datasets import load_digits

        return Embeddings(*load_digits(return_X_y=True))
    with as_file(files("shotcast") / "research" / "glyphs.safetensors") as path:
        return load(path).take(slice(None))  # a copy, since the file may be temporary
