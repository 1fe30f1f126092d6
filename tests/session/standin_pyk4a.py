"""A stand-in for pyk4a 1.5 and a rig of devices. It keeps the SDK's rules, and writes real files when closed."""

import enum
import functools
import threading
import time
from dataclasses import dataclass, field
from types import SimpleNamespace

import numpy as np
from recordings import Track, color_track, depth_picture, factory_json, write_mkv

ImageFormat = enum.IntEnum("ImageFormat", "COLOR_MJPG COLOR_NV12 COLOR_YUY2 COLOR_BGRA32 DEPTH16 IR16", start=0)
ColorResolution = enum.IntEnum("Color", "OFF RES_720P RES_1080P RES_1440P RES_1536P RES_2160P RES_3072P", start=0)
DepthMode = enum.IntEnum("Depth", "OFF NFOV_2X2BINNED NFOV_UNBINNED WFOV_2X2BINNED WFOV_UNBINNED PASSIVE_IR", start=0)
FPS = enum.IntEnum("FPS", "FPS_5 FPS_15 FPS_30", start=0)
WiredSyncMode = enum.IntEnum("WiredSyncMode", "STANDALONE MASTER SUBORDINATE", start=0)
ColorControlCommand = enum.IntEnum("Command", {"EXPOSURE_TIME_ABSOLUTE": 0, "WHITEBALANCE": 6, "GAIN": 8})

# The least, most and default value of each control.
KINECT = {"exposure": (500, 133330, 16670), "whitebalance": (2500, 12500, 4500), "gain": (0, 255, 128)}
FEMTO_BOLT = {"exposure": (100, 30000, 20000), "whitebalance": (2000, 11000, 6500), "gain": (1, 80, 10)}
_WRITE_DELAY_US = 2_000_000


class K4AException(Exception):
    pass


class K4ATimeoutException(K4AException):
    pass


@dataclass
class Config:
    color_resolution: ColorResolution = ColorResolution.RES_720P
    color_format: ImageFormat = ImageFormat.COLOR_BGRA32
    depth_mode: DepthMode = DepthMode.NFOV_UNBINNED
    camera_fps: FPS = FPS.FPS_30
    synchronized_images_only: bool = True
    depth_delay_off_color_usec: int = 0
    wired_sync_mode: WiredSyncMode = WiredSyncMode.STANDALONE
    subordinate_delay_off_master_usec: int = 0


@dataclass
class Unit:
    serial: str
    jacks: tuple = (True, True)
    drops: tuple = ()
    dies_at: float = float("inf")
    starts: bool = True
    limits: dict = field(default_factory=KINECT.copy)
    start_us: int = 200_000  # a Femto's clock is set from its computer's
    stops_at: dict = field(default_factory=dict)  # the frame from which "depth" or "color" is lacking
    late: dict = field(default_factory=dict)  # the frames that arrive only after another
    disk_fails_at: float = float("inf")
    on_capture: object = None
    is_open: bool = False
    config: Config = None
    controls: list = field(default_factory=list)
    flushed_at: list = field(default_factory=list)


class Rig:
    """Takes the place of the module."""

    def __init__(self, *units):
        self.units, self.started, self.pulse = units, [], threading.Event()
        self.PyK4A, self.PyK4ARecord = functools.partial(Device, self), Record

    def connected_device_count(self):
        return len(self.units)

    def __getattr__(self, name):
        if name not in globals():
            raise AttributeError(name)
        return globals()[name]


class Device:
    def __init__(self, rig, config, device_id=0, thread_safe=True):
        assert not thread_safe, "it would hold the GIL while it waits"
        unit = rig.units[device_id]
        frames = sorted(range(10**3), key=lambda k: unit.late[k] + 0.5 if k in unit.late else k)
        vars(self).update(rig=rig, unit=unit, config=config, frames=iter(frames))

    def __setattr__(self, name, value):
        assert name in ("exposure", "whitebalance", "gain", "powerline_frequency")
        assert self.unit.is_open and self.unit not in self.rig.started
        least, most, _ = self.unit.limits.get(name, (1, 2, 2))
        if not least <= value <= most:
            raise K4AException
        self.unit.controls.append((name, value))

    def _get_color_control_capabilities(self, command):
        assert self.unit.is_open
        limits = self.unit.limits[command.name.partition("_")[0].lower()]
        return dict(zip(("min_value", "max_value", "default_value"), limits, strict=True))

    def __getattr__(self, name):
        assert self.unit.is_open
        return {"serial": self.unit.serial, "sync_jack_status": self.unit.jacks}[name]

    def open(self):
        if self.unit.is_open:
            raise K4AException
        self.unit.is_open = True

    def close(self):
        assert self.unit.is_open
        self.unit.is_open = False

    stop = close

    def start(self):
        if not self.unit.starts:
            raise K4AException
        self.unit.config = self.config
        self.rig.started.append(self.unit)
        if self.config.wired_sync_mode != WiredSyncMode.SUBORDINATE:
            self.rig.pulse.set()

    def get_capture(self, timeout=-1):
        assert timeout >= 0 and self.unit.is_open
        if not self.rig.pulse.wait(timeout / 1000):
            raise K4ATimeoutException
        time.sleep(0.003)
        k = next(k for k in self.frames if k not in self.unit.drops)
        if k >= self.unit.dies_at:
            raise K4ATimeoutException
        if self.unit.on_capture:
            self.unit.on_capture(k)
        time_us = self.unit.start_us + k * 10**6 // (5, 15, 30)[self.config.camera_fps]
        time_us += self.config.subordinate_delay_off_master_usec
        capture = SimpleNamespace(ir=None, time_us=time_us)
        for key, picture in (("color", _JPEG if k else None), ("depth", depth_picture(k))):
            given = picture is not None and k < self.unit.stops_at.get(key, np.inf)
            vars(capture).update({key: picture if given else None, f"{key}_timestamp_usec": time_us * given})
        return capture


_JPEG = np.frombuffer(color_track([0]).pictures[0], np.uint8)


class Record:
    def __init__(self, path, config, device=None, thread_safe=True):
        assert (config.color_format, config.depth_mode) == (ImageFormat.COLOR_MJPG, DepthMode.NFOV_2X2BINNED)
        self.path, self.config, self.unit, self.captures = path, config, device.unit, []
        self.written_us = 0  # what is older cannot be added

    def create(self):
        assert self.unit.is_open
        self.path.write_bytes(b"unfinished")

    def write_capture(self, capture):
        if capture.time_us < self.written_us or len(self.captures) >= self.unit.disk_fails_at:
            raise K4AException(f"Cannot write capture {self.path}")
        self.captures.append(capture)
        self.written_us = max(self.written_us, capture.time_us - _WRITE_DELAY_US)

    def flush(self):
        self.unit.flushed_at.append(len(self.captures))
        self.written_us = max(capture.time_us for capture in self.captures)

    def close(self):
        depth, color = Track("DEPTH", "b16g", (320, 288)), Track("COLOR", "MJPG", (1280, 720))
        for capture in self.captures:
            if capture.depth is not None:
                depth.pictures[capture.time_us - self.unit.start_us] = capture.depth.astype(">u2").tobytes()
            if capture.color is not None:
                color.pictures[capture.time_us - self.unit.start_us] = capture.color.tobytes()
        write_mkv(
            self.path,
            color,
            depth,
            role=self.config.wired_sync_mode.name,
            start_us=self.unit.start_us,
            calibration=factory_json(self.unit.serial),
            K4A_SUBORDINATE_DELAY_NS=1000 * self.config.subordinate_delay_off_master_usec,
        )
