// Prints the nanoseconds of processor time that a cheap HIP call takes, in the best of many
// batches: sdk floor | alone | stopped | buffered | callback
#include <hip/hip_runtime_api.h>
#include <time.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#ifdef WITH_TOOL
#include "tool.h"

static const char* scenario;
static rocprofiler_buffer_id_t buffer;
static long seen;

BUFFER_CALLBACK(on_records) { seen += count; }
TRACING_CALLBACK(on_call) { seen += record.phase == ROCPROFILER_CALLBACK_PHASE_EXIT; }

static int initialize(rocprofiler_client_finalize_t, void*) {
  rocprofiler_context_id_t context = new_context();
  if (SCENARIO("callback"))
    OK(rocprofiler_configure_callback_tracing_service(context, ROCPROFILER_CALLBACK_TRACING_HIP_RUNTIME_API, nullptr, 0, on_call, nullptr));
  else
    buffer = new_buffer(context, ROCPROFILER_BUFFER_TRACING_HIP_RUNTIME_API, 1 << 20, 1 << 19, on_records);
  return rocprofiler_start_context(context) || (SCENARIO("stopped") && rocprofiler_stop_context(context));
}

TOOL(tool, initialize, nullptr)
#endif

// A batch fills the buffer to its watermark several times over.
constexpr long BATCHES = 60, CALLS = 50000;

static double now() {
  timespec time;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return time.tv_sec * 1e9 + time.tv_nsec;
}

template <typename Operation>
static void measure(Operation operation) {
  double best = 1e18;
  for (long batch = 0; batch < BATCHES; batch++) {
    double start = now();
    for (long i = 0; i < CALLS; i++) operation();
    best = std::min(best, now() - start);
  }
  std::printf("%f\n", best / CALLS);
}

int main(int, char** argv) {
  if (!std::strcmp(argv[1], "floor"))
    return measure([] { asm volatile("" ::"r"(__builtin_ia32_rdtsc()), "r"(__builtin_ia32_rdtsc())); }), 0;
#ifdef WITH_TOOL
  scenario = argv[1];
  OK(rocprofiler_force_configure(tool));
#endif
  int device;
  if (hipGetDevice(&device)) std::abort();
  measure([&] { (void)hipGetDevice(&device); });
#ifdef WITH_TOOL
  if (buffer.handle) OK(rocprofiler_flush_buffer(buffer));
  assert(SCENARIO("stopped") ? seen == 0 : seen >= BATCHES * CALLS);
#endif
}
