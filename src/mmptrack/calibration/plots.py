"""The report's pictures."""

import io
from collections.abc import Mapping, Sequence

import cv2
import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap, to_hex, to_rgb
from matplotlib.figure import Figure
from matplotlib.patches import Polygon
from numpy.typing import NDArray

from mmptrack.calibration.markers.sightings import MarkerSighting
from mmptrack.calibration.poses.graph import Rig
from mmptrack.calibration.room.surfaces import Surface
from mmptrack.geometry.planes import Points
from mmptrack.geometry.poses import Pose, invert, transform

RESIDUAL_GAIN = 20
_REJECTED = "#d62728"
_PLAN_CELL_M = 0.08
_CHEST_M = 1.2
_RANGE_M = 8.0
_PICTURE_WIDTH = 800
_FONT = cv2.FONT_HERSHEY_SIMPLEX, 0.55


def camera_colors(names: Sequence[str]) -> dict[str, str]:
    palette = [to_hex(colormaps["tab20"](index)) for index in (0, 2, 4, 8, 10, 12, 16, 18, 14, 1, 3, 5, 9, 11, 13, 19)]
    return {name: palette[index % len(palette)] for index, name in enumerate(names)}


def _png(figure: Figure) -> bytes:
    figure.savefig(buffer := io.BytesIO(), format="png", dpi=110, bbox_inches="tight")
    return buffer.getvalue()


def _label(axes: Axes, x: float, y: float, text: object, color: str, size: float = 9) -> None:
    box = {"boxstyle": "round,pad=0.25", "facecolor": "white", "edgecolor": color}
    axes.text(x, y, str(text), ha="center", va="center", size=size, bbox=box, parse_math=False, zorder=5)


def draw_graph(sightings: Sequence[MarkerSighting], rejected: set[MarkerSighting], colors: Mapping[str, str]) -> bytes:
    """Cameras above, marker ids below, each under the cameras that see it."""
    across = {name: (index + 0.5) / len(colors) for index, name in enumerate(colors)}
    ids = sorted(
        {s.id for s in sightings}, key=lambda i: (np.mean([across[s.camera] for s in sightings if s.id == i]), i)
    )
    places = {marker_id: (index + 0.5) / len(ids) for index, marker_id in enumerate(ids)}
    figure = Figure(figsize=(max(10, 0.3 * len(ids), 0.8 * len(colors)), 2.8))
    axes = figure.add_axes((0, 0, 1, 1), xlim=(0, 1), ylim=(-0.1, 1.1))
    axes.axis("off")
    for name, marker_id, bad in sorted({(s.camera, s.id, s in rejected) for s in sightings}):
        axes.plot(
            [across[name], places[marker_id]],
            [1, 0],
            "--" if bad else "-",
            color=_REJECTED if bad else colors[name],
            lw=1,
        )
    for name, x in across.items():
        _label(axes, x, 1, name, colors[name], 10)
    for marker_id, x in places.items():
        _label(axes, x, 0, marker_id, "black", 8)
    return _png(figure)


def _cloud(pose: Pose, surface: Surface) -> Points:
    return transform(pose, surface.points[surface.points[:, 2] < _RANGE_M])


def _draw_cameras(axes: Axes, poses: Mapping[str, Pose], colors: Mapping[str, str], reach_m: float) -> None:
    for name, pose in poses.items():
        place, ahead = pose[:2, 3], pose[:2, 2] * reach_m
        axes.plot(*np.transpose([place, place + ahead]), color=colors[name], lw=2.5, zorder=4)
        _label(axes, place[0], place[1], name, colors[name])


