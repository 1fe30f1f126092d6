"""The page's requests. Each is a function from checked fields to a JSON value or a response."""

import json
import struct
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import cv2
from pydantic import Field
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from mmptrack.documents import Document, validate
from mmptrack.editing.changes import TrackChange
from mmptrack.editing.editor import Outdated
from mmptrack.editing.edits import Edit, Metres, Place, Position
from mmptrack.editing.label_edits import Whole
from mmptrack.editing.log import Entry
from mmptrack.editing.room import check_in_room
from mmptrack.editing.tracks import Refusal
from mmptrack.errors import MmptrackError, explained
from mmptrack.observations.people import PERSON, People
from mmptrack.review import payloads
from mmptrack.review.following import Follower
from mmptrack.review.frames import NO_CROP, encode_jpeg
from mmptrack.review.state import ReviewState, Revision
from mmptrack.review.takes import Takes
from mmptrack.rows import from_columns
from mmptrack.session.camera import Camera

MAX_BODY_BYTES = 2**20

D = TypeVar("D", bound=Document)


class _Frame(Document):
    frame: Whole
    width: int = Field(ge=1, le=8192)  # of the widest tile


class _Spot(Document):
    frame: Whole
    x_m: Metres
    y_m: Metres
    height_m: float = Field(gt=0, le=10)


class _Pixel(Document):
    camera: str
    frame: Whole
    u: float
    v: float


class _Click(_Pixel):
    id: Whole | None = None  # whom it is said to be; None for someone new
    top: float | None = None  # of their box, if there is one
    bottom: float | None = None


class _Cutout(Document):
    camera: str
    frame: Whole
    left: float
    top: float
    right: float
    bottom: float


class _Person(Document):
    id: Whole


class _Stretch(_Person):
    first: Whole
    last: Whole


class _Doubt(Document):
    doubt: str
    cut: Whole | None = None


class _Entry(Document):
    key: str | None = Field(None, pattern="^[0-9a-zA-Z-]{1,40}$")


class _Change(_Entry):
    """The page chooses the key of a new entry, so that it can ask after it if the reply is lost."""

    frame: Whole | None = None  # on screen: its new overlay comes with the reply


C = TypeVar("C", bound=_Change)


class _Edits(_Change):
    revision: str
    edits: tuple[Edit, ...] = Field(min_length=1, max_length=100)


class _Answer(_Change, _Doubt):
    revision: str
    fix: Whole | None  # None says that the tracks are right


class _Match(Document):
    revision: str
    choice: Whole | None


async def _fields(request: Request) -> Any:
    if request.method != "POST":
        return dict(request.query_params)
    if int(request.headers.get("content-length", MAX_BODY_BYTES + 1)) > MAX_BODY_BYTES:
        raise MmptrackError(f"A request must state its length, of at most {MAX_BODY_BYTES} bytes.")
    try:
        return await request.json()
    except (ValueError, RecursionError) as error:
        raise MmptrackError("The request is not JSON.") from error


def _route(method: str, name: str, model: type[D], answer: Callable[[D], Any]) -> Route:
    async def respond(request: Request) -> Response:
        try:
            with explained():
                result = await run_in_threadpool(answer, validate(model, await _fields(request), "The request"))
        except MmptrackError as error:
            return JSONResponse({"error": str(error)}, 409 if isinstance(error, Outdated) else 400)
        return result if isinstance(result, Response) else JSONResponse(result)

    return Route(f"/{name}", respond, methods=[method])


def _jpeg(view: Revision, rows: People) -> Response:
    return Response(encode_jpeg(view.run.frame_source.crop(view.corrected.tracks, rows[0])), media_type="image/jpeg")


def _camera(view: Revision, asked: _Pixel | _Cutout) -> Camera:
    view.corrected.tracks.check_frame(asked.frame)
    if asked.camera not in view.run.frame_source.cameras:
        raise Refusal(f'There is no camera "{asked.camera}".')
    return view.run.frame_source.cameras[asked.camera]


