"""The manual's Python runs, and its links lead somewhere."""

import re
import runpy
from pathlib import Path

import pytest

from shotcast.cli import _COMMANDS, _app

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]


def python_blocks(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize("page", list(filter(python_blocks, PAGES)), ids=lambda page: page.name)
def test_a_pages_python_runs_and_prints(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    exec("\n".join(python_blocks(page)), {"__name__": "__main__"})
    assert capsys.readouterr().out


@pytest.mark.parametrize(
    ("name", "expected"), [("label_budget", "forecast"), ("compare_features", "pixels - row sums: +")]
)
def test_an_example_runs(name, expected, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(ROOT / "examples" / f"{name}.py"), run_name="__main__")
    assert expected in capsys.readouterr().out


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_within_the_project_resolve(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", page.read_text(encoding="utf-8")):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_every_flag_that_the_manual_shows_exists():
    known = {
        flag
        for command in _COMMANDS
        for argument in _app([command])[command].assemble_argument_collection()
        for flag in argument.names
    }
    known |= set(re.findall(r"--[a-z-]+", "".join(path.read_text() for path in (ROOT / "benchmarks").glob("*.py"))))
    shown = set(re.findall(r"(?<=[ `])--[a-z][a-z-]+", "".join(page.read_text(encoding="utf-8") for page in PAGES)))
    of_ray_and_slurm = {"--address", "--array", "--wrap"}
    assert len(shown) > 50 and shown - known <= {"--help", *of_ray_and_slurm}
