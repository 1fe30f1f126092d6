"""The real model, on a few pictures."""

import numpy as np
import pytest

from mmptrack.annotations.tables import read_boxes
from mmptrack.detection.color.detector import SCORE, XYXY, PersonDetector
from mmptrack.detection.color.feeds import DetectorFeed
from mmptrack.detection.color.network import HubModel, ModelUnavailable
from mmptrack.detection.color.overlaps import ious
from mmptrack.geometry.pairs import EDGES
from mmptrack.session.session import open_session
from mmptrack.settings.annotate import DetectionSettings
from mmptrack.settings.simulate import SimulationSettings
from mmptrack.simulation.recording import simulate


def test_it_finds_the_pedestrians_in_a_picture_and_in_a_crop_and_asks_nothing_twice(shared_data, tmp_path, monkeypatch):
    pytest.importorskip("transformers")
    street = shared_data / "sessions" / "street"
    picture = open_session(street).cameras["cam0"].color.read(0)
    truth = np.loadtxt(street / "truth" / "boxes" / "cam0.csv", delimiter=",", skiprows=1, max_rows=3)[:, 2:6]
    detector = PersonDetector(DetectionSettings(), tmp_path)
    found = detector.detect(picture)
    sure = found[found[:, SCORE] > detector.even_score, XYXY]
    assert len(sure) == 3 and (ious(truth, sure).max(axis=1) > 0.5).all()
    cropped = detector.detect(picture[120:280, 440:600])
    assert ious(truth[:1], cropped[:, XYXY] + [440, 120] * 2).max() > 0.6

    monkeypatch.delattr(HubModel, "detect")
    again = PersonDetector(DetectionSettings(), tmp_path).detect(picture, size=(1536, 1152))
    assert again[:, XYXY] == pytest.approx(2 * found[:, XYXY], abs=1.01)


def test_its_sure_boxes_lie_on_simulated_people(tmp_path):
    """This needs no real recordings. DETR has not learnt such figures, and misses some."""
    pytest.importorskip("transformers")
    options = {"people": 3, "cameras": 2, "duration_s": 0.2, "sensor": "NFOV_2X2BINNED", "room": "bare"}
    folder, best = simulate(tmp_path / "take", SimulationSettings(seed=3, **options)), []
    detector = PersonDetector(DetectionSettings(), tmp_path)
    for name, camera in open_session(folder).cameras.items():
        found = detector.detect(camera.color.read(0))
        truth = read_boxes(folder / "truth", name).filter(frame=0).select(EDGES).to_numpy()
        best += ious(truth, found[found[:, SCORE] > detector.even_score, XYXY]).max(axis=0).tolist()
    assert len(best) >= 3 and min(best) > 0.4


def test_a_folder_without_a_model_is_unavailable(tmp_path):
    pytest.importorskip("transformers")
    with pytest.raises(ModelUnavailable, match="Cannot load the detector"):
        PersonDetector(DetectionSettings(color_model=str(tmp_path)), tmp_path).load()


@pytest.mark.parametrize(("kind", "even_score"), [("detr", 0.75), ("rt_detr", 0.4)])
def test_a_model_copied_to_a_folder_keeps_the_even_score_of_its_kind(tmp_path, kind, even_score):
    (tmp_path / "config.json").write_text(f'{{"model_type": "{kind}"}}')
    assert PersonDetector(DetectionSettings(color_model=str(tmp_path)), tmp_path).even_score == even_score


class Drifting:
    """A detector and a stream in one, whose person moves a pixel in each picture. Picture 16 is damaged."""

    key, even_score, width, height = "", None, 640, 480

    def __init__(self):
        self.lens, self.asked = self, set()

    def read(self, stream, index):
        return None if index == 16 else index

    def detect(self, index, size):
        self.asked.add(index)
        return np.array([[index, 0, index + 50, 100, 0.9]], np.float32)


def test_boxes_are_interpolated_between_key_frames_but_not_across_a_gap_or_damage():
    pictures, drifting = np.r_[0:7, [-1] * 6, 13:22], Drifting()
    boxes, observed, read = DetectorFeed(drifting, drifting, pictures, 4).read(range(22))
    assert drifting.asked == {0, 4, 6, 13, 20, 21} and read[16] is None
    assert boxes.frame.tolist() == np.flatnonzero(observed).tolist() == [*range(7), 13, 20, 21]
    assert boxes.xyxy[:, 0].tolist() == boxes.frame.tolist()
    assert boxes.frame[boxes.interpolated].tolist() == [1, 2, 3, 5]
