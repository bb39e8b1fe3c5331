// A little of everything that rocprofv3 traces, on two streams and two threads.
#include <hip/hip_runtime.h>

#include <cstdint>
#include <cstdlib>
#include <thread>

extern "C" {
int roctxRangePushA(const char *);
int roctxRangePop();
uint64_t roctxRangeStartA(const char *);
void roctxRangeStop(uint64_t);
void roctxMarkA(const char *);
int roctxNameOsThread(const char *);
}

__global__ void vector_add(const float *a, const float *b, float *sum, int count) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count) sum[i] = a[i] + b[i];
}

namespace demo {
template <typename T, int Width> __global__ void block_sum(const T *values, T *sums) {
  __shared__ T shared[Width];
  shared[threadIdx.x] = values[blockIdx.x * Width + threadIdx.x];
  __syncthreads();
  if (threadIdx.x == 0) sums[blockIdx.x] = shared[0] + shared[Width - 1];
}
}  // namespace demo

extern "C" __global__ void scale_2d(float *values, int width) {
  int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  values[y * width + x] *= 2;
}

static void check(hipError_t status) {
  if (status != hipSuccess) exit(1);
}

struct Range {
  explicit Range(const char *name) { roctxRangePushA(name); }
  ~Range() { roctxRangePop(); }
};

int main() {
  const int count = 1 << 18, bytes = count * sizeof(float);
  float *host, *a, *b, *c;
  hipStream_t first, second;
  uint64_t whole = roctxRangeStartA("whole run");
  {
    Range setup("setup");
    check(hipSetDevice(0));
    check(hipHostMalloc(&host, bytes));
    for (float **buffer : {&a, &b, &c}) check(hipMalloc(buffer, bytes));
    for (hipStream_t *stream : {&first, &second}) check(hipStreamCreate(stream));
    Range upload("upload");
    check(hipMemcpy(a, host, bytes, hipMemcpyHostToDevice));
    check(hipMemcpyAsync(b, host, bytes, hipMemcpyHostToDevice, first));
    check(hipStreamSynchronize(first));
  }
  roctxMarkA("mark with \"quotes\", and a comma");
  for (int round = 0; round < 3; round++) {
    Range step("step");
    vector_add<<<1024, 256, 0, first>>>(a, b, c, count);
    demo::block_sum<float, 128><<<2048, 128, 0, first>>>(c, a);
    check(hipStreamSynchronize(first));
  }
  std::thread([&] {
    roctxNameOsThread("worker");
    Range worker("worker");
    scale_2d<<<dim3(32, 32), dim3(16, 16), 0, second>>>(c, 512);
    check(hipStreamSynchronize(second));
  }).join();
  {
    Range download("download");
    check(hipMemcpy(host, c, bytes, hipMemcpyDeviceToHost));
  }
  for (hipStream_t stream : {first, second}) check(hipStreamDestroy(stream));
  for (float *buffer : {a, b, c}) check(hipFree(buffer));
  check(hipHostFree(host));
  roctxRangeStop(whole);
}
