"""Mounts, groups' work folders and quotas."""
