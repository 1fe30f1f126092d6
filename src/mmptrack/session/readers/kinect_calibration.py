"""The factory calibration of an Azure Kinect or Orbbec Femto, turned into lenses."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
import pydantic
from numpy.typing import NDArray

from mmptrack.documents import parse_json
from mmptrack.errors import MmptrackError
from mmptrack.geometry.lens import Lens
from mmptrack.geometry.poses import Pose, make_pose, nearest_rotation


class Mode(NamedTuple):
    """An image is a crop, at (left, top), of the whole sensor scaled to (sensor_width, sensor_height)."""

    width: int
    height: int
    sensor_width: int
    sensor_height: int
    left: int = 0
    top: int = 0


DEPTH_MODES = {
    "NFOV_2X2BINNED": Mode(320, 288, 512, 512, 96, 90),
    "NFOV_UNBINNED": Mode(640, 576, 1024, 1024, 192, 180),
    "WFOV_2X2BINNED": Mode(512, 512, 512, 512),
    "WFOV_UNBINNED": Mode(1024, 1024, 1024, 1024),
}
COLOR_MODES = {
    "720P": Mode(1280, 720, 1280, 960, 0, 120),
    "1080P": Mode(1920, 1080, 1920, 1440, 0, 180),
    "1440P": Mode(2560, 1440, 2560, 1920, 0, 240),
    "1536P": Mode(2048, 1536, 2048, 1536),
    "2160P": Mode(3840, 2160, 3840, 2880, 0, 360),
    "3072P": Mode(4096, 3072, 4096, 3072),
}
_DEFAULT_METRIC_RADIUS = 1.7


class _Part(pydantic.BaseModel):
    model_config = pydantic.ConfigDict(allow_inf_nan=False, defer_build=True)


class _Intrinsics(_Part):
    ModelType: Literal["CALIBRATION_LensDistortionModelBrownConrady", "CALIBRATION_LensDistortionModelRational6KT"]
    ModelParameters: list[float] = pydantic.Field(min_length=14)


class _Extrinsics(_Part):
    Rotation: list[float] = pydantic.Field(min_length=9, max_length=9)
    Translation: list[float] = pydantic.Field(min_length=3, max_length=3)


class _Sensor(_Part):
    Location: str
    Intrinsics: _Intrinsics
    Rt: _Extrinsics
    MetricRadius: float = 0
    SensorWidth: int
    SensorHeight: int

    def lens(self, mode: Mode) -> Lens:
        cx, cy, fx, fy, k1, k2, k3, k4, k5, k6, codx, cody, p2, p1 = self.Intrinsics.ModelParameters[:14]
        if 9 * self.SensorWidth == 16 * self.SensorHeight:  # early devices calibrated only this part of the sensor
            cy, fy = (2304 * cy + 384) / 3072, 0.75 * fy
        return Lens(
            width=mode.width,
            height=mode.height,
            fx=fx * mode.sensor_width,
            fy=fy * mode.sensor_height,
            cx=cx * mode.sensor_width - mode.left - 0.5,
            cy=cy * mode.sensor_height - mode.top - 0.5,
            distortion=(k1, k2, p1, p2, k3, k4, k5, k6),
            distortion_center=(codx, cody),
            tangential_factor=1.0 if self.Intrinsics.ModelType.endswith("6KT") else 2.0,
            metric_radius=self.MetricRadius if self.MetricRadius > 1e-4 else _DEFAULT_METRIC_RADIUS,
        )


class _InertialSensor(_Part):
    SensorType: str = ""
    Rt: _Extrinsics | None = None


class _Information(_Part):
    Cameras: list[_Sensor]
    InertialSensors: list[_InertialSensor] = []
    Metadata: dict[str, object] = {}


class _File(_Part):
    CalibrationInformation: _Information


@dataclass(frozen=True)
class KinectCalibration:
    _depth: _Sensor
    _color: _Sensor
    _accelerometer: _Extrinsics | None
    serial: str | None

    def depth_lens(self, mode: str) -> Lens:
        """For a key of `DEPTH_MODES`."""
        return self._depth.lens(DEPTH_MODES[mode])

    def color_lens(self, mode: str) -> Lens:
        """For a key of `COLOR_MODES`."""
        return self._color.lens(COLOR_MODES[mode])

    @property
    def factory_color_from_depth(self) -> Pose:
        """As the SDK uses it. A Femto's is not quite a rotation."""
        return make_pose(np.reshape(self._color.Rt.Rotation, (3, 3)), self._color.Rt.Translation)

    @property
    def color_from_depth(self) -> Pose:
        pose = self.factory_color_from_depth
        return make_pose(nearest_rotation(pose[:3, :3]), pose[:3, 3])

    def up_in_depth(self, acceleration: NDArray[np.float32]) -> NDArray[np.float64] | None:
        """From the reading of a device at rest. Some Femtos leave the accelerometer's rotation at zero."""
        if self._accelerometer is None:
            return None
        up = np.reshape(self._accelerometer.Rotation, (3, 3)).T @ acceleration
        gravity = np.linalg.norm(up)
        return up / gravity if 9 < gravity < 10.6 else None


def parse_kinect_calibration(text: str, source: object = "The device calibration") -> KinectCalibration:
    information = parse_json(text.rstrip("\0"), _File, source).CalibrationInformation
    sensors = {sensor.Location.removeprefix("CALIBRATION_CameraLocation"): sensor for sensor in information.Cameras}
    if not all(key in sensors and min(sensors[key].Intrinsics.ModelParameters[2:4]) > 0 for key in ("D0", "PV0")):
        raise MmptrackError(f"{source} lacks the depth or the colour lens. Read the calibration off the device again.")
    accelerometers = (unit.Rt for unit in information.InertialSensors if unit.SensorType.endswith("Accelerometer"))
    serial = str(information.Metadata.get("SerialId") or "") or None
    return KinectCalibration(sensors["D0"], sensors["PV0"], next(accelerometers, None), serial)
