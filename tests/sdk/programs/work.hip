// A little of everything that the GPU domains report. It knows nothing of tools.
#include <hip/hip_runtime.h>

#include <cassert>

#define CHECK(call) assert((call) == hipSuccess)

extern "C" __global__ void reverse(int* data) {
    __shared__ int tile[64];
    int* mine = data + blockIdx.x * 64;
    tile[threadIdx.x] = mine[threadIdx.x];
    __syncthreads();
    mine[threadIdx.x] = tile[63 - threadIdx.x];
}

extern "C" __global__ void spill(int* data) {
    volatile int table[100];
    for (int i = 0; i < 100; i++) table[i] = i;
    data[0] = table[data[0] % 100];
}

int main() {
    const size_t bytes = 3 << 20;
    int count, *host, *device;
    hipStream_t stream;
    CHECK(hipGetDeviceCount(&count));
    assert(hipSetDevice(99) == hipErrorInvalidDevice);
    CHECK(hipStreamCreate(&stream));
    CHECK(hipHostMalloc(&host, bytes));
    CHECK(hipMalloc(&device, bytes));
    for (int i = 0; i < 128; i++) host[i] = i;

    CHECK(hipMemcpyAsync(device, host, bytes, hipMemcpyHostToDevice, stream));
    for (int i = 0; i < 3; i++) reverse<<<2, 64, 0, stream>>>(device);
    spill<<<1, 1, 0, stream>>>(device);
    CHECK(hipMemcpyAsync(host, device, bytes, hipMemcpyDeviceToHost, stream));
    CHECK(hipStreamSynchronize(stream));
    assert(host[0] == 63 && host[127] == 64);

    CHECK(hipStreamDestroy(stream));
    CHECK(hipFree(device));
}
