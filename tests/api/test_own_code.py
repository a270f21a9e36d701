"""A user's evaluator, agent, network and loss."""

import numpy as np
import onnxruntime
import pytest
import torch
from torch import nn

import wallzero
from helpers import TINY, assert_same_run, random_game
from wallzero import IllegalMoveError, Position, WallzeroError
from wallzero.game.position import position_after
from wallzero.net.formats.loading import load_checkpoint

SMALL = {"size": 5, "walls": 3}
RUN = TINY | {"device": "cpu"}


class Perceptron(nn.Module):
    def __init__(self, size, planes, actions, width=16):
        super().__init__()
        self.body = nn.Sequential(
            nn.Conv2d(planes, 4, 3, padding=1),
            nn.BatchNorm2d(4),
            nn.Flatten(),
            nn.Dropout(0.2),
            nn.Linear(4 * size * size, width),
        )
        self.policy, self.value = nn.Linear(width, actions), nn.Linear(width, 1)
        self.unused = nn.Linear(1, 1)

    def forward(self, planes):
        features = self.body(planes)
        return self.policy(features), self.value(features).tanh()


class WithMargin(Perceptron):
    def forward(self, planes):
        features = self.body(planes)
        outputs = {"margin": self.unused(features[:, :1])[:, 0]}
        return self.policy(features), self.value(features).tanh(), outputs


def margin_loss(outputs, batch):
    return {"margin": nn.functional.mse_loss(outputs["margin"], batch.margin)}


def policy_only(logits, values, target_policy, target_value):
    return nn.functional.cross_entropy(logits, target_policy)


def uniform(planes):
    return np.zeros((len(planes), 44)), np.zeros(len(planes))


def first_move(position):
    return position.legal_moves()[0]


def positions(size, walls, seed):
    game = random_game(size, walls, seed, plies=40)
    actions = tuple(action for _, action in game)
    return [position_after(game[0][0], actions[:ply]) for ply in range(len(game))]


@pytest.mark.parametrize("sims", [0, 20])
def test_a_list_is_analysed_as_the_command_line_does_each(cli, tiny_checkpoint, sims):
    many = positions(5, 3, 1) + positions(5, 3, 2)
    player = wallzero.load_player(tiny_checkpoint, sims=sims)
    together = wallzero.analyse(player, iter(many))
    assert together == [wallzero.analyse(player, each) for each in many]
    assert any(each.is_solved for each in together) == bool(sims)
    for position, analysis in list(zip(many, together, strict=True))[::5]:
        flags = "--moves", " ".join(position.moves), "--sims", sims
        assert analysis._asdict().items() <= cli.json("analyse", tiny_checkpoint, *flags).items()
    assert wallzero.analyse(player, []) == []


def test_an_evaluator_searches_in_batches_as_the_network_that_it_runs(cli, tmp_path):
    cli("export", "default", file := tmp_path / "default.onnx")
    session, sizes = onnxruntime.InferenceSession(file), []

    def evaluator(planes):
        sizes.append(len(planes))
        return session.run(None, {"planes": planes})

    some = positions(9, 10, 3)[:6]
    theirs, ours = (wallzero.load_player(each, sims=16) for each in (evaluator, "default"))
    assert theirs.name == "evaluator"
    for found, known in zip(*(wallzero.analyse(p, some) for p in (theirs, ours)), strict=True):
        assert found.visits.keys() == known.visits.keys()
    assert min(sizes) >= len(some)


@pytest.mark.parametrize("limit", [{"sims": 64}, {"movetime": 5}])
def test_search_makes_an_ignorant_evaluator_beat_chance(limit):
    player = wallzero.load_player(uniform, **SMALL, **limit)
    assert wallzero.duel(player, "random", games=6).wins >= 4


def test_an_evaluator_may_be_an_empty_container():
    class Memo(dict):
        def __call__(self, planes):
            return uniform(planes)

    assert wallzero.analyse(wallzero.load_player(Memo(), **SMALL, sims=4), Position(**SMALL)).move


def test_a_module_may_give_every_move_a_logit_of_minus_infinity(tmp_path):
    class Masking(Perceptron):
        def forward(self, planes):
            logits, values = super().forward(planes)
            return logits - np.inf, values

    wallzero.train(tmp_path, iterations=0, network=Masking, **RUN)
    player = wallzero.load_player(tmp_path, network=Masking, sims=4)
    assert sum(wallzero.analyse(player, Position(**SMALL)).policy.values()) == pytest.approx(1)


