"""One self-contained HTML page about a calibration, passed or failed."""

import base64
from collections import Counter
from dataclasses import dataclass, replace
from importlib import resources
from pathlib import Path

import jinja2
import numpy as np

from mmptrack.calibration import plots
from mmptrack.calibration.figures import measured_columns, weakest
from mmptrack.calibration.solve import SolvedRig
from mmptrack.calibration.survey import Survey
from mmptrack.files import write_text
from mmptrack.session.camera import Camera
from mmptrack.session.session import Session


@dataclass(frozen=True)
class _Row:
    id: int
    side_px: float
    moments: int
    size_m: float | None
    error_px: float | None


def write_report(path: Path, session: Session, survey: Survey, outcome: SolvedRig) -> None:
    joined = outcome.world_from_color.keys() - outcome.rig.world_from_color.keys()
    survey = replace(survey, sightings=[sighting for sighting in survey.sightings if sighting.camera not in joined])
    colors = plots.camera_colors(list(session.cameras))
    poses = outcome.world_from_color
    views = {
        name: (poses[name] @ session.cameras[name].color_from_depth, scan.surface)
        for name, scan in survey.scans.items()
        if name in poses
    }
    rejected = set(survey.sightings) - set(outcome.rig.errors_px()) if poses else set()
    environment = jinja2.Environment(autoescape=True, trim_blocks=True, undefined=jinja2.StrictUndefined)
    environment.filters["base64"] = lambda data: base64.b64encode(data).decode()
    template = environment.from_string(resources.files(__package__).joinpath("report.html").read_text("utf-8"))
    page = template.render(
        name=session.name,
        outcome=outcome,
        dictionary=survey.dictionary,
        weakest=weakest(outcome.figures, outcome.limits),
        columns=measured_columns(outcome.figures),
        from_people=bool(survey.people),
        colors=colors,
        gain=plots.RESIDUAL_GAIN,
        graph=plots.draw_graph(survey.sightings, rejected, colors) if survey.sightings else None,
        plan=plots.draw_plan(outcome.rig, poses, views, colors) if poses else None,
        room=plots.draw_room(views, colors) if views else None,
        cameras={
            name: _sightings(c, survey, outcome)
            for name, c in session.cameras.items()
            if survey.sightings and name not in joined
        },
    )
    write_text(path, page)


def _sightings(camera: Camera, survey: Survey, outcome: SolvedRig) -> tuple[bytes | None, list[_Row]]:
    """The picture in which it sees most markers, and a row for every sighting."""
    assert camera.color is not None
    own = sorted((s for s in survey.sightings if s.camera == camera.name), key=lambda s: (s.id, min(s.moments)))
    markers = {s: marker for marker in outcome.rig.markers for s in marker.sightings if s.camera == camera.name}
    pose = outcome.rig.world_from_color.get(camera.name, np.eye(4))
    rows = [
        _Row(
            s.id,
            s.side_px,
            len(s.moments),
            *((m.size_m, m.error_px(s, pose)) if (m := markers.get(s)) else (None, None)),
        )
        for s in own
    ]
    indices = survey.moments[camera.name]
    counts = Counter(moment for sighting in own for moment in sighting.moments)
    moment = counts.most_common(1)[0][0] if counts else int(indices.argmax())
    picture = camera.color.read(int(indices[moment]))
    if picture is None:
        return None, rows
    unsolved = None if outcome.world_from_color else np.zeros((4, 2))
    residuals = {s: markers[s].residuals_px(s, pose) if s in markers else unsolved for s in own if moment in s.moments}
    return plots.draw_sightings(picture, camera.color.lens.width, residuals), rows
