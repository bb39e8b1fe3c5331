"""Runs a kernel through HIP with ctypes. Arguments: the HIP library and a code object."""

import ctypes
import sys

hip = ctypes.CDLL(sys.argv[1])


def call(name, *arguments):
    status = getattr(hip, name)(*arguments)
    assert status == 0, f"{name} gave {status}"


HOST_TO_DEVICE, DEVICE_TO_HOST = 1, 2
values = (ctypes.c_int * 64)(*range(64))
size = ctypes.c_size_t(ctypes.sizeof(values))
module, kernel, buffer = ctypes.c_void_p(), ctypes.c_void_p(), ctypes.c_void_p()

call("hipMalloc", ctypes.byref(buffer), size)
call("hipMemcpy", buffer, values, size, HOST_TO_DEVICE)
call("hipModuleLoad", ctypes.byref(module), sys.argv[2].encode())
call("hipModuleGetFunction", ctypes.byref(kernel), module, b"increment")
parameters = (ctypes.c_void_p * 1)(ctypes.addressof(buffer))
for _ in range(5):
    call("hipModuleLaunchKernel", kernel, 1, 1, 1, 64, 1, 1, 0, None, parameters, None)
call("hipMemcpy", values, buffer, size, DEVICE_TO_HOST)
assert list(values) == list(range(5, 69)), list(values)
print("python passed")
