"""The command line. It parses, calls and prints; no game or training logic lives here."""
