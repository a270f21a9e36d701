"""Reading and writing the original trainer's `.pt` checkpoints."""

import io
import json
import warnings
from collections import OrderedDict
from pathlib import Path

import torch

from wallzero._support.files import write_atomically
from wallzero.errors import DamagedFileError, WallzeroError
from wallzero.net.architecture import Architecture, Network
from wallzero.net.formats.checkpoint import Checkpoint
from wallzero.net.formats.classic_settings import CLASSIC_BEHAVIOUR, SETTING_OF_KEY
from wallzero.net.formats.optimizer_state import optimizer_arrays, optimizer_state
from wallzero.net.modules import new_module, to_arrays, to_tensors

_RATES = ("lr", "weight_decay")
_USUAL_STEPS = 400  # for a run that chose its steps by the number of new positions
_REQUIRED_KEYS = ("board_size", "walls_per_player", "channels", "res_blocks", "mcts_sims")


def read_classic(path: Path) -> Checkpoint:
    stored = _unpickle(path)
    if not isinstance(stored, dict) or not all(
        isinstance(stored.get(key), dict) for key in ("model", "config")
    ):
        raise DamagedFileError(f"{path} is not a classic checkpoint: it has no model and config")
    config = stored["config"]
    if missing := [key for key in _REQUIRED_KEYS if key not in config]:
        raise DamagedFileError(f"{path} is not a classic checkpoint: its config lacks {missing[0]}")
    settings = CLASSIC_BEHAVIOUR | {
        setting: config[key] for key, setting in SETTING_OF_KEY.items() if key in config
    }
    settings["preset"] = "fast" if config.get("name") == "fast" else "standard"
    if not config.get("use_gumbel", True):
        settings["search"] = "puct"

    architecture = Architecture.among(settings)
    module = new_module(architecture)
    optimizer = stored.get("optimizer") or {"state": {}}
    try:
        module.load_state_dict(stored["model"])
        moments = optimizer_arrays(module, optimizer["state"])
    except (RuntimeError, LookupError, TypeError, AttributeError) as error:
        raise DamagedFileError(f"{path} has tensors that do not fit its own config") from error
    groups = optimizer.get("param_groups") or []
    others = {key: value for key, value in config.items() if key not in SETTING_OF_KEY}
    try:
        iteration = int(stored.get("iteration") or 0)
        for group in groups:  # A resumed optimizer uses its own stored rates, not the config's.
            settings |= {SETTING_OF_KEY[key]: float(group[key]) for key in _RATES if key in group}
        kept = json.loads(json.dumps({"config": others, "param_groups": groups}, default=str))
    except (ValueError, TypeError, OverflowError) as error:
        raise DamagedFileError(f"{path} has a bad iteration, rate or setting: {error}") from error
    network = Network(architecture, to_arrays(module.state_dict()))
    return Checkpoint(network, settings, iteration, moments, notes={"classic": kept})


def _unpickle(path: Path) -> object:
    try:
        content = path.read_bytes()
    except OSError as error:
        raise WallzeroError(f"cannot read {path}: {error.strerror}") from error
    try:
        with warnings.catch_warnings(action="ignore"):
            return torch.load(io.BytesIO(content), map_location="cpu", weights_only=True)
    except Exception as error:  # PyTorch raises many types, depending on where the damage is.
        raise DamagedFileError(
            f"{path} is truncated, damaged or not a classic checkpoint of plain tensors"
        ) from error


def write_classic(path: Path, checkpoint: Checkpoint) -> None:
    architecture, settings = checkpoint.network.architecture, checkpoint.settings
    if architecture.network != "classic":
        raise WallzeroError(
            "only a classic network can be written as .pt; export this one as .onnx or .safetensors"
        )
    module, kept = new_module(architecture), checkpoint.notes.get("classic", {})
    config = {"name": settings.get("preset", "standard"), "device": "cpu"}
    config |= {"checkpoint_dir": "checkpoints", **kept.get("config", {})}
    config |= {key: settings[name] for key, name in SETTING_OF_KEY.items() if name in settings}
    config["use_gumbel"] = settings["search"] != "puct"
    config["train_steps_per_iter"] = config.get("train_steps_per_iter") or _USUAL_STEPS

    (fresh,) = torch.optim.AdamW(module.parameters()).state_dict()["param_groups"]
    current = {key: config[key] for key in _RATES} | {"params": fresh["params"]}
    groups = [
        group | current | {"betas": tuple(group.get("betas", fresh["betas"]))}
        for group in kept.get("param_groups") or [fresh]
    ]
    weights = to_tensors(checkpoint.network.weights)
    stored = {
        "model": OrderedDict((name, weights[name]) for name in module.state_dict()),
        "optimizer": {
            "state": optimizer_state(module, checkpoint.optimizer),
            "param_groups": groups,
        },
        "config": config,
        "iteration": checkpoint.iteration,
    }
    buffer = io.BytesIO()
    torch.save(stored, buffer)
    write_atomically(path, buffer.getvalue())
