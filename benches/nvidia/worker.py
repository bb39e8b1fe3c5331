"""usage: worker.py WORKLOAD PROFILER OUTPUT [LIBRARY]

Serves measurements as workloads.cu does: of the training step, or of a workload in LIBRARY.
PROFILER is "torch", "proton" or "none"; these two profilers run only inside Python.
"""

import contextlib
import ctypes
import sys
import time
from collections.abc import Iterator

import torch
import transformer


@contextlib.contextmanager
def profiling(profiler: str, output: str) -> Iterator[None]:
    if profiler == "torch":
        with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as session:
            yield
        session.export_chrome_trace(output)
    elif profiler == "proton":
        from triton import profiler as proton

        proton.start(output)
        yield
        proton.finalize()
    else:
        yield


def serve_steps() -> None:
    step = transformer.training_step()
    for line in sys.stdin:
        start = time.perf_counter_ns()
        for _ in range(int(line)):
            step()
        torch.cuda.synchronize()
        print("took", time.perf_counter_ns() - start, flush=True)


def main(workload: str, profiler: str, output: str, library: str = "") -> None:
    torch.cuda.init()
    with profiling(profiler, output):
        if workload == "step":
            serve_steps()
        else:
            ctypes.CDLL(library).serve(workload.encode())


if __name__ == "__main__":
    main(*sys.argv[1:])
