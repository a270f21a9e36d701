import csv
import json
import shutil
import sys
from dataclasses import replace
from itertools import permutations
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from scipy import stats
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from torch import nn

import wallzero
from helpers import TINY, read_jsonl, set_flags
from wallzero import WallzeroError
from wallzero._support.files import locked
from wallzero.experiments.figures import student_t_95
from wallzero.experiments.runs import find_variants, read_run
from wallzero.net.formats.checkpoint import save_checkpoint
from wallzero.net.formats.loading import load_checkpoint
from wallzero.workers.progress import Observer

QUICK = {"games": 2, "sims": 2}


class Linear(nn.Module):
    def __init__(self, size, planes, actions, spare=0):
        super().__init__()
        self.layer, self.actions = nn.Linear(planes * size * size, actions + 1 + spare), actions

    def forward(self, planes):
        outputs = self.layer(planes.flatten(1))
        return outputs[:, : self.actions], outputs[:, -1].tanh()


def wider(size, planes, actions):
    return Linear(size, planes, actions, spare=1)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained")
    wallzero.train(folder / "usual", iterations=2, device="cpu", **TINY)
    for factory in (Linear, wider):
        own = {"network": factory, "variant": "narrow" if factory is Linear else None}
        wallzero.train(folder / factory.__name__, iterations=1, device="cpu", **own, **TINY)
    return folder


@pytest.fixture
def copy(trained, tmp_path, monkeypatch):
    """Copies a run here. `notes` replace its own, and `lines` are added to its metrics."""
    monkeypatch.chdir(tmp_path)

    def make(name, source="usual", notes=None, lines=({}, {}), **settings):
        run = shutil.copytree(trained / source, Path(name))
        for file in run.rglob("*.safetensors") if settings or notes is not None else ():
            if file.parent.name != "replay":
                old = load_checkpoint(file)
                new = replace(old, settings=old.settings | settings)
                save_checkpoint(file, new if notes is None else replace(new, notes=notes))
        rows = zip(read_jsonl(run / "metrics.jsonl"), lines, strict=False)
        (run / "metrics.jsonl").write_text("".join(json.dumps(a | b) + "\n" for a, b in rows))
        return run

    return make


@pytest.fixture
def run(copy):
    return copy("run $x^$")


def grouped(*paths):
    variants = find_variants([read_run(path, Observer()) for path in paths], Observer())
    return {label: [str(run.path) for run in runs] for label, runs in variants}


def rated(elo, **more):
    return {"elo": elo, "elo_low": elo - 50, "elo_high": elo + 60} | more


def panels_of(figure):
    return {axes.get_title("left"): axes for axes in figure.axes}


@pytest.mark.parametrize(
    ("base", "aux", "labels"),
    [
        ({"notes": {"variant": "base"}}, {"notes": {"variant": "aux"}}, ["base", "aux"]),
        ({}, {"mirror": False}, ["mirror=True", "mirror=False"]),
        (
            {"notes": {"code": {"loss": "f 1"}}},
            {"notes": {"code": {"loss": "f 2"}}},
            ["own loss=f 1", "own loss=f 2"],
        ),
        (
            {"lines": [{}, {"changed": {"sims": 4}}], "sims": 2},
            {"sims": 2},
            ["sims=2 then 4 from iteration 2 then 2 from some time", "sims=2"],
        ),
    ],
)
def test_only_seeds_of_one_variant_are_grouped_in_any_order(copy, base, aux, labels):
    paths = [
        copy(f"{name}-{seed}", seed=seed, **how)
        for name, how in (("base", base), ("aux", aux))
        for seed in (0, 1)
    ]
    expected = dict(zip(labels, [["base-0", "base-1"], ["aux-0", "aux-1"]], strict=True))
    for order in permutations(paths):
        assert list(grouped(*order).items()) == sorted(expected.items())


def test_runs_whose_teachers_shared_only_a_name_are_drawn_apart(train, tmp_path):
    for seed, iterations in enumerate((1, 1, 2)):
        train(tmp_path / "teacher", iterations)
        train(tmp_path / str(seed), 1, "--teacher", tmp_path / "teacher", seed=seed)
    groups = grouped(*(tmp_path / name for name in "012")).values()
    assert sorted([Path(path).name for path in group] for group in groups) == [["0", "1"], ["2"]]


