// Kernels that spend nearly all their instructions on one line each. The tests look for the marks.
#include <hip/hip_runtime.h>

#ifndef KERNEL
#define KERNEL hot
#endif

// A loop of four instructions, whatever the compiler.
#define LOOP "1: v_fma_f32 %0, %0, %0, 0.5\n s_sub_u32 %1, %1, 1\n s_cmp_lg_u32 %1, 0\n s_cbranch_scc1 1b"

extern "C" __global__ void KERNEL(float* data, int rounds) {
  float x = data[threadIdx.x];
  int thrice = 3 * rounds;
  asm volatile(LOOP : "+v"(x), "+s"(thrice) : : "scc");  // hottest
  asm volatile(LOOP : "+v"(x), "+s"(rounds) : : "scc");  // warm
  data[threadIdx.x] = x;
}

#ifndef __HIP_DEVICE_COMPILE__
#include <hsa/hsa.h>

#include <algorithm>
#include <fstream>
#include <iterator>
#include <vector>

#include "scenarios.h"

// 8 waves of 4 instructions for each of 80,000 rounds: 800 samples.
static const int BLOCKS = 4, THREADS = 128, ROUNDS = 20'000;

static float* zeros() {
  float* data;
  OK(hipHostMalloc(&data, THREADS * sizeof(float)));
  return std::fill_n(data, THREADS, 0), data;
}

static void linked() {
  hot<<<BLOCKS, THREADS>>>(zeros(), ROUNDS);
  OK(hipDeviceSynchronize());
}

static void on_second_device() {
  OK(hipSetDevice(1));
  linked();
}

// Each module is loaded from memory that is then overwritten, and unloaded as soon as it has run.
static void modules() {
  for (const char* name : {"first", "second"}) {
    std::ifstream file(std::getenv(name));
    std::vector<char> image(std::istreambuf_iterator<char>(file), {});
    hipModule_t module;
    hipFunction_t kernel;
    OK(hipModuleLoadData(&module, image.data()));
    OK(hipModuleGetFunction(&kernel, module, name));
    std::fill(image.begin(), image.end(), 0);
    float* data = zeros();
    int rounds = ROUNDS;
    void* arguments[] = {&data, &rounds};
    OK(hipModuleLaunchKernel(kernel, BLOCKS, 1, 1, THREADS, 1, 1, 0, nullptr, arguments, nullptr));
    OK(hipDeviceSynchronize());
    OK(hipModuleUnload(module));
  }
}

// Another user of HSA comes and goes, while the program has fine-grained memory just behind a gap.
static void hsa_guest() {
  void* gap;
  char* kept[3];
  const size_t bytes = 300 << 10;
  OK(hipExtMallocWithFlags(&gap, 2 * bytes, hipDeviceMallocFinegrained));
  for (char*& memory : kept) {
    OK(hipExtMallocWithFlags((void**)&memory, bytes, hipDeviceMallocFinegrained));
    OK(hipMemset(memory, 7, bytes));
  }
  OK(hipFree(gap));
  OK(hsa_init());
  OK(hsa_shut_down());
  for (char* memory : kept) {
    std::vector<char> copy(bytes);
    OK(hipMemcpy(copy.data(), memory, bytes, hipMemcpyDeviceToHost));
    REQUIRE(copy == std::vector<char>(bytes, 7));
  }
}

int main(int argc, char** argv) {
  return run_scenarios(argc, argv,
                       {SCENARIO(linked), SCENARIO(on_second_device), SCENARIO(modules),
                        SCENARIO(hsa_guest)});
}
#endif
