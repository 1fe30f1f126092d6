"""Train the re-identification network, and score the written weights on a part that it did not see."""

import shlex
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
import torch
from numpy.typing import NDArray

from mmptrack.appearance.network import ReidNetwork
from mmptrack.appearance.ranking import Retrieval, distance_matrix, retrieval
from mmptrack.errors import MmptrackError
from mmptrack.parallel import core_count
from mmptrack.progress import Progress, silent
from mmptrack.rows import spread_indices
from mmptrack.settings.train import TrainingSettings
from mmptrack.training.loop import Clock, best_device, check_request, device_name, seeded
from mmptrack.training.reid.crops import Crops, load_crops
from mmptrack.training.reid.fit import fit
from mmptrack.training.reid.model import ReidNet, load_weights, save_weights
from mmptrack.training.trunk import pretrained_resnet18

_HELD_PEOPLE, _FEWEST_HELD = 0.1, 5  # with fewer to spare, time is held out instead
_HELD_TIME = 0.2
_SCORED_CROPS, _TYPICAL_CROPS = 3000, 64

HeldOut = Literal["people", "time"]


@dataclass(frozen=True)
class TrainedReid:
    weights: Path
    device: str
    people: int
    crops: int
    steps: int
    loss: float
    held_out: HeldOut
    score: Retrieval | None  # None if nobody of that part shows in two cameras

    @property
    def summary(self) -> str:
        part = "people it never saw" if self.held_out == "people" else "the last fifth of the same people's crops"
        score = f"mAP {self.score.map:.1f}, Rank-1 {self.score.ranks[1]:.1f}" if self.score else "too few to score"
        return (
            f"Trained on {self.crops:,} crops of {self.people:,} people. Across cameras, on {part}: {score}. "
            f"Use it with: mmptrack annotate --reid {shlex.quote(str(self.weights))}"
        )


def train(
    out: Path,
    settings: TrainingSettings,
    sessions: Sequence[Path] = (),
    workers: int | None = None,
    progress: Progress = silent,
    clock: Clock = time.monotonic,
) -> TrainedReid:
    """`sessions` may also be `reid` exports, and folders of crops with the names of Market-1501."""
    check_request(out, settings)
    if not sessions:
        raise MmptrackError("Name the annotated sessions, or the folder of crops, to learn from.")
    rng, device = seeded(settings.seed), best_device()
    torch.set_num_threads(core_count(workers))
    net = load_weights(settings.start_from) if settings.start_from else ReidNet(pretrained_resnet18(settings.trunk))
    crops, strangers = load_crops(sessions, workers, progress)
    kind, held = hold_out(crops, strangers, rng)
    rows = np.flatnonzero(~held)
    net.to(device, memory_format=torch.channels_last)
    optimised = fit(net, crops, rows, strangers, settings.seconds, rng, progress, clock)
    save_weights(net, out, crops.pictures[rng.permutation(rows)[:_TYPICAL_CROPS]])
    people, score = len(np.unique(crops.person[rows])), _score(out, crops, np.flatnonzero(held), strangers)
    return TrainedReid(out, device_name(device), people, len(rows), optimised.steps, optimised.loss, kind, score)


def hold_out(crops: Crops, strangers: NDArray[np.bool_], rng: np.random.Generator) -> tuple[HeldOut, NDArray[np.bool_]]:
    """A tenth of the people, if all are known to differ. Otherwise the last fifth of each person in each camera."""
    people = len(strangers)
    if (count := int(_HELD_PEOPLE * people)) >= _FEWEST_HELD and strangers.sum() == people * (people - 1):
        return "people", np.isin(crops.person, rng.permutation(people)[:count])
    held, pairs = np.zeros(len(crops.person), bool), crops.camera * people + crops.person
    for rows in (np.flatnonzero(pairs == pair) for pair in np.unique(pairs)):
        held[rows[len(rows) - int(_HELD_TIME * len(rows)) :]] = True
    return "time", held


def _score(weights: Path, crops: Crops, rows: NDArray[np.intp], strangers: NDArray[np.bool_]) -> Retrieval | None:
    """Each crop is a query against the others, but for those that may show its person under another id."""
    rows = rows[spread_indices(len(rows), _SCORED_CROPS)]
    embeddings = ReidNetwork(weights).embed(crops.pictures[rows])
    people, labels = crops.person[rows], np.column_stack([crops.person[rows], crops.camera[rows]])
    known = strangers[np.ix_(people, people)] | (people[:, None] == people)
    distances = np.where(known, distance_matrix(embeddings, embeddings, "cosine"), np.inf)
    return retrieval(distances, labels, labels, "cosine")
