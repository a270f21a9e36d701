"""wallzero as a UCI and UGI engine."""

import os
import queue
import subprocess
import sys
import threading
import time

import pytest
from hypothesis import given, strategies

from helpers import state_from
from wallzero import Position
from wallzero.game.actions import action_of
from wallzero.game.notation import parse_move
from wallzero.game.state import starting_state
from wallzero.players.loading import load_network_player
from wallzero.search import timed
from wallzero.search.anytime import AnytimeSearch
from wallzero.search.limit import NO_LIMIT, Limit
from wallzero.ui.protocols.go import read_go
from wallzero.ui.protocols.uci import UciServer

ALMOST_WON = "position startpos moves c2 b5 c3 a5 c4 b5"
RACE = "position startpos moves a1h a2h a3h a4h d1v d3v c2 d5"
AFTER_C2 = Position(5, 3).play("c2").legal_moves()


@pytest.fixture(scope="module")
def network(tiny_checkpoint):
    engine = load_network_player(str(tiny_checkpoint)).engine
    UciServer(engine, print).serve(["isready"])  # so that no test hears of compiling
    return engine


class Conversation:
    def __init__(self, network):
        self._said, self.heard = queue.Queue(), queue.Queue()
        server = UciServer(network, self.heard.put)
        self.thread = threading.Thread(target=server.serve, args=[iter(self._said.get, None)])
        self.thread.start()

    def say(self, *lines, until=None):
        for line in lines:
            self._said.put(line)
        replies = []
        while until and not (replies and replies[-1].startswith(until)):
            replies.append(self.heard.get(timeout=200))
        return replies

    def move(self, *lines):
        return self.say(*lines, until="bestmove")[-1].removeprefix("bestmove ")


@pytest.fixture
def engine(network):
    conversation = Conversation(network)
    yield conversation
    conversation.say("quit")
    conversation.thread.join()
    assert not any(line.startswith("bestmove") for line in conversation.heard.queue)


def replies_to(network, *lines):
    replies = []
    UciServer(network, replies.append).serve(lines)
    return replies


def field(info, name):
    words = info.split()
    return words[words.index(name) + 1]


@pytest.mark.parametrize("threads", [1, 2])
def test_go_nodes_keeps_to_its_number(engine, threads):
    assert engine.say("uci", until="uciok")[0].startswith("id name wallzero")
    engine.say(f"setoption name Threads value {threads}", "setoption name Hash value 1")
    for nodes in (1, 2, 50, 777, 3001):  # The last does not fit in the graph.
        *_, info, best = engine.say("position startpos\r\n", f"go nodes {nodes}", until="bestmove")
        assert (field(info, "nodes"), best) == (str(nodes), f"bestmove {field(info, 'pv')}")


@pytest.mark.parametrize(
    "limit",
    [
        "",
        "movetime 30",
        "movetime 0",
        "wtime 900 btime -5 winc 0 binc 9",
        "p1time 99999999 p2time 200 p1inc 0 p2inc 0",
        "depth 3",
        "mate 1",
        f"nodes {'9' * 5000} movetime 20.5",
        "nodes 0",
    ],
    ids=lambda limit: limit[:20],
)
def test_every_limit_gives_a_legal_line(network, limit):
    *others, info, best = replies_to(network, "position startpos moves c2", f"go {limit}")
    assert not any("string" in line for line in others)
    state_from(f"c2 {info.split(' pv ')[1]}", 5, 3)
    assert best == f"bestmove {field(info, 'pv')}"


def test_go_depth_ends_at_that_depth_or_with_the_game(network):
    assert 4 <= int(field(replies_to(network, "go depth 4")[-2], "depth")) < 8
    lost_in_two = "position fen 5/c4,e4/1,0/-/b"  # Its tree would never fill.
    assert replies_to(network, lost_in_two, "go depth 99")[-1].startswith("bestmove ")


def test_a_distance_is_marked_as_a_bound_until_it_is_exact():
    walls = "a2h,a4v,a7h,b3h,b5h,c2h,c5v,c7h,d3h,d4v,d6h,e7h,f2h,f3h,g2v,g6h,h1h,h6v,h7h"
    lines = f"position fen 9/i5,c7/1,0/{walls}/b", "go nodes 1", "go movetime 9999999"
    *_, first, _, second, _ = replies_to(load_network_player("default").engine, *lines)
    assert " score mate -10 upperbound " in first
    assert " score mate -9 nodes " in second


@pytest.mark.parametrize("lines", [1, 3])
@pytest.mark.parametrize(
    "limit",
    [
        "infinite",
        "nodes 100000",
        "nodes 99999999999",
        "movetime 9999999",
        "depth 99",
        "ponder movetime 1",
        "infinite searchmoves c4 b5",
    ],
)
def test_a_search_is_stopped(engine, limit, lines):
    engine.say(f"setoption name MultiPV value {lines}", "position startpos moves c2")
    replies = engine.say(f"go {limit}", "isready", until="readyok")
    assert not any("bestmove" in line for line in replies)
    assert engine.move("stop") in AFTER_C2


