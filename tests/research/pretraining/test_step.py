import copy
from contextlib import nullcontext
from unittest.mock import Mock

import numpy as np
import pytest

torch = pytest.importorskip("torch")

from shotcast.encoding.runs.networks import build_network  # noqa: E402
from shotcast.encoding.runs.views import resized_crops  # noqa: E402
from shotcast.pretraining import make_recipe  # noqa: E402
from shotcast.research.pretraining.augment import Draws, augment, draw_epoch  # noqa: E402
from shotcast.research.pretraining.step import Stepper, learning_rates  # noqa: E402

PIXELS = np.random.default_rng(0).integers(0, 256, (48, 16, 16, 3), np.uint8)
CODES = np.arange(48) % 5
CPU = torch.device("cpu")


def batches(recipe, epoch=1, flip=True):
    return draw_epoch(recipe, epoch, rows=48, size=16, flip=flip)


@pytest.mark.parametrize("name", ["wrn-10-1", "conv-10-2", "resnet12", "conv4", "relu-3-20"])
@pytest.mark.parametrize(("channels", "size"), [(1, 28), (3, 32), (3, 84)])
def test_every_network_takes_every_size(name, channels, size):
    network, width = build_network(name, channels, size)
    assert network.eval()(torch.rand(1, channels, size, size)).shape == (1, width)


@pytest.mark.parametrize(("name", "millions", "width"), [("wrn-28-4", 5.8, 256), ("resnet12", 12.4, 640)])
def test_networks_have_their_usual_sizes(name, millions, width):
    network, features = build_network(name, 3, 32)
    assert (round(sum(part.numel() for part in network.parameters()) / 1e6, 1), features) == (millions, width)


def test_only_the_wide_resnet_passes_its_input_round_a_silent_block():
    inputs = torch.rand(2, 16, 8, 8)
    for name, expected in (("wrn-10-1", inputs), ("conv-10-1", 0 * inputs)):
        block = build_network(name, 3, 32)[0][2]
        torch.nn.init.zeros_(block.body[-1].weight)
        assert torch.equal(block(inputs), expected)


def test_schedules():
    stepped = make_recipe("paper-stepped")
    assert [learning_rates(stepped, epoch, 2)[0] for epoch in (1, 30, 31, 60, 61)] == pytest.approx(
        [0.05, 0.05, 0.005, 0.005, 0.0005]
    )
    cosine = np.concatenate([learning_rates(make_recipe(epochs=3, rate=1), epoch, 2) for epoch in (1, 2, 3)])
    assert cosine == pytest.approx([0.5, 1, 1, (2 + 2**0.5) / 4, 0.5, (2 - 2**0.5) / 4])


def test_a_shift_is_a_crop_of_the_padded_image_and_half_are_mirrored():
    recipe = make_recipe(shift=2, batch_size=48)
    draws = Draws(*(column[0] for column in batches(recipe)))
    assert sorted(draws.rows.tolist()) == list(range(48))
    outputs = augment(torch.from_numpy(PIXELS), draws, recipe).permute(0, 2, 3, 1).numpy() * 255
    padded = np.pad(PIXELS, ((0, 0), (2, 2), (2, 2), (0, 0)))
    found = [
        (top, left, way)
        for row, output in zip(draws.rows, outputs, strict=True)
        for top, left in np.ndindex(5, 5)
        for way in (1, -1)
        if np.allclose(output[:, ::way], padded[row, top : top + 16, left : left + 16], atol=0.01)
    ]
    assert len(found) == 48
    assert [set(values) for values in zip(*found, strict=True)] == [set(range(5)), set(range(5)), {1, -1}]


def test_the_turn_that_the_head_must_predict_is_the_turn_of_the_image():
    recipe = make_recipe(shift=0, rotation=0.5, batch_size=48)
    draws = Draws(*(column[0] for column in batches(recipe, flip=False)))
    assert set(draws.turns[:24].tolist()) == {0, 1, 2, 3} and not draws.turns[24:].any()
    outputs = augment(torch.from_numpy(PIXELS), draws, recipe).permute(0, 2, 3, 1).numpy() * 255
    expected = [np.rot90(PIXELS[row], turn) for row, turn in zip(draws.rows, draws.turns.tolist(), strict=True)]
    np.testing.assert_allclose(outputs, expected, atol=0.01)


