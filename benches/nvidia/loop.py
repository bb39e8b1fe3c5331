"""usage: loop.py launch-bound|gpu-bound

For each line of its input, trains for that many seconds and prints the mean time of a step, in ms.
"""

import os
import sys
import time
from collections.abc import Callable
from pathlib import Path

import torch
import transformer
from torch import nn


def large_step() -> Callable[[], None]:
    layers = [part for _ in range(4) for part in (nn.Linear(4096, 4096), nn.GELU())]
    model = nn.Sequential(*layers).cuda().bfloat16()
    optimizer = torch.optim.SGD(model.parameters(), lr=1e-4)
    inputs = torch.randn(8192, 4096, device="cuda", dtype=torch.bfloat16)

    def step() -> None:
        optimizer.zero_grad()
        model(inputs).square().mean().backward()
        optimizer.step()

    return step


def keep_to_one_core() -> None:
    """Pins the threads that take turns at a step. To wake one on another core takes uneven times."""
    core = max(os.sched_getaffinity(0))
    for task in Path("/proc/self/task").iterdir():
        if int(task.name) == os.getpid() or "autograd" in (task / "comm").read_text():
            os.sched_setaffinity(int(task.name), [core])


def train(step: Callable[[], None], seconds: float) -> float:
    """Gives the mean time of a step, in ms."""
    start, steps = time.perf_counter(), 0
    while steps == 0 or time.perf_counter() < start + seconds:
        for _ in range(10):
            step()
        torch.cuda.synchronize()
        steps += 10
    return (time.perf_counter() - start) * 1e3 / steps


def main(workload: str) -> None:
    step = large_step() if workload == "gpu-bound" else transformer.training_step()
    step()
    keep_to_one_core()
    for line in sys.stdin:
        # What a profiler has put off while the process was idle is no part of a steady run.
        train(step, min(0.2, float(line)))
        print(train(step, float(line)), flush=True)


if __name__ == "__main__":
    main(sys.argv[1])
