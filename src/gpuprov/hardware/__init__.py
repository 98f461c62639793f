"""What is known about CPUs, GPUs and drivers: tables, and the rules that read them."""
