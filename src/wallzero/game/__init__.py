"""The rules of Quoridor, its notation and its game records."""