def test_namesakes_that_differ_are_drawn_apart(copy):
    paths = [copy(name, notes={"variant": "v"}, seed=n, sims=n) for n, name in enumerate("ab", 1)]
    with pytest.warns(UserWarning, match="'v' differ in sims"):
        assert grouped(*paths) == {"v: sims=1": ["a"], "v: sims=2": ["b"]}


@pytest.mark.parametrize(
    ("source", "notes", "seeds", "doubt"),
    [
        ("usual", {"has_own_loss": True}, (0, 1, 2), "did not record"),
        ("usual", {"code": {"loss": "unrecorded, then f 1"}}, (0, 1, 2), "did not record"),
        ("Linear", {}, (0, 1, 2), "did not record"),
        ("usual", {}, (0, 1, 0), "a seed occurs twice"),
    ],
)
def test_runs_that_may_differ_in_unrecorded_ways_are_not_averaged(
    copy, source, notes, seeds, doubt
):
    paths = [copy(name, source, notes, seed=seed) for name, seed in zip("abc", seeds, strict=True)]
    with pytest.warns(UserWarning, match=doubt):
        assert grouped(*paths) == {name: [name] for name in "abc"}


def test_students_t_matches_scipy():
    found = [student_t_95(degrees) for degrees in range(1, 32)]
    assert found == pytest.approx(stats.t.ppf(0.975, range(1, 32)), abs=1e-3)


def test_bands_are_95_percent_intervals_over_seeds_where_all_have_values(copy):
    elo = np.array([[0, 100], [20, 160], [10, 400]])
    runs = [
        copy(
            f"s{seed}",
            notes={"variant": "_$^$"},
            seed=seed,
            lines=[
                rated(int(each), total_seconds=seed + 10 * n, positions=5, margin_loss=n + seed)
                for n, each in enumerate(elo[seed], start=1)
            ],
        )
        for seed in range(3)
    ]
    figure = wallzero.report(runs).figure
    by_time, by_positions = figure.axes[:2]
    assert by_time.lines[0].get_xdata().tolist() == [12, 20]
    assert by_time.lines[0].get_ydata()[0] == pytest.approx((20 + 34 + 10) / 3)
    assert by_positions.lines[0].get_xydata().tolist() == [[5, 10], [10, 220]]
    band = np.unique(by_positions.collections[0].get_paths()[0].vertices, axis=0)[:, 1]
    expected = stats.ttest_1samp(elo, 0).confidence_interval()
    assert band == pytest.approx(np.ravel(expected, order="F"), abs=0.1)
    assert panels_of(figure)["margin_loss"].lines[0].get_ydata()[0] == pytest.approx(2.1)
    assert figure.legends[0].texts[0].get_text() == " _$^$ (3 seeds)"
    assert sorted(path.name for path in Path().glob("*.*")) == ["comparison.png"]


def test_the_table_holds_the_tournaments_ratings_and_names_stay_text(cli, copy):
    runs = [copy("a", notes={"variant": "=1+1"}), copy("b", notes={"variant": 'é, "b"'}, c_scale=1)]
    flags = ["--games", 2, "--sims", 2, "--checkpoints", 2, "--workers", 1]
    cli.json("report", *runs, "--table", "t.csv", *flags)
    with Path("t.csv").open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    assert [row["variant"] for row in rows] == ["'=1+1"] * 2 + ['é, "b"'] * 2
    files = [f"{run}/checkpoints/00000{n}.safetensors" for run in runs for n in (0, 2)]
    table = {row["player"]: row for row in wallzero.tournament(files, **QUICK).players}
    metrics = read_jsonl(runs[0] / "metrics.jsonl")
    progress = (0, 0), (metrics[1]["total_seconds"], sum(row["positions"] for row in metrics))
    for row, file, (seconds, positions) in zip(rows, files, progress * 2, strict=True):
        expected = {key: table[file][key] for key in ("elo", "elo_low", "elo_high")}
        expected |= {"seed": 0, "seconds": seconds, "positions": positions}
        assert {key: float(row[key]) for key in expected} == pytest.approx(expected, abs=0.051)


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such a name")
def test_a_folder_whose_name_is_not_utf_8_is_drawn(copy):
    runs = [copy("caf\udce9"), copy("b")]
    assert wallzero.report(runs[0], play=False).figure.get_suptitle().startswith(r"caf\udce9: ")
    with pytest.warns(UserWarning, match="a seed occurs twice"):  # So their folders name them.
        legend = wallzero.report(runs, play=False).figure.legends[0]
    assert r"caf\udce9" in legend.texts[1].get_text()


