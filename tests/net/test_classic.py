import os
import shutil
import zipfile
from itertools import groupby

import numpy as np
import onnxruntime
import pytest
import torch

from helpers import random_game, read_jsonl, same_arrays, search_forest, set_flags, state_from
from wallzero._support.runtime import HOST, Host
from wallzero.game.actions import legal_actions
from wallzero.game.notation import move_of
from wallzero.game.state import pack_all
from wallzero.net.cache import CachedEvaluator
from wallzero.net.cpu.inference import CpuNetwork
from wallzero.net.formats.loading import load_checkpoint
from wallzero.net.formats.optimizer_state import optimizer_state
from wallzero.net.modules import module_of, to_tensors
from wallzero.search.kernels import steps
from wallzero.search.kernels.forest import new_forest, nodes_per_tree, requests_for
from wallzero.search.rule import rule_of
from wallzero.search.settings import SearchSettings
from wallzero.self_play.plies import plies_of_games
from wallzero.training.learner import Learners
from wallzero.training.presets import preset_settings
from wallzero.training.replay import Replay
from wallzero.training.settings import Settings
from wallzero.training.stages import Stage
from wallzero.training.targets import Shard, samples_of

BRIEFLY = ["--games", 4, "--sims", 8, "--workers", 1, *set_flags(steps=3, gate_games=2)]


def names_at(state):
    return {action: str(move_of(state, action)) for action in legal_actions(state)}


class RecordedNoise(Host):
    def __init__(self, cases, states):
        self._noise = [
            [case["noise"][name] if case["noise"] else 0 for name in names_at(state).values()]
            for case, state in zip(cases, states, strict=True)
        ]

    def launch(self, step, items, forest, operand):
        super().launch(step, items, forest, operand)
        if step is steps.open_roots:
            for tree, noise in zip(forest.trees, self._noise, strict=True):
                tree["noise"][: len(noise)] = noise


def check_searches(cases, checkpoint, evaluator):
    architecture = checkpoint.network.architecture
    states = [
        state_from(" ".join(case["moves"]), architecture.size, architecture.walls) for case in cases
    ]
    rule = rule_of(SearchSettings.among(checkpoint.settings | {"sims": cases[0]["sims"]}))
    forest = new_forest(len(cases), nodes_per_tree(rule), 16)
    forest.requests[:] = requests_for(pack_all(states))
    search_forest(forest, rule, evaluator, RecordedNoise(cases, states))
    for case, state, result, logits, value in zip(
        cases, states, forest.results, *evaluator(pack_all(states)), strict=True
    ):
        names = names_at(state)
        assert names[result["action"]] == case["move"]
        assert result["value"] == pytest.approx(case["value"], abs=5e-3)
        assert value == pytest.approx(case["net_value"], abs=1e-4)
        for action, name in names.items():
            assert result["visits"][action] == case["visits"].get(name, 0)
            assert result["policy"][action] == pytest.approx(case["policy"].get(name, 0), abs=5e-3)
            assert logits[action] == pytest.approx(case["net_logits"][name], abs=1e-4)


@pytest.mark.parametrize("megabytes", [0, 8])
@pytest.mark.parametrize("batched", [False, True])
def test_the_originals_searches_are_reproduced(data, batched, megabytes):
    def kind(case):
        return case["checkpoint"], case["sims"]

    recorded = sorted(read_jsonl(data / "classic" / "searches.jsonl"), key=kind)
    assert len(recorded) >= 32
    for (name, _), group in groupby(recorded, kind):
        checkpoint, cases = load_checkpoint(data / "classic" / name), list(group)
        network = checkpoint.network
        evaluator = CachedEvaluator(CpuNetwork(network), network.architecture.actions, megabytes)
        for batch in [cases] if batched else [[case] for case in cases]:
            check_searches(batch, checkpoint, evaluator)


def test_the_presets_are_the_originals_configs(data):
    for file in (data / "classic").glob("*.pt"):
        assert load_checkpoint(file).settings.items() <= preset_settings(file.stem).items()


def assert_same_file(first, second):
    first, second = (torch.load(path, weights_only=True) for path in (first, second))
    assert list(first["model"]) == list(second["model"])
    torch.testing.assert_close(first.pop("model"), second.pop("model"), rtol=0, atol=0)
    moments = first["optimizer"].pop("state"), second["optimizer"].pop("state")
    torch.testing.assert_close(*moments, rtol=0, atol=0)
    assert first == second


def test_export_gives_back_the_same_file(cli, data, tmp_path):
    for file in (data / "classic").glob("*.pt"):
        cli.json("export", file, tmp_path / file.name)
        assert_same_file(file, tmp_path / file.name)


def test_export_never_overwrites(cli, fast_pt, tmp_path):
    own = shutil.copy(fast_pt, tmp_path / "best.pt")
    assert "already exists" in cli.error("export", own, own)
    assert "already exists" in cli.error("selfplay", own, "--games", 1, "--out", own)
    assert own.read_bytes() == fast_pt.read_bytes()


