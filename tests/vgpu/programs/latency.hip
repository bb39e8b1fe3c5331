// Measures what the device costs when kernels cost nothing.
#include <hip/hip_runtime.h>
#include <time.h>
#include <unistd.h>

#include <algorithm>
#include <vector>

#include "scenarios.h"

__global__ void empty() {}

static double seconds(clockid_t clock) {
  timespec time;
  clock_gettime(clock, &time);
  return time.tv_sec + time.tv_nsec * 1e-9;
}

// The median time of a batch of launches and a wait, in microseconds for each launch.
static double launch_cost(int batches, int launches) {
  std::vector<double> costs;
  for (int batch = 0; batch < batches; batch++) {
    double start = seconds(CLOCK_MONOTONIC);
    for (int i = 0; i < launches; i++) empty<<<1, 64>>>();
    OK(hipDeviceSynchronize());
    costs.push_back((seconds(CLOCK_MONOTONIC) - start) * 1e6 / launches);
  }
  std::sort(costs.begin(), costs.end());
  return costs[batches / 2];
}

// The share of a core that the process uses while its main thread sleeps, in percent.
static double idle_load() {
  usleep(100'000);
  double start = seconds(CLOCK_PROCESS_CPUTIME_ID);
  sleep(2);
  return (seconds(CLOCK_PROCESS_CPUTIME_ID) - start) / 2 * 100;
}

// The floor under `idle_load`: a thread that does nothing but wake as often as an idle device.
static double bare_timer_load() {
  double start = seconds(CLOCK_PROCESS_CPUTIME_ID);
  for (int i = 0; i < 500; i++) usleep(4000);
  return (seconds(CLOCK_PROCESS_CPUTIME_ID) - start) / 2 * 100;
}

int main() {
  double floor = bare_timer_load();
  int devices;
  OK(hipGetDeviceCount(&devices));
  for (int device = 0; device < devices; device++) {
    OK(hipSetDevice(device));
    launch_cost(1, 1);
  }
  std::printf("  empty launch, in a batch of 20,000  %6.2f us\n", launch_cost(9, 20'000));
  std::printf("  empty launch and wait               %6.2f us\n", launch_cost(2001, 1));
  std::printf("  idle                                %6.2f %% of a core\n", idle_load());
  std::printf("  a bare 4 ms timer, for comparison   %6.2f %% of a core\n", floor);
}
