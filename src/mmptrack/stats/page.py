"""The statistics as one self-contained HTML page. Names stay out of the plots, whose font has few scripts."""

import base64
import io
from importlib import resources
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import PowerNorm
from matplotlib.figure import Figure
from matplotlib.patches import Polygon
from matplotlib.ticker import MaxNLocator

from mmptrack.errors import MmptrackError
from mmptrack.files import require_writable, write_text

_SIGNATURE = b'<meta name="generator" content="mmptrack stats">'
_ALL, _ZONES = "#33404c", ("#d55e00", "#0072b2", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")
_HISTOGRAMS = {"box_height_px": "Box height (px)", "box_width_px": "Box width (px)", "visibility": "Visibility"}
_MOST_POINTS = 600


def check_page_path(path: Path) -> None:
    """Only an earlier page is replaced."""
    if path.is_dir() or (path.exists() and not _is_page(path)):
        raise MmptrackError(f"{path} exists, and `stats` did not write it. Name a new file with --out.")
    require_writable(path.parent, "Name another file with --out.")


def _is_page(path: Path) -> bool:
    with path.open("rb") as file:
        return _SIGNATURE in file.read(1000)


def write_page(path: Path, figures: dict[str, Any]) -> None:
    environment = jinja2.Environment(autoescape=True, trim_blocks=True, undefined=jinja2.StrictUndefined)
    template = environment.from_string(resources.files(__package__).joinpath("page.html").read_text("utf-8"))
    plots = {name: _draw_room(session) for name, session in figures["sessions"].items()}
    path.parent.mkdir(parents=True, exist_ok=True)
    write_text(path, template.render(**figures, histograms=_draw_histograms(figures), plots=plots, colors=_ZONES))


def _encoded(figure: Figure) -> str:
    for axes in figure.axes:
        axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(buffer := io.BytesIO(), format="png", dpi=110)
    return base64.b64encode(buffer.getvalue()).decode()


def _draw_histograms(figures: dict[str, Any]) -> str:
    figure = Figure((10, 2.5))
    plots = figure.subplots(1, 3, gridspec_kw={"left": 0.06, "right": 0.98, "bottom": 0.2, "top": 0.95})
    for axes, (key, title) in zip(plots, _HISTOGRAMS.items(), strict=True):
        if own := figures[key]:
            axes.stairs(100 * np.array(own["counts"]) / sum(own["counts"]), own["edges"], fill=True, color=_ALL)
        axes.set_xlabel(title)
    plots[0].set_ylabel("Boxes (%)")
    return _encoded(figure)


def _draw_room(session: dict[str, Any]) -> str:
    figure = Figure((10, 3.8))
    timeline, plan = figure.add_axes((0.06, 0.14, 0.46, 0.8)), figure.add_axes((0.6, 0.14, 0.34, 0.8))
    unit, unit_s = ("min", 60) if session["minutes"] > 5 else ("s", 1)
    _draw_series(timeline, session["occupancy"], unit_s, _ALL)
    for number, zone in enumerate(session["zones"].values()):
        color = _ZONES[number % len(_ZONES)]
        _draw_series(timeline, zone["occupancy"], unit_s, color)
        plan.add_patch(Polygon(zone["polygon"], fill=False, edgecolor=color, linewidth=2))
        box = {"boxstyle": "round", "facecolor": "white", "edgecolor": color}
        x_m, y_m = np.mean(zone["polygon"], axis=0)
        plan.text(x_m, y_m, str(number + 1), ha="center", va="center", bbox=box)
    timeline.set(xlabel=f"Time ({unit})", ylabel="People", ylim=(0, session["occupancy"]["max"] + 0.5))
    timeline.yaxis.set_major_locator(MaxNLocator(6, integer=True))
    if heat := session["heat_map"]:
        seconds = np.ma.masked_equal(heat["seconds"], 0)
        xs, ys = (
            start + heat["cell_m"] * np.arange(n + 1)
            for start, n in zip(heat["corner_m"], seconds.shape[::-1], strict=True)
        )
        mesh = plan.pcolormesh(xs, ys, seconds, cmap="magma_r", norm=PowerNorm(0.5, vmin=0))
        figure.colorbar(mesh, label=f"Seconds in a cell of {heat['cell_m']:g} m")
    plan.autoscale_view()
    plan.set(xlabel="X (m)", ylabel="Y (m)", aspect="equal")
    return _encoded(figure)


def _draw_series(axes: Axes, occupancy: dict[str, Any], unit_s: float, color: str) -> None:
    series = np.array(occupancy["series"], float)
    size = -(-len(series) // _MOST_POINTS)
    starts = np.arange(0, len(series), size)
    means = np.add.reduceat(series, starts) / np.diff(starts, append=len(series))
    times_s = occupancy["start_s"] + occupancy["step_s"] * np.r_[starts, len(series)]
    axes.step(times_s / unit_s, np.r_[means, means[-1]], where="post", color=color, linewidth=1.4)
