"""Launches one CuPy kernel 100 times."""

import cupy
import numpy

numbers = cupy.asarray(numpy.zeros(1024, "float32"))
for _ in range(100):
    numbers += 1
print(numbers.get()[-1])
