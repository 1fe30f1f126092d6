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
from mmptrack.editing.editor import Outdated
from mmptrack.editing.edits import Edit, Metres, Whole
from mmptrack.editing.log import Entry
from mmptrack.editing.tracks import Refusal
from mmptrack.errors import MmptrackError, explained
from mmptrack.review import payloads
from mmptrack.review.frames import encode_jpeg
from mmptrack.review.state import ReviewState, Revision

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


class _Person(Document):
    id: Whole


class _Key(Document):
    key: str


class _Change(Document):
    revision: str
    frame: Whole | None = None  # on screen: its new overlay comes with the reply


class _Edits(_Change):
    edits: tuple[Edit, ...] = Field(min_length=1, max_length=100)


class _Answer(_Change):
    key: str
    fix: Whole | None  # None dismisses the doubt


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


def api_routes(state: ReviewState, pool: ThreadPoolExecutor) -> list[Route]:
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
        image = view.run.frame_source.crop(view.corrected.tracks, spot.frame, spot.x_m, spot.y_m, spot.height_m)
        return Response(encode_jpeg(image), media_type="image/jpeg")

    def plan(_: Document) -> Response:
        return Response(
            cv2.imencode(".png", state.view().run.frame_source.plan.image)[1].tobytes(), media_type="image/png"
        )

    def floor(pixel: _Pixel) -> tuple[float, float]:
        frame_source = state.view().run.frame_source
        camera = frame_source.cameras.get(pixel.camera)
        if camera is None or (point := frame_source.floor_point(camera, pixel.frame, (pixel.u, pixel.v))) is None:
            raise Refusal("That is not on the floor. Click where the person's feet are.")
        return point

    def changing(action: Callable[[Revision, Any], Entry]) -> Callable[[_Change], payloads.Json]:
        def change(asked: _Change) -> payloads.Json:
            entry = state.change(asked.revision, lambda view: action(view, asked))
            view = state.view()
            shown = asked.frame is not None and asked.frame in view.corrected.tracks.frames
            overlay = payloads.overlay(view, asked.frame or 0) if shown else None
            return {"said": entry.said, "state": payloads.state(view), "overlay": overlay}

        return change

    return [
        _route("GET", "room", Document, lambda _: payloads.room(state.view())),
        _route("GET", "plan", Document, plan),
        _route("GET", "state", Document, lambda _: payloads.state(state.view())),
        _route("GET", "revision", Document, lambda _: state.view().revision),
        _route("GET", "frame", _Frame, frame),
        _route("GET", "crop", _Spot, crop),
        _route("GET", "floor", _Pixel, floor),
        _route("GET", "gallery", _Person, lambda person: payloads.gallery(state.view(), person.id)),
        _route("GET", "queue", Document, lambda _: payloads.queue(state.view())),
        _route("GET", "case", _Key, lambda asked: payloads.case(state.view(), asked.key)),
        _route(
            "POST", "edit", _Edits, changing(lambda view, asked: view.run.editor.make(asked.edits, view.log.length))
        ),
        _route(
            "POST",
            "answer",
            _Answer,
            changing(lambda view, asked: view.queue.answer(asked.key, asked.fix, view.log.length)),
        ),
        _route("POST", "undo", _Change, changing(lambda view, _: view.run.editor.undo(view.log.length))),
        _route("POST", "redo", _Change, changing(lambda view, _: view.run.editor.redo(view.log.length))),
    ]