def test_an_agent_sees_each_position_with_its_moves():
    seen = []

    def agent(position):
        seen.append(position)
        return first_move(position)

    result = wallzero.duel("minimax:1", agent, games=2, **SMALL)
    assert result.wins == 2
    prefixes = {tuple(game[: ply + 1]) for game in result.games for ply in range(len(game))}
    assert seen
    for position in seen:
        assert (*position.moves, first_move(position)) in prefixes
        assert position == eval(repr(position))


def test_a_faulty_agent_is_named_with_the_game_and_the_ply(tmp_path):
    (book := tmp_path / "book.txt").write_text("c2 c4")

    def duel(agent):
        wallzero.duel(agent, "minimax:1", games=2, openings=book, **SMALL)

    with pytest.raises(IllegalMoveError, match=r"in game 0, at ply 3 .*a1 is out of reach"):
        duel(lambda position: "a1")
    with pytest.raises(WallzeroError, match=r"in game 0, at ply 3 .*text such as 'e2', not int"):
        duel(lambda position: 0)
    with pytest.raises(WallzeroError, match=r"ZeroDivisionError.* in game 1, at ply 4") as caught:
        duel(lambda position: 1 / 0 if position.turn else first_move(position))
    assert isinstance(caught.value.__cause__, ZeroDivisionError)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("custom")
    wallzero.train(folder, iterations=3, network=Perceptron, loss=policy_only, **RUN)
    return folder


def test_a_custom_run_that_its_callback_stopped_continues_to_the_same_weights(run, tmp_path):
    heard, own = [], {"network": Perceptron, "loss": policy_only}

    def stop(metrics):
        heard.append(metrics)
        return metrics["iteration"] == 2

    assert wallzero.train(tmp_path, iterations=3, on_iteration=stop, **own, **RUN) == heard
    assert [row["iteration"] for row in heard] == [1, 2]
    wallzero.train(tmp_path, iterations=3, device="cpu", **own)
    assert_same_run(tmp_path, run)


def test_only_the_given_loss_is_minimised(run):
    first, last = (
        wallzero.load_player(run / name, network=Perceptron)._loaded.engine.network.weights
        for name in ("checkpoints/000000.safetensors", "latest.safetensors")
    )
    assert np.array_equal(first["module.value.weight"], last["module.value.weight"])
    assert not np.array_equal(first["module.policy.weight"], last["module.policy.weight"])


def test_extra_losses_are_minimised_logged_and_needed_to_continue(tmp_path):
    own, run = {"network": WithMargin, "extra_losses": margin_loss}, RUN | {"value_weight": 2}
    rows = wallzero.train(tmp_path / "whole", iterations=2, variant="aux", **own, **run)
    for row in rows:
        parts = row["policy_loss"] + 2 * row["value_loss"] + row["margin_loss"]
        assert row["loss"] == pytest.approx(parts)
    first, last = (
        load_checkpoint(tmp_path / f"whole/checkpoints/00000{k}.safetensors") for k in "02"
    )
    assert first.network.weights["module.unused.bias"] != last.network.weights["module.unused.bias"]
    assert (last.notes["variant"], set(last.notes["code"])) == ("aux", set(own))

    wallzero.train(parts := tmp_path / "parts", iterations=1, variant="aux", **own, **run)
    with pytest.raises(WallzeroError, match="began with its own extra_losses"):
        wallzero.train(parts, iterations=2, network=WithMargin)
    with pytest.raises(WallzeroError, match="is of the variant 'aux'"):
        wallzero.train(parts, iterations=2, variant="base", **own)
    wallzero.train(parts, iterations=2, device="cpu", **own)
    assert_same_run(tmp_path / "whole", parts)
    assert load_checkpoint(parts).notes["code"] == last.notes["code"]


def test_a_batch_holds_rows_of_the_replay_or_their_mirror_images(tmp_path):
    batches = []
    wallzero.train(tmp_path, iterations=1, extra_losses=lambda _, b: batches.append(b) or {}, **RUN)
    replay, batch = wallzero.load_samples(tmp_path), batches[0]
    assert vars(batch).keys() == vars(replay).keys()
    games = np.unique(np.concatenate([each.game for each in batches]))
    assert len(games) == TINY["games"]
    for index, game in enumerate(np.searchsorted(games, batch.game.numpy())):
        (row,) = np.flatnonzero((replay.game == game) & (replay.ply == int(batch.ply[index])))
        action = batch.action[index]
        assert batch.policy[index, action] == pytest.approx(replay.policy[row, replay.action[row]])
        assert batch.legal[index, action]
        for name in vars(replay) if index % 2 else ("value", "margin", "search_value"):
            if name != "game":
                found = getattr(batch, name)[index].numpy()
                np.testing.assert_allclose(found, getattr(replay, name)[row], atol=1e-6)


