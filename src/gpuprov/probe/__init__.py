"""What to ask a node, and pure parsers for its answers."""
