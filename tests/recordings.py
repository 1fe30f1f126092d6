"""Small recordings for the tests of reading, with any fault built in. They owe nothing to the product's writers."""

import itertools
import json
import struct
from dataclasses import dataclass, field

import cv2
import numpy as np
import yaml

from mmptrack.geometry.lens import Lens
from mmptrack.geometry.poses import look_at
from mmptrack.session.camera import Camera, ColorStream, DepthStream

LENS = {"width": 64, "height": 48, "fx": 50.0, "fy": 50.0, "cx": 31.5, "cy": 23.5}
PERIOD_US = 100_000 / 3


def factory_json(serial="000000000007"):
    def sensor(location, width, height, shift_m):
        parameters = [0.5, 0.5, 0.49, 0.49 * width / height, *[0] * 10]
        return {
            "Location": f"CALIBRATION_CameraLocation{location}",
            "Intrinsics": {"ModelType": "CALIBRATION_LensDistortionModelBrownConrady", "ModelParameters": parameters},
            "Rt": {"Rotation": np.eye(3).ravel().tolist(), "Translation": [shift_m, 0, 0]},
            "SensorWidth": width,
            "SensorHeight": height,
        }

    cameras = [sensor("D0", 1024, 1024, 0), sensor("PV0", 4096, 3072, -0.032)]
    return json.dumps({"CalibrationInformation": {"Cameras": cameras, "Metadata": {"SerialId": serial}}})


