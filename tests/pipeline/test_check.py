"""`--color check`. The stand-in for the detector finds nobody, unless a test answers for it."""

import shutil
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest
import yaml
from tracking.walks import run, walk

from mmptrack import api
from mmptrack.annotations.store import open_annotations
from mmptrack.annotations.tables import read_tracks
from mmptrack.detection.color.detector import PersonDetector
from mmptrack.detection.color.overlaps import areas, intersections
from mmptrack.export.export import FORMATS
from mmptrack.export.heads import HeadBlur
from mmptrack.export.labels import build_dataset
from mmptrack.export.takes import open_takes
from mmptrack.geometry.pairs import EDGES
from mmptrack.labelling.coverage import Coverage
from mmptrack.labelling.ignored import ignore_boxes
from mmptrack.observations.observations import DETECTION
from mmptrack.observations.witness import Witness
from mmptrack.pipeline import annotate as pipeline
from mmptrack.pipeline.checking import tracks as judging
from mmptrack.pipeline.checking import views
from mmptrack.settings.export import ExportSettings
from mmptrack.settings.simulate import SimulationSettings
from mmptrack.simulation.recording import simulate


@pytest.fixture(scope="module")
def seated(tmp_path_factory):
    """Two people, of whom one never moves."""
    options = {"people": 2, "still": 1, "cameras": 2, "carts": 0, "sensor": "NFOV_2X2BINNED", "room": "bare"}
    folder = simulate(tmp_path_factory.mktemp("seated") / "take", SimulationSettings(seed=3, duration_s=4, **options))
    assert len(travelled_m(api.annotate(folder).parent)) == 2
    return folder


@pytest.fixture
def folder(seated, tmp_path, monkeypatch):
    (tmp_path / "config.json").write_text('{"model_type": "detr"}')
    monkeypatch.setattr("mmptrack.detection.color.detector.model_folder", lambda *_: tmp_path)
    monkeypatch.setattr(PersonDetector, "load", lambda self: None)
    monkeypatch.setattr(PersonDetector, "_answer", lambda self, picture: np.empty((0, 5), np.float32))
    return shutil.copytree(seated, tmp_path / "take")


def answer_looks(monkeypatch, *scores):
    """The looks at each track get these scores in turn, and then the last."""
    counts = {}

    def judge(detector, tracks, dropped, workers):
        ids = {id(look): person for person, own in {**tracks, **dropped}.items() for look in own}

        def scored(detector, looks):
            turns = [counts.setdefault(ids[id(look)], []) for look in looks]
            return [own.append(0) or scores[min(len(own), len(scores)) - 1] for own in turns]

        monkeypatch.setattr("mmptrack.detection.color.verdicts._scores", scored)
        return real(detector, tracks, dropped, 1)

    real = judging.judge
    monkeypatch.setattr(judging, "judge", judge)


def checked(cli, folder, *options):
    (result,) = cli("annotate", folder, "--color", "check", "--json", *options).json["sessions"]
    assert result["color"] == "check"
    return open_annotations(folder)


def travelled_m(folder):
    return read_tracks(folder / "annotations").group_by("id").agg(pl.col("x_m", "y_m").std())[:, 1:].max_horizontal()


def test_a_still_track_that_no_look_confirms_is_dropped_and_a_walker_is_only_disputed(cli, folder):
    witness = checked(cli, folder).witness
    assert len(travelled_m(folder)) == 1 and travelled_m(folder)[0] > 0.2
    assert witness.disputes["id"].tolist() == [1] and not len(witness.confirmed)


@pytest.mark.parametrize(
    ("score", "times_s", "doubtful"),
    [(0.85, (30, 32), True), (0.99, (30, 32), False), (0.85, (20, 28), False)],
    ids=["boxes that are pushed once", "someone sure who changes seats", "someone weak who walks for longer"],
)
def test_a_track_that_rests_nearly_throughout_is_doubtful_unless_it_is_sure(score, times_s, doubtful):
    start_s, end_s = times_s
    far_m = (end_s - start_s) / 2
    moved = walk((0, 0, 0), (start_s, 0, 0), (end_s, far_m, 0), (60, far_m, 0), score=score)
    people = run(moved)[0].people
    observations = SimpleNamespace(detections=np.zeros(len(people), DETECTION))
    assert judging._doubtful(people, observations, 15) == ({1} if doubtful else set())


@pytest.mark.parametrize(("score", "far_m", "doubtful"), [(0.85, 1.2, True), (0.99, 1.2, False), (0.85, 2, False)])
def test_a_track_that_swings_to_and_fro_like_a_door_is_doubtful_unless_it_is_sure(score, far_m, doubtful):
    people = run(walk(*((2 * n, far_m * (n % 2), 0) for n in range(10)), score=score))[0].people
    observations = SimpleNamespace(detections=np.zeros(len(people), DETECTION))
    assert judging._doubtful(people, observations, 15) == ({1} if doubtful else set())


