"""The cameras in a bag: finding their topics, and opening them."""

import json
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

import numpy as np

from mmptrack.errors import MmptrackError
from mmptrack.geometry.lens import Lens
from mmptrack.geometry.poses import Pose
from mmptrack.session.camera import EARLIEST_DATE_S, HOST_CLOCK, STREAM_WORDS, Camera, placeholder_lens
from mmptrack.session.description import NO_TOPIC, CameraEntry
from mmptrack.session.fields import pose_of, rigid
from mmptrack.session.problems import Problem, Severity
from mmptrack.session.readers.bags.bag import Bag, topic_name
from mmptrack.session.readers.bags.layout import BagLayout, Group, PictureTopic
from mmptrack.session.readers.bags.realsense import RealSense, is_realsense
from mmptrack.session.readers.bags.ros import Ros
from mmptrack.session.readers.bags.streams import BagColor, BagDepth
from mmptrack.session.readers.decoding import DamagedPicture, check_limits, check_size
from mmptrack.session.readers.described import check_unit
from mmptrack.session.readers.table import Found

_STAMPS_CLOCK = "the stamps in bags"
_LISTED_TOPICS = 12


def find_cameras(paths: list[Path]) -> Found:
    found: Found = []
    parts: set[Path] = set()
    for path in paths:
        if path.absolute() not in parts:
            layout = _layout(Bag.at(path))
            parts.update(layout.bag.paths)
            if layout.feeds or layout.bag.damage:  # or else it is of other sensors
                found.append((path, {name: _topic_keys(layout, group) for name, group in _cameras(layout).items()}))
    return found


def _topic_keys(layout: BagLayout, group: Group) -> dict[str, str]:
    depth, color = _best_pair(layout, group, CameraEntry(recording="bag"))
    return {f"{feed.kind}_topic": feed.topic.name for feed in (depth, color) if feed}


def open_camera(name: str, entry: CameraEntry, paths: dict[str, Path], fps: float | None, where: str) -> Camera:
    layout = _layout(Bag.at(paths["recording"]))
    depth_feed, color_feed = _best_pair(layout, _group(layout, name, entry, where), entry)
    depth_lens, color_lens, color_from_depth = _geometry(layout, depth_feed, color_feed, entry)
    depth = color = None
    if depth_feed and depth_lens:
        unit_m = entry.depth_unit_m if "depth_unit_m" in entry.model_fields_set else layout.unit_m(depth_feed)
        depth = BagDepth(layout, depth_feed, depth_lens, unit_m)
        if depth_feed.is_float:  # millimetres that are taken for metres would overflow, and read as nothing
            check_unit(BagDepth(layout, depth_feed, depth_lens, unit_m, float_step_m=1.0), unit_m, where)
        check_unit(depth, unit_m, where)
    if color_feed:
        color = BagColor(layout, color_feed, color_lens or placeholder_lens(*color_feed.size))
    leading, feed = depth if depth is not None else color, depth_feed or color_feed
    assert leading is not None and feed
    if len({stream.times_s[0] > EARLIEST_DATE_S for stream in (depth, color) if stream is not None}) > 1:
        raise MmptrackError(
            f"{where}: its depth and its colour are stamped by different clocks. Set `color_topic: none`."
        )
    own_clock = f"the clock of {name}" if isinstance(layout, RealSense) else _STAMPS_CLOCK
    return Camera(
        name,
        depth,
        color,
        color_from_depth,
        serial=layout.serial(feed),
        clock=HOST_CLOCK if leading.times_s[0] > EARLIEST_DATE_S else own_clock,
        problems=(*layout.bag.problems(), *_unread_topics(layout, entry)),
        lens_known=color_feed is None or color_lens is not None,
    )


@lru_cache(maxsize=1)  # the cameras of one bag are opened one after the other
def _layout(bag: Bag) -> BagLayout:
    return RealSense(bag) if is_realsense(bag) else Ros(bag)


def _listing(layout: BagLayout) -> str:
    topics = [f"{name} ({feed.encoding})" for name, feed in layout.feeds.items()]
    more = f", and {len(topics) - _LISTED_TOPICS} more" * (len(topics) > _LISTED_TOPICS)
    return f"Its topics of pictures are: {', '.join(topics[:_LISTED_TOPICS]) or 'none'}{more}."


def _unread_topics(layout: BagLayout, entry: CameraEntry) -> Iterator[Problem]:
    for name, feed in layout.feeds.items():
        if not feed.kind and not (entry.depth_topic and entry.color_topic):
            advice = "Raw pictures, PNG, JPEG and compressedDepth are read."
            yield Problem(Severity.LOST, f"{layout.bag.path}: left out {name} ({feed.encoding})", advice)


def _ask_for_topics(layout: BagLayout, fault: str) -> MmptrackError:
    name = json.dumps(layout.bag.path.name, ensure_ascii=False)
    return layout.bag.refusal(
        f"{layout.bag.path}: {fault}. In session.yaml, give each camera `recording: {name}`, "
        f"its `depth_topic` and its `color_topic`. {_listing(layout)}"
    )


