"""Scoring an outside tracker's result files against a `mot` export."""

import logging
import re
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from mmptrack.errors import MmptrackError
from mmptrack.evaluation.benchmark import Benchmark, ExportedSequence, is_export, read_card
from mmptrack.evaluation.excusing import boxes_in_regions, points_in_regions
from mmptrack.evaluation.matching import Comparison, compare_like_trackeval, compare_points, unpaired_results
from mmptrack.evaluation.metrics import Tally, tally
from mmptrack.evaluation.results import (
    ResultFiles,
    find_results,
    read_floor_results,
    read_results,
    result_paths,
    results_folder,
)
from mmptrack.evaluation.scores import Evaluation, PartScores, SplitScores, box_scores, evaluation_of, floor_scores
from mmptrack.evaluation.tracked import TrackRun, as_exported, read_run, warn_of_untracked
from mmptrack.export.export import write_labels
from mmptrack.export.formats import mot
from mmptrack.export.labels import build_dataset
from mmptrack.export.splits import SPLITS
from mmptrack.export.takes import find_takes, open_takes
from mmptrack.geometry.pairs import box_pairs, point_pairs
from mmptrack.settings import Settings, load_settings
from mmptrack.settings.evaluate import EvaluationSettings
from mmptrack.settings.export import ExportSettings

log = logging.getLogger(__name__)

_SPLITTING = {
    key: field.default for key, field in ExportSettings.model_fields.items() if re.match("val_|test_|split_by", key)
}


@dataclass(frozen=True)
class _Scored:
    """One session within one split: all that shares ids."""

    session: str
    environment: str
    split: str
    floor: list[Tally]  # one, or none without a result
    images: list[Tally]
    cameras: dict[str, Tally]
    excused: int


def evaluate_tracker(folder: Path, results: Path, settings: Settings | None = None) -> Evaluation:
    """`folder` is a `mot` export. It may also be a session or hold some, whose labels are then exported for the score.

    `results` holds `<sequence>.txt`, `floor/<session>.csv` or both, or is one such file.
    """
    folder, results, settings = Path(folder), Path(results), settings or Settings()
    if is_export(folder):
        return score_results(Benchmark(folder), results, settings.evaluation)
    options = _export_settings(folder, results, settings)
    with tempfile.TemporaryDirectory() as scratch:
        write_labels(build_dataset(open_takes([folder]), options, mot.FORMAT), Path(scratch), mot.FORMAT)
        return score_results(Benchmark(Path(scratch)), results, settings.evaluation)


def _export_settings(folder: Path, results: Path, settings: Settings) -> ExportSettings:
    """Those of the export that the tracker ran on: as given, or else of the one in the usual place."""
    options, names = settings.export, set(find_takes([folder]))
    if not options.model_fields_set:
        usual = (place / "export" / "mot" for place in (folder, Path()))
        own = (each for each in usual if is_export(each) and names <= {s.name for s in read_card(each).sessions})
        if found := next(own, None):
            log.info("Scoring with the options of the export %s.", found)
            options = load_settings(found / "settings.yaml").export
        elif not all(read_run(results_folder(results), name) for name in names):
            log.warning(
                "These scores hold only if the tracker ran on an export without options such as --every or --scale. "
                "Otherwise name that export in place of %s, or give its settings.yaml as --config.",
                folder,
            )
    # Sessions that were held out whole may be absent here, and their sequences have the same names in any split.
    is_cut = any(re.search("_(train|val|test)-", path.name) for path in result_paths(results))
    has_all = names >= {*(options.val_sessions or ()), *(options.test_sessions or ())}
    splitting = {"split_by": None} if has_all and (is_cut or len(names) > 1) else _SPLITTING
    fixed = {"format": "mot", "masks": None, "blur_heads": False, "groups": False}
    return options.model_copy(update=splitting | fixed | {"boxes": settings.evaluation.boxes or options.boxes})


def score_results(benchmark: Benchmark, results: Path, options: EvaluationSettings) -> Evaluation:
    card = benchmark.card
    if card.settings.format != "mot":
        raise MmptrackError(
            f"{benchmark.folder} is a {card.settings.format} export. Trackers are scored on a mot export."
        )
    if options.boxes not in (None, card.settings.boxes):
        raise MmptrackError(
            f"{benchmark.folder} holds {card.settings.boxes} boxes. Leave out --boxes, or export again."
        )
    files, units = find_results(results, card.sequences), dict[tuple[str, str], list[ExportedSequence]]()
    for sequence in card.sequences:
        if sequence.session in files.floor or sequence.name in files.boxes:
            units.setdefault((sequence.session, sequence.split), []).append(sequence)
    if withheld := [session for (session, _), own in units.items() if own[0].withheld]:
        fault = f"The test labels of {', '.join(withheld)} are withheld from {benchmark.folder}."
        if len(withheld) == len(units):
            raise MmptrackError(f"{fault} Score against the folder that `export --withhold` wrote.")
        log.warning("%s The scores leave them out.", fault)
    scored = [_score(benchmark, own, files, options) for own in units.values() if not own[0].withheld]
    missing = files.missing([each for each in card.sequences if each.split in {unit.split for unit in scored}])
    if missing and results.is_dir():
        log.warning("%s lacks %s. The scores leave those sequences out.", results, ", ".join(missing))
    return replace(_summed(scored, benchmark, options), missing=missing)


