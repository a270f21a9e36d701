"""The board's server over real HTTP, and its page in real Chromium."""

import gzip
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
from contextlib import contextmanager
from functools import cache, reduce
from itertools import combinations, count
from threading import Event, Thread
from urllib.parse import quote

import httpx
import pytest
import uvicorn
from playwright.sync_api import expect, sync_playwright

from firefox import CONTROL, LEFT, open_firefox, until
from wallzero import Position
from wallzero.players.coach import open_coach
from wallzero.ui.web.app import create_app
from wallzero.ui.web.kept import KeptGames

pytestmark = pytest.mark.xdist_group("web")  # one worker, so that the servers start once
expect.set_options(timeout=30_000)

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
# An emulated GPU is slow, and so are many processes and the browser's own pages.
FRUGAL = [
    "--disable-gpu",
    "--disable-software-rasterizer",
    "--in-process-gpu",
    "--disable-site-isolation-trials",
    "--enable-features=NetworkServiceInProcess2",
    "--disable-features=RenderDocument,PaintHolding,SpareRendererForSitePerProcess,MediaRouter,"
    "OptimizationHints,InitialWebUI,PreloadTopChromeWebUI,WebUIOmniboxPopup,WebUIOmniboxAimPopup",
]
RACE = "1. c2 c4\r\n2. c3 c5 # gives it away\r\n3. c4 b5 4. c5 1-0\r\n"
IDLE = "/icon.svg"  # a page of the board's origin, but without its script
RESIGNED = '[White "Ann"] [Black "Ben"] 1. c2 c4 2. c3 c5 1-0'
FORKED = "1. c2 c4 (1... b5) 2. c3 c5 1-0"
DESK = {"viewport": {"width": 900, "height": 800}}
PHONE = {"viewport": {"width": 390, "height": 740}, "has_touch": True, "is_mobile": True}


class Server:
    """The board's server in a thread, so that it starts again in a moment."""

    def __init__(self, coach, folder):
        self.coach, self.folder, self._port = coach, folder, 0
        self.start()
        self.address = f"http://127.0.0.1:{self._port}"

    def start(self, level=None):
        listener = socket.create_server(("127.0.0.1", self._port))
        self._port = listener.getsockname()[1]
        app = create_app(self.coach, self.folder, level or "club", bool(level), 0)
        self._server = uvicorn.Server(uvicorn.Config(app, log_config=None, lifespan="off"))
        self._thread = Thread(target=self._server.run, args=[[listener]], daemon=True)
        self._thread.start()
        until(lambda: self._server.started, "the server to start")

    def stop(self):
        """As Ctrl-C does: the requests under way are answered."""
        self._server.should_exit = True
        self._thread.join()

    def restart(self, level=None):
        self.stop()
        self.start(level)

    def kept(self):
        """The text of each kept game, on one line."""
        return [" ".join(file.read_text().split()) for file in sorted(self.folder.glob("*.txt"))]

    def await_kept(self, *endings, routed=None):
        """The page `routed` has held a request back, so its later ones wait for Playwright."""

        def are_kept():
            if routed:
                routed.evaluate("0")
            games = self.kept()
            return len(games) == len(endings) and all(
                any(game.endswith(ending) for game in games) for ending in endings
            )

        until(are_kept, f"the kept games to end with {endings}")


def serving(size, walls, tmp_path_factory):
    with open_coach("default", size, walls) as coach:
        server = Server(coach, tmp_path_factory.mktemp("data") / "games")
        yield server
        server.stop()


@pytest.fixture(scope="module")
def usual(tmp_path_factory):
    yield from serving(None, None, tmp_path_factory)


@pytest.fixture(scope="module")
def race(tmp_path_factory):
    yield from serving(5, 0, tmp_path_factory)


@pytest.fixture
def client(usual):
    with httpx.Client(base_url=usual.address, trust_env=False, timeout=60) as opened:
        yield opened


@pytest.fixture(scope="module")
def browser():
    names = os.environ.get("CHROMIUM", "chromium"), "chromium-browser", "google-chrome"
    if not (program := next(filter(None, map(shutil.which, names)), None)):
        pytest.skip("needs Chromium on the PATH, or named by CHROMIUM")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=QUIET + FRUGAL)


@pytest.fixture(scope="module")
def tabs(browser):
    """A tab by device and number. They are used again, since opening one takes a second."""

    @cache
    def profile(is_phone):
        permissions = ["clipboard-read", "clipboard-write"]
        device = PHONE if is_phone else DESK
        return browser.new_context(permissions=permissions, reduced_motion="reduce", **device)

    @cache
    def tab(is_phone, _number):
        page = profile(is_phone).new_page()
        page.on("dialog", lambda question: question.accept())
        return page

    return tab


@pytest.fixture
def visit(tabs):
    """Opens the board in a further tab. The first of a test finds nothing stored."""
    faults, opened = [], []
    listeners = {
        "pageerror": lambda error: faults.append(error),
        "console": lambda line: "Content Security" in line.text and faults.append(line.text),
        "request": lambda sent: sent.url.startswith(opened[0][1]) or faults.append(sent.url),
    }

    def open_page(server, game=None, prepare=None, is_phone=False):
        page, address = tabs(is_phone, len(opened)), server.address
        if not opened:
            shutil.rmtree(server.folder, ignore_errors=True)
        page.bring_to_front()  # A tab behind another draws once a second.
        if not page.url.startswith(address):
            page.goto(address + IDLE)
        page.evaluate("sessionStorage.clear();" + "localStorage.clear()" * (not opened))
        opened.append((page, address))
        page.set_viewport_size((PHONE if is_phone else DESK)["viewport"])
        for event, listener in listeners.items():
            page.on(event, listener)
        if prepare:
            prepare(page)
        page.goto(address + (f"/#game={quote(game)}" if game else ""))
        expect(page.locator("#status")).not_to_have_text("Loading…")
        if game:
            expect(page.locator("#analysis")).to_be_visible()
        return page

    yield open_page
    for page, address in opened:
        for event, listener in listeners.items():
            page.remove_listener(event, listener)
        page.goto(address + IDLE)
        page.unroute_all(behavior="ignoreErrors")
    assert not faults


