"""From an environment file to a lock, and from a lock to a build plan."""