def _score(
    benchmark: Benchmark, sequences: list[ExportedSequence], files: ResultFiles, options: EvaluationSettings
) -> _Scored:
    first, excused, floor = sequences[0], 0, []
    frames = np.concatenate([benchmark.frames(each) for each in sequences])
    if run := files.runs.get(first.session):
        warn_of_untracked(first.session, run, np.unique(frames))
    comparisons: dict[str, Comparison] = {}
    for sequence in (each for each in sequences if each.name in files.boxes):
        truth = benchmark.boxes(sequence).sort("frame", "id")
        results = _boxes(benchmark, sequence, files.boxes[sequence.name], run).sort("frame", "id")
        if options.ignore_regions:
            rows = unpaired_results(box_pairs(truth.filter(scored=1), results, options.excusing_iou), len(results))
            rows = rows[boxes_in_regions(benchmark, sequence, results[rows], options.excusing_iou)]
            results, excused = _without(results, rows), excused + len(rows)
        comparisons[sequence.name] = compare_like_trackeval(truth, results, options.min_iou)
    if first.session in files.floor:
        exported = pl.col("frame").is_in(pl.Series(frames).implode())
        tables = benchmark.tracks(first.session), read_floor_results(files.floor[first.session])
        truth, results = (table.filter(exported).sort("frame", "id") for table in tables)
        if options.ignore_regions:
            rows = unpaired_results(point_pairs(truth, results, options.radius_m), len(results))
            rows = rows[points_in_regions(benchmark, sequences, results[rows])]
            results, excused = _without(results, rows), excused + len(rows)
        floor = [tally([compare_points(truth, results, options.radius_m)])]
    cameras = {name: tally([comparison]) for name, comparison in comparisons.items()}
    images = [tally(list(comparisons.values()))] if len(cameras) > 1 else list(cameras.values())
    return _Scored(first.session, first.environment or first.session, first.split, floor, images, cameras, excused)


def _boxes(benchmark: Benchmark, sequence: ExportedSequence, path: Path, run: TrackRun | None) -> pl.DataFrame:
    if run is None or sequence.camera not in run.sizes_px:
        return read_results(path, sequence.frames)
    if run.boxes != (kind := benchmark.card.settings.boxes):
        raise MmptrackError(
            f"{path} holds {run.boxes} boxes, and the labels are {kind} ones. Give `track` and `export` one --boxes."
        )
    return as_exported(read_results(path, run.frames[1]), run, sequence, benchmark.frames(sequence))


def _without(table: pl.DataFrame, rows: NDArray[np.intp]) -> pl.DataFrame:
    return table.filter(np.bincount(rows, minlength=len(table)) == 0)


def _summed(scored: list[_Scored], benchmark: Benchmark, options: EvaluationSettings) -> Evaluation:
    def part(units: list[_Scored]) -> PartScores:
        floor = floor_scores((each for unit in units for each in unit.floor), options.radius_m)
        return PartScores(floor, box_scores(each for unit in units for each in unit.images))

    def parts(units: list[_Scored], key: str) -> dict[str, PartScores]:
        return {name: part(own) for name, own in _grouped(units, key).items()}

    whole, cameras = part(scored), {name: counts for unit in scored for name, counts in unit.cameras.items()}
    splits = _grouped(sorted(scored, key=lambda unit: SPLITS.index(unit.split)), "split")
    return replace(
        evaluation_of(
            whole.floor, whole.images, cameras, benchmark.card.settings.boxes, options.min_iou, options.radius_m
        ),
        sessions=parts(scored, "session"),
        environments=parts(scored, "environment"),
        splits={
            name: SplitScores(**vars(part(own)), environments=parts(own, "environment")) for name, own in splits.items()
        },
        excused=sum(unit.excused for unit in scored),
    )


def _grouped(units: list[_Scored], key: str) -> dict[str, list[_Scored]]:
    groups: dict[str, list[_Scored]] = {}
    for unit in units:
        groups.setdefault(getattr(unit, key), []).append(unit)
    return groups
