import jax
from jax.experimental.multihost_utils import process_allgather

jax.distributed.initialize()
total = process_allgather(jax.numpy.ones(1)).sum()
print(f"rank {jax.process_index()} of {int(total)}\n", end="", flush=True)
print("GPUs for this process:", jax.config.values["jax_cuda_visible_devices"], flush=True)
