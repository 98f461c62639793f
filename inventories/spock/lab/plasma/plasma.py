"""The lab's stand-in for plasma-python."""
