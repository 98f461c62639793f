"""From nodes as they were read to the classes of a site file. Nothing here contacts a node."""