@pytest.mark.parametrize(
    ("losses", "complaint"),
    [
        (lambda outputs, batch: outputs["margin"].sum(), "should return a dict, not Tensor"),
        (lambda outputs, batch: outputs, r"as 'margin', should return one .*shape \(16,\)"),
        (lambda outputs, batch: {"a": batch.margin.sum()}, "with a gradient"),
        (lambda outputs, batch: {"value": outputs["margin"].sum()}, "cannot name a loss 'value'"),
        (lambda outputs, batch: outputs["lead"], r"KeyError: 'lead'.*'margin' \[16\]"),
        (lambda outputs, batch: batch.lead, "no field 'lead', only planes"),
        (
            lambda outputs, batch: {"a": outputs["margin"].sum() * np.nan},
            "a_loss .*in extra_losses",
        ),
    ],
)
def test_a_faulty_extra_loss_is_named_and_the_run_stays_whole(tmp_path, losses, complaint):
    with pytest.raises(WallzeroError, match=complaint):
        wallzero.train(tmp_path, iterations=1, network=WithMargin, extra_losses=losses, **RUN)
    assert wallzero.train(tmp_path, iterations=1, network=WithMargin, extra_losses=margin_loss)
    assert "lambda" not in load_checkpoint(tmp_path).notes["code"]["extra_losses"]


@pytest.mark.parametrize(("answer", "iterations"), [(57, 2), ("line", 2), (np.True_, 1)])
def test_only_true_from_on_iteration_ends_the_run(tmp_path, answer, iterations):
    rows = wallzero.train(tmp_path, iterations=2, on_iteration=lambda _: answer, **RUN)
    assert len(rows) == iterations


@pytest.mark.parametrize("buffer", [torch.ones(1).bfloat16(), torch.tensor(-torch.inf)])
def test_a_buffer_that_cannot_be_saved_is_named(tmp_path, buffer):
    def factory(*shape):
        (module := Perceptron(*shape)).register_buffer("mask", buffer)
        return module

    with pytest.raises(WallzeroError, match="mask cannot be saved"):
        wallzero.train(tmp_path, iterations=1, network=factory, **RUN)


def test_one_worker_starts_no_process_even_for_a_delayed_gate(tmp_path):
    gate = {"gate_games": 2, "gate_delay": 1}
    unsendable = lambda *shape: Perceptron(*shape)  # noqa: E731
    assert "gate" in wallzero.train(tmp_path, iterations=2, network=unsendable, **RUN | gate)[-1]


def test_a_network_that_returns_nan_on_a_cpu_is_not_told_of_precision(tmp_path):
    def broken(*shape):
        nn.init.constant_((module := Perceptron(*shape)).body[1].running_var, -1)
        return module

    with pytest.raises(WallzeroError, match=r"network's module is not finite$"):
        wallzero.train(tmp_path, iterations=1, network=broken, **RUN)


def test_an_infinite_value_is_not_taken_for_a_win(tmp_path):
    class Infinite(Perceptron):
        def forward(self, planes):
            logits, values = super().forward(planes)
            return logits, values + float("inf")

    with pytest.raises(WallzeroError, match=r"network's module is not finite$"):
        wallzero.train(tmp_path, iterations=1, network=Infinite, **RUN)


def test_a_custom_checkpoint_plays_and_begins_another_run_given_its_factory(run, tmp_path):
    player = wallzero.load_player(run, network=Perceptron, sims=8)
    assert len(wallzero.duel(player, "random", games=2).games) == 2
    latest = run / "latest.safetensors"
    metrics = wallzero.train(tmp_path, iterations=4, resume=latest, network=Perceptron, **RUN)
    assert [row["iteration"] for row in metrics] == [4]


def test_a_custom_run_is_refused_without_its_code(cli, run):
    before = {file: file.read_bytes() for file in run.glob("*/*")}
    for command in (["analyse", run], ["train", "--run", run], ["export", run, run / "a.onnx"]):
        assert "with its factory as network=" in cli.error(*command)
    with pytest.raises(WallzeroError, match="began with its own loss"):
        wallzero.train(run, iterations=4, network=Perceptron)
    with pytest.raises(WallzeroError, match="stored weights do not fit"):
        wallzero.load_player(run, network=lambda *shape: Perceptron(*shape, width=8))
    assert before == {file: file.read_bytes() for file in run.glob("*/*")}


