"""Findings, rendered for people and for programs."""
