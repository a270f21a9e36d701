"""The batched search on each device, and the anytime search of one game."""