def test_custom_networks_are_rated_with_their_factories(cli, copy):
    runs = [copy("a", "Linear"), copy("b", "wider"), copy("c")]
    assert "wallzero.report(runs, network=...)" in cli("report", *runs, "--out", "x.png").err
    assert "custom network" in cli.error("report", *runs, "--table", "t.csv")
    with pytest.raises(WallzeroError, match="no factory for 'narrow'"):
        wallzero.report(runs, network={"b": wider})
    with (
        pytest.warns(UserWarning, match=r"trained with \S+Linear \w+, but is played with \S+wider"),
        pytest.raises(WallzeroError, match="do not fit"),
    ):
        wallzero.report([runs[0], runs[2]], network={"narrow": wider})
    networks = {"narrow": Linear, runs[1]: wider}
    rows = wallzero.report(runs, network=networks, checkpoints=1, **QUICK).rows
    assert sorted((row["run"], row["iteration"]) for row in rows) == [("a", 1), ("b", 1), ("c", 2)]
    table = wallzero.tournament(runs, network=networks, **QUICK).players
    elo = {row["player"]: row["elo"] for row in table}
    assert {row["run"]: row["elo"] for row in rows} == pytest.approx(elo, abs=0.051)


def test_one_run_is_drawn_while_it_is_training(run):
    metrics = read_jsonl(run / "metrics.jsonl")
    with (run / "metrics.jsonl").open("a") as file:
        file.write('{"iteration": 3, "ga')
    with locked(run / ".lock", run):
        made = wallzero.report(run, **QUICK)
    assert (run / "report.png").read_bytes().startswith(b"\x89PNG")
    drawn = {title: axes.lines[0].get_xydata() for title, axes in panels_of(made.figure).items()}
    assert drawn["Plies a game"].tolist() == [[m["iteration"], m["positions"] / 6] for m in metrics]
    elo = {
        row["iteration"]: row["elo"]
        for row in json.loads((run / "report.json").read_text())["table"]
    }
    expected = [[0, elo[0]], *([m["total_seconds"], elo[m["iteration"]]] for m in metrics)]
    found = drawn["Elo above the mean, with 95% intervals"]
    assert found == pytest.approx(np.array(expected), abs=0.051)


def test_a_runs_own_ratings_and_extra_losses_are_drawn_and_logged(cli, copy):
    run = copy("run", lines=[{"margin_loss": 3}, rated(700, margin_loss=2)])
    panels = panels_of(wallzero.report(run, tensorboard=True).figure)
    assert panels["Elo on the levels' scale, with 95% intervals"].lines[0].get_ydata() == [700]
    assert list(panels["margin_loss"].lines[0].get_ydata()) == [3, 2]
    assert not (run / "report.json").exists()
    events = EventAccumulator(str(run / "tensorboard")).Reload()
    assert [(each.step, each.value) for each in events.Scalars("Elo")] == [(2, 700)]
    assert [each.value for each in events.Scalars("margin_loss")] == [3, 2]


def test_runs_with_one_rating_each_are_compared_by_a_tournament(copy):
    runs = [copy(f"s{seed}", seed=seed, lines=[{}, rated(700)]) for seed in (0, 1)]
    assert [row["elo"] for row in wallzero.report(runs, play=False).rows] == [700, 700]
    rows = wallzero.report(runs, force=True).rows
    assert sum(row["elo"] for row in rows) == pytest.approx(0, abs=0.3)


