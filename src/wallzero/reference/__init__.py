"""The plain, slow implementation that the fast one is held to and measured against."""
