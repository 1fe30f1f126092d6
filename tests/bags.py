"""Bags for tests and benchmarks, as ROS drivers and the RealSense SDK lay them out. `rosbags` writes the files."""

import shutil
import struct
from contextlib import ExitStack, contextmanager

import cv2
import numpy as np
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from scipy.spatial.transform import Rotation

from mmptrack.session.session import open_session

DATE_S = 1_760_000_000
LATENCY_S = 0.03
# Each kind of container: its suffix (none for a folder), and its compression.
CONTAINERS = {
    "bag": (".bag", None),
    "bag-lz4": (".bag", "LZ4"),
    "bag-bz2": (".bag", "BZ2"),
    "db3": (".db3", None),
    "db3-zstd-folder": ("", "MESSAGE"),
    "mcap": (".mcap", None),
    "mcap-zstd": (".mcap", "STORAGE"),
    "mcap-folder": ("", None),
}
STORES = {True: get_typestore(Stores.ROS1_NOETIC), False: get_typestore(Stores.ROS2_JAZZY)}
STORES[True].register(get_types_from_msg("geometry_msgs/TransformStamped[] transforms", "tf2_msgs/msg/TFMessage"))


class BagWriter:
    def __init__(self, writer, ros1):
        self.writer, self.ros1, self.store, self.connections = writer, ros1, STORES[ros1], {}

    def new(self, kind, *values, **fields):
        return self.store.types[kind.replace("/", "/msg/")](*values, **fields)

    def serialise(self, message):
        return bytes(
            (self.store.serialize_ros1 if self.ros1 else self.store.serialize_cdr)(message, message.__msgtype__)
        )

    def write(self, topic, message, arrival_s, data=None):
        if topic not in self.connections:
            self.connections[topic] = self.writer.add_connection(topic, message.__msgtype__, typestore=self.store)
        self.writer.write(self.connections[topic], nanoseconds(arrival_s), data or self.serialise(message))

    def header(self, time_s, frame):
        stamp = self.new("builtin_interfaces/Time", *divmod(nanoseconds(time_s), 10**9))
        return self.new("std_msgs/Header", *[0] * self.ros1, stamp, frame)

    def image(self, pixels, encoding, time_s=0, frame="", padding=0):
        rows = np.pad(pixels.reshape(len(pixels), -1).view(np.uint8), ((0, 0), (0, padding)))
        layout = *pixels.shape[:2], encoding, int(pixels.dtype.byteorder == ">"), rows.shape[1]
        return self.new("sensor_msgs/Image", self.header(time_s, frame), *layout, rows.ravel())

    def compressed(self, data, form, time_s=0, frame=""):
        return self.new("sensor_msgs/CompressedImage", self.header(time_s, frame), form, np.frombuffer(data, np.uint8))

    def info(self, lens, frame="", model="rational_polynomial", rectified=None, binning=0, roi=(0, 0, 0, 0)):
        projection = np.c_[(rectified or lens).matrix, np.zeros(3)]
        numbers = np.array(lens.distortion, float), lens.matrix.ravel(), np.eye(3).ravel(), projection.ravel()
        region = self.new("sensor_msgs/RegionOfInterest", *roi, False)
        sizes = lens.height, lens.width
        return self.new(
            "sensor_msgs/CameraInfo", self.header(0, frame), *sizes, model, *numbers, binning, binning, region
        )

    def transform(self, pose):
        rotation = self.new("geometry_msgs/Quaternion", *Rotation.from_matrix(pose[:3, :3]).as_quat())
        return self.new("geometry_msgs/Transform", self.new("geometry_msgs/Vector3", *pose[:3, 3]), rotation)

    def tf(self, *links):
        """Each is a parent, a child and `parent_from_child`."""
        stamped = [
            self.new("geometry_msgs/TransformStamped", self.header(0, parent), child, self.transform(pose))
            for parent, child, pose in links
        ]
        return self.new("tf2_msgs/TFMessage", stamped)


def nanoseconds(time_s):
    return int(time_s) * 10**9 + round(time_s % 1 * 1e6) * 1000


@contextmanager
def writing_bag(stem, container):
    """Its `path` is the file or folder."""
    suffix, compression = CONTAINERS[container]
    path = stem.with_name(stem.name + suffix)
    stem.parent.mkdir(parents=True, exist_ok=True)
    if suffix == ".bag":
        writer = rosbag1.Writer(path)
        if compression:
            writer.set_compression(writer.CompressionFormat[compression])
    else:
        plugin = rosbag2.StoragePlugin["MCAP" if "mcap" in container else "SQLITE3"]
        writer = rosbag2.Writer(stem, version=9, storage_plugin=plugin)
        if compression:
            writer.set_compression(rosbag2.CompressionMode[compression], rosbag2.CompressionFormat.ZSTD)
    with writer:
        bag = BagWriter(writer, suffix == ".bag")
        bag.path = path
        yield bag
    if suffix in (".db3", ".mcap"):
        next(stem.glob(f"*{suffix}")).rename(path)
        shutil.rmtree(stem)


def compressed_depth(depth, a=0.0, b=0.0):
    return struct.pack("<iff", 0, a, b) + cv2.imencode(".png", depth)[1].tobytes()


