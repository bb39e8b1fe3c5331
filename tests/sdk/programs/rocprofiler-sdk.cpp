// Stands in for AMD's SDK and a client of it. As that does, it makes an intercepting queue in place
// of each of the program's, and reads each kernel's times from a signal of its own.
#define AMD_INTERNAL_BUILD  // or the header looks for its neighbours in the wrong place
#include <hsa/hsa_api_trace.h>

#include <cstring>
#include <mutex>
#include <vector>

#include "scenarios.h"

static CoreApiTable core;
static AmdExtTable amd;
static hsa_agent_t gpu;
static int is_initialized;
static std::mutex mutex;
static std::vector<hsa_signal_t> signals;

static void intercept(const void* packets, uint64_t count, uint64_t, void*, hsa_amd_queue_intercept_packet_writer write) {
  std::vector<hsa_kernel_dispatch_packet_t> rewritten;
  for (uint64_t i = 0; i < count; i++) {
    auto packet = static_cast<const hsa_kernel_dispatch_packet_t*>(packets)[i];
    rewritten.push_back(packet);
    if ((packet.header & 0xff) != HSA_PACKET_TYPE_KERNEL_DISPATCH) continue;
    OK(amd.hsa_amd_signal_create_fn(0, 0, nullptr, 0, &rewritten.back().completion_signal));
    std::lock_guard lock(mutex);
    signals.push_back(rewritten.back().completion_signal);
    hsa_kernel_dispatch_packet_t barrier = {HSA_PACKET_TYPE_BARRIER_AND | 1 << HSA_PACKET_HEADER_BARRIER};
    barrier.completion_signal = packet.completion_signal;
    rewritten.push_back(barrier);
  }
  write(rewritten.data(), rewritten.size());
}

static hsa_status_t create_queue(hsa_agent_t agent, uint32_t size, hsa_queue_type32_t type,
                                 void (*on_error)(hsa_status_t, hsa_queue_t*, void*), void* data, uint32_t scratch,
                                 uint32_t shared, hsa_queue_t** queue) {
  gpu = agent;
  OK(amd.hsa_amd_queue_intercept_create_fn(agent, size, type, on_error, data, scratch, shared, queue));
  OK(amd.hsa_amd_profiling_set_profiler_enabled_fn(*queue, 1));
  return amd.hsa_amd_queue_intercept_register_fn(*queue, intercept, nullptr);
}

extern "C" int rocprofiler_is_initialized(int* state) { return *state = is_initialized, 0; }

extern "C" int rocprofiler_set_api_table(const char* name, uint64_t, uint64_t instance, void** tables, uint64_t) {
  if (std::strcmp(name, "hsa") || instance > 0) return 0;
  auto* table = static_cast<HsaApiTable*>(tables[0]);
  core = *table->core_, amd = *table->amd_ext_;
  table->core_->hsa_queue_create_fn = create_queue;
  return 0;
}

extern "C" void start_tracing() { is_initialized = 1; }

extern "C" void stop_tracing() {
  for (hsa_signal_t signal : signals) {
    hsa_amd_profiling_dispatch_time_t times;
    REQUIRE(core.hsa_signal_load_scacquire_fn(signal) == -1);
    OK(amd.hsa_amd_profiling_get_dispatch_time_fn(gpu, signal, &times));
    std::printf("%lu\n", times.end - times.start);
    OK(core.hsa_signal_destroy_fn(signal));
  }
}
