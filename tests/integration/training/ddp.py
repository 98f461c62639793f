"""Plain torch.distributed, for torchrun or for a task to each rank."""

import torch
import torch.distributed as dist

dist.init_process_group("gloo")
total = torch.ones(1)
dist.all_reduce(total)
print(f"rank {dist.get_rank()} of {int(total)}\n", end="", flush=True)
dist.destroy_process_group()
