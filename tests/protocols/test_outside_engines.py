"""Outside engines as players: stand-ins for the real ones, and our own servers."""

import os
import re
import shlex
import shutil
import sys
from pathlib import Path

import psutil
import pytest

from wallzero import duel
from wallzero._support.deadline import INTERRUPTION
from wallzero.arena.duel import MatchOptions, make_match
from wallzero.arena.match import play_match
from wallzero.players.base import ForfeitCause
from wallzero.players.loading import load_player
from wallzero.players.protocols.command import split_command
from wallzero.search.limit import Limit
from wallzero.workers.hardware import find_hardware, open_workers

PREFIXES = dict.fromkeys(["zquoridor", "kata", "athens", "plain"], "qtp")
ALONE = ["--workers", 1]


def python(*words):
    return shlex.join([sys.executable, *map(str, words)])


@pytest.fixture
def log(tmp_path):
    return tmp_path / "what it heard.txt"


@pytest.fixture
def stand_in(log):
    def name(kind, quirk="", log=log):
        script = Path(__file__).with_name("stand_in.py")
        return f"{PREFIXES.get(kind, kind)}:{python('-S', script, kind, log, quirk)}"

    return name


def outcomes_of(name, games=4, milliseconds=1000, patience=None):
    player = load_player(name, Limit.of(None, milliseconds), patience=patience)
    match = make_match(player, load_player("minimax:1"), MatchOptions(games, max_moves=60))
    with open_workers(find_hardware("cpu", 1), games) as workers:
        return play_match(match, workers)


@pytest.mark.parametrize(
    ("kind", "limit"),
    [
        ("ugi", "go movetime 1500"),
        ("zquoridor", "level 40 1500"),
        ("kata", "time_settings 0 1.5 1"),
        ("athens", "genmove black"),
        ("plain", "genmove black"),
        ("titanium", "go 1.5"),
    ],
)
def test_one_plan_gives_the_same_games_in_every_protocol(stand_in, log, kind, limit):
    outcomes = outcomes_of(stand_in(kind), milliseconds=1500)
    heard = log.read_text().splitlines()
    assert limit in heard
    new_games = sum(line in ("uginewgame", "clear_board", "reset") for line in heard)
    assert new_games == 4 + (kind in ("athens", "plain"))  # Those are tried with a wall first.
    assert heard.count("quit") == 1
    assert not any(outcome.forfeit for outcome in outcomes)
    assert [each.moves for each in outcomes] == [e.moves for e in outcomes_of(stand_in("uci"))]


@pytest.mark.parametrize(("milliseconds", "go"), [(1000, "go 1.0"), (None, "go nodes 100")])
def test_a_search_that_titanium_cuts_short_is_ordered_again(stand_in, log, milliseconds, go):
    (sound,) = outcomes_of(stand_in("titanium"), 1, milliseconds)
    (trapped,) = outcomes_of(stand_in("titanium", "trap"), 1, milliseconds)
    assert trapped.moves == sound.moves
    before, after = (
        [line for line in heard.splitlines() if line.startswith("go")]
        for heard in log.read_text().split("quit")[:2]
    )
    assert (set(before), after[::2], len(after)) == ({go}, before, 2 * len(before))
    assert not milliseconds or all(float(line.split()[1]) <= 1 for line in after)


@pytest.mark.parametrize(
    ("kind", "quirk", "cause", "reason", "starts"),
    [
        ("uci", "illegal", ForfeitCause.ILLEGAL_MOVE, "illegal move: 'ponder' is not a move", 2),
        ("titanium", "illegal", ForfeitCause.ILLEGAL_MOVE, "illegal move: '' is not a move", 2),
        ("zquoridor", "illegal", ForfeitCause.ILLEGAL_MOVE, "illegal move: i5v is off the", 2),
        ("ugi", "crash", ForfeitCause.CRASH, "no bestmove (exit status 1): 'out of cheese'", 2),
        ("kata", "crash", ForfeitCause.CRASH, "died, with no answer to `genmove", 2),
        ("kata", "resign", ForfeitCause.RESIGNATION, "resigned", 1),
        (
            "zquoridor",
            "refuse",
            ForfeitCause.REFUSAL,
            "refused `clear_board`: 'unknown command'",
            2,
        ),
        ("titanium", "refuse", ForfeitCause.REFUSAL, "refused `reset`: 'error unknown command'", 2),
    ],
)
def test_a_misbehaving_engine_forfeits_each_game(stand_in, log, kind, quirk, cause, reason, starts):
    for outcome in outcomes_of(stand_in(kind, quirk), games=2):
        assert (outcome.score, outcome.cause) == (0, cause)
        assert reason in outcome.forfeit
    heard = log.read_text().splitlines()
    greeting = {"zquoridor": "known_command playwall", "kata": "known_command playwall"}
    assert heard.count(greeting.get(kind, heard[0])) == starts


