import shlex

import numpy as np
import pytest
from synthetic import blobs

from shotcast import load_result
from shotcast.cli import _COMMANDS, main

NAMES = np.array(["[bold]x[/]", "a\x1b[2Jb", "猫"])


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    emb = blobs(3, 8, noise=2, uneven=False)
    np.savez("my data.npz", features=emb.features, labels=NAMES[emb.codes])
    np.savez("better.npz", features=emb.features + 9 * np.eye(8)[emb.codes], labels=NAMES[emb.codes])


def test_assess_prints_its_result_and_commands_that_work(files, capsys):
    assert main(["assess", "my data.npz", "--target", "0.999", "--json", "first.json"]) == 0
    out, err = capsys.readouterr()
    stored = load_result("first.json")
    assert f"{stored['evaluation']['accuracy']:.0%} accurate" in out
    assert all(name in out for name in ("[bold]x[/]", r"a\x1b[2Jb", "猫"))
    assert "\x1b" not in out
    assert err.startswith("Read ") and err.count("\n") == 1

    assert main([*shlex.split(stored["command"])[1:], "--json", "second.json"]) == 0
    assert load_result("second.json") == stored
    fit_command = stored["validation"]["fit_command"]
    assert out.endswith(f"To fit this classifier: {fit_command}\n") and "fit_command" not in stored
    assert main(shlex.split(fit_command)[1:]) == 0


@pytest.mark.parametrize(
    ("arguments", "keys"),
    [("validate better.npz --head ridge", {"command", "fit_command"}), ("compare better.npz copy.npz", {"command"})],
)
def test_the_page_and_the_json_hold_the_same_command_lines(files, tmp_path, arguments, keys):
    (tmp_path / "copy.npz").write_bytes((tmp_path / "better.npz").read_bytes())
    assert main([*arguments.split(), "--json", "result.json", "--html", "page.html"]) == 0
    commands = {key: line for key, line in load_result("result.json").items() if key.endswith("command")}
    assert commands.keys() == keys and commands["command"].startswith(f"shotcast {arguments}")
    assert all(f"<code>{line}</code>" in (tmp_path / "page.html").read_text("utf-8") for line in commands.values())


def test_compare_ranks_what_it_can_read(files, capsys):
    assert main(["compare", "my data.npz", "better.npz", "gone.npz", "--json", "ranking.json"]) == 0
    out = capsys.readouterr().out
    assert "better is best, ahead of my data" in out
    assert "gone is not ranked" in out
    assert load_result("ranking.json")["order"] == ["better", "my data"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("assess gone.npz", "gone.npz"),
        ("assess better.npz --ways 9", "more than the 3 classes"),
        ("assess better.npz --ways many", "ways"),
        ("assess better.npz --target 85", "fraction"),
        ("assess better.npz --json better.npz", "would be lost"),
        ("assess better.npz --html better.npz/report.html", "Cannot write"),
        ("assess better.npz --no-such-flag", "--help"),
        ("compare better.npz", "nothing to compare"),
    ],
)
def test_bad_input_gives_one_line_and_exit_code_2(files, capsys, arguments, message):
    assert main(arguments.split()) == 2
    out, err = capsys.readouterr()
    assert (out, sum(not line.startswith("Read ") for line in err.splitlines())) == ("", 1)
    assert message in err


def test_ctrl_c_while_writing_leaves_the_earlier_output(files, tmp_path, monkeypatch, capsys):
    def interrupt(*_):
        raise KeyboardInterrupt

    (tmp_path / "ranking.json").write_text("earlier")
    before = set(tmp_path.iterdir())
    monkeypatch.setattr("os.fsync", interrupt)
    assert main(["compare", "my data.npz", "better.npz", "--json", "ranking.json"]) == 130
    assert "Interrupted" in capsys.readouterr().err
    assert ((tmp_path / "ranking.json").read_text(), set(tmp_path.iterdir())) == ("earlier", before)


def test_a_terminal_gets_a_progress_bar(files, monkeypatch, capsys):
    monkeypatch.setenv("TTY_COMPATIBLE", "1")
    monkeypatch.setenv("TERM", "xterm")
    assert main(["assess", "better.npz"]) == 0
    assert "Assessing" in capsys.readouterr().err


def test_the_demo_tells_the_papers_story_and_writes_its_report(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert main(["demo", "--json", "demo.json"]) == 0
    assert str(tmp_path / "shotcast-demo.html") in capsys.readouterr().out
    assert "<svg" in (tmp_path / "shotcast-demo.html").read_text()
    stored = load_result("demo.json")
    assert stored["evaluation"]["accuracy"] > 0.97
    assert stored["ladder"]["certificates"][1]["error_bound"] < 0.2


@pytest.mark.parametrize("command", _COMMANDS)
def test_every_commands_help_has_an_example(command, capsys):
    assert main([command, "--help"]) == 0
    assert f"shotcast {command}" in capsys.readouterr().out.split("Example")[1]
