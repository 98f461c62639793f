"""Users' authorized keys, and the host keys of their own sshds."""