def test_an_engine_that_dies_of_ctrl_c_forfeits_nothing(stand_in, monkeypatch):
    """The terminal signals both programs at once, and the engine may be the first to act on it."""
    monkeypatch.setattr(INTERRUPTION, "wait", lambda seconds: INTERRUPTION.set())
    try:
        assert outcomes_of(stand_in("ugi", "crash"), games=2) == []
    finally:
        INTERRUPTION.clear()


@pytest.mark.parametrize("quirk", ["hang", "babble"])
def test_a_hung_engine_is_ended_with_what_it_started(stand_in, log, quirk):
    (outcome,) = outcomes_of(stand_in("uci", quirk), 1, milliseconds=1, patience=0.5)
    assert outcome.cause == ForfeitCause.OVERRUN
    assert "hung: no bestmove within 0.501 s" in outcome.forfeit
    children = [int(line[6:]) for line in log.read_text().splitlines() if line[:6] == "child "]
    assert len(children) == (quirk == "hang")
    for child in filter(psutil.pid_exists, children):
        _, alive = psutil.wait_procs([psutil.Process(child)], timeout=0.3)
        assert all(each.status() == psutil.STATUS_ZOMBIE for each in alive)


def test_an_engine_that_cannot_be_started_again_forfeits(stand_in, tmp_path):
    command = stand_in("uci", "crash").removeprefix("uci:")
    (script := tmp_path / "engine").write_text(f'#!/bin/sh\nrm "$0"\nexec {command}\n')
    script.chmod(0o700)
    crashed, missing = outcomes_of(f"uci:{script}", games=2)
    assert crashed.cause == missing.cause == ForfeitCause.CRASH
    assert "did not start again: cannot run" in missing.forfeit


def test_the_verdict_names_forfeits(cli, stand_in):
    crasher = stand_in("uci", "crash")
    lines = cli("duel", "random", crasher, "--games", 2, *ALONE).out.splitlines()
    assert lines[-2:] == [
        f"Verdict: no game was played out; B ({crasher}) forfeited 2 games (2 by crash).",
        "Every game was forfeited, so this duel does not show who plays better.",
    ]


def test_a_late_move_stands_and_is_named(cli, stand_in, tmp_path):
    terms = [
        "minimax:1",
        stand_in("ugi", "dawdle", os.devnull),
        "--games",
        2,
        "--movetime",
        50,
        *ALONE,
    ]
    result = cli.json("duel", *terms)
    assert (result["forfeits"], result["overruns"][0]) == ([], 0)
    assert f"; B overran its time on {result['overruns'][1]} move" in result["verdict"]
    for _ in ("played", "kept"):
        table = cli.json("tournament", *terms, "--results", tmp_path / "kept.json")["players"]
        assert [row["player"] for row in table if row["overruns"]] == [terms[1]]


@pytest.mark.parametrize("kind", ["titanium", "kata"])
def test_an_engine_is_not_seated_at_a_board_that_it_cannot_be_told_of(cli, stand_in, kind):
    assert "only 9x9 with 10 walls" in cli.error(
        "duel", stand_in(kind), "random", "--walls", 5, *ALONE
    )


@pytest.mark.parametrize("flags", [[], ["-seed", 7]])
def test_our_qtp_engine_plays_the_games_of_its_checkpoint(tiny_checkpoint, flags):
    def games_of(player):
        return duel(player, "minimax:1", games=3, sims=9, size=5, walls=3, max_moves=200).games

    command = python("-m", "wallzero", "qtp", tiny_checkpoint, "--sims", 9, *flags)
    assert games_of(tiny_checkpoint) == games_of(f"qtp:{command}")


