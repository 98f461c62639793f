"""Two processes on each node, as `devices=2` would be with GPUs."""

import os

import lightning
import torch


class Model(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.layer = torch.nn.Linear(1, 1)

    def training_step(self, batch):
        total = self.all_gather(torch.ones(1)).sum()
        print(f"rank {self.global_rank} of {int(total)}\n", end="", flush=True)
        return self.layer(batch).sum()

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), lr=0.1)


trainer = lightning.Trainer(
    accelerator="cpu",
    devices=2,
    num_nodes=int(os.environ.get("NNODES", 1)),
    max_steps=1,
    barebones=True,
)
trainer.fit(Model(), torch.utils.data.DataLoader(torch.ones(8, 1)))
