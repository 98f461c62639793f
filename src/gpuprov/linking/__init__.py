"""Reading packages without installing them, and simulating the dynamic loader on an env."""
