"""Measurements: the ladder of speed-ups, and the proof that they change no result."""
