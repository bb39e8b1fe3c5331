"""Launches one kernel that XLA compiles 100 times; with --profile, 70 more under jax.profiler."""

import glob
import sys
import tempfile

import jax
import numpy

add_one = jax.jit(lambda numbers: numbers + 1)
numbers = jax.device_put(numpy.zeros(1024, "float32"))
for _ in range(100):
    numbers = add_one(numbers)
print(numpy.asarray(numbers)[-1])

if "--profile" in sys.argv:
    with tempfile.TemporaryDirectory() as folder:
        with jax.profiler.trace(folder):
            for _ in range(70):
                numbers = add_one(numbers)
            numbers.block_until_ready()
        [file] = glob.glob(f"{folder}/**/*.xplane.pb", recursive=True)
        profile = jax.profiler.ProfileData.from_file(file)
        gpus = [plane for plane in profile.planes if plane.name.startswith("/device:GPU")]
        streams = [line for gpu in gpus for line in gpu.lines if line.name.startswith("Stream")]
        print("saw", sum("add" in event.name for stream in streams for event in stream.events))
