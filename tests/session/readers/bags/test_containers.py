import io
import shutil
import sqlite3
import struct
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import lz4.frame
import numpy as np
import pytest
from backports import zstd
from bags import CONTAINERS, DATE_S, RealSenseCamera, RosCamera, write_cameras, writing_bag
from recordings import LENS, Held, describe

from mmptrack.errors import MmptrackError
from mmptrack.geometry.lens import Lens
from mmptrack.session.camera import Camera
from mmptrack.session.readers import index_cache
from mmptrack.session.readers.bags import index
from mmptrack.session.readers.bags.compression import START_BYTES, unpacking
from mmptrack.session.readers.bags.records import Mcap, Ros1Bag
from mmptrack.session.session import open_session

FILES = ["bag", "bag-lz4", "db3", "mcap", "mcap-zstd"]


def numbers(camera):
    pictures = map(camera.depth.read, range(len(camera.depth)))
    return [int(picture[0, 0]) - 2000 for picture in pictures if picture is not None]


@pytest.mark.parametrize(
    ("container", "layout"),
    [*((each, RosCamera) for each in CONTAINERS), ("bag-lz4", RealSenseCamera), ("db3-zstd-folder", RealSenseCamera)],
)
def test_every_container_gives_back_the_camera_to_several_threads(filmed, tmp_path, container, layout):
    given = filmed(count=12 if "bz2" in container else 80)
    folder = write_cameras(tmp_path / "new", [given], container, layout).rename(tmp_path / "a #1 ?%20 é")
    camera = open_session(folder).cameras["cam"]
    assert camera.problems == () and camera.color_from_depth == pytest.approx(given.color_from_depth)
    order = np.random.default_rng(0).permutation(len(given.depth)).tolist()
    for stream, original in zip(camera.streams.values(), given.streams.values(), strict=True):
        assert stream.lens == original.lens
        assert stream.times_s - DATE_S == pytest.approx(original.times_s, abs=2e-6)
        with ThreadPoolExecutor(4) as threads:
            assert np.array_equal(list(threads.map(stream.read, order)), original.pictures[order])
    assert camera.color.read(0, 4).shape == (12, 16, 3)


@pytest.mark.parametrize("container", FILES)
def test_a_file_cut_short_gives_what_it_holds(filmed, tmp_path, container):
    [path] = write_cameras(tmp_path, [filmed(count=200)], container).iterdir()
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 3 // 5])
    camera = open_session(tmp_path).cameras["cam"]
    assert 105 <= len(found := numbers(camera)) <= 122 and found == list(range(len(found)))
    assert ["is cut short" in problem.fact for problem in camera.problems] == [True]


def test_a_ros_1_bag_that_was_never_closed_gives_its_last_chunk_too(filmed, tmp_path):
    [path] = write_cameras(tmp_path, [filmed()], "bag").iterdir()
    data = path.read_bytes()
    size_at = data.index(b"size=", 4096) + 5
    end = size_at + 8 + int.from_bytes(data[size_at : size_at + 4], "little")
    path.with_name("cam.bag.active").write_bytes(data[:size_at] + bytes(8) + data[size_at + 8 : end])
    path.unlink()
    assert numbers(open_session(tmp_path).cameras["cam"]) == list(range(6))