def test_export_to_the_other_formats(cli, fast_pt, tiny_checkpoint, tmp_path):
    cli.json("export", fast_pt, tmp_path / "a.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "a.onnx")
    logits, value = session.run(None, {"planes": np.zeros((2, 5, 5, 6), np.float32)})
    assert (logits.shape, value.shape) == ((2, 44), (2, 1))
    cli.json("export", fast_pt, tmp_path / "a.safetensors")
    assert cli.json("analyse", tmp_path / "a.safetensors") == cli.json("analyse", fast_pt)
    assert "only a classic" in cli.error("export", tiny_checkpoint, tmp_path / "b.pt")
    assert ".onnx" in cli.error("export", fast_pt, tmp_path / "b.bin")


@pytest.mark.parametrize("device", ["mps", "cuda:0"])
def test_files_saved_on_another_device_open(fast_pt, tmp_path, device):
    def pickled(text):
        return b"X" + len(text).to_bytes(4, "little") + text.encode()

    with zipfile.ZipFile(fast_pt) as source, zipfile.ZipFile(tmp_path / "a.pt", "w") as target:
        for name in source.namelist():
            content = source.read(name)
            if name.endswith("data.pkl"):
                assert pickled("cpu") in content
                content = content.replace(pickled("cpu"), pickled(device))
            target.writestr(name, content)
    assert (
        load_checkpoint(tmp_path / "a.pt").network.fingerprint
        == load_checkpoint(fast_pt).network.fingerprint
    )


def test_an_older_file_gets_the_originals_defaults(cli, fast_pt, tmp_path):
    stored = torch.load(fast_pt, weights_only=True)
    del stored["iteration"]
    newer = ("gumbel", "mixed_value_lambda", "reanalyze_fraction")
    stored["config"] = {k: v for k, v in stored["config"].items() if not any(w in k for w in newer)}
    torch.save(stored, tmp_path / "old.pt")
    assert cli.json("analyse", tmp_path / "old.pt") == cli.json("analyse", fast_pt)


def test_an_optimizer_without_betas_is_exported_with_the_usual_ones(cli, fast_pt, tmp_path):
    stored = torch.load(fast_pt, weights_only=True)
    del stored["optimizer"]["param_groups"][0]["betas"]
    torch.save(stored, tmp_path / "old.pt")
    cli.json("export", tmp_path / "old.pt", tmp_path / "new.pt")
    assert_same_file(fast_pt, tmp_path / "new.pt")


class MakesAFolder:
    def __init__(self, path):
        self.path = str(path)

    def __reduce__(self):
        return os.mkdir, (self.path,)


def test_bad_files_get_a_clear_error(cli, fast_pt, tmp_path):
    stored, path = torch.load(fast_pt, weights_only=True), tmp_path / "bad.pt"
    for content in (fast_pt.read_bytes()[:500_000], b"", b"hello"):
        path.write_bytes(content)
        assert "bad.pt is truncated, damaged or not" in cli.error("analyse", path)
    for foreign, cause in [
        (stored["model"], "no model and config"),
        ([1, 2], "no model and config"),
        (stored | {"config": {}}, "lacks board_size"),
        (stored | {"config": stored["config"] | {"channels": 16}}, "do not fit"),
        (stored | {"iteration": "final"}, "bad iteration"),
        (stored | {"optimizer": {"state": {}, "param_groups": [{"lr": None}]}}, "bad iteration"),
        (stored | {"extra": MakesAFolder(tmp_path / "ran")}, "plain tensors"),
    ]:
        torch.save(foreign, path)
        assert cause in cli.error("analyse", path)
    assert not (tmp_path / "ran").exists()


def test_resume_takes_the_weights_optimizer_and_count(cli, fast_pt, tmp_path):
    before, command = (
        fast_pt.read_bytes(),
        ["train", "--run", tmp_path / "run", "--resume", fast_pt],
    )
    cli.json(*command, "--iterations", 4)
    cli.json("export", tmp_path / "run", tmp_path / "untouched.pt")
    assert_same_file(fast_pt, tmp_path / "untouched.pt")

    assert cli.json(*command, "--iterations", 5, *BRIEFLY)["iterations"] == 5
    original, latest = (
        load_checkpoint(fast_pt),
        load_checkpoint(tmp_path / "run/latest.safetensors"),
    )
    assert latest.optimizer["step.p_fc.bias"] == original.optimizer["step.p_fc.bias"] + 3
    gap = np.abs(latest.network.weights["p_fc.weight"] - original.network.weights["p_fc.weight"])
    assert 0 < gap.max() < 0.05
    (metrics,) = read_jsonl(tmp_path / "run/metrics.jsonl")
    assert (metrics["iteration"], metrics["games"], sum(metrics["minimax"].values())) == (5, 4, 20)
    assert fast_pt.read_bytes() == before


def test_a_failed_gate_goes_back_to_the_best_and_its_optimizer(cli, fast_pt, tmp_path):
    all_drawn = set_flags(max_moves=3, minimax_every=0)
    cli.json(
        "train", "--run", tmp_path, "--resume", fast_pt, "--iterations", 6, *BRIEFLY, *all_drawn
    )
    original, best = load_checkpoint(fast_pt), load_checkpoint(tmp_path)
    assert [row["promoted"] for row in read_jsonl(tmp_path / "metrics.jsonl")] == [False, False]
    assert same_arrays(best.network.weights, original.network.weights)
    step = load_checkpoint(tmp_path / "latest.safetensors").optimizer["step.p_fc.bias"]
    assert step == original.optimizer["step.p_fc.bias"] + 3


def test_the_originals_flags(cli, fast_pt, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    flags = ["--no-gumbel", "--reanalyze", 0.5, "--value-lambda", 0.7, "--no-eval-minimax"]
    run = cli.json("train", "--resume", fast_pt, "--iterations", 6, *BRIEFLY, *flags)["run"]
    first, second = read_jsonl(tmp_path / run / "metrics.jsonl")
    assert "minimax" not in first
    assert "reanalysis_seconds" in second
    assert second["simulations"] == 8 * second["positions"]
    cli.json("export", f"{run}/latest.safetensors", "back.pt")
    config = torch.load("back.pt", weights_only=True)["config"]
    assert config.keys() == torch.load(fast_pt, weights_only=True)["config"].keys()
    assert (config["use_gumbel"], config["mixed_value_lambda"], config["reanalyze_fraction"]) == (
        False,
        0.7,
        0.5,
    )


def test_resume_refuses_what_does_not_fit(cli, fast_pt, tiny_checkpoint, tmp_path):
    command = ["train", "--run", tmp_path, "--iterations", 0, "--resume"]
    assert "size cannot change from 5 to 9" in cli.error(*command, fast_pt, "--preset", "standard")
    cli.json(*command, fast_pt)
    assert "did not begin from" in cli.error(*command, tiny_checkpoint)


def test_a_resumed_step_is_the_step_that_the_original_would_take(fast_pt, monkeypatch):
    monkeypatch.setattr(Settings, "key", lambda *_: 0)  # which decides the batch
    checkpoint, stored = load_checkpoint(fast_pt), torch.load(fast_pt, weights_only=True)
    settings = Settings.checked(checkpoint.settings | {"recent_share": 0})
    games = [tuple(action for _, action in random_game(5, 3, seed)) for seed in range(9)]
    samples = samples_of(plies_of_games(games, settings.start), settings)
    learner = Learners(settings, Replay(settings, HOST, [(Shard(1, 1), samples)]), "cpu").of(
        checkpoint
    )
    after, _ = learner.learn(checkpoint, 1, steps=1, stage=Stage())
    random = np.random.default_rng(0)

    module, batch = module_of(checkpoint.network), learner.draw(random)
    optimizer = torch.optim.AdamW(module.parameters())
    optimizer.load_state_dict(stored["optimizer"])
    logits, value, _ = module(batch.planes)
    policy_loss = -(batch.policy * logits.log_softmax(1)).sum(1).mean()
    (policy_loss + (value - batch.outcome[:, 0] + batch.outcome[:, 2]).square().mean()).backward()
    optimizer.step()

    torch.testing.assert_close(
        to_tensors(after.network.weights), dict(module.state_dict()), rtol=1e-4, atol=1e-5
    )
    torch.testing.assert_close(
        optimizer_state(module, after.optimizer),
        optimizer.state_dict()["state"],
        rtol=1e-2,
        atol=1e-4,
    )


def test_a_backup_or_the_originals_folder_is_a_player(cli, fast_pt, tmp_path):
    expected = cli.json("analyse", fast_pt)
    assert cli.json("analyse", shutil.copy(fast_pt, tmp_path / "best.pt.bak")) == expected
    shutil.copy(fast_pt, tmp_path / "best.pt")
    assert cli.json("analyse", tmp_path) == expected


def test_changed_settings_reach_the_exported_file(cli, fast_pt, tmp_path):
    stored = torch.load(fast_pt, weights_only=True)
    stored["config"] |= {"device": torch.device("cpu"), "use_gumbel": False}
    torch.save(stored, tmp_path / "old.pt")
    flags = ["--gumbel", "--iterations", 0, *set_flags(learning_rate=1e-4)]
    cli.json("train", "--run", tmp_path / "run", "--resume", tmp_path / "old.pt", *flags)
    assert load_checkpoint(tmp_path / "run").settings["search"] == "classic"
    cli.json("export", tmp_path / "run", tmp_path / "new.pt")
    new = torch.load(tmp_path / "new.pt", weights_only=True)
    assert new["config"]["lr"] == new["optimizer"]["param_groups"][0]["lr"] == 1e-4
