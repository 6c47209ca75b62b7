import pytest

from shotcast import InputError
from shotcast.pretraining import Recipe, make_recipe
from shotcast.research.pretraining.presets import PRESETS
from shotcast.research.pretraining.recipe import read_toml


def test_a_name_follows_the_recipe_and_not_its_spelling():
    assert Recipe(rate=1, shots=[5, 1]).name == Recipe(rate=1.0, shots=(1, 5)).name != Recipe(rate=1.0).name
    assert Recipe(source_classes="all").name == Recipe().name == "glyphs_conv4_seed0_44136fa355"
    assert len({make_recipe(preset).name for preset in PRESETS}) == len(PRESETS)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"epoch": 3}, "Did you mean 'epochs'"),
        ({"preset": "papr"}, "preset must be one of"),
        ({"epochs": 2.5}, "epochs must be a whole number"),
        ({"epochs": True}, "epochs must be a whole number"),
        ({"rate": 0}, "rate must be a number above 0"),
        ({"rate": float("nan")}, "rate must be"),
        ({"rate": "0.1"}, "rate must be"),
        ({"flip": "yes"}, "true or false"),
        ({"shots": 5}, r"a list, such as \[5\]"),
        ({"shots": [0]}, "Each of shots"),
        ({"network": "wrn-27-4"}, r"6n \+ 4"),
        ({"network": "conv4-100000"}, "about 2.7e.11 weights"),
        ({"network": "wrn-28-1000"}, "Give a smaller one"),
        ({"network": "relu-100000000-1"}, "100,000,000 layers"),
        ({"network": "relu-3-" + "9" * 5000}, "no network"),
        ({"size": 100_000}, "at most 4096"),
        ({"network": "vit"}, "no network 'vit'"),
        ({"alpha": 1}, "has no penalty"),
        ({"target": ["a"], "validation": ["a"]}, "Both target and validation name a"),
    ],
)
def test_a_wrong_field_is_named(fields, message):
    with pytest.raises(InputError, match=message):
        make_recipe(**fields)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_toml_as_windows_saves_it(tmp_path, encoding):
    (tmp_path / "a.toml").write_bytes('preset = "strong"\r\nepochs = 3\r\n'.encode(encoding))
    assert make_recipe(**read_toml(tmp_path / "a.toml")) == make_recipe("strong", epochs=3)


@pytest.mark.parametrize(("text", "message"), [("", "sets nothing"), ("epochs: 3", "not valid TOML.*line 1")])
def test_a_file_that_is_no_recipe_is_refused(tmp_path, text, message):
    (tmp_path / "a.toml").write_text(text)
    with pytest.raises(InputError, match=message):
        read_toml(tmp_path / "a.toml")
