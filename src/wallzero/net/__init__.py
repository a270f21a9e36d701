"""Input planes, networks, checkpoints, and an evaluator for each kind of device."""
