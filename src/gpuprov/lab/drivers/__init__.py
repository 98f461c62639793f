"""Nodes whose GPU driver is a set of stand-in packages, installed by the real apt or dnf."""