def session_routes(state: ReviewState, pool: ThreadPoolExecutor) -> list[Route]:
    def frame(asked: _Frame) -> Response:
        """One reply keeps the cameras in step: the length of a JSON header, the header, then a JPEG for each."""
        view = state.view()
        view.corrected.tracks.check_frame(asked.frame)
        frame_source = view.run.frame_source
        reading = pool.map(
            lambda camera: frame_source.jpeg(camera, asked.frame, asked.width), frame_source.cameras.values()
        )
        overlay, jpegs = payloads.overlay(view, asked.frame), list(reading)
        header = json.dumps({**overlay, "sizes": list(map(len, jpegs))}).encode()
        return Response(
            b"".join([struct.pack(">I", len(header)), header, *jpegs]), media_type="application/octet-stream"
        )

    def crop(spot: _Spot) -> Response:
        view = state.view()
        view.corrected.tracks.check_frame(spot.frame)
        return _jpeg(view, from_columns(PERSON, 1, **dict(spot)))

    def portrait(asked: _Stretch) -> Response:
        tracks = (view := state.view()).corrected.tracks
        if not len(rows := tracks[asked.id].during(asked.first, asked.last)):
            raise Refusal(f"{asked.id} does not appear from frame {asked.first} to {asked.last}.")
        return _jpeg(view, view.run.frame_source.clearest(tracks, rows, 1))

    def status(asked: _Entry) -> payloads.Json:
        view = state.view()
        said = next((entry.said for entry in view.log.done if entry.key == asked.key), None)
        return {"revision": view.revision, "tables": state.tables_fault, "said": said}

    def plan(_: Document) -> Response:
        return Response(
            cv2.imencode(".png", state.view().run.frame_source.plan.image)[1].tobytes(), media_type="image/png"
        )

    def floor(pixel: _Pixel) -> tuple[float, float]:
        view = state.view()
        if (point := view.run.frame_source.floor_point(_camera(view, pixel), pixel.frame, (pixel.u, pixel.v))) is None:
            raise Refusal("That is not on the floor. Click where the person's feet are.")
        return point

    def find(click: _Click) -> payloads.Json:
        """Where depth has no body, the click is taken to be on the feet."""
        view = state.view()
        follower = Follower(view.run.editor.annotations, view.corrected.tracks, click.frame, click.id)
        if not (positions := (followed := follower.follow(_camera(view, click).name, (click.u, click.v), click.top))):
            x_m, y_m = floor(click.model_copy(update={"v": click.bottom or click.v}))
            positions = [Position.model_construct(frame=click.frame, x_m=x_m, y_m=y_m)]
        check_in_room(view.run.editor.annotations, positions)
        return {**payloads.preview(view, Place(id=click.id, positions=tuple(positions))), "followed": bool(followed)}

    def cutout(asked: _Cutout) -> Response:
        view, edges = state.view(), (asked.left, asked.top, asked.right, asked.bottom)
        crop = view.run.frame_source.cutout(_camera(view, asked), asked.frame, edges)
        return Response(encode_jpeg(NO_CROP if crop is None else crop), media_type="image/jpeg")

    def answer(view: Revision, asked: _Answer) -> Entry:
        if asked.revision != view.revision:
            raise Outdated
        return view.queue.answer(view.queue.case(asked.doubt, asked.cut), asked.fix, view.log.length, asked.key)

    def changing(name: str, model: type[C], action: Callable[[C], tuple[Entry, list[TrackChange]]]) -> Route:
        def change(asked: C) -> payloads.Json:
            (entry, changes), view = action(asked), state.view()
            shown = asked.frame is not None and asked.frame in view.corrected.tracks.frames
            return {
                "said": entry.said,
                "changes": [each._asdict() for each in changes],
                "tables": state.tables_fault,
                "state": payloads.state(view),
                "overlay": payloads.overlay(view, asked.frame or 0) if shown else None,
            }

        return _route("POST", name, model, change)

    return [
        _route("GET", "room", Document, lambda _: payloads.room(state.view())),
        _route("GET", "plan", Document, plan),
        _route("GET", "state", Document, lambda _: payloads.state(state.view())),
        _route("GET", "status", _Entry, status),
        _route("GET", "progress", Document, lambda _: payloads.progress(state.view())),
        _route("GET", "portrait", _Stretch, portrait),
        _route("GET", "frame", _Frame, frame),
        _route("GET", "crop", _Spot, crop),
        _route("GET", "floor", _Pixel, floor),
        _route("GET", "find", _Click, find),
        _route("GET", "cutout", _Cutout, cutout),
        _route("POST", "preview", Place, lambda place: payloads.preview(state.view(), place)),
        _route("GET", "gallery", _Person, lambda person: payloads.gallery(state.view(), person.id)),
        _route("GET", "queue", Document, lambda _: payloads.queue(state.view())),
        _route("GET", "case", _Doubt, lambda asked: payloads.case(state.view(), asked.doubt, asked.cut)),
        changing("edit", _Edits, lambda asked: state.edit(asked.revision, asked.edits, asked.key)),
        changing("answer", _Answer, lambda asked: state.change(lambda view: answer(view, asked))),
        changing("undo", _Change, lambda asked: state.change(lambda view: view.run.editor.undo(asked.key))),
        changing("redo", _Change, lambda asked: state.change(lambda view: view.run.editor.redo(asked.key))),
    ]


def takes_routes(takes: Takes) -> list[Route]:
    def match(asked: _Match) -> payloads.Json:
        said, entries = takes.answer(asked.revision, asked.choice)
        return {"said": said, "entries": [{"take": take, "key": entry.key} for take, entry in entries]}

    folder = {"name": takes.folder.resolve().name, "takes": takes.names, "next": payloads.next_step(takes.folder)}
    return [
        _route("GET", "folder", Document, lambda _: folder),
        _route("GET", "proposal", Document, lambda _: payloads.proposal(takes, takes.views())),
        _route("POST", "match", _Match, match),
    ]
