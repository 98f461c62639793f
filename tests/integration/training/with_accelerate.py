import torch
from accelerate import Accelerator

accelerator = Accelerator(cpu=True)
total = accelerator.reduce(torch.ones(1), "sum")
print(f"rank {accelerator.process_index} of {int(total)}\n", end="", flush=True)
accelerator.end_training()
