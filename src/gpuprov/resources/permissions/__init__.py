"""Whether users may read and run what is under the root."""
