"""Training."""

from collections.abc import Callable
from copy import deepcopy
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from wallzero.api.arguments import (
    AnyPath,
    Numbers,
    instance,
    optional_path,
    require_function,
    require_sendable,
    text_of,
)
from wallzero.net.architecture import Factory
from wallzero.training.run.length import RunLength
from wallzero.workers.progress import Observer

if TYPE_CHECKING:
    from wallzero.training.losses import ExtraLosses, Loss


def train(
    run: AnyPath,
    *,
    iterations: int | None = None,
    minutes: float | None = None,
    device: str = "auto",
    workers: int = 1,
    network: Factory | str | None = None,
    loss: "Loss | None" = None,
    extra_losses: "ExtraLosses | None" = None,
    variant: str | None = None,
    resume: AnyPath | None = None,
    teacher: AnyPath | None = None,
    from_games: AnyPath | None = None,
    on_iteration: Callable[[dict[str, Any]], object] | None = None,
    **settings: Any,
) -> list[dict[str, Any]]:
    """Begin or continue the run in a folder, and return the metrics of all its iterations.

    `iterations` is the total to reach. `settings` are those of `wallzero settings`, such as
    `preset="quick"`. It runs in this process without a watchdog, and prints only warnings.

    `network(size, planes, actions)` makes a module from `[batch, planes, size, size]` to logits
    `[batch, actions]` and values `[batch]`. `loss(logits, values, target_policy, target_value)`
    returns the number to minimise. The module may return a dict of tensors too, from which
    `extra_losses(outputs, batch)` makes a dict of losses to add. `variant` is the name under which
    `report` groups runs. `on_iteration(metrics)` ends the run by returning True.
    """
    from wallzero.training.losses import Objective  # imports PyTorch
    from wallzero.training.run import driver
    from wallzero.training.run.folder import RunFolder
    from wallzero.training.run.placement import find_machine
    from wallzero.training.run.start import Recipe

    folder = Path(text_of("run", run))
    asked = Numbers.checked({"iterations": iterations, "minutes": minutes, "workers": workers})
    if isinstance(network, str):  # the setting of that name
        settings["network"], network = network, None
    require_function("network", network, "size", "planes", "actions")
    require_function("loss", loss, "logits", "values", "target_policy", "target_value")
    require_function("extra_losses", extra_losses, "outputs", "batch")
    require_function("on_iteration", on_iteration, "metrics")
    require_sendable("network", network, asked.workers)
    recipe = Recipe(
        settings,
        resume=None if resume is None else text_of("resume", resume),
        teacher=None if teacher is None else text_of("teacher", teacher, "a player's name or path"),
        from_games=optional_path("from_games", from_games),
        factory=network,
        objective=Objective(loss, extra_losses),
        variant=None if variant is None else instance("variant", variant, str),
    )
    length = RunLength.from_now(asked.iterations, asked.minutes)
    machine = find_machine(instance("device", device, str), "auto", asked.workers, None)
    if asked.workers == 1:  # A second GPU needs a process, which would import the user's script.
        machine = machine._replace(gpus=1)
    driver.train(
        folder, recipe, length, machine, _Callback(on_iteration) if on_iteration else Observer()
    )
    return RunFolder(folder).read_metrics()


class _Callback(Observer):
    can_stop = True

    def __init__(self, function: Callable[[dict[str, Any]], object]) -> None:
        self._function = function

    def iteration(self, metrics: dict[str, Any], seconds_left: float) -> None:
        answer = self._function(deepcopy(metrics))  # A logger may return its count of characters.
        self.has_stopped = isinstance(answer, bool | np.bool_) and bool(answer)
