"""Train the classifier: rooms are simulated on the spare cores while the network learns."""

import itertools
import logging
import multiprocessing
import shlex
import tempfile
import time
from collections.abc import Generator, Sequence
from concurrent.futures import FIRST_COMPLETED, ProcessPoolExecutor, wait
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

from mmptrack.detection.depth.network import SHIPPED_WEIGHTS
from mmptrack.errors import MmptrackError
from mmptrack.parallel import core_count
from mmptrack.progress import Progress, silent
from mmptrack.rows import join, take
from mmptrack.settings.train import TrainingSettings
from mmptrack.simulation.people.bank import build_bank
from mmptrack.training.depth.examples import Examples
from mmptrack.training.depth.fit import EXAMPLE_BYTES, Pool, fit
from mmptrack.training.depth.model import BodyNet
from mmptrack.training.depth.simulated import simulated_examples, use_one_core
from mmptrack.training.depth.weights import load_onnx, save_onnx
from mmptrack.training.loop import best_device, check_request, device_name, seeded

log = logging.getLogger(__name__)

_RATE_FROM_NOTHING, _RATE_FROM_WEIGHTS = 3e-3, 1e-4
_CPU_POOL_BYTES, _GPU_POOL_SHARE = 4 * 2**30, 0.8
_FAILURES_IN_A_ROW = 20
_OWN_FRAMES = 600  # over all of the user's sessions
_OWN_PER_ROOM = 300


@dataclass(frozen=True)
class Trained:
    weights: Path
    device: str
    rooms: int
    crops: int
    crops_drawn: int
    loss: float

    @property
    def summary(self) -> str:
        use = f"mmptrack annotate --weights {shlex.quote(str(self.weights))}"
        return f"Trained on {self.crops} crops of {self.rooms} rooms. Use it with: {use}"


def train(
    out: Path,
    settings: TrainingSettings,
    sessions: Sequence[Path] = (),
    workers: int | None = None,
    progress: Progress = silent,
) -> Trained:
    """Write weights to `out`. With sessions, it goes on from the shipped weights and learns their corrections too."""
    check_request(out, settings)
    rng = seeded(settings.seed)
    start = settings.start_from or (SHIPPED_WEIGHTS if sessions else None)
    net = load_onnx(start) if start else BodyNet()
    own = _own_examples(sessions, rng)

    device, cores = best_device(), core_count(workers)
    on_gpu = device.type == "cuda"
    trainers = 1 if on_gpu else max(1, cores // 2)
    torch.set_num_threads(trainers)
    pool = Pool(
        int((torch.cuda.mem_get_info()[0] * _GPU_POOL_SHARE if on_gpu else _CPU_POOL_BYTES) // EXAMPLE_BYTES), device
    )
    rooms = 0
    with tempfile.TemporaryDirectory() as scratch:
        bodies = _body_bank(settings, Path(scratch))
        with closing(simulate_rooms(settings.seed, settings.furniture, bodies, max(1, cores - trainers))) as supply:

            def feed() -> None:
                nonlocal rooms
                for examples in next(supply):
                    rooms += 1
                    pool.add(examples)
                    if own:
                        rows = rng.permutation(len(own.crops))[:_OWN_PER_ROOM]
                        pool.add(take(own, rows))

            while not pool.size:
                time.sleep(0.1)
                feed()
            rate = _RATE_FROM_WEIGHTS if start else _RATE_FROM_NOTHING
            fitted = fit(net, pool, feed, settings.seconds, rate, progress)
    save_onnx(fitted.net, out, pool.draw(min(pool.size, 1024))[1][0].cpu().numpy())
    return Trained(out, device_name(device), rooms, pool.added, fitted.crops_drawn, fitted.loss)


def simulate_rooms(
    seed: int, furniture: Path | None, bodies: Path | None, workers: int
) -> Generator[list[Examples], None, None]:
    """Without end and without waiting: the rooms that were finished since the last call."""
    executor = ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"), use_one_core)
    # Three numbers, so that no seed of `simulate` gives a room that was trained on.
    seeds = ((seed, number, 1) for number in itertools.count())
    running: set = set()
    failures = 0
    try:
        while True:
            while len(running) < 2 * workers:
                running.add(executor.submit(simulated_examples, next(seeds), furniture, bodies))
            done, running = wait(running, 0, FIRST_COMPLETED)
            failed = {future for future in done if isinstance(future.exception(), ValueError | LookupError)}
            failures = 0 if done - failed else failures + len(failed)
            if failures > _FAILURES_IN_A_ROW:
                raise MmptrackError(
                    f"No room can be simulated ({failed.pop().exception()!r}). Check --furniture and --bodies."
                )
            for future in failed:  # one odd room among thousands must not end hours of training
                log.warning("Skipped a room that could not be simulated: %r", future.exception())
            yield [future.result() for future in done - failed]
    finally:
        executor.shutdown(cancel_futures=True)


def _own_examples(sessions: Sequence[Path], rng: np.random.Generator) -> Examples | None:
    if not sessions:
        return None
    from mmptrack.training.depth.corrected import corrected_examples

    return join([corrected_examples(folder, max(1, _OWN_FRAMES // len(sessions)), rng) for folder in sessions])


def _body_bank(settings: TrainingSettings, scratch: Path) -> Path | None:
    if settings.motions is None:
        return settings.bodies
    build_bank(settings.motions, scratch / "bodies.npz", settings.seed)
    return scratch / "bodies.npz"
