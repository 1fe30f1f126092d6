import numpy as np
import pytest

from mmptrack.appearance.color_bands import BAND_FEATURES
from mmptrack.appearance.features import FeatureSamples, ReidFeatures
from mmptrack.appearance.network import EMBEDDING_LENGTH, cut_crops
from mmptrack.appearance.portraits import Portraits
from mmptrack.appearance.ranking import unit
from mmptrack.appearance.reid import WithReid, mean_embedding, reid_descriptors
from mmptrack.rows import take


def test_boxes_are_cut_to_the_picture_and_specks_and_slivers_left_out():
    picture = np.zeros((200, 100, 3), np.uint8)
    picture[:80, :30] = 255
    boxes = np.array([[50, 50, 54, 60], [-20, -5, 29, 79], [91, 0, 140, 199], [np.nan] * 4])
    usable, [crop] = cut_crops(picture, boxes)
    assert usable.tolist() == [1] and crop.shape == (128, 64, 3) and crop.min() == 255


def test_embeddings_tell_tracklets_apart_without_colour_bands_and_are_kept_as_they_came():
    rng, tracklets = np.random.default_rng(0), np.arange(8).repeat(30)
    cameras, shape = np.arange(240, dtype=np.int16) % 2, (240, EMBEDDING_LENGTH)
    looks = rng.normal(size=shape)[tracklets // 2] + rng.normal(size=shape)[cameras] + rng.normal(0, 0.7, shape)
    looks[::7] = np.nan
    appearance, descriptors = WithReid(digest="a"), reid_descriptors(unit(looks))
    appearance.equalise_cameras(descriptors, cameras, tracklets)
    samples = FeatureSamples(appearance.features(descriptors))
    pooled, (a, b) = samples.pool(tracklets, 8), np.triu_indices(8, 1)
    log_odds = appearance.log_odds(take(pooled, a), take(pooled, b), samples.noise(tracklets))
    assert ((log_odds > 0) == (a // 2 == b // 2)).all()
    assert mean_embedding(descriptors[:2]) == pytest.approx(unit(looks)[1], abs=1e-3)
    assert np.isnan(mean_embedding(descriptors[:1])).all()


def test_embeddings_count_between_recordings_only_if_they_are_known_and_from_the_same_weights():
    no_colors = ReidFeatures.of(np.full((3, BAND_FEATURES), np.nan))
    people = Portraits(no_colors, np.array([[1, 0], [0, 1], [np.nan] * 2]), "a")
    assert np.sign(people.log_odds(people).round(6)).tolist() == [[1, -1, 0], [-1, 1, 0], [0, 0, 0]]
    for other in (people._replace(digest="b"), Portraits(no_colors)):
        assert people.log_odds(other) == pytest.approx(0)
