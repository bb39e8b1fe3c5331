// Times a compute-bound loop on the device, or in scalar code on all of the host's cores.
// Usage: interpreter chains|gravity device|host. Prints the milliseconds and a checksum.
#include <hip/hip_runtime.h>
#include <sched.h>

#include <chrono>
#include <cstdio>
#include <string>
#include <thread>
#include <vector>

constexpr int ITEMS = 1 << 14, STEPS = 1 << 13;

// Eight independent multiply-adds keep the host's units full: the worst case for an interpreter.
struct Chains {
  __host__ __device__ float operator()(int item) const {
    float x[8], factor = 1 - item * 1e-6f, sum = 0;
    for (int i = 0; i < 8; ++i) x[i] = item + i;
    for (int step = 0; step < STEPS; ++step)
      for (int i = 0; i < 8; ++i) x[i] = __builtin_fmaf(x[i], factor, 0.25f);
    for (int i = 0; i < 8; ++i) sum += x[i];
    return sum;
  }
};

// A body in orbit: a mix of arithmetic, with a division and a square root.
struct Gravity {
  __host__ __device__ float operator()(int item) const {
    float x = 1 + item * 1e-5f, y = 0, u = 0, v = 1;
    for (int step = 0; step < STEPS / 4; ++step) {
      float square = x * x + y * y, pull = -0.001f / (square * __builtin_sqrtf(square));
      u += pull * x, v += pull * y, x += 0.001f * u, y += 0.001f * v;
    }
    return x;
  }
};

template <class F> __global__ void on_device(float* results, F function) {
  int item = blockIdx.x * blockDim.x + threadIdx.x;
  results[item] = function(item);
}

template <class F> void on_host(float* results, F function) {
  cpu_set_t cores;
  sched_getaffinity(0, sizeof cores, &cores);
  std::vector<std::thread> threads;
  for (int first = 0, count = CPU_COUNT(&cores); first < count; ++first)
    threads.emplace_back([=] {
      for (int item = ITEMS * first / count; item < ITEMS * (first + 1) / count; ++item) results[item] = function(item);
    });
  for (auto& thread : threads) thread.join();
}

template <class F> int measure(F function, bool device) {
  float* results;
  // A host thread that spins while it waits would take a core from the device.
  if (hipSetDeviceFlags(hipDeviceScheduleBlockingSync) || hipHostMalloc(&results, ITEMS * sizeof(float))) return 1;
  on_device<<<1, 1>>>(results, function);
  if (hipDeviceSynchronize()) return 1;

  auto start = std::chrono::steady_clock::now();
  device ? on_device<<<ITEMS / 256, 256>>>(results, function) : on_host(results, function);
  if (hipDeviceSynchronize()) return 1;
  std::chrono::duration<double, std::milli> time = std::chrono::steady_clock::now() - start;
  double sum = 0;
  for (int item = 0; item < ITEMS; ++item) sum += results[item];
  printf("%f %.4g\n", time.count(), sum);
  return 0;
}

int main(int, char** arguments) {
  bool device = std::string(arguments[2]) == "device";
  return std::string(arguments[1]) == "chains" ? measure(Chains(), device) : measure(Gravity(), device);
}
