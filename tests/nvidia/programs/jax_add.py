"""Launches one kernel that XLA compiles 100 times."""

import jax
import numpy

add_one = jax.jit(lambda numbers: numbers + 1)
numbers = jax.device_put(numpy.zeros(1024, "float32"))
for _ in range(100):
    numbers = add_one(numbers)
print(numpy.asarray(numbers)[-1])
