"""FINN's intermediate models: which step of a build changes an answer."""