@pytest.mark.parametrize("container", ["bag", "bag-lz4", "mcap", "mcap-zstd"])
def test_a_ruined_stretch_costs_only_the_pictures_near_it(filmed, tmp_path, container):
    given = filmed(count=250)
    [path] = write_cameras(tmp_path, [given], container).iterdir()
    data, size = bytearray(path.read_bytes()), path.stat().st_size
    data[size * 2 // 5 : size * 3 // 5] = bytes(size * 3 // 5 - size * 2 // 5)
    path.write_bytes(data)
    camera = open_session(tmp_path).cameras["cam"]
    assert {*range(60), *range(215, 250)} <= set(numbers(camera))
    assert camera.depth.times_s[-1] - DATE_S == pytest.approx(249 / 15)
    assert ["unreadable bytes" in problem.fact for problem in camera.problems] == [True]


@pytest.mark.parametrize("container", ["bag", "db3", "mcap"])
@pytest.mark.parametrize(("start_s", "counts"), [(0.4, {"take_0": 12}), (0.1, {"take_0": 6, "take_1": 6})])
def test_numbered_files_are_one_bag_only_if_one_follows_the_other(filmed, tmp_path, container, start_s, counts):
    for number, first_s in enumerate((0, start_s)):
        [path] = write_cameras(tmp_path / "new", [filmed(start_s=first_s)], container).iterdir()
        path.rename(tmp_path / f"take_{number}{path.suffix}")
    assert {name: len(camera.depth) for name, camera in open_session(tmp_path).cameras.items()} == counts


def test_a_ros_2_folder_is_a_session_itself_and_needs_no_metadata(filmed, tmp_path):
    write_cameras(tmp_path, [filmed("a"), filmed("b")], "mcap-folder", together=True)
    assert list(open_session(tmp_path / "rig").cameras) == ["a", "b"]
    (tmp_path / "rig/rig.mcap").rename(tmp_path / "rig/rig_0.mcap")
    (tmp_path / "rig/metadata.yaml").write_text("relative_file_paths: [rig_0.mcap, rig_1.mcap]")
    assert "lacks rig_1.mcap" in open_session(tmp_path).cameras["a"].problems[0].fact
    (tmp_path / "rig/metadata.yaml").unlink()
    assert list(open_session(tmp_path).cameras) == ["a", "b"]


def test_a_bag_is_known_by_its_first_bytes(filmed, tmp_path):
    write_cameras(tmp_path, [filmed()], "bag")
    shutil.copy(tmp_path / "cam.bag", tmp_path / "a.db3")
    shutil.copy(tmp_path / "cam.bag", tmp_path / "b.rec")
    describe(tmp_path, {"a": {"recording": "a.db3"}, "b": {"recording": "b.rec"}})
    assert [len(camera.depth) for camera in open_session(tmp_path).cameras.values()] == [6, 6]


def test_a_large_bag_is_walked_once(filmed, tmp_path, monkeypatch):
    monkeypatch.setattr(index_cache, "_MIN_CACHED_BYTES", 0)
    open_session(write_cameras(tmp_path, [filmed()], "bag-lz4"))
    index._index.cache_clear()
    monkeypatch.setattr(Ros1Bag, "walk", None)
    assert numbers(open_session(tmp_path).cameras["cam"]) == list(range(6))


@pytest.mark.parametrize("highest", [1, 3, 256])
@pytest.mark.parametrize("store_size", [False, True])
@pytest.mark.parametrize("codec", ["lz4", "zstd"])
def test_packed_data_is_fetched_only_as_far_as_it_is_read(codec, highest, store_size):
    data = np.random.default_rng(0).integers(0, highest, 3 * 2**20, np.uint8).tobytes()
    lz4_options = {"block_size": lz4.frame.BLOCKSIZE_MAX1MB, "store_size": store_size}
    packed = lz4.frame.compress(data, **lz4_options) if codec == "lz4" else zstd.compress(data, 1)
    file = io.BytesIO(b"head" + packed + b"tail")
    read = unpacking(codec, lambda at, count: (file.seek(at), file.read(count))[1], 4, len(packed))
    count = START_BYTES * 9 // 10
    assert read(0, count) == data[:count] and file.tell() <= 4 + (START_BYTES if codec == "lz4" else 2**18)
    assert read(2**19, 99) == data[2**19 :][:99] and file.tell() < len(packed) / 2 + 2**15
    assert read(7, 2**22) == data[7:]


@pytest.mark.skipif(sys.platform != "linux", reason="counts the bytes that the process reads")
@pytest.mark.parametrize("container", ["bag", "bag-lz4", "db3", "db3-zstd-folder", "mcap", "mcap-zstd"])
def test_opening_reads_little_of_a_bag_of_large_pictures(tmp_path, container):
    def read_bytes():
        return int(Path("/proc/self/io").read_text().split()[1])

    noise = np.random.default_rng(0).integers(2000, 2999, (2, 720, 1280), np.uint16)
    depth = Held([0, 1 / 15], noise, Lens(**LENS).resized(1280, 720))
    write_cameras(tmp_path, [Camera("cam", depth, None, np.eye(4))], container, frames=8)
    path = max(tmp_path.rglob("cam*.*"), key=lambda path: path.stat().st_size)
    unpacking("lz4", lambda *_: lz4.frame.compress(bytes(999)), 0, 99)  # loads its kernel
    before = read_bytes()
    assert np.count_nonzero(index.index_file(path).rows[:, index.STAMP_NS]) == 8
    assert read_bytes() - before < 0.15 * path.stat().st_size


def test_a_database_whose_last_messages_are_left_in_its_log_is_cut_short(filmed, tmp_path):
    write_cameras(tmp_path, [filmed()], "db3")
    (tmp_path / "cam.db3-wal").write_bytes(bytes(4096))
    assert ["is cut short" in problem.fact for problem in open_session(tmp_path).cameras["cam"].problems] == [True]


def ros1_record(length, data=b"", **fields):
    header = b"".join(struct.pack("<I", len(k) + 1 + len(v)) + k.encode() + b"=" + v for k, v in fields.items())
    return struct.pack("<I", len(header)) + header + struct.pack("<I", length) + data


def mcap_chunk(claimed, packed):
    body = struct.pack("<3QII4sQ", 0, 0, claimed, 0, 4, b"zstd", len(packed)) + packed
    return struct.pack("<BQ", 6, len(body)) + body


def write_bad_inputs(root):
    """Gives the message that each folder must get."""
    endless = b"\x28\xb5\x2f\xfd\x00\x38" + b"\x02\x00\x10\x00" * 2**16  # 8 GiB of zeros
    lz4_chunk = {"op": b"\5", "compression": b"lz4", "size": b"\xff" * 4}
    files = {
        "empty.bag": (b"", "is empty"),
        "text.mcap": (b"hello", "does not begin as"),
        "old.bag": (b"#ROSBAG V1.2\n", "version 1"),
        "packed.db3.zstd": (endless, "zstd -d"),
        "huge.bag": (Ros1Bag.start, "damaged record"),
        "huge.mcap": (Mcap.start, "damaged record"),
        "huge.db3": (b"SQLite format 3\0", "damaged database"),
        "header.bag": (Ros1Bag.start + b"\xff" * 99, "damaged record"),
        "secret.bag": (Ros1Bag.start + ros1_record(0, op=b"\3", encryptor=b"aes"), "is encrypted"),
        "claim.bag": (Ros1Bag.start + ros1_record(9, bytes(9), **lz4_chunk), "over the limit of 257 MiB"),
        "claim.mcap": (Mcap.start + mcap_chunk(2**33, endless), "over the limit of 257 MiB"),
        "lie.mcap": (Mcap.start + mcap_chunk(2**28, endless) * 50, "damaged record"),
        "topics.mcap": (
            Mcap.start + b"".join(struct.pack("<BQHH8x", 4, 12, key, 0) for key in range(5000)),
            "limit of 4,096 topics",
        ),
        "huge.csv": (b"frame,left,top,right,bottom,score\n", "larger than the limit"),
        "line.csv": (b"7" * 2**21, "lines too long"),
        "boxes.csv": (b"frame,left,top,right,bottom,score\n" + b"0,1,2,3,4,1\n" * 10**5, "boxes in one frame"),
        "frames.csv": (b"frame,left,top,right,bottom,score\n2000000000,1,2,3,4,1\n", "over the limit"),
        "blank.csv": (b"frame,left,top,right,bottom,score" + b"\n" * 2**24, "limit of 10,000,000 lines"),
        "short.csv": (b"1,-1,2,3,2,2,0.9" + b",1" * 4000 + b"\n1,-1,2,3,2,2,0.9" * 10**5, "limit of 67,008 lines"),
        "wide.csv": (b"1,-1,2,3,2,2,0.9" + b",1" * 10**4, "limit of 4,096 features"),
    }
    for name, (data, _) in files.items():
        (root / name).mkdir()
        with (root / name / name).open("wb") as file:
            file.write(data)
            file.truncate({"huge": 2**36, "line": 2**30}.get(name.partition(".")[0], len(data)))
        if name.endswith(".csv"):
            describe(root / name, {"cam": {"detections": name, "color_intrinsics": LENS}}, fps=15)
    (root / "view").mkdir()
    with sqlite3.connect(root / "view/view.db3") as database:
        database.execute("CREATE TABLE topics(id, name, type, serialization_format)")
        database.execute(
            "CREATE VIEW messages AS WITH RECURSIVE n(id) AS (SELECT 1 UNION ALL SELECT id FROM n) SELECT * FROM n"
        )
    with writing_bag(root / "message/cam", "db3") as bag:
        bag.write("/depth", bag.image(np.ones((48, 64), np.uint16), "16UC1"), 1, endless)
    with writing_bag(root / "picture/cam", "db3") as bag:
        bag.write("/camera_info", bag.info(Lens(**LENS)), 1)
        bag.write("/color", bag.compressed(endless, "rgb8; zstd; 60000x60000 step=180000"), 1)
    more = {"view": "lacks the tables", "message": "no depth or colour", "picture": "outside 8 to 8192 pixels"}
    return {name: message for name, (_, message) in files.items()} | more


# The cap is on what the process may add to what it holds after its imports and a first, good table.
CAPPED = """
import re, resource, sys
from pathlib import Path
import mmptrack.session.readers.bags.cameras
from mmptrack.errors import MmptrackError
from mmptrack.session.session import open_session
from mmptrack.tables import parse_table
parse_table(Path(), "frame\\n1", ("frame",))
held = 1024 * int(re.search(r"VmData:\\s*(\\d+)", Path("/proc/self/status").read_text())[1])
resource.setrlimit(resource.RLIMIT_DATA, (held + 2**30, -1))
resource.setrlimit(resource.RLIMIT_CPU, (60, -1))
for folder in sys.argv[1:]:
    try:
        print(open_session(Path(folder)))
    except MmptrackError as error:
        print(error)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="the cap on memory needs Linux")
def test_bad_and_oversized_bags_and_tables_are_refused_under_a_cap_on_memory(tmp_path):
    messages = write_bad_inputs(tmp_path)
    ran = subprocess.run([sys.executable, "-c", CAPPED, *messages], cwd=tmp_path, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stderr
    for (name, message), said in zip(messages.items(), ran.stdout.splitlines(), strict=True):
        assert message in said, name


def test_a_bag_of_too_many_pictures_is_refused(filmed, tmp_path, monkeypatch):
    monkeypatch.setattr(index, "MAX_PICTURES", 10)
    with pytest.raises(MmptrackError, match="limit of 10 pictures"):
        open_session(write_cameras(tmp_path, [filmed()], "mcap"))


@pytest.mark.parametrize("container", FILES)
def test_bytes_changed_at_random_never_raise_another_error(filmed, tmp_path, container):
    [path] = write_cameras(tmp_path, [filmed(count=2)], container).iterdir()
    whole, rng, outcomes = np.frombuffer(path.read_bytes(), np.uint8), np.random.default_rng(0), set()
    for trial in range(15):
        data = whole.copy()
        data[rng.integers(0, len(data), 2**trial // 16 + 1)] = rng.integers(256)
        (tmp_path / str(trial)).mkdir()
        data.tofile(tmp_path / str(trial) / path.name)
        try:
            outcomes.add(bool(numbers(open_session(tmp_path / str(trial)).cameras["cam"])))
        except MmptrackError:
            outcomes.add(False)
    assert outcomes == {True, False}