def test_our_engine_plays_the_same_games_by_uci_and_ugi(tiny_checkpoint):
    engine = python("-m", "wallzero", "uci", tiny_checkpoint) + " option.Hash=1"
    by_uci, by_ugi = (
        duel(f"{protocol}:{engine}", "minimax:1", games=2, sims=9, size=5, walls=3)
        for protocol in ("uci", "ugi")
    )
    assert (by_uci.games, by_uci.forfeits) == (by_ugi.games, [])


def test_the_header_shows_how_long_each_side_searches(cli, stand_in, tiny_checkpoint):
    def header(*arguments):
        lines = cli("duel", *arguments, "--games", 1, "--max-moves", 6, *ALONE).out.splitlines()
        return [line.partition(", ")[2] for line in lines[:2]]

    both = tiny_checkpoint, tiny_checkpoint
    assert header(*both, "--sims-b", 1) == ["8 simulations a move", "1 simulation a move"]
    assert header(stand_in("uci"), stand_in("kata")) == ["100 nodes a move", "at its own limit"]
    terms = ["default", stand_in("titanium"), "--sims", 2, "--movetime", 1000]
    assert header(*terms) == ["2 simulations a move", "1,000 ms a move"]
    result = cli.json("duel", *terms, "--games", 1, "--max-moves", 6, *ALONE)
    assert (result["sims"], result["movetime"]) == ([2, None], [None, 1000])


def test_an_engines_command_is_not_given_to_a_shell(cli, tmp_path):
    marker = tmp_path / "marker"
    cli.json("duel", f"uci:{python('-c', 'pass')} ; touch {marker}", "random", "--games", 1, *ALONE)
    assert not marker.exists()
    assert "no program" in cli.error("duel", "uci:no-such-engine", "random")
    assert "no program" in cli.error("duel", "qtp", "random")
    assert "quotation" in cli.error("duel", "titanium:'open", "random")


def test_a_windows_path_keeps_its_backslashes():
    command = r'C:\engines\x.exe --nnue "\\nas\my nets\#1.bin"'
    assert split_command(command, "nt") == [r"C:\engines\x.exe", "--nnue", r"\\nas\my nets\#1.bin"]
    assert split_command(r"./my\ engine -q", "posix") == ["./my engine", "-q"]


def test_a_lone_path_needs_no_quotes(tmp_path):
    program = tmp_path / "Ann's engine.exe"
    program.touch(0o755)
    assert split_command(str(program)) == [str(program)]


