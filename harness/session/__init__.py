"""The sequence of a run: what to do, what it needs, and each board's part in it."""
