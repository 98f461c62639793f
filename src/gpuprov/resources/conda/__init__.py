"""The base conda installation."""