def without_engine(page):
    """Its analysis never comes, which spares the processor and leaves the record as it is."""
    page.route("**/api/analysis", lambda route: None)


@contextmanager
def unanswered_write(page, skipped=0):
    """The next write after those skipped reaches the disk, but the page does not hear of it."""
    held, turns = [], count()

    def hold(route):
        return held.append(route) if next(turns) == skipped else route.fallback()

    page.route("**/api/write", hold, times=skipped + 1)
    yield held
    until(lambda: page.evaluate("0") or held, "the write")  # Routes are handled during calls.
    held[0].fetch()


def spot(page, move):
    """Where a person would point, from the squares as they are drawn."""

    def middle(square):
        box = page.locator(f'.square[data-move="{square}"]').bounding_box()
        return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2

    (x, y), turn = middle(move[:2]), move[2:]
    if not turn:
        return x, y
    far_x, far_y = middle(chr(ord(move[0]) + 1) + str(int(move[1]) + 1))
    across, along = (0.3, 0.5) if turn == "h" else (0.5, 0.3)
    return x + across * (far_x - x), y + along * (far_y - y)


def moves_on(page):
    return page.locator("#moves > button").all_text_contents()


def await_plies(page, count):
    expect(page.locator("#moves > button")).to_have_count(count)


def await_move(page, move):
    expect(page.locator("#moves [aria-current]")).to_have_text(move)


def enter(page, move):
    page.fill("#typed", move)
    page.keyboard.press("Enter")


def saved(page):
    with page.expect_download() as download:
        page.click("#save")
    return download.value.path().read_text(encoding="utf-8")


def movetext(page):
    return " ".join(saved(page).partition("\n\n")[2].split())


def paste(page, text):
    page.evaluate("text => navigator.clipboard.writeText(text)", text)
    page.evaluate("document.activeElement.blur()")
    page.keyboard.press("Control+V")


def past_games(page):
    page.click("#games")
    expect(page.locator("#past")).to_be_visible()
    titles = page.locator(".past-game").evaluate_all("all => all.map(x => x.firstChild.data)")
    page.click("#close-past")
    return titles


def await_status(page, status):
    expect(page.locator("#status")).to_have_text(status)


def play_from(page, status="Your move"):
    page.keyboard.press("End")
    expect(page.locator("#forward")).to_be_disabled()
    page.click("#play")
    expect(page.locator("#status")).to_have_text(status)


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({}, 200),
        ({"host": "localhost:9000", "origin": "http://localhost:9000"}, 200),
        ({"host": "localhost.example"}, 403),
        ({"origin": "http://127.0.0.1:1"}, 403),
        ({"origin": "null"}, 403),
    ],
)
def test_host_and_origin_are_checked(client, headers, status):
    assert client.get("/", headers=headers).status_code == status
    assert client.post("/api/position", json={}, headers=headers).status_code == status