def test_heads_that_depth_finds_in_a_zone_are_blurred_though_the_detector_finds_none(cli, folder, monkeypatch):
    monkeypatch.setattr("mmptrack.pipeline.checking.check._search", lambda *_: Witness())
    answer_looks(monkeypatch, 1.0)

    def blurred():
        checked(cli, folder)
        dataset = build_dataset(open_takes([folder]), ExportSettings(blur_heads=True), FORMATS["mot"])
        clip, view = next(dataset.views())
        stripes = np.indices((view.lens.height, view.lens.width, 3))[:2].sum(axis=0).astype(np.uint8) % 2 * 255
        HeadBlur(clip.take, view.camera).apply(stripes, clip.frames[30], view)
        return len(view.boxes), np.abs(stripes[..., 0] - 127.0) < 60

    labels, tracked = blurred()
    with (folder / "session.yaml").open("a") as file:
        file.write("zones: {all: {exclude: [[-30, -30], [30, -30], [30, 30], [-30, 30]]}}\n")
    labels_in_zone, in_zone = blurred()
    assert labels > labels_in_zone == 0 and in_zone[tracked].mean() > 0.7


def test_one_look_that_finds_the_person_keeps_the_track(cli, folder, monkeypatch):
    answer_looks(monkeypatch, 0, 0, 0, 1.2, 0)
    witness = checked(cli, folder).witness
    assert witness.confirmed.tolist() == [1, 2] and not len(witness.disputes)


def test_a_faint_answer_keeps_a_doubtful_track_for_review(cli, folder, monkeypatch):
    answer_looks(monkeypatch, 0.6)
    witness = checked(cli, folder).witness
    assert len(travelled_m(folder)) == 2 and witness.disputes["score"] == pytest.approx([0.45])


@pytest.mark.parametrize(("scores", "people"), [((1.2,), 2), ((1.2, 0), 1)])
def test_what_the_tracker_dropped_returns_if_the_detector_is_sure_twice(cli, folder, monkeypatch, scores, people):
    def weakened(*arguments):
        observations, count = observe(*arguments)
        observations.detections["score"] = observations.detections["score"].clip(max=0.68)
        return observations, count

    observe = pipeline.observe
    monkeypatch.setattr(pipeline, "observe", weakened)
    assert len(travelled_m(api.annotate(folder).parent)) == 1
    answer_looks(monkeypatch, *scores)
    checked(cli, folder)
    assert len(travelled_m(folder)) == people


def test_check_is_the_default_and_without_the_model_blurring_is_refused(cli, seated, tmp_path, monkeypatch):
    take = shutil.copytree(seated, tmp_path / "take")
    pytest.importorskip("transformers")
    monkeypatch.delenv("MMPTRACK_COLOR")
    (take / "empty").mkdir()
    (take / "model.yaml").write_text(yaml.safe_dump({"detection": {"color_model": str(take / "empty")}}))
    assert "without the colour detector" in cli("annotate", take, "--config", take / "model.yaml").err
    assert open_annotations(take).summary.color == "off"
    refusal = cli("export", take, "--blur-heads", status=1).err
    assert "--color check" in refusal and "No detector was loaded" in refusal and "Install" not in refusal


def test_the_real_model_finds_the_far_seated_people(cli, real_session, tmp_path):
    pytest.importorskip("transformers")
    cli("calibrate", folder := real_session("classroom-seated"))
    (config := tmp_path / "quick.yaml").write_text("detection: {check_megapixels: 0.7}")
    ignored = ignore_boxes(checked(cli, folder, "--config", config), "cam0")
    far = pl.read_csv(folder / "truth/boxes/cam0.csv").filter(pl.col("id").is_in([1, 4]))
    for frame, *edges in far.select("frame", *EDGES).rows():
        box = np.array([edges], float)
        assert intersections(box, ignored.filter(frame=frame).select(EDGES).to_numpy()).max() > areas(box) / 2


def test_the_pictures_next_to_a_visit_are_read_and_its_walk_is_continued_in_them():
    people = run(walk((1, 0, 0), (3, 2, 0)), seconds=5)[0].people
    rows = views._round_visits(people, 6)
    assert sorted(set(rows["frame"].tolist())) == [*range(9, 15), *range(46, 52)]
    assert sorted(rows["x_m"][rows["frame"] == 9]) == pytest.approx([-0.4, 0], abs=0.1)
    assert sorted(rows["x_m"][rows["frame"] == 51]) == pytest.approx([2, 2.4], abs=0.1)
    timeline = SimpleNamespace(color={"cam": np.arange(75)})
    view = SimpleNamespace(session=SimpleNamespace(timeline=timeline), span=SimpleNamespace(frames=range(75)))
    view.frames = {"cam": np.array([0, 40])}
    views.SpanViews.read_round_visits(view, SimpleNamespace(people=people))
    assert view.frames["cam"].tolist() == [0, 14, 40, 46]


def test_beside_depth_a_table_that_was_not_trusted_leaves_the_mask_as_it_is(folder):
    annotations = open_annotations(folder)
    (span,), camera = annotations.spans, annotations.cameras["cam0"]
    view = camera.color.lens, span.calibration.world_from_color(camera)
    near = span.detection.model_copy(update={"range_m": 2.5})
    rooms_m = annotations.backgrounds_m(span)
    vars(annotations)["backgrounds_m"] = lambda _: rooms_m
    shares = [
        Coverage.of_span(annotations, replace(span, detection=near.model_copy(update={"color": color})))
        .in_view(*view)
        .mean()
        for color in ("off", "label")
    ]
    assert shares[0] == shares[1] > 0.2
