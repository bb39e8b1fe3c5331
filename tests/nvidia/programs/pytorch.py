"""usage: pytorch.py SCENARIO [--profile]

With --profile, prints what torch.profiler sees of the range "measured", as JSON.
"""

import collections
import json
import sys
import time

import torch
import transformer
from torch.profiler import ProfilerActivity, profile


def kernels_of(profiler):
    events = [e for e in profiler.events() if e.device_type == torch.autograd.DeviceType.CUDA]
    return [e for e in events if not e.name.startswith(("Memcpy", "Memset"))]


def measure(step):
    def steps():
        for _ in range(50):
            step()
        torch.cuda.synchronize()

    steps()
    if "--profile" not in sys.argv:
        with torch.cuda.nvtx.range("measured"):
            return steps()
    with profile(activities=[ProfilerActivity.CUDA]) as profiler:
        steps()
    kernels = kernels_of(profiler)
    counts = collections.Counter(kernel.name for kernel in kernels)
    print(json.dumps({"counts": counts, "ns": 1000 * sum(k.device_time for k in kernels)}))


def eager():
    measure(transformer.training_step())


def short():
    step = transformer.training_step()
    for _ in range(3):
        with torch.cuda.nvtx.range("step"):
            step()
    torch.cuda.synchronize()


def sampled():
    """Twenty steps are ranges. Between them it trains on, and waits only by reading a number."""
    step = transformer.training_step()
    count, steps = torch.zeros(1, device="cuda"), 0
    step()
    for _ in range(20):
        with torch.cuda.nvtx.range("step"):
            step()
        end = time.monotonic() + 0.3
        while time.monotonic() < end:
            step()
            steps += 1
            counted = count.add_(1).item()
    print(counted == steps)


def compiled():
    x = torch.randn(256, 256, device="cuda")
    function = torch.compile(lambda x: (x @ x).sin().softmax(1))
    measure(lambda: function(x))


def graphed():
    model = transformer.Layer().cuda()
    x = torch.randn(transformer.BATCH, transformer.LENGTH, transformer.WIDTH, device="cuda")
    graph = torch.cuda.CUDAGraph()
    with torch.no_grad():
        model(x)
        with torch.cuda.graph(graph):
            model(x)
    measure(graph.replay)


class Numbers(torch.utils.data.Dataset):
    def __len__(self):
        return 128

    def __getitem__(self, index):
        with torch.cuda.nvtx.range("load"):
            return torch.full((25,), float(index))


def loader():
    torch.cuda.init()
    batches = torch.utils.data.DataLoader(
        Numbers(), batch_size=4, num_workers=4, pin_memory=True, multiprocessing_context="fork"
    )
    print(sum(batch.cuda(non_blocking=True).neg().cpu().sum().item() for batch in batches))


def own_profiler():
    x = torch.ones(1).cuda()
    for _ in range(50):
        x.neg_()
    with profile(activities=[ProfilerActivity.CUDA]) as profiler:
        for _ in range(70):
            x.neg_()
        torch.cuda.synchronize()
    print("saw", len(kernels_of(profiler)))


globals()[sys.argv[1]]()
