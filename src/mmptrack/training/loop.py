"""Training by the clock, which every model shares."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from mmptrack.errors import MmptrackError
from mmptrack.files import require_writable
from mmptrack.progress import Progress
from mmptrack.settings.train import TrainingSettings

_MAX_GRADIENT = 2.0

Clock = Callable[[], float]
_MODELS_OF_OPTION = {"start_from": ("depth", "reid"), **dict.fromkeys(("furniture", "motions", "bodies"), ("depth",))}


@dataclass(frozen=True)
class Optimised:
    steps: int
    loss: float  # the mean of the last steps


def check_request(out: Path, settings: TrainingSettings) -> None:
    """Fail before training, rather than after it, and ignore no option."""
    for name, models in _MODELS_OF_OPTION.items():
        if getattr(settings, name) and settings.model not in models:
            raise MmptrackError(f"--{name.replace('_', '-')} is not for --model {settings.model}. Leave it out.")
    if settings.motions and settings.bodies:
        raise MmptrackError("--bodies takes the place of --motions. Give only one of them.")
    if out.exists():
        raise MmptrackError(f"{out} exists already. Name another file with --out.")
    if not out.parent.is_dir():
        raise MmptrackError(f"There is no folder {out.parent}. Make it, or name another file with --out.")
    require_writable(out.parent)


def seeded(seed: int) -> np.random.Generator:
    """Seeds PyTorch too."""
    torch.manual_seed(seed)
    return np.random.default_rng(seed)


def best_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def mixed_precision(device: torch.device) -> torch.autocast:
    """bfloat16 where the processor computes in it, which about doubles the speed of convolutions."""
    is_native = torch.cuda.is_bf16_supported(False) if device.type == "cuda" else torch.cpu._is_avx512_bf16_supported()
    return torch.autocast(device.type, torch.bfloat16, is_native)


def device_name(device: torch.device) -> str:
    return torch.cuda.get_device_name(device) if device.type == "cuda" else "cpu"


def optimise(
    optimizer: torch.optim.Optimizer,
    loss_of_step: Callable[[int], Tensor],
    seconds: float,
    progress: Progress,
    clock: Clock = time.monotonic,
    *,
    warm_up_steps: int = 100,
    title: str = "Training",
) -> Optimised:
    """Take steps for that long. Each of the optimizer's rates warms up, and then falls to nothing along a cosine."""
    rates = [group["lr"] for group in optimizer.param_groups]
    parameters = [parameter for group in optimizer.param_groups for parameter in group["params"]]
    start, steps, recent = clock(), 0, torch.zeros((), device=parameters[0].device)
    while (done := (clock() - start) / seconds) < 1 or not steps:
        for group, rate in zip(optimizer.param_groups, rates, strict=True):
            group["lr"] = rate * min(1, (steps + 1) / warm_up_steps) * (1 + math.cos(math.pi * min(done, 1))) / 2
        loss = loss_of_step(steps)
        optimizer.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(parameters, _MAX_GRADIENT)
        optimizer.step()
        steps += 1
        recent += (loss.detach() - recent) / min(steps, 200)
        progress(f"{title}, in seconds", round(min(done, 1) * seconds), round(seconds))
    return Optimised(steps, float(recent))
