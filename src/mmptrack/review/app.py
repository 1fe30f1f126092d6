"""The pages and their addresses. A lone session is at the root; each of several is under `take/N/`."""

import mimetypes
from collections.abc import AsyncIterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from pathlib import Path

from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.responses import HTMLResponse
from starlette.routing import BaseRoute, Mount, Route
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp

from mmptrack.review.guard import Guard
from mmptrack.review.routes import session_routes, takes_routes
from mmptrack.review.state import ReviewState
from mmptrack.review.takes import Takes

PAGE = Path(__file__).with_name("page")

mimetypes.add_type("text/javascript", ".js")  # the Windows registry may say text/plain, which browsers refuse to run


def _page(path: str, name: str, base: str) -> Route:
    text = (PAGE / name).read_text(encoding="utf-8").replace("{base}", base)
    return Route(path, lambda _: HTMLResponse(text))


def make_app(folder: Path, sessions: Sequence[Path], token: str) -> ASGIApp:
    pool, states, root = ThreadPoolExecutor(), [ReviewState(session) for session in sessions], f"/{token}"

    def parts(base: str, api: list[Route]) -> list[BaseRoute]:
        return [Mount(f"{base}/api", routes=api), Mount(base, StaticFiles(directory=PAGE))]

    routes: list[BaseRoute] = []
    if list(sessions) == [folder]:
        view = states[0].view()
        pool.submit(lambda: view.queue)  # the page opens meanwhile
        routes += [_page("/", "index.html", root), *parts(root, session_routes(states[0], pool))]
    else:
        for number, state in enumerate(states):
            base = f"{root}/take/{number}"
            routes += [_page(f"{base}/", "index.html", base), *parts(base, session_routes(state, pool))]
        routes += [_page("/", "takes.html", root), *parts(root, takes_routes(Takes(folder, states)))]

    @asynccontextmanager
    async def lifespan(_: Starlette) -> AsyncIterator[None]:
        with pool:
            yield
        for state in states:
            await run_in_threadpool(state.close)

    return Guard(Starlette(routes=routes, lifespan=lifespan), token)
