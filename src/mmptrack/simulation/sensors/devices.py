"""Depth cameras of several makes. Every unit differs a little from the next."""

import json
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy.spatial.transform import Rotation

from mmptrack.geometry.lens import Lens
from mmptrack.geometry.poses import Pose, make_pose
from mmptrack.session.readers.kinect_calibration import parse_kinect_calibration
from mmptrack.simulation.sensors.depth_noise import DepthSensor, Response
from mmptrack.simulation.sensors.render import Renderer


@dataclass(frozen=True, eq=False)
class SensorModel:
    depth_lens: Lens
    color_lens: Lens
    color_from_depth: Pose  # as the factory states it
    response: Response
    lit: Callable[[NDArray[np.floating], NDArray[np.floating]], NDArray[np.floating]]  # light along the rays (x, y, 1)
    factory_json: str | None = None  # a Kinect's own calibration
    serial: str | None = None

    def sensor(self, view: Renderer, rng: Generator) -> DepthSensor:
        return DepthSensor(view, self.response, np.nan_to_num(self.lit(view.grid.x, view.grid.y)), rng)

    def binned(self, factor: int) -> "SensorModel":
        """With a coarser depth image, whose errors stay the same in metres."""
        lens, r = self.depth_lens, self.response
        finer = {name: getattr(r, name) / factor for name in ("ragged_px", "step_px", "disparity_noise_px", "warp_px")}
        response = r._replace(edge_px=max(1, r.edge_px // factor), edge_holes=r.edge_holes / factor, **finer)
        return replace(self, depth_lens=lens.resized(lens.width // factor, lens.height // factor), response=response)


def _hexagon(x: NDArray[np.floating], y: NDArray[np.floating]) -> NDArray[np.floating]:
    y = y + 0.09  # the narrow field is not centred on the axis
    outside = np.maximum(np.abs(y) / 0.72, np.abs(x) / 0.84 + np.abs(y) / 1.5)
    return (outside < 1) / (1 + 0.4 * (x * x + y * y))


def _disc(x: NDArray[np.floating], y: NDArray[np.floating]) -> NDArray[np.floating]:
    return 1 / (1 + 0.35 * (x * x + y * y))


def _vignette(x: NDArray[np.floating], y: NDArray[np.floating]) -> NDArray[np.floating]:
    return 1 / (1 + 4 * (x * x + y * y) ** 3)


def _factory_json(rng: Generator, serial: str) -> str:
    def sensor(location: str, size: tuple[int, int], centre: tuple[float, float], k: list[float], pose: Pose) -> dict:
        focal = (0.492 if location == "D0" else 0.475) + rng.normal(0, 0.002)
        intrinsics = [*rng.normal(centre, 0.004), focal, focal * size[0] / size[1] * rng.normal(1, 2e-4)]
        return {
            "Intrinsics": {
                "ModelParameterCount": 14,
                "ModelParameters": [*intrinsics, *k, 0, 0, *rng.normal(0, 1.5e-4, 2)],
                "ModelType": "CALIBRATION_LensDistortionModelBrownConrady",
            },
            "Location": f"CALIBRATION_CameraLocation{location}",
            "Purpose": "CALIBRATION_CameraPurpose" + ("Depth" if location == "D0" else "PhotoVideo"),
            "MetricRadius": 1.74 if location == "D0" else 0,
            "Rt": {"Rotation": pose[:3, :3].ravel().tolist(), "Translation": pose[:3, 3].tolist()},
            "SensorWidth": size[0],
            "SensorHeight": size[1],
        }

    # As in real units, numerator and denominator share a large factor, so that five coefficients will not do.
    shared = [1, rng.uniform(0.3, 1.5)]
    barrel = [
        *np.convolve(shared, [1, 0.11, -0.002])[1:],
        *np.convolve(shared, [1, rng.normal(0.45, 0.003), -0.012])[1:],
    ]
    shared = [1, rng.uniform(0.2, 0.8)]
    cushion = [*np.convolve(shared, [1, rng.normal(0.38, 0.005), 0.06])[1:], *np.convolve(shared, [1, 0.3, 0.11])[1:]]
    tilt = Rotation.from_euler("xyz", rng.normal((-5.8, 0, 0), (0.4, 0.2, 0.2)), degrees=True).as_matrix()
    color_from_depth = make_pose(tilt, rng.normal((-0.032, -0.002, 0.004), 2e-4))
    cameras = [
        sensor("D0", (1024, 1024), (0.505, 0.508), barrel, np.eye(4)),
        sensor("PV0", (4096, 3072), (0.5, 0.506), cushion, color_from_depth),
    ]
    metadata = {"SerialId": serial, "DeviceName": "Simulated", "Version": {"Major": 1, "Minor": 2}}
    return json.dumps({"CalibrationInformation": {"Cameras": cameras, "InertialSensors": [], "Metadata": metadata}})


def _time_of_flight(rng: Generator, reach_m: float, **particular: float) -> Response:
    return Response(
        reach_m=reach_m * rng.uniform(0.85, 1.15),
        noise_m=rng.uniform(0.014, 0.026),
        flying=rng.uniform(0.05, 0.2),
        corner_holes=rng.uniform(0.1, 0.7),
        edge_holes=rng.uniform(0.3, 0.75),
        blotchiness=0.1,
    )._replace(**particular)


_KINECT_REACH_M = {"NFOV_UNBINNED": 12.5, "NFOV_2X2BINNED": 16.0, "WFOV_2X2BINNED": 10.0, "WFOV_UNBINNED": 8.0}


def azure_kinect(rng: Generator, depth_mode: str = "NFOV_UNBINNED", color_mode: str = "720P") -> SensorModel:
    serial = f"{rng.integers(10**9):012d}"
    text = _factory_json(rng, serial)
    factory = parse_kinect_calibration(text)
    response = _time_of_flight(rng, _KINECT_REACH_M[depth_mode])
    lenses = factory.depth_lens(depth_mode), factory.color_lens(color_mode)
    lit = _hexagon if depth_mode.startswith("NFOV") else _disc
    return SensorModel(*lenses, factory.color_from_depth, response, lit, text, serial)


def _lens(rng: Generator, width: int, height: int, focal_px: float, distortion: tuple[float, ...] = ()) -> Lens:
    focal_px *= rng.normal(1, 0.01)
    return Lens(width, height, focal_px, focal_px, rng.normal(width / 2, 4), rng.normal(height / 2, 4), distortion)


def _beside(x_m: float) -> Pose:
    return make_pose(np.eye(3), (x_m, 0, 0))


def kinect_v2(rng: Generator) -> SensorModel:
    response = _time_of_flight(rng, 10, min_m=0.5, max_m=rng.choice([4.5, 8, 8]), corner_holes=0, flying=0.45)
    lenses = _lens(rng, 512, 424, 365, (0.09, -0.25, 0, 0, 0.09)), _lens(rng, 1920, 1080, 1060)
    return SensorModel(*lenses, _beside(0.052), response._replace(edge_holes=rng.uniform(0.2, 0.5)), _vignette)


def structured_light(rng: Generator) -> SensorModel:
    """Like a Kinect v1 or an Xtion."""
    response = Response(
        reach_m=rng.uniform(11, 24),
        min_m=0.5,
        max_m=9.9,
        edge_holes=rng.uniform(0.1, 0.7) ** 2,
        edge_px=int(rng.integers(2, 5)),
        ragged_px=rng.uniform(0.6, 1.3),
        fattening=rng.uniform(0.2, 0.7),
        blotchiness=rng.uniform(0.3, 0.6),
        baseline_m=rng.choice([-0.075, 0.075]),
        disparity_noise_px=rng.uniform(0.04, 0.09),
        warp_px=rng.uniform(0.02, 0.12),
    )
    return SensorModel(_lens(rng, 640, 480, 575), _lens(rng, 640, 480, 530), _beside(-0.026), response, _vignette)


def stereo(rng: Generator) -> SensorModel:
    """Like a RealSense, with the short or the long baseline."""
    response = Response(
        reach_m=rng.uniform(14, 25),
        max_m=10,
        edge_holes=rng.uniform(0.05, 0.3),
        edge_px=int(rng.integers(2, 4)),
        ragged_px=rng.uniform(0.8, 1.8),
        fattening=rng.uniform(0.5, 0.9),
        blotchiness=0.5,
        baseline_m=rng.choice([0.05, 0.095]),
        step_px=1 / 32,
        disparity_noise_px=rng.uniform(0.05, 0.1),
        warp_px=rng.uniform(0.02, 0.06),
    )
    return SensorModel(_lens(rng, 848, 480, 425), _lens(rng, 1280, 720, 720), _beside(0.015), response, _disc)


MAKES: dict[str, Callable[[Generator], SensorModel]] = {
    **{mode: partial(azure_kinect, depth_mode=mode) for mode in _KINECT_REACH_M},
    "kinect-v2": kinect_v2,
    "structured-light": structured_light,
    "stereo": stereo,
}
