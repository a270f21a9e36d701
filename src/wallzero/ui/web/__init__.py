"""The browser board: a small server, and the static page that talks to it."""
