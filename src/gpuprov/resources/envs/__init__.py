"""The envs: whether each is built as locked, and building it."""
