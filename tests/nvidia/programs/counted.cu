// Kernels whose counts are known. The argument names what to run, and the last line is a result.

#include <chrono>
#include <cstring>
#include <cuda_fp16.h>
#include <mma.h>
#include <thread>
#include <vector>

#include "launch.h"

constexpr size_t BYTES = 512 << 20;
constexpr int BLOCKS = 4096, THREADS = 256, STEPS = 4096;

__global__ void copy(const float4 *from, float4 *to) {
  size_t i = blockIdx.x * size_t(blockDim.x) + threadIdx.x;
  to[i] = from[i];
}

__global__ void multiply_add(float *out, float a) {
  float x = threadIdx.x, y = blockIdx.x;
#pragma unroll 64
  for (int i = 0; i < STEPS; i++) x = fmaf(x, a, a), y = fmaf(y, a, a);  // the hot line
  if (x == y) *out = x;
}

__global__ void halves(__half2 *out, __half2 a) {
  __half2 x = *out;
  for (int i = 0; i < 100; i++) x = __hfma2(x, a, a);
  *out = x;
}

__global__ void matrices(const __half *in, float *out) {
  using namespace nvcuda::wmma;
  fragment<matrix_a, 16, 16, 16, __half, row_major> a;
  fragment<matrix_b, 16, 16, 16, __half, col_major> b;
  fragment<accumulator, 16, 16, 16, float> c;
  load_matrix_sync(a, in, 16), load_matrix_sync(b, in, 16), fill_fragment(c, 0);
  mma_sync(c, a, b, c);
  store_matrix_sync(out, c, 16, mem_row_major);
}

__global__ void increment(int *count) { atomicAdd(count, 1); }

template <class T>
T *zeroed(size_t bytes) {
  T *memory;
  CHECK(cudaMalloc(&memory, bytes));
  CHECK(cudaMemset(memory, 0, bytes));
  return memory;
}

int main(int, char **argv) {
  auto is = [&](const char *name) { return !strcmp(argv[1], name); };
  auto *from = zeroed<float4>(BYTES), *to = zeroed<float4>(BYTES);
  int *count = zeroed<int>(sizeof(int));
  auto run_copy = [&] { copy<<<BYTES / sizeof(float4) / THREADS, THREADS>>>(from, to); };
  auto run_arithmetic = [&] { multiply_add<<<BLOCKS, THREADS>>>(&to->x, 0.5f); };
  CHECK(cudaDeviceSynchronize());

  if (is("each")) {
    for (int i = 0; i < 2; i++) run_copy(), run_arithmetic();
    halves<<<1, 32>>>(reinterpret_cast<__half2 *>(to), __floats2half2_rn(0.5f, 0.5f));
    matrices<<<10, 32>>>(reinterpret_cast<__half *>(from), &to->x);
    increment<<<1, 32>>>(count);
  } else if (is("phases")) {
    for (int i = 0; i < 1000; i++) run_copy();
    for (int i = 0; i < 1000; i++) run_arithmetic();
  } else if (is("awkward")) {
    // Launch n of a thread has n warps. Then come a failure, a graph, and a new context.
    std::vector<std::thread> threads;
    for (int t = 0; t < 4; t++)
      threads.emplace_back([&] {
        cudaStream_t stream = new_stream();
        for (int n = 1; n <= 10; n++) {
          increment<<<n, 32, 0, stream>>>(count);
          CHECK(cudaMemsetAsync(to, 0, 1 << 20, stream));
          CHECK(cudaMemcpyAsync(to, from, 1 << 20, cudaMemcpyDeviceToDevice, stream));
        }
      });
    for (auto &thread : threads) thread.join();
    increment<<<1, 4096>>>(count);
    CHECK(cudaGetLastError() == cudaSuccess);
    cudaStream_t stream = new_stream();
    cudaGraph_t graph;
    cudaGraphExec_t replay;
    CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    increment<<<20, 32, 0, stream>>>(count);
    CHECK(cudaStreamEndCapture(stream, &graph));
    CHECK(cudaGraphInstantiate(&replay, graph, 0));
    CHECK(cudaGraphLaunch(replay, stream));
    increment<<<11, 32, 0, stream>>>(count);
    CHECK(cudaDeviceSynchronize());
    CHECK(cudaDeviceReset());
    count = zeroed<int>(sizeof(int));
    increment<<<12, 32>>>(count);
  } else {
    // Prints microseconds a launch, for as many as the argument says.
    int launches = atoi(argv[1]);
    for (int i = 0; i < 1 + launches / 20; i++) run_copy(), run_arithmetic();
    CHECK(cudaDeviceSynchronize());
    auto start = std::chrono::steady_clock::now();
    for (int i = 0; i < launches; i += 2) run_copy(), run_arithmetic();
    CHECK(cudaDeviceSynchronize());
    std::chrono::duration<double, std::micro> time = std::chrono::steady_clock::now() - start;
    return printf("time %f\n", time.count() / launches) < 0;
  }
  int result;
  CHECK(cudaDeviceSynchronize());
  CHECK(cudaMemcpy(&result, count, sizeof result, cudaMemcpyDeviceToHost));
  printf("%d\n", result);
}
