"""The Kinects on this computer, and the part that each plays in a recording."""

from dataclasses import dataclass
from types import ModuleType

from mmptrack.errors import MmptrackError
from mmptrack.session.fields import camera_name, check_distinct
from mmptrack.settings.record import RecordSettings

LASER_STEP_US = 160  # puts each device's laser pulses into the gaps between those of the others
MAX_WIRED = 10


@dataclass(frozen=True)
class Attached:
    index: int  # changes whenever a device is plugged in
    serial: str
    sync_in: bool
    sync_out: bool


@dataclass(frozen=True)
class Part:
    name: str
    device: Attached
    role: str  # master, subordinate or standalone
    delay_us: int = 0


def attached_devices(pyk4a: ModuleType) -> list[Attached]:
    """In the order of their serials."""
    found = []
    for index in range(pyk4a.connected_device_count()):
        device = pyk4a.PyK4A(pyk4a.Config(), device_id=index, thread_safe=False)
        try:
            device.open()
        except pyk4a.K4AException as error:
            raise MmptrackError(
                f"Cannot open device {index}. Close other programs that use it, such as k4aviewer; "
                "check its power and, on Linux, the SDK's udev rules."
            ) from error
        try:
            found.append(Attached(index, device.serial, *map(bool, device.sync_jack_status)))
        finally:
            device.close()
    if not found:
        raise MmptrackError("Found no Kinect. Check its power, and that it is on a USB 3 port.")
    return sorted(found, key=lambda device: device.serial)


def plan_rig(attached: list[Attached], settings: RecordSettings) -> list[Part]:
    """In the order of starting: the clocks agree only if every subordinate waits when the master begins."""
    devices = _chosen(attached, settings.cameras)
    if len(devices) == 1 or not settings.wired:
        return [Part(name, device, "standalone") for name, device in devices.items()]
    if len(devices) > MAX_WIRED:
        raise MmptrackError(f"The lasers of {len(devices)} devices would disturb each other. Record up to {MAX_WIRED}.")
    master = _master(devices, settings.master)
    others = [name for name in devices if name != master]
    subordinates = [Part(name, devices[name], "subordinate", n * LASER_STEP_US) for n, name in enumerate(others, 1)]
    return [*subordinates, Part(master, devices[master], "master")]


def _chosen(attached: list[Attached], serials: dict[str, str]) -> dict[str, Attached]:
    by_serial = {device.serial: device for device in attached}
    if missing := [f"{name} ({serial})" for name, serial in serials.items() if serial not in by_serial]:
        raise MmptrackError(
            f"Not attached: {', '.join(missing)}. Attached are {', '.join(by_serial)}. "
            "Check the serials, and the power and USB cables."
        )
    try:
        devices = {camera_name(name): by_serial[serial] for name, serial in serials.items()} or by_serial
        check_distinct(devices)
    except ValueError as error:
        raise MmptrackError(f"--camera: {error}.") from error
    return devices


def _master(devices: dict[str, Attached], named: str | None) -> str:
    if named is not None:
        for name, device in devices.items():
            if named in (name, device.serial):
                return name
        raise MmptrackError(f"The master {named} is none of the cameras ({', '.join(devices)}). Correct --master.")
    heads = [name for name, device in devices.items() if not device.sync_in]
    if len(heads) == 1 and devices[heads[0]].sync_out:
        return heads[0]
    raise MmptrackError(
        f"The sync cables do not form one chain: {', '.join(heads) or 'none'} of the cameras "
        f"{'has' if len(heads) < 2 else 'have'} no cable in Sync In. That must be the master alone, with a cable in "
        "Sync Out. A Femto cannot tell: name its master with --master. To record without cables, use --unwired."
    )