def test_tensorboard_gets_each_iteration_once(cli, run):
    cli.json("report", run, "--no-play", "--tensorboard")
    flags = ["--device", "cpu", "--workers", 1, *set_flags(**TINY)]
    cli.json("train", "--run", run, "--iterations", 4, "--tensorboard", *flags)
    events = EventAccumulator(str(run / "tensorboard")).Reload().Scalars("Policy loss")
    assert [event.step for event in events] == [1, 2, 3, 4]
    losses = [row["policy_loss"] for row in read_jsonl(run / "metrics.jsonl")]
    assert [event.value for event in events] == pytest.approx(losses)


def test_a_report_uses_a_current_tournament_and_survives_a_busy_one(cli, run):
    with locked(run / ".report.json.lock", run):
        assert "The Elo is left out" in cli("report", run, "--workers", 1).err
    cli.json("tournament", run, "--games", 2, "--workers", 1)
    assert len(cli.json("report", run, "--workers", 1)["ratings"]) == 3
    assert not (run / "report.json").exists()


def test_runs_that_cannot_meet_are_drawn_without_elo(cli, copy):
    run = copy("run", lines=[rated(0), rated(100)])
    wallzero.train("other", iterations=1, device="cpu", **TINY | {"walls": 2})
    assert "left out: different boards" in cli("report", run, "other").err
    assert Path("comparison.png").read_bytes().startswith(b"\x89PNG")


def test_damage_is_warned_of_and_the_rest_is_drawn(copy):
    run = copy("run", lines=[{}, {"positions": "lost"}])
    (run / "checkpoints" / "000002.safetensors").write_bytes(b"cut")
    with pytest.warns(UserWarning, match="left out.*000002"):
        assert [row["iteration"] for row in wallzero.report(run, **QUICK).rows] == [0, 1]
    with pytest.warns(UserWarning, match="lost lines"):
        grouped(copy("other", lines=[{"positions": "lost"}, {}]))


def test_a_run_of_format_version_1_is_drawn(tmp_path):
    run = shutil.copytree(Path(__file__).parents[1] / "data/format_1/run", tmp_path / "run")
    rows = wallzero.report(run, **QUICK).rows
    assert [(row["seconds"], row["positions"]) for row in rows] == [(0, 0), (5.579, 16), (5.65, 45)]


def test_outputs_replace_files_only_with_force(cli, run, copy):
    for name in ("a.SVG", "t.csv", "comparison.png", run / "report.png"):
        Path(name).write_text("mine")
    for more in (["--out", "a.SVG"], ["--out", "b.png", "--table", "t.csv"], [copy("b")], []):
        assert "--force" in cli.error("report", run, *more)
    assert not list(Path().rglob("*.json"))
    cli.json("report", run, "--no-play", "--out", "a.SVG", "--force")
    assert ElementTree.parse("a.SVG").getroot().tag.endswith("svg")


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ({"runs": []}, "1 to 32 runs, not 0"),
        ({"runs": [3]}, "each of runs should be a path, not int"),
        ({"runs": "nowhere"}, "nowhere is not a run folder"),
        ({"out": "a.txt"}, "should end in one of .png"),
        ({"out": "a.png", "table": "a.png"}, "another name"),
        ({"table": "t.csv", "play": False}, "no checkpoint is rated"),
        ({"network": "Net"}, "network should be a function"),
        ({"network": {1: Linear}}, "each key of network"),
        ({"games": 0}, "games = 0"),
        ({"checkpoints": 65}, "room for 64"),
    ],
)
def test_mistakes_name_their_cause_and_write_nothing(run, arguments, complaint):
    before = set(Path().rglob("*"))
    with pytest.raises(WallzeroError, match=complaint):
        wallzero.report(**{"runs": run} | arguments)
    assert set(Path().rglob("*")) == before


def test_a_run_without_metrics_is_refused(cli, run):
    (run / "metrics.jsonl").write_text("")
    assert "not finished an iteration" in cli.error("report", run)


@pytest.mark.parametrize(
    ("command", "extra"),
    [("report .", "plot"), ("play", "web"), ("train --tensorboard", "tensorboard")],
)
def test_a_missing_extra_is_named(cli, monkeypatch, command, extra):
    monkeypatch.setattr("wallzero._support.extras.find_spec", lambda _: None)
    assert f"'.[{extra}]'" in cli.error(*command.split())