def test_a_kind_of_player_yields_to_a_file_of_its_name(tiny_checkpoint, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in "titanium", "mirror":
        Path(name).write_bytes(tiny_checkpoint.read_bytes())
        assert load_player(name).identity == load_player(str(tiny_checkpoint)).identity


def test_an_engine_is_known_by_its_program_and_the_files_that_it_names(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("run").mkdir()
    files = [Path(name) for name in ("engine", "a.bin", "b.bin", "c.bin", "run/best.safetensors")]
    for file in files:
        file.touch(0o755)
    name = f"uci:./engine a.bin --nnue=b.bin option.Book=c.bin run {'x' * 5000}"
    identities = [load_player(name).identity]
    for file in files:
        file.write_text("rebuilt")
        identities.append(load_player(name).identity)
    assert len(set(identities)) == len(files) + 1
    for file in (*files, Path("run/tournament.json")):
        file.write_text("rebuilt")
    assert load_player(name).identity == identities[-1]
    for change in {"limit": Limit(7)}, {"limit": Limit(None, 1)}, {"options": ["Hash=1"]}:
        assert load_player(name, **change).identity != identities[-1]


def test_a_rebuilt_engine_plays_its_games_again(cli, tmp_path):
    script = Path(shutil.copy(Path(__file__).with_name("stand_in.py"), tmp_path))
    command = ["tournament", f"uci:{python('-S', script, 'uci', os.devnull)}", "racer", "random"]
    command += ["--games", 2, "--results", tmp_path / "kept.json", *ALONE]
    assert [cli.json(*command)["new_games"] for _ in range(2)] == [6, 0]
    script.write_text(script.read_text() + "# improved\n")
    assert cli.json(*command)["new_games"] == 4


@pytest.mark.parametrize(
    ("kind", "first_move", "limit"),
    [
        ("uci", "go wtime 60000 btime 60000 winc 500 binc 500", "go wtime"),
        ("ugi", "go p1time 60000 p2time 60000 p1inc 500 p2inc 500", "go p1time"),
        ("kata", "time_left b 60.000 0", "time_left"),
        ("titanium", "go rem 60.0", "go rem"),
        ("zquoridor", "level 40 2899", "level"),
    ],
)
def test_an_engine_is_told_its_clock_before_each_move(cli, stand_in, log, kind, first_move, limit):
    terms = ["--games", 1, "--clock", "60+0.5", "--usual-start", "--max-moves", 6, *ALONE]
    assert cli.json("duel", stand_in(kind), "racer", *terms)["forfeits"] == []
    told = [line for line in log.read_text().splitlines() if line.startswith(limit)]
    assert (told[0], len(told), len(set(told))) == (first_move, 3, 3)


def test_the_second_player_is_told_whose_time_is_whose(cli, stand_in, log):
    terms = ["--games", 1, "--clock", "60+30", "--usual-start", "--max-moves", 2, *ALONE]
    cli.json("duel", "racer", stand_in("uci"), *terms)
    (go,) = (line.split() for line in log.read_text().splitlines() if line.startswith("go"))
    assert (go[1], int(go[2]) > 60000, go[3:5]) == ("wtime", True, ["btime", "60000"])


def test_an_engine_that_is_out_of_time_is_not_waited_for(cli, stand_in):
    hung = stand_in("uci", "hang")
    result = cli.json(
        "duel", hung, "racer", "--games", 1, "--clock", 0.2, "--patience", 999, *ALONE
    )
    assert (result["losses"], result["forfeits"]) == (1, [f"game 1: {hung} lost on time"])


def test_options_reach_an_engine_before_its_games(cli, stand_in, log):
    engine = f"{stand_in('uci')} option.Hash=64 'option.playing style=risky'"
    shared = ["--option", "Hash=8", "--option", "Ponder=True", "--option", "Clear Hash="]
    heading = cli("duel", engine, "racer", "--games", 1, *shared, *ALONE).out.splitlines()[0]
    assert log.read_text().splitlines()[:6] == [
        "uci",
        "setoption name Hash value 64",
        "setoption name Ponder value true",
        "setoption name Clear Hash",
        "setoption name Playing Style value Risky",
        "isready",
    ]
    assert ", Hash=64, Ponder=True" in heading
    cli("duel", stand_in("kata"), "racer", "--games", 1, "--option", "time_settings=9 0 0", *ALONE)
    assert "time_settings 9 0 0" in log.read_text().splitlines()


@pytest.mark.parametrize(
    ("kind", "option", "complaint"),
    [
        ("uci", "Hush=1", "no option 'Hush'; it has Hash, Ponder, Clear Hash, Playing Style"),
        ("uci", "Hash=0", "Hash takes a whole number from 1 to 128, not '0'"),
        ("uci", "Hash=1e1", "Hash takes a whole number"),
        ("ugi", "Ponder=yes", "Ponder takes true or false"),
        ("uci", "Playing Style=Calm", "takes Very Solid or Risky"),
        ("uci", "Hash", "NAME=VALUE"),
        ("uci", "Hash=1\nquit", "on one line"),
        ("zquoridor", "hash=1", "refused `hash 1`"),
        ("titanium", "Hash=1", "has no options"),
    ],
)
def test_an_option_that_would_be_ignored_is_refused(cli, stand_in, kind, option, complaint):
    assert complaint in cli.error("duel", stand_in(kind), "racer", "--option", option, *ALONE)


@pytest.mark.parametrize(
    ("kind", "score"), [("uci", "-0.35 "), ("titanium", "+1.20 "), ("kata", "")]
)
def test_records_have_an_engines_own_score(cli, stand_in, tmp_path, kind, score):
    terms = ["--games", 1, "--usual-start", "--records", tmp_path / "a.txt", *ALONE]
    cli.json("duel", stand_in(kind), "racer", *terms)
    assert re.search(rf"1\. a1h {{{re.escape(score)}\d+\.\d+s}}", (tmp_path / "a.txt").read_text())
