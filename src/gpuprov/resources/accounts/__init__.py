"""Users, groups and system packages."""