def draw_plan(
    rig: Rig, poses: Mapping[str, Pose], views: Mapping[str, tuple[Pose, Surface]], colors: Mapping[str, str]
) -> bytes:
    figure = Figure(figsize=(9, 7))
    axes = figure.add_subplot(aspect="equal", xlabel="X (m)", ylabel="Y (m)")
    clouds = [_cloud(*view) for view in views.values()]
    known = np.vstack([*clouds, *(pose[:3, 3] for pose in poses.values()), *(m.corners for m in rig.markers)])[:, :2]
    span_m = float(np.ptp(known, axis=0).max())
    low, high = known.min(axis=0) - 0.06 * span_m, known.max(axis=0) + 0.06 * span_m
    if views:
        x, y = np.meshgrid(*(np.arange(low[axis], high[axis], _PLAN_CELL_M) for axis in (0, 1)))
        chests = np.column_stack([x.ravel(), y.ravel(), np.full(x.size, _CHEST_M)])
        count = np.zeros(x.size)
        for pose, surface in views.values():
            points = transform(invert(pose), chests)
            index, cells = surface.cells_under(points)
            count[index[points[index, 2] < np.minimum(surface.grid[cells][:, 2], _RANGE_M)]] += 1
        shades = colormaps["Greens"].resampled(7)(np.arange(5))
        shades[0] = 1
        image = axes.pcolormesh(x, y, count.reshape(x.shape), cmap=ListedColormap(shades), vmin=-0.5, vmax=4.5)
        bar = figure.colorbar(image, ax=axes, shrink=0.5, label=f"depth cameras that see {_CHEST_M} m above this place")
        bar.set_ticks(range(5), labels=["0", "1", "2", "3", "4+"])
        solid = np.vstack(clouds)
        axes.plot(*solid[(solid[:, 2] > 0.3) & (solid[:, 2] < 2.0), :2].T, ",", color="#555555")
    for marker in rig.markers:
        axes.add_patch(Polygon(marker.corners[:, :2], facecolor="white", edgecolor="black", zorder=3))
        if len(rig.markers) <= 80:
            x_m, y_m = marker.world_from_marker[:2, 3]
            axes.text(x_m, y_m, str(marker.id), ha="center", va="center", size=6.5, zorder=4)
    _draw_cameras(axes, poses, colors, 0.1 * span_m)
    axes.set(xlim=(low[0], high[0]), ylim=(low[1], high[1]))
    return _png(figure)


def draw_room(views: Mapping[str, tuple[Pose, Surface]], colors: Mapping[str, str]) -> bytes:
    """From above without the floor, and from the side. Where cameras agree, their colours mix in one thin line."""
    clouds = [_cloud(*view) for view in views.values()]
    tints = np.repeat([to_rgb(colors[name]) for name in views], [len(cloud) for cloud in clouds], axis=0)
    order = np.random.default_rng(0).permutation(len(tints))[:40_000]
    points, tints = np.vstack(clouds)[order], tints[order]
    size = np.ptp(points, axis=0) + 1
    figure = Figure(figsize=(9, min(16, 8 * (size[1] + size[2]) / size[0] + 1)))
    above, side = figure.subplots(2, height_ratios=size[1:])
    raised = (points[:, 2] > 0.08) & (points[:, 2] < 2.3)
    above.scatter(*points[raised, :2].T, c=tints[raised], s=1.8, linewidths=0)
    side.scatter(*points[:, ::2].T, c=tints, s=1.2, linewidths=0)
    _draw_cameras(above, {name: pose for name, (pose, _) in views.items()}, colors, 0.06 * size.max())
    above.set(aspect="equal", xlabel="X (m)", ylabel="Y (m)")
    side.set(aspect="equal", xlabel="X (m)", ylabel="Z (m)")
    side.axhline(0, color="black", lw=0.4)
    return _png(figure)


def draw_sightings(
    picture: NDArray[np.uint8], recorded_width: int, residuals_px: Mapping[MarkerSighting, NDArray[np.float64] | None]
) -> bytes:
    """A JPEG. Sightings without residuals were not used."""
    size = _PICTURE_WIDTH, round(_PICTURE_WIDTH * picture.shape[0] / picture.shape[1])
    canvas = cv2.resize(picture, size, interpolation=cv2.INTER_AREA)
    scale = _PICTURE_WIDTH / recorded_width
    for sighting, residuals in residuals_px.items():
        corners = (sighting.corners_px + 0.5) * scale - 0.5
        color = (40, 40, 255) if residuals is None else (60, 230, 60)
        cv2.polylines(canvas, [(corners * 16).astype(np.int32)], True, color, 1, cv2.LINE_AA, shift=4)
        if residuals is not None:
            lines = np.stack([corners, corners + residuals * RESIDUAL_GAIN * scale], axis=1)
            cv2.polylines(canvas, list((lines * 16).astype(np.int32)), False, (0, 220, 255), 1, cv2.LINE_AA, shift=4)
        left, top = (corners[corners[:, 0].argmax()] + 4).astype(int).tolist()
        (width, height), _ = cv2.getTextSize(str(sighting.id), *_FONT, 1)
        cv2.rectangle(canvas, (left, top - height), (left + width + 2, top + 3), (0, 0, 0), cv2.FILLED)
        cv2.putText(canvas, str(sighting.id), (left + 1, top), *_FONT, color, 1, cv2.LINE_AA)
    return cv2.imencode(".jpg", canvas, [cv2.IMWRITE_JPEG_QUALITY, 88])[1].tobytes()