def test_teachers_and_games_teach_from_python_as_on_the_command_line(train, tmp_path):
    (games := tmp_path / "games.txt").write_text("c2 b5 c3 a5 c4 b5 c5\n" * 3)
    for name, source in ("teacher", "minimax:1"), ("from_games", games):
        wallzero.train(tmp_path / name, iterations=1, **{name: source}, **RUN)
        told = train(tmp_path / "cli" / name, 1, f"--{name.replace('_', '-')}", source).err
        assert "Self-play begins after iteration" in told
        assert_same_run(tmp_path / name, tmp_path / "cli" / name)


def test_a_pupil_smaller_than_its_teacher_is_mentioned(cli, tmp_path):
    flags = "--iterations", 0, "--device", "cpu", "--set", "blocks=1"
    told = cli("train", "--run", tmp_path, "--teacher", "default", *flags).err
    assert "and the new network only 1x32" in told


def test_the_advice_for_resuming_at_another_size_works(cli, tiny_checkpoint, train, tmp_path):
    resume = "--resume", tiny_checkpoint
    advice = cli.error("train", "--run", tmp_path, *resume, "--set", "blocks=2").split("; ")[-1]
    train(tmp_path, 1, *resume, *advice.split()[:2])
    assert load_checkpoint(tmp_path / "students/000001.safetensors").settings["blocks"] == 2


def with_evaluator(answer):
    player = wallzero.load_player(lambda planes: answer(len(planes)), **SMALL)
    wallzero.analyse(player, Position(5, 3))


@pytest.mark.parametrize(
    ("mistake", "complaint"),
    [
        (lambda: with_evaluator(lambda n: None), "as a pair, not NoneType"),
        (lambda: with_evaluator(lambda n: (np.zeros((n, 9)), [0] * n)), r"\(1, 44\).*\(1, 9\)"),
        (lambda: with_evaluator(lambda n: (np.zeros((n, 44)), [2] * n)), "from -1 to 1"),
        (lambda: with_evaluator(lambda n: (np.full((n, 44), np.nan), [0] * n)), "finite"),
        (lambda: wallzero.load_player(nn.Identity()), "a function that calls the module"),
        (lambda: wallzero.load_player(lambda: 0), r"evaluator should be a function of \(planes"),
        (lambda: wallzero.load_player(uniform, size=4), "board size"),
        (lambda: wallzero.load_player(uniform, size=[]), "board size"),
        (lambda: wallzero.load_player("default", size=5), "different boards"),
        (lambda: wallzero.load_player("default", network=Perceptron), "no custom network"),
        (lambda: wallzero.load_player(3), "name should be .* not int"),
        (lambda: wallzero.analyse("default", "e2"), "position should be a Position .* not str"),
        (lambda: wallzero.analyse("default", [Position(), 3]), r"position\[1\] should be"),
        (lambda: wallzero.analyse(None, Position()), "player should be"),
        (lambda: wallzero.duel("random", 3), "second should be"),
        (lambda: wallzero.duel("random", "random", openings=3), "openings should be a path"),
        (lambda: wallzero.duel("random", "random", device=0), "device should be a str"),
        (lambda: wallzero.duel(lambda position: "", "random", workers=2), "first must reach"),
        (lambda: Position().play(None), "move should be text"),
        (lambda: Position().action([]), "move should be text"),
        (lambda: Position().move("e2"), "action should be an integer"),
        (lambda: Position().move(1), "action 1 is not legal"),
        (lambda: Position.from_text(None), "text should be a string"),
        (lambda: wallzero.Games("many"), "count"),
        (lambda: wallzero.train(None), "run should be a path"),
        (lambda: wallzero.train("r", network=Perceptron(5, 24, 44)), "network should be"),
        (lambda: wallzero.train("r", network=lambda *_: 3), "make a torch.nn.Module"),
        (lambda: wallzero.train("r", network=lambda *_: nn.Flatten()), "logits of shape"),
        (lambda: wallzero.train("r", loss=lambda logits: 0), "loss should be a function of"),
        (lambda: wallzero.train("r", on_iteration=3), "on_iteration should be"),
        (lambda: wallzero.train("r", teacher=3), "teacher should be"),
    ],
)
def test_wrong_types_and_shapes_are_named(mistake, complaint, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(WallzeroError, match=complaint):
        mistake()
    assert not list(tmp_path.iterdir())
