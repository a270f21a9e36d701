"""Players, self-play, matches and ratings, and the workers that run them."""
