"""Settings and presets, replay, learner, gate, the loop and the run folder."""
