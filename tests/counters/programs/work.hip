// Kernels whose counts are known. KNOWN names the code object of known.s.
#include <hip/hip_runtime.h>
#include <unistd.h>

#include <fstream>
#include <iostream>
#include <vector>

#include "scenarios.h"

template <int>
__global__ void tiny() {}

static void launch_known(int launches, int blocks, int streams) {
  hipModule_t module;
  hipFunction_t function;
  OK(hipModuleLoad(&module, std::getenv("KNOWN")));
  OK(hipModuleGetFunction(&function, module, "known"));
  std::vector<float> host(256 * blocks);
  std::vector<float*> data(streams);
  std::vector<hipStream_t> stream(streams);
  for (int s = 0; s < streams; s++) {
    OK(hipStreamCreate(&stream[s]));
    OK(hipMalloc(&data[s], 4 * host.size()));
    OK(hipMemset(data[s], 0, 4 * host.size()));
  }
  for (int i = 0; i < launches; i++) {
    void* arguments[] = {&data[i % streams]};
    OK(hipModuleLaunchKernel(function, blocks, 1, 1, 256, 1, 1, 0, stream[i % streams], arguments, nullptr));
  }
  OK(hipDeviceSynchronize());
  OK(hipMemcpy(host.data(), data[0], 4 * host.size(), hipMemcpyDeviceToHost));
  REQUIRE(host.back() == 10 * launches / streams);
}

static void once() { launch_known(1, 5, 1); }
static void many() { launch_known(std::atoi(std::getenv("LAUNCHES")), 3, 1); }
static void on_three_streams() { launch_known(60, 20, 3); }

static void vanish() {
  tiny<0><<<7, 64>>>();
  OK(hipDeviceSynchronize());
  _exit(0);
}

static void on_second_gpu() {
  OK(hipSetDevice(1));
  for (int i = 0; i < std::atoi(std::getenv("LAUNCHES")); i++) {
    tiny<0><<<25, 64>>>();
    OK(hipDeviceSynchronize());
    usleep(10000);
  }
}

// The first launch cannot start until the second, on another queue, has run.
__global__ void set(unsigned* flag) { *flag = 1; }
static void later_launch_first() {
  hipStream_t waiting, setting;
  unsigned* flag;
  OK(hipStreamCreate(&waiting));
  OK(hipStreamCreate(&setting));
  OK(hipHostMalloc(&flag, sizeof *flag));
  *flag = 0;
  auto await = [](hipStream_t, hipError_t, void* flag) {
    while (!*static_cast<volatile unsigned*>(flag)) usleep(100);
  };
  OK(hipStreamAddCallback(waiting, await, flag, 0));
  tiny<0><<<2, 64, 0, waiting>>>();
  set<<<1, 1, 0, setting>>>(flag);
  OK(hipDeviceSynchronize());
}

// Each run takes the next line of the file SCRIPT, and launches tiny<N> with N blocks for each digit.
static void scripted() {
  std::string path = std::getenv("SCRIPT"), line, rest;
  std::ifstream script(path);
  REQUIRE(std::getline(script, line));
  std::getline(script, rest, '\0');
  std::ofstream(path) << rest;
  for (char digit : line) {
    if (digit == '1') tiny<1><<<1, 64>>>();
    if (digit == '2') tiny<2><<<2, 64>>>();
    if (digit == '3') tiny<3><<<3, 64>>>();
  }
  OK(hipDeviceSynchronize());
}

int main(int argc, char** argv) {
  return run_scenarios(argc, argv,
                       {SCENARIO(once), SCENARIO(many), SCENARIO(on_three_streams), SCENARIO(vanish),
                        SCENARIO(on_second_gpu), SCENARIO(later_launch_first), SCENARIO(scripted)});
}
