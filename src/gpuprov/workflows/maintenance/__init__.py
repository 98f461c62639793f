"""Changing drivers on nodes that are out of service: one node, or a whole cluster in waves."""
