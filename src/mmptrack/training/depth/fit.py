"""The training loop. Examples arrive while it runs, and the hardest are kept and drawn most often."""

import copy
import time
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from mmptrack.detection.depth.crops import CHANNELS, CROP
from mmptrack.geometry.shapes import COS, DIRECTIONS, SIN, SLICES
from mmptrack.progress import Progress
from mmptrack.rows import take
from mmptrack.training.depth.examples import Examples
from mmptrack.training.depth.model import BodyNet
from mmptrack.training.loop import Clock, optimise

EXAMPLE_BYTES = CHANNELS * CROP * CROP + 4 * (SLICES * DIRECTIONS + 6)

Batch = tuple[Tensor, Tensor, Tensor, Tensor]
"""The fields of `Examples`."""


class Pool:
    """A fixed number of examples on the training device. When it is full, easy ones make room."""

    def __init__(self, capacity: int, device: torch.device) -> None:
        self.crops = torch.empty((capacity, CHANNELS, CROP, CROP), dtype=torch.uint8, device=device)
        shapes = (), (4,), (SLICES, DIRECTIONS)
        self.fields = (self.crops, *(torch.zeros((capacity, *shape), device=device) for shape in shapes))
        self.error = torch.zeros(capacity, device=device)  # of the score, when the example was last drawn
        self.size = self.added = 0

    def _weights(self) -> Tensor:
        # People are always worth drawing, for their bodies. The rest soon becomes trivial, apart from hard negatives.
        error = self.error[: self.size].clamp(max=0.5)
        return torch.where(self.fields[1][: self.size] > 0, 0.1 + 0.2 * error, 0.025 + error)

    def add(self, examples: Examples) -> None:
        count, device = min(len(examples.crops), len(self.crops)), self.crops.device
        if self.size + count <= len(self.crops):
            rows = torch.arange(self.size, self.size + count, device=device)
            self.size += count
        else:
            # People replace people and the rest replaces the rest, so the mixture stays what it was.
            count = min(count, self.size)
            person, people = self.fields[1][: self.size] > 0, int(examples.person[:count].sum())
            ease = torch.rand(self.size, device=device) ** torch.where(person, 1, (self._weights() / 0.025) ** 2)
            order = (ease + 2 * person).argsort(descending=True)
            others = min(int(person.sum()), self.size - (count - people))
            rows = torch.cat([order[:people], order[max(others, people) :][: count - people]])
        for field, values in zip(self.fields, take(examples, slice(count)), strict=True):
            field[rows] = torch.from_numpy(values).to(device)
        self.error[rows] = 0.2
        self.added += count

    def draw(self, count: int) -> tuple[Tensor, Batch]:
        totals = self._weights().double().cumsum(0)
        rows = torch.searchsorted(totals, torch.rand(count, device=totals.device, dtype=totals.dtype) * totals[-1])
        crops, person, body, support = (field[rows] for field in self.fields)
        return rows, (crops, person, body, support)


def mirrored(batch: Batch, choice: int) -> Batch:
    """One of the square's eight symmetries, applied to the crops and to their answers."""
    crops, person, body, support = batch
    body = body.clone()
    for axis in (0, 1):
        if choice >> axis & 1:
            crops = crops.flip(2 + axis)
            body[:, axis] *= -1
            support = support.flip(2).roll(1 + (1 - axis) * DIRECTIONS // 2, 2)
    if choice & 4:
        crops = crops.transpose(2, 3)
        body = torch.cat([body[:, :2].flip(1), body[:, 2:]], dim=1)
        support = support.flip(2).roll(1 + DIRECTIONS // 4, 2)
    return crops, person, body, support


class _Objective(nn.Module):
    """From a batch to the loss and the error of each score."""

    def __init__(self, net: BodyNet) -> None:
        super().__init__()
        self.net = net
        self.register_buffer("directions", torch.tensor([COS.tolist(), SIN.tolist()]))
        self.register_buffer("importance", torch.tensor([2.5, 2.5, 1.5, 6.0]))

    def forward(self, crops: Tensor, person: Tensor, true_body: Tensor, true_support: Tensor) -> tuple[Tensor, Tensor]:
        with torch.autocast(crops.device.type, torch.bfloat16, enabled=crops.is_cuda, cache_enabled=False):
            logit, body, support, sigma = self.net(crops.contiguous(memory_format=torch.channels_last))
        scoring = nn.functional.binary_cross_entropy_with_logits(logit, person)
        placing = ((body - true_body).abs() * self.importance).sum(1)
        error = (support - true_support + ((body - true_body)[:, :2] @ self.directions)[:, None]).abs()
        # The sigma learns the error without changing how hard each support is pulled.
        shaping = (20 * error + 0.15 * (error.detach() / sigma + sigma.log())).mean((1, 2))
        centered = torch.where(true_body[:, :2].norm(dim=1) < 0.25, 1.0, 0.25)
        loss = 2 * scoring + (person * (placing + centered * shaping)).mean()
        return loss, (logit.detach().sigmoid() - person).abs()


@dataclass(frozen=True)
class Fitted:
    net: BodyNet
    crops_drawn: int
    loss: float  # at the end


def fit(
    net: BodyNet,
    pool: Pool,
    feed: Callable[[], None],
    seconds: float,
    rate: float,
    progress: Progress,
    clock: Clock = time.monotonic,
) -> Fitted:
    """Train for that long, calling `feed` to add to the pool before each step."""
    device = pool.crops.device
    on_gpu = device.type == "cuda"
    torch.backends.cudnn.benchmark = True
    batch_size = 1536 if on_gpu else 128
    net = copy.deepcopy(net).to(device, memory_format=torch.channels_last).train()
    optimizer = torch.optim.AdamW(net.parameters(), rate, betas=(0.9, 0.98), weight_decay=0.04, fused=True)
    objective = _Objective(net).to(device)
    if on_gpu:
        # The network is so small that launching its kernels one by one would take most of the time.
        torch.autograd.graph.set_warn_on_accumulate_grad_stream_mismatch(False)
        objective = torch.cuda.make_graphed_callables(objective, pool.draw(batch_size)[1])

    def loss_of_step(step: int) -> Tensor:
        feed()
        rows, batch = pool.draw(batch_size)
        loss, pool.error[rows] = objective(*mirrored(batch, step % 8))
        return loss

    done = optimise(optimizer, loss_of_step, seconds, progress, clock)
    return Fitted(net.eval(), done.steps * batch_size, done.loss)