def test_resized_crops_stay_inside_the_image():
    maps = resized_crops(np.random.default_rng(0), 2000, 0.25)
    assert np.abs(maps).sum(axis=2).max() <= 1 + 1e-12
    areas = np.linalg.det(maps[:, :, :2])
    assert 0.25 <= areas.min() < 0.26 and areas.max() > 0.99


@pytest.mark.parametrize("extras", [{"nesterov": False}, {"rotation": 0.5, "mixup": 1.0, "jitter": 0.4}])
@pytest.mark.parametrize("taught", [False, True])
def test_steps_match_a_textbook_loop(extras, taught):
    torch.manual_seed(0)
    teacher = torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(768, 5)).requires_grad_(False)
    teacher[1].weight *= 30
    recipe = make_recipe(network="wrn-10-1", batch_size=16, weight_decay=0.01, **extras)
    stepper = Stepper(recipe, PIXELS, CODES, CPU, bfloat16=False, teacher=teacher if taught else None)
    draws, rates = batches(recipe), [0.1, 0.05, 0.2]
    model = copy.deepcopy(stepper.model)
    optimizer = torch.optim.SGD(model.parameters(), 1, momentum=0.9, weight_decay=0.01, nesterov=recipe.nesterov)
    losses = []
    for rate, *columns in zip(rates, *draws, strict=True):
        batch = Draws(*columns)

        def loss_on(logits, labels, share=batch.shares[:, None]):
            wanted = torch.eye(logits.shape[1])[labels]
            return -((share * wanted + (1 - share) * wanted.roll(1, 0)) * logits.log_softmax(1)).sum(1)

        inputs = augment(torch.from_numpy(PIXELS), batch, recipe)
        outputs = model(inputs)
        loss = loss_on(outputs[:, :5], CODES[batch.rows]).mean()
        if taught:
            theirs, ours = (teacher(inputs) / 4).softmax(1), (outputs[:, :5] / 4).softmax(1)
            loss = 0.5 * loss + 0.5 * 16 * (theirs * (theirs / ours).log()).sum(1).mean()
        if recipe.rotation:
            loss = loss + 0.5 * loss_on(outputs[:, 5:], batch.turns)[:8].mean()
        optimizer.param_groups[0]["lr"] = rate
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    assert stepper.run(draws, np.array(rates)) == pytest.approx(np.mean(losses), rel=1e-4)
    torch.testing.assert_close(stepper.model.state_dict(), model.state_dict(), atol=1e-3, rtol=1e-3)


def test_capture_leaves_no_trace_and_replays_each_batch_at_its_rate(monkeypatch):
    """A stand-in for CUDA, whose replay repeats the captured step on whatever the fixed tensors then hold."""
    recipe = make_recipe(network="conv4-8", batch_size=16)
    plain, captured = (Stepper(recipe, PIXELS, CODES, CPU, bfloat16=False) for _ in range(2))
    captured._wants_graph = True
    monkeypatch.setattr(torch.backends, "fp32_precision", "tf32", raising=False)  # the older switches then raise
    graph = Mock(replay=Mock(side_effect=lambda: captured._step(captured._slots)))
    monkeypatch.setattr(torch.cuda, "CUDAGraph", lambda: graph)
    for name in ("Stream", "current_stream"):
        monkeypatch.setattr(torch.cuda, name, Mock())
    for name in ("device", "stream", "graph"):
        monkeypatch.setattr(torch.cuda, name, lambda *_, **__: nullcontext())
    for epoch in (1, 2):
        work = batches(recipe, epoch), learning_rates(recipe, epoch, 3)
        assert captured.run(*work) == plain.run(*work)
    assert graph.replay.call_count == 6
    torch.testing.assert_close(captured.state, plain.state, atol=0, rtol=0)
