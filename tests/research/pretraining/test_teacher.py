import shutil
from dataclasses import replace

import pytest
from tiny import tiny_recipe

import shotcast
from shotcast import InputError
from shotcast.cli import main

torch = pytest.importorskip("torch")

from shotcast.pretraining import join_runs, open_run, read_run, train  # noqa: E402
from shotcast.research.pretraining.datasets import load_dataset  # noqa: E402
from shotcast.research.pretraining.measuring import features_of  # noqa: E402
from shotcast.research.pretraining.teacher import open_teacher  # noqa: E402

SPLIT = {"target": ["class00", "class01"], "validation": ["class02", "class03"], "ways": 2}


@pytest.fixture(scope="module")
def teacher(images, tmp_path_factory):
    recipe = tiny_recipe(images, epochs=12, network="conv4-16", rotation=0.5, select="validation", **SPLIT)
    return train(replace(recipe, precision="float32"), tmp_path_factory.mktemp("teacher"), device="cpu")


def test_a_teacher_gives_the_logits_of_its_kept_epoch_for_the_students_classes(images, teacher):
    def logits(**changes):
        dataset = load_dataset(tiny_recipe(images, **SPLIT, **changes))
        _, classifier = open_teacher(teacher.folder, dataset)
        return dataset.source_train, features_of(classifier, dataset.source_train, torch.device("cpu"))

    every, whole = logits()
    assert (whole.argmax(dim=1).numpy() == every.codes).mean() == teacher.kept.metrics["source_train_accuracy"] > 0.3
    some, part = logits(source_classes=3)
    places = [every.classes.index(name) for name in some.classes]
    torch.testing.assert_close(part, whole[torch.isin(torch.tensor(every.codes), torch.tensor(places))][:, places])


def test_a_student_differs_from_an_untaught_run_and_names_its_teacher(images, teacher, tmp_path, capsys):
    flags = f"--dataset {images} --size 16 --network conv4-8 --epochs 2 --source-classes 3 --ways 2 --tasks 5"
    command = ["train", *flags.split(), "--target", *SPLIT["target"], "--validation", *SPLIT["validation"]]
    assert main([*command, "--out", str(tmp_path / "alone")]) == 0
    assert main([*command, "--out", str(tmp_path / "taught"), "--teacher", teacher.folder]) == 0
    assert "Taught by" in capsys.readouterr().out
    assert open_run(tmp_path / "alone").revision != open_run(tmp_path / "taught").revision

    student = read_run(tmp_path / "taught")
    assert (student.teacher.folder, student.teacher.revision) == (teacher.folder, open_run(teacher.folder).revision)
    assert student.teacher.revision in student._repr_html_()
    known = shotcast.load(tmp_path / "taught" / "target.safetensors").provenance.source_classes
    assert len(student.source_classes) == 3 and known == teacher.source_classes
    with pytest.raises(InputError, match=r"class0.*target classes"):  # what the teacher knew, its student knows
        unused = sorted(set(known) - set(student.source_classes))
        train(tiny_recipe(images, teacher=student.folder, target=unused, ways=2), tmp_path / "third")


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"target": ["class00", "class04"]}, "trained on class04, of this run's target classes"),
        ({"validation": ["class02", "class05"], "validate": True}, "class05, of this run's validation classes"),
        ({"target": ["class00", "class02"], "validation": ["class01", "class03"]}, "had its epoch selected"),
        ({"validation": ["class02"]}, "was not trained on class03"),
        ({"size": 20}, "differ in size"),
        ({"teacher": "nowhere"}, "Cannot read"),
    ],
)
def test_an_unfit_teacher_is_refused_before_anything_is_written(images, teacher, tmp_path, changes, message):
    with pytest.raises(InputError, match=message):
        train(tiny_recipe(images, **SPLIT | {"teacher": teacher.folder} | changes), tmp_path / "run")
    assert not list(tmp_path.iterdir())


def test_a_student_does_not_resume_under_another_teacher_or_learn_from_a_joined_run(images, teacher, tmp_path):
    def stop(run):
        raise KeyboardInterrupt

    recipe = tiny_recipe(images, teacher=shutil.copytree(teacher.folder, tmp_path / "teacher"), **SPLIT)
    with pytest.raises(KeyboardInterrupt):
        train(recipe, tmp_path / "run", on_epoch=stop)
    shutil.rmtree(recipe.teacher)
    train(replace(recipe, teacher=None, epochs=1), recipe.teacher)
    with pytest.raises(InputError, match="teacher has changed"):
        train(recipe, tmp_path / "run")
    joined = join_runs([teacher.folder, recipe.teacher], tmp_path / "joined")
    with pytest.raises(InputError, match="no top layer"):
        train(replace(recipe, teacher=joined.folder), tmp_path / "other")
