"""pyinfra facts: typed views of the probe."""
