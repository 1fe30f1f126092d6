"""A video camera's pose and lens by resection against the markers of a solved rig."""

import math
from collections.abc import Iterator, Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from mmptrack.calibration.markers.sightings import MarkerSighting
from mmptrack.calibration.poses.graph import Marker, Rig
from mmptrack.calibration.video.estimate import (
    FOCAL,
    POSE_AND_CLOCK,
    UNKNOWNS,
    WITH_FOCAL,
    Estimate,
    posterior_covariance,
    starting_lenses,
)
from mmptrack.calibration.video.fit import MAX_FOCAL_UNCERTAINTY, MAX_UNCERTAINTY_M, VideoFit, tested_against
from mmptrack.errors import MmptrackError
from mmptrack.geometry.lens import Lens
from mmptrack.geometry.poses import pose_of_vectors
from mmptrack.session.camera import Camera

_LEAST_MARKERS = 3
_CORNER_SIGMA, _STRAY, _MAX_ERROR = 0.3 / 1280, 6 / 1280, 3 / 1280  # as shares of the picture's width
_LEAST_FITTING = 0.65
_STARTS = 8
_SPREAD = "Lay five or more all over its view, one of them raised or on a wall, where depth cameras see them too."


def fit_to_markers(camera: Camera, sightings: Sequence[MarkerSighting], rig: Rig) -> VideoFit:
    """Raises unless the markers fix the camera, and `IntrinsicsContradicted` if they refute its stated lens.

    `sightings` may be of any cameras, and found with any lens. Only markers that another camera placed are used.
    """
    lens, pairs = camera.labelled.lens, list(_pairs(camera.name, sightings, rig))
    if len(pairs) < _LEAST_MARKERS:
        raise MmptrackError(
            f"{camera.name} sees {len(pairs)} of the markers that other cameras see, and needs {_LEAST_MARKERS} to "
            f"have its lens {'checked' if camera.lens_known else 'estimated'}. {_SPREAD}"
        )
    corners, pixels = np.array([m.corners for m, _ in pairs]), np.array([s.corners_px for _, s in pairs])
    lenses = [lens] * camera.lens_known + starting_lenses(lens.width, lens.height)
    found = _best(lenses, corners, pixels, UNKNOWNS)
    fitting = _errors_px(found, corners, pixels) < _STRAY * lens.width if found else np.zeros(len(pairs), bool)
    if found is None or fitting.sum() < max(_LEAST_MARKERS, _LEAST_FITTING * len(pairs)):
        raise MmptrackError(
            f"{camera.name}: only {fitting.sum()} of its {len(pairs)} markers fit any one pose and lens. Check that "
            "each id is printed once, and that neither the markers nor the camera moved."
        )
    corners, pixels = corners[fitting], pixels[fitting]
    fit = _figures(_refine(found, corners, pixels, UNKNOWNS), corners, pixels, UNKNOWNS)
    if camera.lens_known:
        stated = _best([lens], corners, pixels, POSE_AND_CLOCK) or found.with_lens(lens)
        fit = tested_against(camera, _figures(stated, corners, pixels, POSE_AND_CLOCK), fit)
    if not fit.error_px <= _MAX_ERROR * lens.width:
        raise MmptrackError(
            f"{camera.name}: marker corners are {fit.error_px:.1f} px from where they should be (limit "
            f"{_MAX_ERROR * lens.width:.1f}). Check that the markers are flat and the cameras still."
        )
    if not (
        fit.uncertainty_m <= MAX_UNCERTAINTY_M["markers"]
        and (camera.lens_known or fit.focal_uncertainty <= MAX_FOCAL_UNCERTAINTY)
    ):
        doubt = "" if camera.lens_known else f"its focal length could be {fit.focal_uncertainty:.0%} out, and "
        raise MmptrackError(
            f"{camera.name}: its {fit.count} markers do not fix its {'pose' if camera.lens_known else 'lens'}: {doubt}"
            f"boxes could be {100 * fit.uncertainty_m:.0f} cm out. {_SPREAD} Or record people who walk through it."
        )
    return fit


