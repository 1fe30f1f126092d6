"""The same stretches on a Dask cluster whose workers see the session at the same path."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from pathlib import Path
from threading import Lock

from mmptrack.detection.depth.background_model import BackgroundModel
from mmptrack.detection.depth.chunks import detect_stretch
from mmptrack.errors import MmptrackError, import_extra
from mmptrack.pipeline.job import Job
from mmptrack.pipeline.workspace import Workspace
from mmptrack.session.calibration import read_calibration, write_calibration
from mmptrack.session.session import open_session
from mmptrack.settings.annotate import DetectionSettings

_CONNECT_S = 15
_OPENING = Lock()


def detect_on_cluster(job: Job, workspace: Workspace, stretches: Sequence[range], address: str) -> Iterator[None]:
    """Yields as each stretch is saved. Dask gives the stretches of a worker that dies to another."""
    distributed = import_extra("distributed", "cluster")
    workspace = Workspace(workspace.session_folder.resolve(), workspace.key)
    write_calibration(workspace.cache / "calibration.json", job.calibration)
    settings = job.settings.model_copy(update={"weights": job.settings.weights and job.settings.weights.resolve()})
    try:
        client = distributed.Client(address, timeout=_CONNECT_S)
    except (OSError, ValueError) as error:
        raise MmptrackError(f"Cannot reach a Dask scheduler at {address} ({error}). Check --scheduler.") from error
    with client:
        order = workspace.session_folder, workspace.key, settings.model_dump_json(), job.span.start, job.span.stop
        futures = client.map(_detect, [(s.start, s.stop) for s in stretches], order=order, pure=False)
        for future in distributed.as_completed(futures):
            try:
                future.result()
            except (distributed.KilledWorker, ImportError) as error:
                raise MmptrackError(f"The cluster could not run a stretch: {error}") from error
            yield


def _detect(frames: tuple[int, int], order: tuple[Path, str, str, int, int]) -> None:
    with _OPENING:
        job, workspace, survey = _open(*order)
    detect_stretch(job, survey, range(*frames)).save(workspace.stretch(range(*frames)))


@lru_cache(maxsize=2)
def _open(folder: Path, key: str, settings: str, start: int, stop: int) -> tuple[Job, Workspace, BackgroundModel]:
    workspace = Workspace(folder, key)
    if not workspace.survey.is_file():
        raise MmptrackError(f"A worker does not see {folder}. All machines must share it, under the same path.")
    calibration = read_calibration(workspace.cache / "calibration.json")
    session = open_session(folder, quiet=True)
    job = Job(session, calibration, DetectionSettings.model_validate_json(settings), range(start, stop))
    if job.key != key:
        raise MmptrackError(f"A worker has another version of mmptrack, or sees other files in {folder}.")
    return job, workspace, BackgroundModel.load(workspace.survey, job)
