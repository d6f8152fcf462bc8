"""Writes the distributed checkpoint's fixture, with two processes. Needs PyTorch."""

import shutil
import tempfile
from pathlib import Path

import torch
import torch.distributed as dist
import torch.distributed.checkpoint as dcp
from torch.distributed.tensor import Shard, distribute_tensor, init_device_mesh

FOLDER = "two_ranks"


def save(rank, meeting):
    dist.init_process_group("gloo", f"file://{meeting}/file", rank=rank, world_size=2)
    mesh = init_device_mesh("cpu", (2,))
    grid = torch.arange(35.0).reshape(5, 7)
    state = {"model": {"columns": distribute_tensor(grid, mesh, [Shard(1)])}, "step": 3}
    dcp.save(state, checkpoint_id=FOLDER)


if __name__ == "__main__":
    # The metadata holds the path as it is given.
    assert Path(__file__).resolve().parent == Path.cwd(), "run it in its own folder"
    shutil.rmtree(FOLDER, ignore_errors=True)
    with tempfile.TemporaryDirectory() as place:
        torch.multiprocessing.spawn(save, (place,), 2)