@pytest.mark.parametrize(
    ("route", "body", "status", "complaint"),
    [
        ("position", b'{"moves": "e2 e2"}', 400, "ply 2: e2 is out of reach"),
        ("position", b'{"player": "best.pt"}', 400, "player"),
        ("position", b"\xff[", 400, "JSON"),
        ("position", b" " * 9_000_000, 413, "8 MB"),
        ("records", b'{"text": "%s"}' % (b"e2 " * 90_000), 400, "256 kB"),
        ("write", b'{"name": "../game"}', 400, "not the name of a kept game"),
        ("position", [b"{", b"}"], 411, "length"),
        ("analysis", b'{"seconds": 600}', 400, "seconds"),
        ("reply", b'{"level": "x"}', 400, "unknown level"),
        ("position", b'{"position": "5/c1,c5/0,0/-/w"}', 400, "plays 9x9"),
        ("review", b'{"record": {"plies": [{"move": "e3"}]}}', 400, "e3 is out of reach"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_requests_are_refused_with_their_cause(client, route, body, status, complaint):
    answer = client.post(f"/api/{route}", content=body)
    assert (answer.status_code, complaint in answer.json()["error"]) == (status, True)


@pytest.mark.parametrize("path", ["/app.py", "/%2e%2e/app.py", "/static/app.js"])
def test_only_the_pages_own_files_are_served(client, path):
    assert client.get(path).status_code == 404


def test_a_review_leaves_an_old_game_in_its_place_in_the_list(client, usual):
    def write(name, comment, **fields):
        record = {"plies": [{"move": "e2", "comment": comment}]}
        return client.post("/api/write", json={"name": name, "record": record} | fields).json()

    def names():
        return [game["name"] for game in client.post("/api/kept", json={}).json()["games"]]

    shutil.rmtree(usual.folder, ignore_errors=True)
    old, _ = write("old", ""), write("new", "")
    for seconds, name in enumerate(("old", "new"), start=10**9):
        os.utime(usual.folder / f"{name}.txt", (seconds, seconds))
    reviewed = write("old", "the review's", is_review=True, **old)
    assert "the review's" in usual.kept()[1]
    assert names() == ["new", "old"]
    write("old", "mine", **reviewed)
    assert names() == ["old", "new"]


def test_a_write_that_waits_its_turn_outlasts_its_tab(client, usual, monkeypatch):
    def names(_):
        is_listing.set()
        may_end.wait(60)
        return []

    shutil.rmtree(usual.folder, ignore_errors=True)
    is_listing, may_end = Event(), Event()
    monkeypatch.setattr(KeptGames, "names", names)
    (listing := Thread(target=lambda: client.post("/api/kept", json={}))).start()
    assert is_listing.wait(60)
    write = {"name": "last", "record": {"plies": [{"move": "e2"}]}}
    with pytest.raises(httpx.ReadTimeout):
        client.post("/api/write", json=write, timeout=httpx.Timeout(60, read=0.2))
    client.post("/api/position", json={})  # By its answer the server has seen the tab go.
    may_end.set()
    listing.join()
    usual.await_kept("1. e2 *")


def test_half_a_surrogate_pair_gets_a_message(client):
    answer = client.post("/api/records", json={"text": r'{"moves":"e2","w":"\ud800"}'}).json()
    assert "surrogate" in answer["entries"][0]["fault"]


def test_a_port_in_use_is_named(cli, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert "in use" in cli.error("play", "--port", port, "--no-browser", "--games", tmp_path)


def test_a_whole_game_by_mouse_can_be_copied_and_saved(visit, usual, client):
    page = visit(usual)
    expect(page.locator("#notice")).to_contain_text("Reach the green row first")
    expect(page.get_by_text("Walls may not overlap")).to_be_visible()
    expect(page.locator("#untrained")).to_be_hidden()
    expect(page.locator("#far b")).to_have_text("wallzero (club)")
    page.select_option("#level", "beginner")  # who races, so that the game is short
    page.mouse.move(*spot(page, "a7h"))
    expect(page.locator(".aim")).to_have_attribute("data-move", "a7h")
    page.mouse.click(*spot(page, "a7h"))
    await_plies(page, 2)
    expect(page.locator("[aria-live]")).to_contain_text(re.compile(f"Black .*{moves_on(page)[1]}"))
    while page.locator("#status").text_content() == "Your move":
        moves = moves_on(page)
        view = client.post("/api/position", json={"moves": " ".join(moves)}).json()
        page.mouse.click(
            *spot(page, next(m for m in view["paths"][0] + view["legal"] if m in view["legal"]))
        )
        expect(page.locator("#moves > button").nth(len(moves))).to_be_attached()
        expect(page.locator("#status")).not_to_have_text("Thinking…")
    end = reduce(Position.play, moves_on(page), Position())
    assert page.locator("#status").text_content() == {0: "You won", 1: "You lost"}[end.winner]
    expect(page.locator("#ending")).to_have_text(page.locator("#status").text_content())
    expect(page.locator("#near .stock i")).to_have_count(9)
    expect(page.locator("#far .stock i")).to_have_count(end.walls_left[1])
    page.click("#copy")
    expect(page.locator("#copy")).to_have_text("Copied")
    text, result = saved(page), ["1-0", "0-1"][end.winner]
    assert text == page.evaluate("navigator.clipboard.readText()")
    assert (*re.findall(r"\b[a-i]\d[hv]?\b", text), text.split()[-1]) == (*end.moves, result)
    status = page.locator("#status").text_content()
    page.select_option("#side", "1")
    expect(page.locator("#next-side")).to_be_visible()
    assert page.locator("#status").text_content() == status
    again = visit(usual)
    await_plies(again, len(end.moves))
    again.click("#undo")
    expect(again.locator("#status")).to_have_text("Your move")
    usual.await_kept(result, "*")
    verb = ["won against", "lost to"][end.winner]
    assert {title.rpartition(", ")[0] for title in past_games(again)} == {
        f"You (White) {verb} wallzero (beginner)",
        "You (White) against wallzero (beginner), unfinished",
    }


def test_the_second_side_by_keyboard_with_hint_and_undo(visit, usual):
    page = visit(usual)
    page.select_option("#side", "1")
    await_plies(page, 1)
    assert spot(page, "e9")[1] > spot(page, "e1")[1]
    page.focus("#board")
    for key in ("w", "w", "ArrowUp", "ArrowRight", "Enter"):
        page.keyboard.press(key)
    await_plies(page, 3)
    assert moves_on(page)[1] == "d7v"
    enter(page, "D7h")
    expect(page.locator("#problem")).to_have_text("d7h would cross another wall")
    page.click("#undo")
    await_plies(page, 1)
    usual.await_kept()  # The user has no move left in it.
    page.click("#hint")
    await_status(page, "Looking for a hint…")
    expect(page.locator(".advice")).to_have_count(1)
    page.check("#paths")
    expect(page.locator(".path")).to_have_count(2)


@pytest.mark.parametrize(
    ("is_phone", "game", "move", "reason"),
    [
        (True, "e2 e8 e3 e7 e4 e6 e5 e6h", "e7", "e7 is out of reach: a wall is in the way"),
        (False, "9/e5,e8/0,3/-/w", "e5h", "White has none left"),
    ],
    ids=["step by touch", "wall by mouse"],
)
def test_a_refused_move_gets_its_reason(visit, usual, is_phone, game, move, reason):
    page = visit(usual, game, prepare=without_engine, is_phone=is_phone)
    play_from(page)
    before = moves_on(page)
    for _ in range(2):
        with page.expect_response("**/api/move"):
            (page.touchscreen.tap if is_phone else page.mouse.click)(*spot(page, move))
        expect(page.locator("#problem")).to_contain_text(reason)
    assert moves_on(page) == before


def test_taps_need_not_be_exact(visit, usual):
    page = visit(usual, is_phone=True)

    def gap_above(square):
        box = page.locator(f'.square[data-move="{square}"]').bounding_box()
        return box["x"] + 0.6 * box["width"], box["y"] - 0.11 * box["height"]

    x, y = gap_above("a2")
    page.touchscreen.tap(x, y - 8)
    expect(page.locator("#notice")).to_have_text("Tap the wall again to place a2h.")
    assert moves_on(page) == []
    page.touchscreen.tap(x, y + 12)
    await_plies(page, 2)
    x, y = gap_above("e1")
    page.touchscreen.tap(x, y)
    expect(page.locator(".aim")).to_have_attribute("data-move", "e1h")
    page.touchscreen.tap(x, y - 12)  # on e2's side, towards which the pawn could step
    await_plies(page, 4)
    for plies, (step, across, down) in enumerate([("d1", 0, -10), ("c1", 10, 0)], start=3):
        x, y = spot(page, step)
        page.touchscreen.tap(x + across, y + down)
        await_plies(page, 2 * plies)
    assert moves_on(page)[::2] == ["a2h", "e1h", "d1", "c1"]


def test_hints_do_not_overlap_and_each_plays_its_own_move(visit, usual):
    moves = ["e3h", "e3v", "e3", "d3h"]
    top = [{"move": move, "chance": 1} for move in moves]
    answer = {"top": top, "chance": 1, "line": moves[:1], "simulations": 1, "proof": {"plies": 1}}

    def advise(page):
        page.route("**/api/analysis", lambda route: route.fulfill(json=answer))
        page.route("**/api/review", lambda route: None)

    page = visit(usual, "9/e4,e6/10,10/-/w", prepare=advise)
    expect(page.locator(".advice")).to_have_count(4)
    boxes = [page.locator(f'[data-advice="{move}"] text').bounding_box() for move in moves]
    for one, other in combinations(boxes, 2):
        apart = (
            abs(one["x"] - other["x"]) / one["width"],
            abs(one["y"] - other["y"]) / one["height"],
        )
        assert max(apart) >= 1
    for move in moves:
        page.click(f'[data-advice="{move}"]')
        await_move(page, move)
        page.click("#undo")
        await_plies(page, 0)


def test_the_board_stays_in_view_on_small_screens(visit, race):
    page = visit(race, RACE, prepare=without_engine, is_phone=True)
    for width, height in [(320, 568), (390, 740), (568, 320), (844, 340)]:
        page.set_viewport_size({"width": width, "height": height})
        page.tap("#moves > button >> nth=0")
        page.tap("#forward")
        await_move(page, "c4")
        enter(page, "a5")
        for part in ("#board", "#status", "#problem", "#forward"):
            expect(page.locator(part)).to_be_in_viewport(ratio=1)
        assert page.evaluate("document.documentElement.scrollWidth") == width


def test_looking_back_while_the_engine_thinks_takes_nothing_back(visit, usual):
    page, waiting = visit(usual), []
    page.route("**/api/reply", lambda route: waiting.append(route))
    page.mouse.click(*spot(page, "d1"))
    expect(page.locator("#status")).to_have_text("Thinking…")
    page.click("#undo")
    await_plies(page, 0)
    with page.expect_request("**/api/reply"):
        page.mouse.click(*spot(page, "e2"))
    page.keyboard.press("ArrowLeft")
    expect(page.locator("#status")).to_have_text("Looking back")
    page.mouse.click(*spot(page, "f1"))
    waiting[-1].fulfill(json={"move": "d9", "winner": None})
    await_plies(page, 2)
    assert (moves_on(page), page.locator("#status").text_content()) == (
        ["e2", "d9"],
        "Looking back",
    )


def test_a_new_game_and_a_new_side_leave_the_last_game_alone(visit, usual):
    page = visit(usual)
    enter(page, "d1")
    await_plies(page, 2)
    first = moves_on(page)
    page.select_option("#side", "1")
    enter(page, "c1")
    await_plies(page, 4)
    page.click("#new")
    await_plies(page, 1)
    enter(page, "f9")
    await_plies(page, 3)
    page.click("#restore")
    await_plies(page, 4)
    assert moves_on(page)[:3] == [*first, "c1"]
    page.click("#restore")
    await_plies(page, 3)
    page.click("#resign")
    await_status(page, "You resigned")
    usual.await_kept("1-0", "*")
    assert sorted(past_games(page)) == [
        "You (Black) resigned against wallzero (club), 2 moves",
        "You (White) against wallzero (club), unfinished, 2 moves",
    ]
    page.click("#undo")
    await_status(page, "Your move")
    assert len(moves_on(page)) == 3
    usual.await_kept("*", "*")
    assert not any("resignation" in game for game in usual.kept())
    page.click("#games")
    page.click(".past-game:has-text('(White)')")
    await_plies(page, 4)
    page.click("#games")
    page.click("#past-games button:text('Delete'):enabled")
    expect(page.locator(".past-game")).to_have_count(1)
    usual.await_kept(" ".join([moves_on(page)[-1], "*"]))


def test_analysis_leaves_a_game_against_the_engine_as_it_was_played(visit, race):
    page = visit(race)
    enter(page, "c2")
    await_plies(page, 2)
    page.click("#analyse")
    enter(page, "b2")
    await_move(page, "b2")
    page.click("#back")
    expect(page.locator("#line")).to_contain_text("Best line")
    page.click("#play")
    expect(page.locator("#hint")).to_be_visible()
    assert (moves_on(page), page.locator("#status").text_content()) == (["c2", "c4"], "Your move")


def test_a_stale_tab_stores_nothing_until_the_user_moves_in_it(visit, race):
    page = visit(race, "c2", prepare=without_engine)
    page.keyboard.press("End")
    enter(page, "c4")
    race.await_kept("1. c2 c4 *")
    stale = visit(race, prepare=without_engine)
    await_plies(stale, 2)
    page.bring_to_front()
    enter(page, "c3")
    race.await_kept("2. c3 *")
    stale.bring_to_front()
    stale.click("#back")
    await_move(stale, "c2")
    stale.click("#forward")
    await_move(stale, "c4")
    assert len(past_games(stale)) == 1
    enter(stale, "b2")
    race.await_kept("2. c3 *", "2. b2 *")


def test_a_review_in_another_tab_makes_no_copy(visit, race):
    page = visit(race)
    enter(page, "c2")
    race.await_kept("1. c2 c4 *")
    visit(race).click("#analyse")
    until(lambda: "[Review" in race.kept()[0], "the review to be kept")
    page.bring_to_front()
    enter(page, "c3")
    race.await_kept("1. c2 c4 2. c3 c2 *")


def test_opening_a_kept_game_changes_nothing(visit, race):
    """It is the engine's turn in a game against another opponent."""
    text = '[Date "2020.01.02"] [White "You"] [Black "minimax:2"]\n1. c2 *'

    def prepare(page):
        without_engine(page)
        race.folder.mkdir()
        (race.folder / "2020-01-02-030405-mine.txt").write_text(text)
        (race.folder / "other board.txt").write_text("9/e1,e9/10,10/-/w e2")
        (race.folder / "typo.txt").write_text("c2 c44")

    page = visit(race, prepare=prepare)
    await_status(page, "Black to move")
    page.click("#games")
    expect(page.locator(".past-game")).to_have_text(re.compile("against minimax:2.*2020"))
    expect(page.locator("#past-faults")).to_contain_text(re.compile(r"^[^\n]*typo\.txt[^\n]*$"))
    page.click(".past-game")
    page.click("#play")
    await_status(page, "Your move")
    assert race.kept() == [text.replace("\n", " "), "9/e1,e9/10,10/-/w e2", "c2 c44"]


def test_games_that_browsers_stored_move_to_the_disk_whole(visit, race, cli):
    def ply(move, mark="", comment="", chance=None, *variations):
        return {
            "move": move,
            "mark": mark,
            "comment": comment,
            "chance": chance,
            "variations": variations,
        }

    def stored(number, position, plies, headers, result):
        record = {
            "position": position,
            "plies": plies,
            "headers": headers,
            "comment": "Hi",
            "result": result,
        }
        terms = {"line": ["c2"], "human": 0, "level": "novice", "isAnalysing": False}
        return dict(version=1, time=number * 10**11, id=f"id{number}", record=record, **terms)

    players = {"Date": "1973.03.03", "White": "You", "Black": "wallzero (strong)"}
    plies = [ply("c2", "!", "a } b", 40, [ply("b1"), ply("c4", "?")]), ply("c4")]
    second = {
        "wallzero game 5 0 id1": stored(1, "5/c1,c5/0,0/-/w", plies, players, "0-1"),
        "wallzero game 9 10 id2": stored(2, "9/e1,e9/10,10/-/w", [ply("e2")], {}, "*"),
        "wallzero game 5 0 id3": stored(3, "5/c1,c5/0,0/-/w", [ply("a5")], {}, "*"),
    }
    bare = {"moves": ["c2", "c4"], "original": {"moves": ["b1", "b5", "a1"]}}
    first = {"game 5 0 default": bare | {"human": 0, "level": "club", "isAnalysing": False}}
    script = """stores => { for (const [name, entries] of Object.entries(stores))
        for (const key in entries) window[name].setItem(key, JSON.stringify(entries[key])) }"""
    stores = {"localStorage": second, "sessionStorage": first}
    page = visit(race, prepare=lambda page: page.evaluate(script, stores))
    expect(page.locator("#problem")).to_contain_text("stays in this browser: a5 is out of reach")
    assert moves_on(page) == bare["moves"]
    race.await_kept(
        '[Date "1973.03.03"] [White "You"] [Black "wallzero (strong)"] [Result "0-1"] '
        r'[Position "5/c1,c5/0,0/-/w"] {Hi} 1. c2! {[%chance 40] a \} b} (1. b1 c4?) 1... c4 0-1',
        '[White "You"] [Black "wallzero (novice)"] [Result "*"] {Hi} 1. e2 *',
        "1. b1 b5 2. a1 *",
        "1. c2 c4 *",
    )
    assert page.evaluate("Object.keys(localStorage)") == ["wallzero game 5 0 id3"]
    page.reload()
    await_plies(page, 2)
    assert len(race.kept()) == 4
    oldest = min(race.folder.iterdir())
    assert oldest.name.startswith("1973-03-0")
    assert cli.json("annotate", race.folder, "--sims", 1)["games"][0]["moves"] == [
        "c2",
        "c4",
    ]


def test_while_the_server_is_stopped_the_game_stays_as_shown(visit, race):
    page = visit(race)
    for plies, move in [(2, "b1"), (4, "a1")]:
        enter(page, move)
        await_plies(page, plies)
    race.await_kept("2. a1 c3 *")
    race.stop()
    try:
        page.click("#undo")
        page.click("#undo")
        expect(page.locator("#problem")).to_contain_text("does not answer")
    finally:
        race.start()
    expect(page.locator("#problem")).to_be_hidden()
    assert moves_on(page) == ["b1", "c4", "a1", "c3"]
    race.await_kept("2. a1 c3 *")


def test_a_reply_from_a_server_that_then_stops_is_asked_for_again(visit, race):
    page, waiting = visit(race), []
    page.route("**/api/reply", lambda route: waiting.append(route), times=1)
    with page.expect_request("**/api/reply"):
        enter(page, "b1")
    race.await_kept("1. b1 *")
    race.stop()
    try:
        await_status(page, "Thinking…")
        waiting[0].fulfill(json={"move": "b5", "winner": None})
        await_status(page, "No reply")
        enter(page, "a1")
    finally:
        race.start()
    await_status(page, "Your move")
    assert moves_on(page) == ["b1", "c4"]
    expect(page.locator(".pawn.player-1")).to_have_attribute("data-square", "c4")


def test_a_game_that_the_disk_refuses_goes_on_and_is_kept_later(visit, race):
    page = visit(race, prepare=lambda _: race.folder.write_text("not a folder"))
    try:
        enter(page, "c2")
        await_plies(page, 2)
        expect(page.locator("#problem")).to_contain_text("This game is not saved: cannot write")
        page.reload()
        expect(page.locator("#retry")).to_be_visible()
    finally:
        race.folder.unlink()
    page.click("#retry")
    race.await_kept("1. c2 c4 *")


def test_level_and_side_outlast_a_reload_and_yield_to_the_command(visit, race):
    page = visit(race)
    page.select_option("#level", "strong")
    page.select_option("#side", "1")
    await_plies(page, 1)
    page.reload()
    await_plies(page, 1)
    assert [page.input_value(each) for each in ("#level", "#side")] == ["strong", "1"]
    assert not race.kept()
    enter(page, "b5")
    race.await_kept("1. c2 b5 2. c3 *")
    assert visit(race).input_value("#level") == "strong"
    race.restart("expert")
    try:
        page.bring_to_front()
        page.click("#back")  # The page notices the new options, and reloads.
        expect(page.locator("#level")).to_have_value("expert")
        expect(page.locator("#far b")).to_have_text("wallzero (strong)")
        page.click("#new")
        expect(page.locator("#far b")).to_have_text("wallzero (expert)")
    finally:
        race.restart()


@pytest.mark.parametrize("route", ["setup", "position", "reply"])
def test_a_failing_server_gets_a_message_and_a_retry(visit, race, route):
    def fail(request):
        return request.abort() if route == "setup" else request.fulfill(status=500, body="Oops")

    page = visit(race, prepare=lambda page: page.route(f"**/api/{route}", fail))
    if route == "reply":
        enter(page, "c2")
    expect(page.locator("#problem")).to_contain_text(re.compile("does not answer|error 500"))
    page.unroute(f"**/api/{route}")
    page.click("#retry")
    expect(page.locator("#status")).to_have_text("Your move")
    expect(page.locator("#problem")).to_be_hidden()


def look_deeper(page):
    with page.expect_response(lambda answer: ":1024," in (answer.request.post_data or "")):
        page.click("#deeper")
    expect(page.locator("#deeper")).to_be_enabled()


def on_a_blunder(visit, race):
    page = visit(race, RACE)
    expect(page.locator("#deeper")).to_be_enabled()
    page.click("#moves button.blunder")
    await_move(page, "c5??")
    return page


def delete_the_better_line(page):
    page.click(".variation button >> nth=0")
    page.click("#remove")


@pytest.mark.parametrize(
    ("edit", "written"),
    [
        (delete_the_better_line, "c2 was better.} 3. c4"),
        (lambda page: page.select_option("#mark", ""), "c5 {[%chance 100] gives it away c5 was"),
        (lambda page: page.fill("#comment", "<b>I</b> }"), r"c5?? {[%chance 100] <b>I</b> \}} (2"),
    ],
    ids=["line", "mark", "comment"],
)
def test_what_the_user_wrote_wins_over_the_review(visit, race, edit, written):
    page = on_a_blunder(visit, race)
    edit(page)
    race.await_kept("1-0")
    page.reload()
    look_deeper(page)
    assert written in movetext(page)
    assert written in race.kept()[0]


def test_a_removed_mark_stays_away_when_a_replaced_game_comes_back(visit, race):
    page = on_a_blunder(visit, race)
    page.select_option("#mark", "")
    page.click("#moves > button >> nth=0")
    enter(page, "b5")
    await_move(page, "b5")
    page.click("#promote")
    await_plies(page, 2)
    page.click("#remove")
    await_plies(page, 7)
    expect(page.locator("#deeper")).to_be_enabled()
    assert moves_on(page)[3] == "c5"


def test_a_comment_goes_to_the_move_that_was_shown_as_it_was_typed(visit, race):
    page, held = visit(race, "1. c2 {one} c4 {two} *", prepare=without_engine), []
    page.click("#forward")
    await_move(page, "c2")
    page.route("**/api/position", lambda route: held.append(route), times=1)
    page.click("#forward")
    until(lambda: page.evaluate("0") or held, "the step")
    page.fill("#comment", "one more")
    held[0].continue_()
    expect(page.locator("#comment")).to_have_value("two")
    race.await_kept("1. c2 {one more} 1... c4 {two} *", routed=page)


def test_variations_that_begin_alike_can_each_be_followed(visit, race):
    page = visit(race, "1. c2 c4 (1... b5 2. c3) (1... b5 2. b2) *", prepare=without_engine)
    page.click(".variation button:text('b2')")
    await_move(page, "b2")
    assert movetext(page) == "1. c2 c4 (1... b5 2. c3 (2. b2)) *"


def test_deleting_a_marked_move_ends_the_game_there(visit, race):
    page = on_a_blunder(visit, race)
    page.focus("#mark")
    page.keyboard.press("ArrowRight")  # steps through the game, not through the marks
    await_move(page, "c4")
    page.keyboard.press("ArrowLeft")
    await_move(page, "c5??")
    page.click("#remove")
    await_move(page, "c3")
    assert page.locator("#moves button").all_text_contents() == ["c2", "c4", "c3"]


def test_a_review_is_saved_and_opens_again_unchanged(visit, race):
    page = visit(race, RACE)
    expect(page.locator("#verdict")).to_contain_text("Black: 67% accuracy, 1 blunder")
    assert moves_on(page) == ["c2", "c4", "c3", "c5??", "c4", "b5", "c5"]
    expect(page.locator("#untrained")).to_contain_text("trained on 9x9")
    expect(page.locator("#graph circle.blunder")).to_have_count(1)
    page.click("#moves button.blunder")
    expect(page.locator("#notice")).to_have_text("gives it away c5 was a blunder; c2 was better.")
    page.click("#back")
    expect(page.locator("#line")).to_have_text(re.compile(r"Best line: c2 \w\d c1"))
    expect(page.locator("#chance")).to_have_text("Black wins in 3 plies")
    look_deeper(page)
    text = saved(page)
    assert '[Review "1024 simulations"]' in text
    assert not race.kept()  # The user has neither moved nor written in it.
    page.click("#link")
    expect(page.locator("#link")).to_have_text("Copied")
    page.click("#new")
    await_plies(page, 0)
    page.goto(page.evaluate("navigator.clipboard.readText()"))
    expect(page.locator("#effort")).to_have_text("solved")
    await_plies(page, 7)
    assert saved(page) == text


def test_variations_are_a_tree_beside_the_game_as_played(visit, race):
    page = visit(race, RESIGNED, prepare=without_engine)
    page.keyboard.press("End")
    expect(page.locator("#status")).to_have_text("White won (1-0)")
    enter(page, "c4")
    await_move(page, "c4")
    page.click("#moves > button >> nth=0")
    for move in ("b5", "c3"):
        enter(page, move)
        await_move(page, move)
    page.click("#back")
    enter(page, "b2")
    await_move(page, "b2")
    tree = "1. c2 c4 (1... b5 2. c3 (2. b2)) 2. c3 c5 (2... c5 3. c4) 1-0"
    race.await_kept(tree)
    page.click("#promote")
    race.await_kept("(1... b5 2. b2 (2. c3)) 2. c3 c5 (2... c5 3. c4) 1-0")
    page.click("#promote")
    race.await_kept("1. c2 b5 (1... c4 2. c3 c5 3. c4) 2. b2 (2. c3) *", "1-0")
    page.click("#remove")
    race.await_kept("1. c2 b5 (1... c4 2. c3 c5 3. c4) (1... b5 2. c3) *", "1-0")
    page.click("#remove")
    race.await_kept("1. c2 c4 2. c3 c5 (2... c5 3. c4) 1-0")
    for _ in range(4):
        page.click("#undo")
    race.await_kept(tree)
    page.click("#new")
    await_plies(page, 0)
    page.click("#restore")
    await_status(page, "White won (1-0)")
    assert movetext(page) == tree


def test_a_laptop_shows_the_moves_and_you_stay_where_you_were(visit, usual):
    page = visit(usual, "e2 e8 g4h e7 e3", prepare=without_engine)
    page.set_viewport_size({"width": 1280, "height": 800})
    row = page.locator("#moves > button").first.bounding_box()["height"]
    assert page.locator("#moves").bounding_box()["height"] >= 6 * row
    for part in ("#board", "#moves", "#comment", "#games"):
        expect(page.locator(part)).to_be_in_viewport(ratio=1)
    page.click("#moves > button >> nth=1")
    enter(page, "hg4")
    await_move(page, "g4h")
    page.reload()
    await_move(page, "g4h")
    expect(page.locator("#undo")).to_be_disabled()
    enter(page, "d8")
    await_move(page, "d8")
    page.click("#undo")
    await_move(page, "g4h")
    assert movetext(page) == "1. e2 e8 2. g4h e7 3. e3 *"


def test_pasted_text_is_read_once_and_in_its_own_notation(visit, usual):
    page = visit(usual, prepare=without_engine)
    paste(page, "e2 e8 e33 e7")
    expect(page.locator("#open-problem")).to_contain_text("ply 3: e33")
    expect(page.locator("#text")).to_have_value("e2 e8 e33 e7")
    page.fill("#text", "e8 e2 d6h")
    page.click("#review")
    expect(page.locator("#open-problem")).to_have_text(re.compile(r"^[^`]*Try openspiel\.$"))
    page.select_option("#dialect", "glendenning")
    page.click("#review")
    await_plies(page, 3)
    assert moves_on(page) == ["e2", "e8", "d3h"]
    paste(page, "d3h\ne8\ne2\ne7\n")
    await_plies(page, 4)
    assert moves_on(page) == ["d3h", "e8", "e2", "e7"]
    paste(page, "opening,game\ne2 e8,e2 e8 e3 e7 e4")
    page.select_option("#choice", "game")
    page.click("#review")
    await_plies(page, 5)
    paste(page, "1. e2 e8\nd3h c6h")
    page.select_option("#choice", "blocks")
    page.click("#review")
    await_plies(page, 4)


def test_a_file_with_a_typo_opens_its_other_games(visit, race, tmp_path):
    page, file = visit(race, prepare=without_engine), tmp_path / "games.txt"
    page.click("#open")
    file.write_text("c2 c4", encoding="utf-16")
    page.set_input_files("#file", file)
    expect(page.locator("#open-problem")).to_contain_text("not UTF-8")
    text = '[White "<i>Cy</i>"]\nb1\r\n\r\nc2 <b>c4</b>\r\n' + RESIGNED
    (file := tmp_path / "GAMES.GZ").write_bytes(gzip.compress(text.encode("utf-8-sig")))
    page.set_input_files("#file", file)
    expect(page.locator("#faults")).to_contain_text("line 4, ply 2: '<b>c4</b>' is not a move")
    expect(page.locator("#near b")).to_have_text("<i>Cy</i>")
    page.click("#next-game")
    await_plies(page, 4)
    expect(page.locator("#which :checked")).to_have_text("3. Ann won against Ben, 2 moves")


def test_deleting_a_promoted_line_after_a_reload_brings_back_the_result(visit, race):
    page = visit(race, FORKED, prepare=without_engine)
    page.click(".variation button")
    page.click("#promote")
    race.await_kept("1. c2 b5 (1... c4 2. c3 c5) *")
    page.reload()
    await_move(page, "b5")
    page.click("#remove")
    race.await_kept("1. c2 c4 2. c3 c5 1-0")


def test_the_controls_work_while_a_reloaded_game_is_being_saved(visit, race):
    page = visit(race, FORKED, prepare=without_engine)
    page.click(".variation button")
    with unanswered_write(page):
        page.click("#promote")
    with unanswered_write(page) as held:
        page.reload()
    await_move(page, "b5")
    page.click("#remove")
    held[0].continue_()
    race.await_kept("1. c2 c4 2. c3 c5 1-0", routed=page)


def on_a_kept_variation(visit, race):
    page = visit(race, FORKED, prepare=without_engine)
    page.click(".variation button")
    await_move(page, "b5")
    page.select_option("#mark", "!")
    race.await_kept("(1... b5!) 2. c3 c5 1-0")
    return page


def duplicate(visit, server, page):
    stored = page.evaluate("({...sessionStorage})")

    def prepare(twin):
        without_engine(twin)
        twin.evaluate("stored => { Object.assign(sessionStorage, stored) }", stored)

    return visit(server, prepare=prepare)


def test_a_tab_duplicated_while_a_finished_game_gets_a_second_file_makes_no_third(visit, race):
    page = on_a_kept_variation(visit, race)
    with unanswered_write(page):
        page.click("#promote")
    duplicate(visit, race, page).fill("#comment", "mine")
    race.await_kept("{mine} (1... c4 2. c3 c5) *", "1-0")


def test_a_tab_duplicated_while_a_stale_game_gets_a_second_file_makes_no_third(visit, race):
    page = on_a_kept_variation(visit, race)
    next(race.folder.glob("*.txt")).write_text("1. b1 *")
    with unanswered_write(page, skipped=1):
        page.select_option("#mark", "?")
    duplicate(visit, race, page).fill("#comment", "mine")
    race.await_kept("(1... b5? {mine}) 2. c3 c5 1-0", "1. b1 *")


def test_a_save_whose_answer_is_lost_makes_no_copy(visit, race):
    page = on_a_kept_variation(visit, race)
    with unanswered_write(page) as held:
        page.fill("#comment", "mi")
    page.fill("#comment", "mine")
    held[0].abort()
    race.await_kept("(1... b5! {mine}) 2. c3 c5 1-0", routed=page)


def test_a_version_stays_on_disk_until_the_finished_game_has_its_notes(visit, race):
    page, held = on_a_kept_variation(visit, race), []
    page.click("#promote")
    page.click("#moves > button >> nth=0")
    await_move(page, "c2")
    page.fill("#comment", "mine")
    page.click("#forward")
    await_move(page, "b5!")
    race.await_kept("{mine} 1... b5! (1... c4 2. c3 c5) *", "1-0")
    page.route("**/api/write", lambda route: held.append(route), times=1)
    with page.expect_request("**/api/write"):
        page.click("#remove")
    assert "mine" in "".join(race.kept())
    until(lambda: page.evaluate("0") or held, "the write")
    held[0].continue_()
    race.await_kept("1. c2 {mine} 1... c4 2. c3 c5 1-0", routed=page)


def test_edits_to_one_game_of_a_file_outlast_the_next_game_and_a_reload(visit, race):
    page = visit(race, "1. c2 c4 (1... b5) 2. c3 1-0\n\n1. b1 *", prepare=without_engine)
    page.click(".variation button")
    page.click("#promote")
    page.fill("#comment", "mine")
    for reloads in (False, True):
        page.click("#next-game")
        await_plies(page, 1)
        if reloads:
            page.reload()
        page.click("#previous-game")
        await_move(page, "b5")
        assert movetext(page) == "1. c2 b5 {mine} (1... c4 2. c3) *"
    race.await_kept("(1... c4 2. c3) *")


def test_a_position_is_set_up_and_played_from(visit, usual):
    page = visit(usual, prepare=without_engine)
    page.click("#edit")
    for move in ("a1", "a1h", "b1v"):
        page.mouse.click(*spot(page, move))
    expect(page.locator("#problem")).to_contain_text("b1v would cut White off")
    expect(page.locator("#done")).to_be_disabled()
    page.mouse.click(*spot(page, "b1v"))
    page.select_option("#turn", "b")
    expect(page.locator("#position")).to_have_value(re.compile(r"9/a1,e9/(9,10|10,9)/a1h/b"))
    page.fill("#position", "9/c8,e2/0,0/a1h/b")
    page.click("#analyse")
    await_status(page, "Black to move")
    page.click("#edit")
    page.fill("#position", "9/c8,e2/0,0/b1h/b")
    page.click("#play")
    await_status(page, "Your move")
    enter(page, "d2")
    expect(page.locator("#status")).to_have_text("You lost")
    assert saved(page).endswith('[Position "9/c8,e2/0,0/b1h/b"]\n\n1... d2 2. c9 1-0\n')


@contextmanager
def command_serving(folder):
    options = ["--port", "0", "--no-browser", "--games", folder, "--size", "5", "--walls", "0"]
    command = [sys.executable, "-m", "wallzero", "play", *options]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as server:
        try:
            yield lambda: re.search(r"http://127\.0\.0\.1:\d+", server.stdout.readline())[0]
        finally:
            server.send_signal(signal.SIGINT)
            _, complaints = server.communicate(timeout=60)
    assert server.returncode == 0
    assert "Traceback" not in complaints, complaints


def test_the_command_in_firefox(tmp_path):
    """What browsers do differently: pointers, storage, dialogs, keys, files and layout."""
    if not (program := shutil.which("firefox-esr") or shutil.which("firefox")):
        pytest.skip("needs Firefox on the PATH")
    with command_serving(tmp_path / "games") as address, open_firefox(program, tmp_path) as tab:
        race = address()
        tab.visit(race)
        tab.await_text("#status", "Your move")
        tab.press('.square[data-move="a4"]')
        tab.await_text("#problem", "a4 is out of reach")
        tab.press('.square[data-move="c2"]')
        tab.await_text("#moves", "c2c4")
        tab.visit(race.replace("127.0.0.1", "localhost"))  # which has storage of its own
        tab.await_text("#moves", "c2c4")
        tab.visit(f"{race}/#game={quote(RACE)}")
        tab.await_text("#verdict", "1 blunder")
        tab.press("#moves button.blunder")
        tab.await_text("#notice", "c2 was better")
        tab.focus("#mark")
        tab.type(LEFT)
        tab.await_text("#status", "Black to move")
        tab.press('.square[data-move="b4"]')
        tab.await_text(".variation [aria-current]", "b4")
        tab.press("#copy")
        tab.await_text("#copy", "Copied")
        tab.press("#save")
        download = tmp_path / "downloads" / "game.txt"
        until(lambda: download.exists() and "(2... b4)" in download.read_text(), "the download")
        assert "c5??" in download.read_text()
        tab.press("#new")
        tab.await_text("#status", "Your move")
        tab.type(CONTROL, "v")
        tab.await_text("#moves", "b4")
        tab.press("#games")
        tab.await_text("#past-games", "White won against Black")
        tab.press("#close-past")
        tab.press("#edit")
        tab.press('.square[data-move="c5"]')
        tab.press('.square[data-move="a3"]')
        tab.await_text("#far .steps", "2 steps")
        for size in [(500, 700), (800, 450)]:
            tab.resize(*size)
            assert tab.is_in_view("#board")
            assert tab.is_in_view("#console")
