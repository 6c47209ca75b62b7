"""One step of SGD, run plainly on a CPU and replayed as a captured graph on a GPU."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from shotcast.encoding.runs.networks import Standardize, build_network
from shotcast.research.pretraining.augment import Draws, augment
from shotcast.research.pretraining.recipe import Recipe
from shotcast.research.pretraining.teacher import distilled


class Classifier(nn.Module):
    """The feature map f under the top layer g, whose last four outputs predict the turn where the recipe asks."""

    def __init__(self, recipe: Recipe, images: Tensor, classes: int) -> None:
        super().__init__()
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(recipe.seed)
            self.network, features = build_network(recipe.network, images.shape[3], images.shape[1])
            self.top = nn.Linear(features, classes + (4 if recipe.rotation else 0))
        self.classes = classes
        if isinstance(self.network[0], Standardize):
            self.network[0].fit(images)

    def forward(self, images: Tensor) -> Tensor:
        return self.top(self.network(images))


def learning_rates(recipe: Recipe, epoch: int, steps: int) -> np.ndarray:
    """The rate at each of the steps of an epoch. Epochs count from 1."""
    done = epoch - 1 + np.arange(steps) / steps
    rates = np.full(steps, recipe.rate)
    if recipe.schedule == "step":
        rates *= 0.1 ** sum(epoch > cut for cut in recipe.cuts)
    if epoch <= recipe.warmup:
        return rates * (done + 1 / steps) / recipe.warmup
    if recipe.schedule == "cosine":
        rates *= (1 + np.cos(np.pi * (done - recipe.warmup) / (recipe.epochs - recipe.warmup))) / 2
    return rates


class Stepper:
    """Owns the model, the optimiser and the training images on their device.

    A step reads and writes only tensors that never move, which is what lets a graph replay it.
    """

    def __init__(
        self,
        recipe: Recipe,
        images: np.ndarray,
        codes: np.ndarray,
        device: torch.device,
        *,
        bfloat16: bool,
        graph: bool = True,
        compile: bool = False,
        teacher: nn.Module | None = None,
    ) -> None:
        self.recipe, self.device, self.bfloat16 = recipe, device, bfloat16
        self.model = Classifier(recipe, torch.from_numpy(images), int(codes.max()) + 1)
        self.model.to(device=device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self._teacher = teacher and teacher.to(device=device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self._forward = torch.compile(self.model, dynamic=False) if compile else self.model
        self._images, self._codes = torch.from_numpy(images).to(device), torch.from_numpy(codes).to(device)
        self._rate, self._loss = torch.zeros((), device=device), torch.zeros((), device=device)
        self._optimizer = torch.optim.SGD(
            self.model.parameters(),
            lr=self._rate,
            momentum=recipe.momentum,
            nesterov=recipe.nesterov and recipe.momentum > 0,
            weight_decay=recipe.weight_decay,
            fused=True,
        )
        self.state = {f"model.{name}": tensor for name, tensor in self.model.state_dict().items()}
        """All that training changes, by name. The tensors are the live ones."""
        for name, parameter in self.model.named_parameters():
            # SGD makes its first step differently unless the momentum exists; from zero the result is the same.
            momentum = self.state[f"momentum.{name}"] = torch.zeros_like(parameter)
            self._optimizer.state[parameter]["momentum_buffer"] = momentum
        self._wants_graph = graph and device.type == "cuda"
        self._graph: torch.cuda.CUDAGraph | None = None

    def load(self, state: dict[str, Tensor]) -> None:
        for name, tensor in self.state.items():
            tensor.copy_(state[name])

    def run(self, draws: Draws, rates: np.ndarray) -> float:
        """Take a step for each batch of `draws`, and return the mean loss. The device is awaited only at the end."""
        self.model.train()
        columns = [column.to(self.device) for column in draws]
        if self._wants_graph and self._graph is None:
            self._slots = Draws(*(column[0].clone() for column in columns))
            self._graph = self._capture()
        self._loss.zero_()
        for rate, *batch in zip(rates.tolist(), *columns, strict=True):
            self._rate.fill_(rate)
            if self._graph is None:
                self._step(Draws(*batch))
            else:
                for slot, values in zip(self._slots, batch, strict=True):
                    slot.copy_(values)
                self._graph.replay()
        return float(self._loss) / len(rates)

    def _step(self, draws: Draws) -> None:
        recipe, classes, half = self.recipe, self.model.classes, len(draws.rows) // 2
        images = augment(self._images, draws, recipe)
        # A cached cast of the weights would be captured once and go stale.
        with torch.autocast(self.device.type, torch.bfloat16, enabled=self.bfloat16, cache_enabled=False):
            outputs = self._forward(images).float()
            taught = None if self._teacher is None else self._teacher(images).float()
        loss = self._losses(outputs[:, :classes], self._codes[draws.rows], draws).mean()
        if taught is not None:
            loss = distilled(loss, outputs[:, :classes], taught)
        if recipe.rotation:
            loss = loss + recipe.rotation * self._losses(outputs[:, classes:], draws.turns, draws)[:half].mean()
        self._optimizer.zero_grad(set_to_none=True)
        loss.backward()
        self._optimizer.step()
        self._loss += loss.detach()

    def _losses(self, logits: Tensor, labels: Tensor, draws: Draws) -> Tensor:
        losses = cross_entropy(logits, labels, reduction="none")
        if self.recipe.mixup:
            return torch.lerp(cross_entropy(logits, labels.roll(1), reduction="none"), losses, draws.shares)
        return losses

    def _capture(self) -> torch.cuda.CUDAGraph:
        """Libraries choose kernels and allocate on first use, so three steps are rehearsed first, and then undone."""
        before = {name: tensor.clone() for name, tensor in self.state.items()}
        benchmark, torch.backends.cudnn.benchmark = torch.backends.cudnn.benchmark, True
        try:
            with torch.cuda.device(self.device):
                stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
                stream.wait_stream(torch.cuda.current_stream())
                with torch.cuda.stream(stream):
                    for _ in range(3):
                        self._step(self._slots)
                torch.cuda.current_stream().wait_stream(stream)
                self._optimizer.zero_grad(set_to_none=True)
                with torch.cuda.graph(graph, stream=stream):
                    self._step(self._slots)
        finally:
            torch.backends.cudnn.benchmark = benchmark
        self.load(before)
        return graph
