"""GPU health, and a computation in each env on each class."""
