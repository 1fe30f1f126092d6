"""The cameras of one run, as anchors are made with them."""

from collections.abc import Iterable, Sequence

import numpy as np

from mmptrack.annotations.store import Annotations
from mmptrack.editing.anchors import GATE_M, LEAST_GATE_M, Anchor, CameraState, Moment, RigState, Who
from mmptrack.editing.clocks import CameraClock
from mmptrack.editing.tracks import Refusal, Track, Tracks
from mmptrack.geometry.poses import Pose, invert, transform
from mmptrack.observations.people import People, PersonRow
from mmptrack.rows import floor_m, spread_indices

SIDE_S = (0.5, 1.0, 2.0)  # how far from a cut its anchors lie: a new run may cut a little earlier or later
LOOSE_END_S = 2.0  # a track may have grown by this much in a new run
_PATH_STEP_S, _PATH_ANCHORS = 1.0, 60
_BYSTANDER_FRAMES, _BYSTANDERS = 5, 4
_BYSTANDER_M = 3.0  # how far a wrong pose or clock may put a double from its person


class AnchorRig:
    def __init__(self, annotations: Annotations) -> None:
        self._annotations, self.fps = annotations, annotations.summary.fps
        self.clocks = {
            name: CameraClock(name, pictures, annotations.summary.fps)
            for name, pictures in annotations.pictures.items()
            if len(pictures)
        }
        self._cameras = [annotations.cameras[name] for name in self.clocks]
        self._poses = [
            {camera.name: span.calibration.world_from_depth(camera) for camera in self._cameras}
            for span in annotations.spans
        ]

    def poses(self, frame: int) -> dict[str, Pose]:
        """Each camera's `world_from_depth`."""
        return self._poses[self._annotations.span_numbers(frame)]

    def camera_with(self, moment: Moment) -> str | None:
        """The camera that now has the moment's picture, whatever it is named."""
        names = sorted(self.clocks, key=lambda name: name != moment.camera)
        return next((name for name in names if self.clocks[name].frame_of_picture(moment) is not None), None)

    def with_picture(self, moment: Moment) -> Moment:
        """For a moment of version 1, which had only its time."""
        if (clock := self.clocks.get(moment.camera)) is None:
            return moment
        return moment.model_copy(update={"picture": moment.picture or clock.picture(clock.frame(moment))})

    def _best_camera(self, frame: int, point_m: Sequence[float]) -> str:
        """The nearest depth camera that looks at the point, since it mostly decides where a person is found."""
        ranks, poses = {}, self.poses(frame)
        for camera in self._cameras:
            x, y, z = transform(invert(poses[camera.name]), point_m)
            lens = camera.leading.lens
            sees = abs(x) * lens.fx < z * lens.width / 2 and abs(y) * lens.fy < z * lens.height / 2
            has_picture = self.has_picture(camera.name, frame)
            ranks[camera.name] = (camera.depth is None, not sees, not has_picture, x * x + y * y + z * z)
        if not ranks:
            raise Refusal("No camera has a picture in the annotated frames. Run `mmptrack annotate` again.")
        return min(ranks, key=ranks.__getitem__)

    def moment(self, frame: int) -> Moment:
        return self.clocks[self._best_camera(frame, (0, 0, 1))].moment(frame)

    def moment_of(self, camera: str, frame: int) -> Moment:
        if camera not in self.clocks:
            raise Refusal(f'No camera "{camera}" has pictures in this session. There are: {", ".join(self.clocks)}.')
        return self.clocks[camera].moment(frame)

    def has_picture(self, camera: str, frame: int) -> bool:
        return bool(self._annotations.picture_indices[camera][frame] >= 0)

    def size(self, camera: str) -> tuple[int, int]:
        lens = self._annotations.cameras[camera].labelled.lens
        return lens.width, lens.height

    def anchor(self, tracks: Tracks, id: int, row: PersonRow) -> Anchor:
        frame, x_m, y_m, height_m = int(row["frame"]), float(row["x_m"]), float(row["y_m"]), float(row["height_m"])
        camera = self._best_camera(frame, (x_m, y_m, height_m * 0.6))
        others = tracks.at(frame)
        apart_m = np.linalg.norm(floor_m(others[others["id"] != id]) - (x_m, y_m), axis=1)
        return Anchor(
            **dict(self.clocks[camera].moment(frame)),
            point_m=transform(invert(self.poses(frame)[camera]), (x_m, y_m, height_m)).round(4).tolist(),
            reach_m=round(max(apart_m.min(initial=2 * GATE_M) / 2, LEAST_GATE_M), 3),
            id=id,
        )

    def anchors(self, tracks: Tracks, id: int, rows: People) -> Who:
        return tuple(self.anchor(tracks, id, row) for row in rows)

    def path(self, tracks: Tracks, id: int, rows: People) -> Who:
        """Along those rows, from the first to the last."""
        count = min(len(rows), _PATH_ANCHORS, 3 + len(rows) // tracks.count(_PATH_STEP_S))
        return self.anchors(tracks, id, rows[spread_indices(len(rows), count)])

    def before(self, tracks: Tracks, id: int, frame: int) -> Who:
        """The person shortly before a cut; empty if they never appear there."""
        return self.anchors(tracks, id, _sample(tracks[id].before(frame)[::-1], tracks))

    def after(self, tracks: Tracks, id: int, frame: int) -> Who:
        return self.anchors(tracks, id, _sample(tracks[id].since(frame), tracks))

    def sides(self, tracks: Tracks, id: int, frame: int) -> tuple[Who, Who]:
        return self.before(tracks, id, frame), self.after(tracks, id, frame)

    def around(self, tracks: Tracks, id: int, frame: int) -> Who:
        """The person on whichever side of that frame they appear sooner."""
        return self.sides(tracks, id, frame)[int(nearest_frame(tracks[id], frame) >= frame)]

    def bystanders(self, tracks: Tracks, id: int, rows: People) -> Who:
        """The nearest other people at a few of that person's rows."""
        anchors = []
        for row in rows[spread_indices(len(rows), _BYSTANDER_FRAMES), None]:
            others, apart_m = tracks.others_during(id, row)
            nearest = np.argsort(apart_m)[: min(_BYSTANDERS, np.count_nonzero(apart_m < _BYSTANDER_M))]
            anchors += [self.anchor(tracks, int(other["id"]), other) for other in others[nearest]]
        return tuple(anchors)

    def states(self, anchors: Iterable[Moment]) -> tuple[RigState, ...]:
        """One for each span that the anchors lie in, at the first of them."""
        frames = np.sort([self.clocks[each.camera].frame(each) for each in anchors if each.camera in self.clocks])
        firsts = frames[np.unique(self._annotations.span_numbers(frames), return_index=True)[1]]
        names = [camera.name for camera in self._cameras if camera.depth is not None] or list(self.clocks)
        return tuple(
            tuple(
                CameraState(
                    **dict(self.clocks[name].moment(frame)),
                    world_from_depth=self.poses(frame)[name][:3].round(5).tolist(),
                )
                for name in names
            )
            for frame in firsts.tolist()
        )


def nearest_frame(track: Track, frame: int) -> int:
    return int(track.frames[np.abs(track.frames - frame).argmin()])


def _sample(rows: People, tracks: Tracks) -> People:
    """A few of the rows that lead away from a cut, short of any gap."""
    rows = rows[: tracks.count(SIDE_S[-1])]
    rows = rows[np.abs(rows["frame"] - rows["frame"][:1]) == np.arange(len(rows))]
    return rows[sorted({min(tracks.count(seconds), len(rows)) - 1 for seconds in SIDE_S})] if len(rows) else rows
