"""Launches one Triton kernel 100 times."""

import torch
import triton
import triton.language as tl


@triton.jit
def add_one(numbers, BLOCK: tl.constexpr):
    place = numbers + tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(place, tl.load(place) + 1)


numbers = torch.zeros(1024).cuda()
for _ in range(100):
    add_one[(4,)](numbers, BLOCK=256)
print(numbers.cpu()[-1].item())