class RosCamera:
    """As a ROS driver publishes it. JPEGs stay as they are."""

    def __init__(self, bag, camera):
        self.bag, self.camera, name = bag, camera, camera.name
        for key, stream in camera.streams.items():
            bag.write(f"/{name}/{key}/camera_info", bag.info(stream.lens, f"{name}_{key}"), DATE_S)
        link_from_color = np.array([[0, 0, 1, 0.1], [-1, 0, 0, 0], [0, -1, 0, 0], [0, 0, 0, 1]])
        links = {"color": link_from_color, "depth": link_from_color @ camera.color_from_depth}
        bag.write("/tf_static", bag.tf(*((name, f"{name}_{key}", pose) for key, pose in links.items())), DATE_S)

    def write(self, key, index, time_s):
        bag, name, stream = self.bag, self.camera.name, self.camera.streams[key]
        topic, stamp = f"/{name}/{key}/image_raw", (DATE_S + time_s, f"{name}_{key}")
        if key == "color" and (jpeg := stream.jpeg(index)):
            topic, message = f"{topic}/compressed", bag.compressed(jpeg, "bgr8; jpeg compressed bgr8", *stamp)
        else:
            message = bag.image(stream.read(index), "16UC1" if key == "depth" else "bgr8", *stamp)
        bag.write(topic, message, DATE_S + time_s + LATENCY_S)


class RealSenseCamera:
    """As the SDK writes it: typed messages in a ROS 1 bag, and text in a database."""

    def __init__(self, bag, camera, clock_s=DATE_S):
        """`clock_s` is what the device's clock shows at `DATE_S`."""
        self.bag, self.camera, self.clock_s = bag, camera, clock_s
        self.topics = {"depth": "/device_0/sensor_0/Depth_0", "color": "/device_0/sensor_1/Color_0"}
        for key, stream in camera.streams.items():
            topic, lens = self.topics[key], stream.lens
            pose = camera.color_from_depth if key == "color" else np.eye(4)
            if bag.ros1:
                bag.write(f"{topic}/info/camera_info", bag.info(lens, model="Brown Conrady"), 0)
                bag.write(f"{topic}/tf/0", bag.transform(pose), 0)
                continue
            sizes = {name: getattr(lens, name) for name in ("width", "height", "fx", "fy")}
            model = {"model": "Brown Conrady", "coeffs": listed(lens.coefficients)}
            self.describe(f"{topic}/camera_info", 0, **sizes, ppx=lens.cx, ppy=lens.cy, **model)
            self.describe(f"{topic}/tf/ref_0", 0, rotation=listed(pose[:3, :3].T), translation=listed(pose[:3, 3]))

    def describe(self, topic, time_s, **fields):
        if self.bag.ros1:
            for key, value in fields.items():
                self.bag.write(topic, self.bag.new("diagnostic_msgs/KeyValue", key, str(value)), time_s)
        else:
            text = ";".join(f"{key}={value}" for key, value in fields.items())
            self.bag.write(topic, self.bag.new("std_msgs/String", text), time_s)

    def write(self, key, index, time_s):
        bag, stream, arrival_s = self.bag, self.camera.streams[key], time_s + LATENCY_S
        own_s = self.clock_s + time_s if self.clock_s == DATE_S else (self.clock_s + time_s) % (2**32 / 1e6)
        pixels, unit_m = (stream.read(index), stream.unit_m) if key == "depth" else (stream.read(index)[..., ::-1], 0)
        stamp = (own_s, "1") if bag.ros1 else (arrival_s, key)
        image = bag.image(np.ascontiguousarray(pixels), "mono16" if unit_m else "rgb8", *stamp)
        data = bag.serialise(image) + struct.pack("<f", unit_m) * bag.ros1
        bag.write(f"{self.topics[key]}/image/data", image, arrival_s, data)
        times = {"system_time": f"{1000 * (DATE_S + arrival_s):.6f}", "timestamp": f"{1000 * own_s:.6f}"}
        self.describe(f"{self.topics[key]}/image/metadata", arrival_s, **times, depth_units=unit_m)


def listed(numbers):
    return ",".join(map(str, np.ravel(numbers)))


def write_cameras(folder, cameras, container, layout=RosCamera, together=False, frames=None):
    """A bag for each, or `rig` for all. With `frames`, the pictures are played forward and backward for that many."""
    with ExitStack() as stack:
        rig = stack.enter_context(writing_bag(folder / "rig", container)) if together else None
        pictures = []
        for camera in cameras:
            writer = layout(rig or stack.enter_context(writing_bag(folder / camera.name, container)), camera)
            for key, stream in camera.streams.items():
                indices, times_s = np.arange(len(stream)), stream.times_s - stream.delay_s
                if frames:
                    indices = np.resize(np.r_[indices, indices[-2:0:-1]], frames)
                    times_s = np.arange(frames) * np.diff(times_s).mean()
                pictures += [(time_s, writer, key, index) for time_s, index in zip(times_s, indices, strict=True)]
        for time_s, writer, key, index in sorted(pictures, key=lambda picture: picture[0]):
            writer.write(key, index, time_s)
    return folder


def copy_as_bags(source, folder, container, **options):
    """A session with its calibration, and no session.yaml."""
    write_cameras(folder, open_session(source).cameras.values(), container, **options)
    shutil.copy(source / "calibration.json", folder)
    return folder