def _pairs(name: str, sightings: Sequence[MarkerSighting], rig: Rig) -> Iterator[tuple[Marker, MarkerSighting]]:
    """A marker that was moved is matched to the place where it lay at the same moments."""
    for sighting in (each for each in sightings if each.camera == name):
        placed = [m for m in rig.markers if m.id == sighting.id and any(s.camera != name for s in m.sightings)]
        if len(placed) > 1:
            placed = [m for m in placed if any(s.moments & sighting.moments for s in m.sightings)]
        if len(placed) == 1:
            yield placed[0], sighting


def _errors_px(estimate: Estimate, corners: NDArray[np.float64], pixels: NDArray[np.float64]) -> NDArray[np.float64]:
    """Of each marker; the picture's width for one that cannot be projected."""
    errors = np.sqrt(((estimate.project(corners) - pixels) ** 2).sum(axis=2).mean(axis=1))
    return np.nan_to_num(errors, nan=estimate.lens.width)


def _best(lenses: Sequence[Lens], corners: NDArray, pixels: NDArray, free: int) -> Estimate | None:
    """Starts from all markers and, since a sighting may be false, from random halves of them."""
    rng, count = np.random.default_rng(0), len(corners)
    subsets = [np.arange(count), *(rng.permutation(count)[: max(2, count // 2)] for _ in range(_STARTS))]

    def cost(estimate: Estimate) -> float:
        return float(np.log1p((_errors_px(estimate, corners, pixels) / (_MAX_ERROR * estimate.lens.width)) ** 2).sum())

    found = []
    for lens in lenses:
        if starts := [start for some in subsets if (start := _resect(lens, corners[some], pixels[some]))]:
            rough = _refine(min(starts, key=cost), corners, pixels, min(free, WITH_FOCAL))
            found.append(_refine(rough, corners, pixels, free))
    # Where the markers leave the lens open, many fit alike; the first, which is the stated one, then stays.
    return min(found, key=lambda estimate: round(cost(estimate), 1), default=None)


def _resect(lens: Lens, corners: NDArray[np.float64], pixels: NDArray[np.float64]) -> Estimate | None:
    rays = lens.unproject(pixels.reshape(-1, 2))[:, :2].copy()
    try:
        solved, turn, shift = cv2.solvePnP(corners.reshape(-1, 3), rays, np.eye(3), None, flags=cv2.SOLVEPNP_SQPNP)
    except cv2.error:  # the points coincide, or the lens has no ray for one
        return None
    return Estimate(lens, pose_of_vectors(turn, shift), 0.0, lens) if solved else None


def _linearise(estimate: Estimate, corners: NDArray, pixels: NDArray) -> tuple[NDArray, NDArray]:
    """The Hessian and the gradient, with a Cauchy weight for each marker at the scale of the median error."""
    errors_px, least_px = _errors_px(estimate, corners, pixels), _CORNER_SIGMA * estimate.lens.width
    sigma_px = max(least_px, float(np.median(errors_px)))
    weights = np.repeat(1 / np.sqrt(sigma_px**2 + (errors_px / 2) ** 2), 8)
    residuals = weights * np.nan_to_num(estimate.project(corners) - pixels).ravel()
    jacobian = weights[:, None] * np.nan_to_num(estimate.jacobian(corners.reshape(-1, 3))).reshape(-1, UNKNOWNS)
    return jacobian.T @ jacobian, jacobian.T @ residuals


def _refine(estimate: Estimate, corners: NDArray, pixels: NDArray, free: int) -> Estimate:
    for _ in range(20):
        estimate = estimate.improved(*_linearise(estimate, corners, pixels), free)
    return estimate


def _figures(estimate: Estimate, corners: NDArray, pixels: NDArray, free: int) -> VideoFit:
    # A marker's four corners share the error of its place, and so count about as two.
    covariance = posterior_covariance(_linearise(estimate, corners, pixels)[0] / 2, free)
    return VideoFit(
        source="markers",
        lens=estimate.lens,
        world_from_color=estimate.world_from_color,
        time_offset_s=0.0,
        count=len(corners),
        error_px=math.sqrt(np.mean(_errors_px(estimate, corners, pixels) ** 2)),
        uncertainty_m=estimate.uncertainty_m(covariance),
        focal_uncertainty=2 * math.sqrt(covariance[FOCAL, FOCAL]),
    )