def element(number, *parts):
    encoded = (p.to_bytes(8) if isinstance(p, int) else p.encode() if isinstance(p, str) else p for p in parts)
    body = b"".join(encoded)
    return number.to_bytes((number.bit_length() + 7) // 8) + b"\x01" + len(body).to_bytes(7) + body


@dataclass
class Track:
    name: str
    fourcc: str
    size: tuple
    pictures: dict = field(default_factory=dict)  # bytes by file time

    def entry(self, number):
        bits = {"NV12": 12, "MJPG": 24, "BGRA": 32}.get(self.fourcc, 16)
        private = struct.pack("<3I2H4s20x", 40, *self.size, 1, bits, self.fourcc.encode())
        video = element(0xE0, element(0xB0, self.size[0]), element(0xBA, self.size[1]))
        fields = {0xD7: number, 0x73C5: number, 0x83: 1, 0x536E: self.name, 0x86: "V_MS/VFW/FOURCC", 0x63A2: private}
        return element(0xAE, *(element(key, value) for key, value in fields.items()), video)


def depth_picture(k, size=(320, 288)):
    return np.tile(1000 + 10 * k + np.arange(size[0], dtype=np.uint16), (size[1], 1))


def depth_track(frames, size=(320, 288), name="DEPTH", period_us=PERIOD_US, shift_us=0):
    pictures = {int(k * period_us) + shift_us: depth_picture(k, size).astype(">u2").tobytes() for k in frames}
    return Track(name, "b16g", size, pictures)


def jpeg(picture):
    return cv2.imencode(".jpg", picture)[1].tobytes()


def color_track(frames, size=(1280, 720), shift_us=0):
    pictures = {int(k * PERIOD_US) + shift_us: jpeg(np.full((*size[::-1], 3), 10 * k % 250, np.uint8)) for k in frames}
    return Track("COLOR", "MJPG", size, pictures)


def write_mkv(
    path, *tracks, role="STANDALONE", start_us=200_000, tick_ns=1000, duration_us=0, calibration=None, **tags
):
    """Without `tick_ns` and `start_us` it is a file that was never closed."""
    tags["K4A_WIRED_SYNC_MODE"] = role
    if start_us is not None:
        tags.setdefault("K4A_START_OFFSET_NS", start_us * 1000)
    attached = {0x466E: "calibration.json", 0x4660: "application/octet-stream", 0x46AE: 1}
    attached[0x465C] = calibration or factory_json()
    simple_tags = (element(0x67C8, element(0x45A3, key), element(0x4487, str(value))) for key, value in tags.items())
    clusters = (
        element(0x1F43B675, element(0xE7, time), element(0xA3, bytes([0x80 + number, 0, 0, 0x80]), picture))
        for time, number, picture in sorted(
            (time, number, picture)
            for number, track in enumerate(tracks, 1)
            for time, picture in track.pictures.items()
        )
    )
    segment = element(
        0x18538067,
        element(0xEC, bytes(8)),
        element(0x1549A966, element(0x2AD7B1, tick_ns), element(0x4489, struct.pack(">d", duration_us)))
        if tick_ns
        else b"",
        element(0x1654AE6B, *(track.entry(number) for number, track in enumerate(tracks, 1))),
        element(0x1941A469, element(0x61A7, *(element(*item) for item in attached.items()))) * (calibration != ""),
        element(0x1254C367, *(element(0x7373, element(0x63C0), tag) for tag in simple_tags)),
        *clusters,
    )
    path.write_bytes(element(0x1A45DFA3, element(0x4282, "matroska"), element(0x4287, 2), element(0x4285, 2)) + segment)
    return path


def write_frames(folder, pictures, names="{:04}.png"):
    folder.mkdir(parents=True, exist_ok=True)
    for k, picture in enumerate(pictures):
        name = names.format(k)
        (folder / name).write_bytes(cv2.imencode(name[name.rfind(".") :].lower(), picture)[1].tobytes())


def depth_frames(count):
    return [np.full((48, 64), 2000 + k, np.uint16) for k in range(count)]


def color_frames(count):
    return [np.full((48, 64, 3), (5 * k, 100, 200), np.uint8) for k in range(count)]


def describe(folder, cameras, **top):
    (folder / "session.yaml").write_text(yaml.safe_dump({**top, "cameras": cameras}, sort_keys=False))
    return folder


class Held(DepthStream, ColorStream):
    """Times, and perhaps pictures, in memory."""

    unit_m = 0.001

    def __init__(self, times_s, pictures=None, lens=None):
        self.times_s, self.pictures, self.lens = np.asarray(times_s, float), pictures, lens or Lens(**LENS)

    def read(self, index, reduction=1):
        return self.pictures[index][::reduction, ::reduction]


def timed_camera(name, depth=None, color=None, **fields):
    streams = [None if times_s is None else Held(times_s) for times_s in (depth, color)]
    return Camera(name, *streams, np.eye(4), **fields)


class Crowd:
    """Cylinders that stroll and pause in a room 6 m square, seen from its corners."""

    def __init__(self, seed, people=4, seconds=200, heads=False):
        self.parts_m = [(0.22, 1.5), (0.1, 1.75)] if heads else [(0.22, 1.75)]  # radius and top
        rng = np.random.default_rng(seed)
        self.colors = rng.integers(0, 255, (people, 3))
        self.routes = []
        for _ in range(people):
            places = np.repeat(rng.uniform(0.7, 5.3, (seconds, 2)), 2, axis=0)
            lengths_m = np.linalg.norm(np.diff(places, axis=0, prepend=places[:1]), axis=1)
            durations_s = lengths_m / rng.uniform(0.6, 1.4, len(places)) + rng.uniform(0, 3, len(places)) * (
                lengths_m == 0
            )
            self.routes.append((np.cumsum(durations_s) - 5, places))

    @staticmethod
    def pose(corner):
        return look_at([*[(0, 0), (6, 6), (0, 6), (6, 0)][corner], 2.6], [3, 3, 0.6])

    def film(self, corner, times_s):
        """Depth pictures and colour pictures."""
        pose = self.pose(corner)
        eye, rays = pose[:3, 3], (Lens(**LENS).rays @ pose[:3, :3].T).astype(np.float32)
        floor = np.where(rays[..., 2] < -0.25, -eye[2] / rays[..., 2], 0)
        depth = np.tile(floor, (len(times_s), 1, 1))
        color = np.full((*depth.shape, 3), 128, np.uint8)
        square = (rays[..., :2] ** 2).sum(axis=-1)
        bodies = itertools.product(zip(self.routes, self.colors, strict=True), self.parts_m)
        for ((at_s, places), shade), (radius_m, top_m) in bodies:
            x, y = (np.interp(times_s, at_s, places[:, axis])[:, None, None] - eye[axis] for axis in (0, 1))
            along = (rays[..., 0] * x + rays[..., 1] * y) / square
            half = along**2 - (x * x + y * y - radius_m**2) / square
            z = along - np.sqrt(np.abs(half))
            hit = (half > 0) & (z > 0) & (eye[2] + z * rays[..., 2] < top_m) & ((z < depth) | (depth == 0))
            depth[hit], color[hit] = z[hit], shade
        return np.uint16(1000 * depth), color