def _cameras(layout: BagLayout) -> dict[str, Group]:
    if not layout.feeds and (damage := layout.bag.damage):
        raise MmptrackError(f"{damage} No picture can be read from it. Copy it again, or move it away.")
    if not layout.groups:
        raise layout.bag.refusal(f"{layout.bag.path} holds no depth or colour that can be read. {_listing(layout)}")
    try:
        layout.check_groups()
    except MmptrackError as ambiguity:
        raise _ask_for_topics(layout, str(ambiguity)) from None
    return layout.groups


def _group(layout: BagLayout, name: str, entry: CameraEntry, where: str) -> Group:
    """The topics that the entry names, and for a kind that it leaves open, those of the same camera."""
    named: dict[str, list[PictureTopic]] = {}
    for kind, word in STREAM_WORDS.items():
        if text := getattr(entry, f"{kind}_topic"):
            topic = topic_name(text)
            forms = (topic, f"{topic}/compressedDepth", f"{topic}/compressed")
            named[kind] = [feed for form in forms if (feed := layout.feeds.get(form)) and feed.kind == kind][:1]
            if not named[kind] and text.strip().lower() != NO_TOPIC:
                fault = f"{where}.{kind}_topic: {layout.bag.path} has no {word} in {text[:200]!r}."
                raise layout.bag.refusal(f"{fault} {_listing(layout)}")
    if feeds := [feed for each in named.values() for feed in each]:
        own = next((group for group in layout.groups.values() if feeds[0] in getattr(group, feeds[0].kind)), Group())
    elif len(groups := _cameras(layout)) == 1 or name in groups:
        own = groups.get(name) or next(iter(groups.values()))
    else:
        raise _ask_for_topics(layout, f"it holds the cameras {', '.join(groups)}, and {name} is not named after one")
    group = Group(named.get("depth", own.depth), named.get("color", own.color))
    if not (group.depth or group.color):
        raise MmptrackError(f"{where} is left without pictures. {_listing(layout)}")
    return group


def _best_pair(layout: BagLayout, group: Group, entry: CameraEntry) -> tuple[PictureTopic | None, PictureTopic | None]:
    """The first pair of topics whose lenses and pose are known. Without tf, that takes registered depth."""
    depths, colors = ([*feeds] if feeds else [None] for feeds in (group.depth, group.color))
    pairs = [(depth, color) for depth in depths for color in colors]
    for pair in pairs if len(pairs) > 1 else ():
        try:
            _geometry(layout, *pair, entry)
        except MmptrackError:
            continue
        return pair
    return pairs[0]


def _geometry(
    layout: BagLayout, depth: PictureTopic | None, color: PictureTopic | None, entry: CameraEntry
) -> tuple[Lens | None, Lens | None, Pose]:
    """Both lenses and `color_from_depth`. What session.yaml gives overrides the bag."""
    depth_lens = entry.depth_intrinsics.lens if entry.depth_intrinsics else depth and layout.lens(depth)
    color_lens = entry.color_intrinsics.lens if entry.color_intrinsics else color and layout.lens(color)
    pose = np.eye(4)
    if depth and color:
        pose = _color_from_depth(layout, depth, color, entry)
        if np.array_equal(pose, np.eye(4)) and depth.size == color.size:
            depth_lens, color_lens = depth_lens or color_lens, color_lens or depth_lens
    for feed, lens in ((depth, depth_lens), (color, color_lens)):
        if feed:
            remedy = f"In session.yaml, give the camera `{feed.kind}_intrinsics`."
            try:
                check_limits(*feed.size)
                check_size(*feed.size, lens or placeholder_lens(*feed.size))
            except DamagedPicture as fault:
                raise MmptrackError(f"{layout.bag.path}: {feed.topic.name} {fault}. {remedy}") from fault
            if depth and not lens:
                raise layout.bag.refusal(f"{layout.bag.path} has no intrinsics for {feed.topic.name}. {remedy}")
    return depth_lens, color_lens, pose


def _color_from_depth(layout: BagLayout, depth: PictureTopic, color: PictureTopic, entry: CameraEntry) -> Pose:
    if entry.color_from_depth or entry.registered:
        return pose_of(entry.color_from_depth) if entry.color_from_depth else np.eye(4)
    pose, fault = layout.color_from_depth(depth, color), "has no pose, or conflicting ones,"
    if pose is not None and np.isfinite(pose).all():
        try:
            if np.abs(pose[:3, 3]).max() <= 1:
                return pose_of(rigid(pose.tolist()))
            fault = "puts over 1 m"
        except ValueError:
            fault = "has no rigid pose"
    raise layout.bag.refusal(
        f"{layout.bag.path} {fault} between {depth.topic.name} and {color.topic.name}. Record /tf_static too, or in "
        "session.yaml give the camera `color_from_depth`, `registered: true` or `color_topic: none`."
    )
