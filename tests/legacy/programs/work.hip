// One copy in, `launches` kernels of four waves each, and one copy out. Prints what they made.
#include <hip/hip_runtime.h>
#include <stdio.h>

extern "C" __global__ void step(int *values, int amount) { values[threadIdx.x] += amount; }

extern "C" void work(int launches) {
    int host[256] = {}, *values, wrong = 0;
    wrong += hipMalloc(&values, sizeof host) != hipSuccess;
    wrong += hipMemcpy(values, host, sizeof host, hipMemcpyHostToDevice) != hipSuccess;
    for (int i = 1; i <= launches; i++) step<<<1, 256>>>(values, i);
    wrong += hipMemcpy(host, values, sizeof host, hipMemcpyDeviceToHost) != hipSuccess;
    wrong += hipFree(values) != hipSuccess;
    for (int value : host) wrong += value != host[0];
    printf("sum %d, wrong %d\n", host[0], wrong);
}
