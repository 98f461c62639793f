"""What users who have left the site file still have: groups, and a gpu_sshd job."""
