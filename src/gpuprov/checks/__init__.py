"""Wanted state against observed state, as pure functions."""
