"""Recording a rig through pyk4a, one Matroska file for each device."""

import logging
import shutil
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any

from mmptrack.errors import MmptrackError, import_extra
from mmptrack.session.camera import STREAM_WORDS
from mmptrack.session.locate import recordings_in
from mmptrack.session.readers.kinect_calibration import COLOR_MODES, DEPTH_MODES
from mmptrack.session.rig import Part, attached_devices, plan_rig
from mmptrack.settings.record import RecordSettings

_RESERVE_BYTES = 2**30  # lets the files be closed
_MAX_BACKLOG_BYTES = 2**30  # for each device; the SDK queues without limit for a slow disk
_SHORTEST_TAKE_S = 60
_JPEG_BYTES_A_PIXEL = 0.3
_CAPTURES_BEFORE_FLUSH = 3
_TIMEOUT_MS = 200
_SILENCE_S = 10.0
_STALL_S = 3.0  # of one stream, while the other goes on
_USUAL_GAIN = 128
_REPORT_S = 0.25

log = logging.getLogger(__name__)


@dataclass
class DeviceFile:
    """One device's file, as far as it has come."""

    part: Part
    path: Path
    captures: int = 0
    dropped: int = 0
    seconds: float = 0.0
    handed_bytes: int = 0
    fault: str | None = None


def record_rig(
    folder: Path, settings: RecordSettings, stop: threading.Event, report: Callable[[list[DeviceFile]], None]
) -> list[DeviceFile]:
    """Record until `stop` is set or the time is up. However it ends, every file is closed.

    A device that fails midway gets a `fault`, and the others go on.
    """
    pyk4a = import_extra("pyk4a", "kinect")
    files = [DeviceFile(part, folder / f"{part.name}.mkv") for part in plan_rig(attached_devices(pyk4a), settings)]
    _prepare_folder(folder, len(files), settings)
    with ExitStack() as cleanup:
        recorders = [_Recorder(pyk4a, file, settings, cleanup) for file in files]
        threads = cleanup.enter_context(ThreadPoolExecutor(len(files)))
        cleanup.callback(stop.set)
        started = threading.Event()
        running = []
        for recorder in recorders:
            recorder.start()
            running.append(threads.submit(recorder.run, started, stop))
        started.set()
        while wait(running, _REPORT_S).not_done:
            report(files)
            _watch(folder, files, stop)
        for future in running:
            future.result()
    return files


def _prepare_folder(folder: Path, devices: int, settings: RecordSettings) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    if existing := recordings_in(folder):
        raise MmptrackError(
            f"{folder} already holds a recording ({existing[0].name}). Name a new folder for each take."
        )
    depth, color = DEPTH_MODES[settings.depth_mode], COLOR_MODES[settings.color_mode]
    frame_bytes = 4 * depth.width * depth.height + _JPEG_BYTES_A_PIXEL * color.width * color.height  # with infrared
    bytes_a_second = devices * settings.fps * frame_bytes
    free_bytes = shutil.disk_usage(folder).free
    room_s = max(0, free_bytes - _RESERVE_BYTES) / bytes_a_second
    space = f"The disk of {folder} has {free_bytes / 1e9:.1f} GB free: {room_s / 60:.1f} minutes"
    space += f" at {bytes_a_second / 1e6:.0f} MB a second."
    if room_s < (settings.seconds or _SHORTEST_TAKE_S):
        raise MmptrackError(f"{space} Free some space, use another disk, or ask for less with --seconds.")
    log.info("%s", space)


def _watch(folder: Path, files: list[DeviceFile], stop: threading.Event) -> None:
    """End the recording while it can still be saved."""
    full = shutil.disk_usage(folder).free < _RESERVE_BYTES + sum(map(_backlog_bytes, files))
    for file in files:
        if full or _backlog_bytes(file) > _MAX_BACKLOG_BYTES:
            cause = "nearly full. Free some space" if full else "too slow. Use a faster one, or a lower rate"
            file.fault = file.fault or f"Recording stopped because the disk is {cause}."
            stop.set()


def _backlog_bytes(file: DeviceFile) -> int:
    return max(0, file.handed_bytes - (file.path.stat().st_size if file.path.exists() else 0))


