// Work inside and outside the times of recording. Only launches of `inside` should be recorded.
#include <dlfcn.h>
#include <hip/hip_runtime.h>
#include <rocprofiler-sdk-roctx/roctx.h>
#include <unistd.h>

#include <chrono>

#include "scenarios.h"

__global__ void inside() {}
__global__ void outside() {}

// An empty window, then twenty of 50 kernels, each with as many blocks as its number.
static void resumed() {
  outside<<<1, 1>>>();
  roctxProfilerResume(0);
  roctxProfilerPause(0);
  for (int window = 1; window <= 20; window++) {
    outside<<<1, 1>>>();
    roctxProfilerResume(0);
    for (int i = 0; i < 50; i++) inside<<<window, 1>>>();
    roctxProfilerPause(0);
  }
  outside<<<1, 1>>>();
  OK(hipDeviceSynchronize());
}

static void ranges_across_pauses() {
  roctxRangePush("ends in a pause");
  auto started = roctxRangeStart("stops in a pause");
  roctxProfilerPause(0);
  roctxRangePush("wholly in a pause");
  roctxRangePop();
  roctxRangePop();
  roctxRangeStop(started);
  roctxRangePush("begins in a pause");
  roctxProfilerResume(0);
  roctxRangePush("ends in the next pause");
  roctxProfilerPause(0);
  roctxRangePop();
  roctxProfilerResume(0);
  roctxRangePop();
}

// A mark every millisecond, for three seconds.
static void ticking() {
  auto end = std::chrono::steady_clock::now() + std::chrono::seconds(3);
  for (; std::chrono::steady_clock::now() < end; usleep(1000)) roctxMark("tick");
}

// Calls the tool as Kokkos does.
static void kokkos() {
  void* tool = dlopen(std::getenv("KOKKOS_TOOLS_LIBS"), RTLD_NOW | RTLD_GLOBAL);
  REQUIRE(tool);
  auto call = [&](const char* name, auto... arguments) {
    auto function = reinterpret_cast<void (*)(decltype(arguments)...)>(dlsym(tool, name));
    REQUIRE(function);
    function(arguments...);
  };
  uint64_t id = 0;
  uint32_t section;
  call("kokkosp_create_profile_section", "section", &section);
  call("kokkosp_start_profile_section", section);
  call("kokkosp_push_profile_region", "region");
  call("kokkosp_begin_parallel_for", "axpy", 0, &id);
  inside<<<1, 1>>>();
  call("kokkosp_end_parallel_for", id);
  call("kokkosp_begin_fence", "fence", 0, &id);
  OK(hipDeviceSynchronize());
  call("kokkosp_end_fence", id);
  call("kokkosp_pop_profile_region");
  call("kokkosp_stop_profile_section", section);
}

int main(int argc, char** argv) {
  return run_scenarios(argc, argv,
                       {SCENARIO(resumed), SCENARIO(ranges_across_pauses), SCENARIO(ticking), SCENARIO(kokkos)});
}
