"""Provision GPU clusters with pyinfra."""
