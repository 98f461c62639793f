"""Module profiles."""