def test_stop_is_heard_while_another_go_waits(engine):
    first = engine.move("position startpos moves c2", "go movetime 9999999", "go depth 99", "stop")
    assert {first, engine.move()} <= set(AFTER_C2)


@pytest.mark.parametrize("position", [ALMOST_WON, f"{ALMOST_WON} c5"])
def test_pondering_waits_for_ponderhit_even_with_nothing_to_search(engine, position):
    engine.say(position, "go ponder movetime 5")
    time.sleep(0.1)
    assert not any("bestmove" in line for line in engine.say("isready", until="readyok"))
    assert engine.move("ponderhit") == ("c5" if position == ALMOST_WON else "(none)")


def test_the_ponder_option_adds_the_expected_reply(network):
    *_, info, best = replies_to(network, "setoption name Ponder value true", "go depth 2")
    assert best == "bestmove {} ponder {}".format(*info.split(" pv ")[1].split())


@pytest.mark.parametrize("limit", ["nodes 5", "nodes 600", "movetime 10", "depth 2"])
def test_searchmoves_passes_over_a_win(network, limit):
    *_, best = replies_to(network, ALMOST_WON, f"go searchmoves a1h c3 {limit}")
    assert best in ("bestmove a1h", "bestmove c3")


def test_searchmoves_names_what_is_illegal(network):
    complaint, *_, best = replies_to(network, "go searchmoves c4 b1 nodes 2")
    assert ("c4 is out of reach" in complaint, best) == (True, "bestmove b1")
    assert replies_to(network, "go searchmoves c4")[-1] == "bestmove (none)"


@pytest.mark.parametrize("limit", ["nodes 20", "movetime 30"])
def test_multipv_gives_lines_that_begin_differently(network, limit):
    *infos, best = replies_to(network, "setoption name multipv value 3", ALMOST_WON, f"go {limit}")
    assert [field(info, "multipv") for info in infos] == ["1", "2", "3"]
    assert len({field(info, "pv") for info in infos}) == 3
    assert ("score mate 1 " in infos[0], best) == (True, "bestmove c5")
    for info in infos:
        state_from(f"c2 b5 c3 a5 c4 b5 {info.split(' pv ')[1]}", 5, 3)


def test_endless_multipv_shows_its_lines_round_after_round(engine, monkeypatch):
    monkeypatch.setattr(timed, "_FIRST_ROUND_SECONDS", 0.01)
    engine.say("setoption name MultiPV value 2", "go infinite")
    assert [field(engine.say(until="info")[0], "multipv") for _ in range(4)] == list("1212")
    assert engine.move("stop") in Position(5, 3).legal_moves()


def test_endless_multipv_goes_on_while_any_line_is_open():
    search, stop = timed.TimedSearch(load_network_player("default").engine, 8), threading.Event()
    search.warm_up()
    state = state_from("e2 e8 e3 e7 e4 e6 d4 e5 c4 e4 b4 e3 a4 e2")  # Only a wall stops a loss.
    actions = [action_of(state, parse_move(move, 9)) for move in ("e1h", "a5", "a3")]
    best, *lost = search.lines(state, Limit(), 3, actions, stop, lambda _: stop.set())
    assert (best.is_solved, [each.plies for each in lost]) == (False, [2, 2])
    assert stop.is_set(), "a round was reported, so another was to follow"


def test_multipv_keeps_a_proof_that_every_move_loses_first():
    replies = replies_to(
        load_network_player("default").engine,
        "position fen 9/e2,e6/1,1/-/w",
        "go nodes 100000",
        "setoption name MultiPV value 2",
        "go nodes 5",
    )
    alone = next(line for line in replies if line.startswith("bestmove"))
    *_, first, second, best = replies
    assert (best, field(first, "score"), field(second, "score")) == (alone, "mate", "mate")
    assert int(field(first, "mate")) <= int(field(second, "mate")) < 0


def test_multipv_of_a_race_is_exact_and_ends_with_the_moves(network):
    *infos, _ = replies_to(network, "setoption name MultiPV value 99", RACE, "go movetime 9999999")
    assert len(infos) == 4
    assert "score mate 3 " in infos[0]
    assert all("score mate" in info for info in infos)


def test_won_and_finished_games(network):
    info, best = replies_to(network, ALMOST_WON, "go movetime 50")
    assert ("score mate 1 " in info, best) == (True, "bestmove c5")
    assert "score mate 3 " in replies_to(network, RACE, "go nodes 5")[0]
    assert replies_to(network, f"{ALMOST_WON} c5", "go nodes 5")[-1] == "bestmove (none)"


GO_WORDS = "nodes depth movetime wtime p2inc movestogo searchmoves ponder infinite 0 2 -3 nan c2 x"


