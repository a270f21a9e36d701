"""The game in a terminal."""

import io

import pytest


@pytest.fixture
def typed(cli, monkeypatch):
    def play(lines, *flags):
        monkeypatch.setattr("sys.stdin", io.StringIO("\n".join(lines)))
        finished = cli("play", "--terminal", "--size", 5, "--walls", 0, *flags)
        assert finished.status == 0, finished.err
        return finished.out

    return play


def test_a_whole_game_is_saved_over_another_only_by_force(cli, typed, tmp_path):
    file, notes = tmp_path / "my game.txt", tmp_path / "notes.txt"
    notes.write_text("mine")
    lines = [
        "undo",
        "c1",
        "b2h",
        "",
        "hint",
        f"save {file}",
        "b5",
        "UNDO",
        " C4\r",
        "c2",
        "c1",
        "c2",
    ]
    saves = ["save", f"save {notes}", f'save "{file}" --force']
    out = typed([*lines, *saves, "quit", "new"], "minimax:1", "--side", "second")
    for expected in ("no move to take back", "out of reach", "none left", "Try c4", "You won"):
        assert expected in out
    assert out.count("You won") == out.count("name of a file") == out.count("already exists") == 1
    assert notes.read_text() == "mine"
    saved = cli.json("convert", file)  # It names its board.
    assert (saved["games"][0][1::2], saved["positions"]) == (
        ["c4", "c2", "c1"],
        ["5/c1,c5/0,0/-/w"],
    )


def test_commands(typed):
    long_name = "save ~" + "x" * 300
    out = typed(["c2", "moves", "new", "level nobody", "level Strong", long_name, "swap", "moves"])
    assert "> c2 c4\n" in out
    assert out.count("unknown level") == 1
    assert out.endswith("You are 2> c2\nYou are 2> ")


def test_a_folder_for_games_is_refused_since_the_terminal_would_keep_none(cli, tmp_path):
    assert "save FILE" in cli.error("play", "--terminal", "--games", tmp_path)