class _Recorder:
    """One device and its file. `thread_safe=False` makes pyk4a release the GIL while it waits."""

    def __init__(self, pyk4a: ModuleType, file: DeviceFile, settings: RecordSettings, cleanup: ExitStack) -> None:
        self._pyk4a, self._file, self._settings = pyk4a, file, settings
        self._first_us: dict[str, int] = {}  # by stream
        self._last_us: dict[str, int] = {}
        self._depths = self._refused = 0
        self._started = False
        config = pyk4a.Config(
            color_resolution=getattr(pyk4a.ColorResolution, f"RES_{settings.color_mode}"),
            color_format=pyk4a.ImageFormat.COLOR_MJPG,
            depth_mode=getattr(pyk4a.DepthMode, settings.depth_mode),
            camera_fps=getattr(pyk4a.FPS, f"FPS_{settings.fps}"),
            synchronized_images_only=False,
            wired_sync_mode=getattr(pyk4a.WiredSyncMode, file.part.role.upper()),
            subordinate_delay_off_master_usec=file.part.delay_us,
        )
        self._device = pyk4a.PyK4A(config, device_id=file.part.device.index, thread_safe=False)
        try:
            self._device.open()
            cleanup.callback(self._close_device)
            if self._device.serial != file.part.device.serial:
                raise MmptrackError("A device was plugged in or out just now. Start again.")
            self._set_exposure()
            self._writer = pyk4a.PyK4ARecord(path=file.path, config=config, device=self._device, thread_safe=False)
            self._writer.create()
            cleanup.callback(self._close_file)
        except pyk4a.K4AException as error:
            raise MmptrackError(
                f"Cannot set up {file.part.name} to record {file.path} ({error!r}). "
                "Check its cables, and that the folder can be written to."
            ) from error

    def _set_exposure(self) -> None:
        """Once, before starting: automatic exposure, or setting it again, shifts the device's timing."""
        settings, command = self._settings, self._pyk4a.ColorControlCommand
        self._device.powerline_frequency = {50: 1, 60: 2}[settings.mains_hz]
        exposure_us = settings.exposure_us or {50: 20000, 60: 16670}[settings.mains_hz]
        self._set("exposure", exposure_us, command.EXPOSURE_TIME_ABSOLUTE, "exposure_us")
        self._set("whitebalance", settings.white_balance_k, command.WHITEBALANCE, "white_balance_k")
        gains = self._limits(command.GAIN)
        usual = _USUAL_GAIN if gains["max_value"] >= _USUAL_GAIN else gains["default_value"]
        self._set("gain", usual if settings.gain is None else settings.gain, command.GAIN, "gain")

    def _limits(self, command: int) -> dict[str, int]:
        return self._device._get_color_control_capabilities(command)  # pyk4a has no public way to ask

    def _set(self, control: str, value: int, command: int, setting: str) -> None:
        try:
            setattr(self._device, control, value)
        except self._pyk4a.K4AException as error:
            limits = self._limits(command)
            raise MmptrackError(
                f"{self._file.part.name} refuses {value} for `{setting}`. Give it a value from "
                f"{limits['min_value']} to {limits['max_value']}."
            ) from error

    def start(self) -> None:
        try:
            self._device.start()
        except self._pyk4a.K4AException as error:
            raise MmptrackError(
                f"{self._file.part.name} did not start as {self._file.part.role}. Check its sync cable, and give it "
                "a USB controller of its own. On Linux, raise usbcore.usbfs_memory_mb to 16 or more for each device."
            ) from error
        self._started = True

    def run(self, rig_started: threading.Event, stop: threading.Event) -> None:
        file = self._file
        heard_at = time.monotonic()
        try:
            while not stop.is_set():
                try:
                    capture = self._device.get_capture(_TIMEOUT_MS)
                except self._pyk4a.K4ATimeoutException:
                    if not rig_started.is_set():
                        heard_at = time.monotonic()
                    if time.monotonic() - heard_at > _SILENCE_S:
                        raise
                    continue
                heard_at = time.monotonic()
                self._write(capture)
                if file.seconds >= (self._settings.seconds or float("inf")) - 0.5 / self._settings.fps:
                    return
        except self._pyk4a.K4AException as error:
            file.fault = (
                f"{file.part.name} failed after {file.seconds:.1f} s ({error!r}). "
                "Check its sync, USB and power cables, and the disk."
            )
            if not file.captures:
                stop.set()  # the rig is not ready, and nothing is lost yet
        except BaseException:
            stop.set()
            raise

    def _write(self, capture: Any) -> None:
        file = self._file
        try:
            self._writer.write_capture(capture)
        except self._pyk4a.K4AException:
            # The SDK refuses a picture that is older than what it has put on disk. Only a lasting refusal is a fault.
            self._refused += 1
            if not file.captures or self._refused > _SILENCE_S * self._settings.fps:
                raise
            return
        self._refused = 0
        file.captures += 1
        if file.captures == _CAPTURES_BEFORE_FLUSH:
            self._writer.flush()  # puts the start time and the time unit on disk, in case of a crash
        images = (capture.color, capture.depth, capture.ir)
        file.handed_bytes += sum(image.nbytes for image in images if image is not None)
        self._count(capture)

    def _count(self, capture: Any) -> None:
        """Either stream keeps the time, so that one which stops is noticed and the take still ends."""
        file, fps, first_us, last_us = self._file, self._settings.fps, self._first_us, self._last_us
        for key in STREAM_WORDS:
            if getattr(capture, key) is not None:
                time_us = getattr(capture, f"{key}_timestamp_usec")
                first_us.setdefault(key, time_us)
                last_us[key] = max(time_us, last_us.get(key, 0))
        if not last_us:
            return
        start_us, now_us = min(first_us.values()), max(last_us.values())
        file.seconds = (round((now_us - start_us) * fps / 1e6) + 1) / fps
        if capture.depth is not None:
            self._depths += 1
            file.dropped = max(0, round((last_us["depth"] - first_us["depth"]) * fps / 1e6) + 1 - self._depths)
        for key, word in STREAM_WORDS.items():
            if now_us - (heard_us := last_us.get(key, start_us)) > _STALL_S * 1e6:
                file.fault = file.fault or (
                    f"The {word} of {file.part.name} stopped after {(heard_us - start_us) / 1e6:.1f} s. "
                    "Check its power and USB cables."
                )

    def _close_file(self) -> None:
        file = self._file
        try:
            try:
                if file.captures:
                    self._writer.flush()
            finally:
                self._writer.close()
        except self._pyk4a.K4AException as error:
            file.fault = file.fault or f"The end of {file.path} could not be written ({error!r}). Check the disk."
        if not file.captures:
            file.path.unlink(missing_ok=True)

    def _close_device(self) -> None:
        try:
            if self._started:
                self._device.stop()
            else:
                self._device.close()
        except self._pyk4a.K4AException as error:
            log.warning("%s did not shut down (%r). Unplug it before the next take.", self._file.part.name, error)