@given(strategies.lists(strategies.lists(strategies.sampled_from(GO_WORDS.split())), max_size=3))
def test_every_go_gets_exactly_one_bestmove(network, orders):
    replies = replies_to(network, *(" ".join(["go", *words]) for words in orders), "quit")
    assert sum(line.startswith("bestmove ") for line in replies) == len(orders)


@pytest.mark.parametrize("words", ["nodes", "movetime soon", "quickly", "nodes 3 4"])
def test_a_bad_go_is_told_of_and_answered(network, words):
    complaint, _, best = replies_to(network, "position startpos moves c2", f"go {words}")
    assert complaint.startswith("info string ignored ")
    assert best.split()[1] in AFTER_C2


@pytest.mark.parametrize(
    "line",
    [
        "hello",
        "setoption",
        "setoption name Hash value 0",
        "setoption name MultiPV value -1",
        "setoption name Ponder value 1",
    ],
)
def test_a_bad_line_is_answered_and_changes_nothing(network, line):
    lines = "setoption name Hash value 2", "position startpos moves c2", "", line, "go nodes 3"
    complaint, _, best = replies_to(network, *lines)
    assert complaint.startswith("info string line ignored: ")
    assert best.split()[1] in AFTER_C2


@pytest.mark.parametrize("words", ["", "fen x", "startpos moves c4"])
def test_a_refused_position_leaves_none(engine, words):
    assert engine.move("position startpos moves c2", f"position {words}", "go") == "(none)"
    assert engine.move("position startpos moves c2", "go") in AFTER_C2


@pytest.mark.parametrize(
    ("moves", "answers"),
    [
        ("", "true false none"),
        ("c2", "false false none"),
        ("c2 b5 c3 a5 c4 b5 c5", "false true p1win"),
        ("b1 c4 a1 c3 b1 c2 a1 c1", "true true p2win"),
        ("b1 b5 a1 a5 b1 b5 a1 a5", "true true draw"),
        ("c4", "false true none"),
    ],
)
def test_ugi_queries(network, moves, answers):
    lines = ["ugi", "setoption name MaxMoves value 8", "uginewgame"]
    queries = [f"query {each}" for each in ("p1turn", "gameover", "result", "weather")]
    replies = replies_to(network, *lines, f"position startpos moves {moves}", *queries)
    assert ("ugiok" in replies, "uciok" in replies) == (True, False)
    responses = [line.split()[1] for line in replies if line.startswith("response ")]
    assert responses == [*answers.split(), "none"]


def test_a_cold_start_says_what_it_is_doing(tiny_checkpoint, tmp_path):
    with subprocess.Popen(
        [sys.executable, "-m", "wallzero", "uci", tiny_checkpoint],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env=os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)},
        text=True,
    ) as process:
        print("isready", file=process.stdin, flush=True)
        first = process.stdout.readline()
        process.kill()
    assert first.startswith("info string compiling")


def test_a_tree_is_cut_to_the_memory_that_is_there(network, monkeypatch):
    sizes = []

    def limited(evaluators, megabytes, *others):
        if megabytes > 400:
            raise MemoryError
        sizes.append(megabytes)
        return AnytimeSearch(evaluators, megabytes, *others)

    monkeypatch.setattr(timed, "AnytimeSearch", limited)
    monkeypatch.setattr(timed, "spare_memory", lambda: (128 + 1000) * 2**20)
    remark, _, best = replies_to(network, "setoption name Hash value 16384", "go depth 1")
    assert remark == "info string Hash is 375 MB, since there is no memory for 16384"
    assert 300 < sizes[-1] < 375
    assert best.split()[1] in Position(5, 3).legal_moves()


def test_threads_are_cut_to_the_cores_that_are_there(network, monkeypatch):
    counts = []

    def counted(evaluators, *others):
        counts.append(len(evaluators))
        return AnytimeSearch(evaluators, *others)

    monkeypatch.setattr(timed, "AnytimeSearch", counted)
    monkeypatch.setattr(timed, "available_cores", lambda: 3)
    remark, *_ = replies_to(network, "setoption name Threads value 64", "go depth 1")
    assert remark == "info string Threads is 3, since there are not 64 cores"
    assert counts[-1] == 3


@pytest.mark.parametrize(
    ("words", "seconds", "depth"),
    [
        ("movetime 5000 wtime 1030 btime 9 movestogo 4", 0.25, None),
        ("movetime 100 wtime 1030 btime 9 movestogo 4", 0.1, None),
        ("movetime 100 depth 9 mate 2", 0.1, 3),
        ("movetime 100 depth 2 mate 2", 0.1, 2),
    ],
)
def test_the_tighter_of_two_limits_holds(words, seconds, depth):
    limit = read_go(words.split(), starting_state(5, 3), NO_LIMIT, pytest.fail).limit
    assert (limit.seconds, limit.depth) == (pytest.approx(seconds), depth)
