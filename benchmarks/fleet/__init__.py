"""gpuprov beside clush, Ansible and plain pyinfra, on one lab: python -m benchmarks.fleet"""
