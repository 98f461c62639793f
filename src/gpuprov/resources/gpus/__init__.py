"""A node's CPU, glibc, GPUs and driver. gpuprov checks them, and changes none."""
