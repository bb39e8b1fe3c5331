"""Launches one Triton kernel 100 times; with --profile, 70 more under Proton."""

import json
import sys
import tempfile

import torch
import triton
import triton.language as tl
import triton.profiler as proton


@triton.jit
def add_one(numbers, BLOCK: tl.constexpr):
    place = numbers + tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(place, tl.load(place) + 1)


numbers = torch.zeros(1024).cuda()
for _ in range(100):
    add_one[(4,)](numbers, BLOCK=256)
print(numbers.cpu()[-1].item())

if "--profile" in sys.argv:
    with tempfile.TemporaryDirectory() as folder:
        proton.start(f"{folder}/profile")
        for _ in range(70):
            add_one[(4,)](numbers, BLOCK=256)
        torch.cuda.synchronize()
        proton.finalize()
        with open(f"{folder}/profile.hatchet") as file:
            kernels = json.load(file)[0]["children"]
        print("saw", sum(kernel["metrics"]["count"] for kernel in kernels))
