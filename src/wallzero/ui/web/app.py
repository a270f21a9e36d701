"""The board's routes."""

import asyncio
import json
import zlib
from collections.abc import Awaitable, Callable, Iterator
from importlib.resources import files
from importlib.resources.abc import Traversable
from pathlib import Path, PurePath
from threading import Event
from typing import TypeAlias

from pydantic import ValidationError
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.middleware import Middleware
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from wallzero.errors import WallzeroError
from wallzero.game.actions import PLAYER_NAMES
from wallzero.game.position_text import position_text
from wallzero.game.records.dialects import DIALECTS
from wallzero.players.coach import Coach, title_of
from wallzero.players.review import USUAL_SIMULATIONS
from wallzero.ui.web.answers import (
    COLOURS,
    LONGEST_TEXT,
    MOST_SIMULATIONS,
    Answer,
    Answers,
    Question,
)
from wallzero.ui.web.guard import Guard
from wallzero.ui.web.kept import KeptGames

_MEDIA_TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}
_PAGE_HEADERS = {
    "content-security-policy": "default-src 'self'; frame-ancestors 'none'",
    "x-content-type-options": "nosniff",
    "cache-control": "no-cache",
}

Endpoint: TypeAlias = Callable[[Request], Awaitable[Response]]
Answerer: TypeAlias = Callable[[Question, Event], Answer]


def create_app(
    coach: Coach, folder: Path, level: str, is_level_given: bool, human: int
) -> Starlette:
    """Build the web app. Games go in `folder`; without a given level, the page uses its last."""
    setup = {
        "player": coach.name,
        "opponent": title_of(coach.name),
        "position": position_text(coach.start),
        "size": coach.start.size,
        "walls": coach.start.walls,
        "levels": coach.levels,
        "level": level,
        "is_level_given": is_level_given,
        "human": human,
        "note": coach.note or "",
        "folder": str(folder),
        "dialects": list(DIALECTS),
        "simulations": USUAL_SIMULATIONS,
        "most_simulations": MOST_SIMULATIONS,
        "longest_text": LONGEST_TEXT,
    }
    # By this stamp a page notices that the server was started again with other options.
    stamp = setup["stamp"] = str(zlib.crc32(json.dumps(setup).encode()))
    # The engine has a queue of its own, so that the board still answers while it thinks.
    answers = Answers(coach, KeptGames(folder, coach.start))
    queues: list[list[Answerer]] = [
        [answers.position, answers.move, answers.text],
        [answers.kept, answers.read, answers.write, answers.delete],
        [answers.records],
        [answers.reply, answers.analysis, answers.review],
    ]
    # A tab may be closed while a change to the kept games waits, and the change must still be made.
    changes = answers.write, answers.delete
    routes = [Route("/api/setup", JSONResponse(setup))]
    for answerers in queues:
        queue = asyncio.Lock()
        for each in answerers:
            endpoint = _queued(each, queue, stamp, may_drop=each not in changes)
            routes.append(Route(f"/api/{each.__name__}", endpoint, methods=["POST"]))
    routes += _page_routes(files(__package__).joinpath("static"), "/")
    return Starlette(routes=routes, middleware=[Middleware(Guard)])


def _page_routes(folder: Traversable, prefix: str) -> Iterator[Route]:
    for file in folder.iterdir():
        if file.is_dir():
            yield from _page_routes(file, f"{prefix}{file.name}/")
        elif media_type := _MEDIA_TYPES.get(PurePath(file.name).suffix):
            page = Response(file.read_bytes(), headers=_PAGE_HEADERS, media_type=media_type)
            yield Route(prefix + file.name.removesuffix("index.html"), page, methods=["GET"])


def _queued(answer: Answerer, queue: asyncio.Lock, stamp: str, may_drop: bool) -> Endpoint:
    """Make an endpoint that answers one request at a time, and may drop those the page abandons."""

    async def endpoint(request: Request) -> Response:
        if request.headers.get("setup-stamp", stamp) != stamp:
            return _error("wallzero was started again with other options", 409)
        try:
            question = Question.model_validate_json(await request.body())
        except ValidationError as error:
            fault = error.errors()[0]
            return _error(": ".join([*map(str, fault["loc"]), fault["msg"]]))
        except ClientDisconnect:
            return _error("the request was cut short")
        stop, departure = Event(), asyncio.ensure_future(request.receive())
        departure.add_done_callback(lambda _: stop.set())
        try:
            async with queue:
                if may_drop and stop.is_set():
                    return _error("nobody is waiting")
                return JSONResponse(await run_in_threadpool(answer, question, stop))
        except (WallzeroError, OSError) as error:
            return _error(str(error))
        finally:
            departure.cancel()

    return endpoint


def _error(message: str, status: int = 400) -> Response:
    for player, colour in zip(PLAYER_NAMES, COLOURS, strict=True):
        message = message.replace(player, colour)
    return JSONResponse({"error": message}, status)
