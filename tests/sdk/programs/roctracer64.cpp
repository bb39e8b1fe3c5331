// Uses HIP's tracer callback as roctracer does, and prints what it saw at the end.
#include <dlfcn.h>
#include <hip/hip_runtime_api.h>
#include <hip/hip_version.h>
#include <unistd.h>

#include <atomic>
#include <mutex>
#include <set>

#include "scenarios.h"

static void* look_up(const char* name) { return dlsym(dlopen(HIP_LIBRARY, RTLD_LAZY), name); }

#if HIP_VERSION < 50500000
// This HIP has a callback for each function.
extern "C" void start_tracing() { REQUIRE(look_up("hipRegisterApiCallback")); }
extern "C" void stop_tracing() {}
#else
// Newer headers refer to functions that they do not declare unless this comes first.
#if HIP_VERSION_MAJOR >= 6
#include <hip/hip_deprecated.h>
#include <hip/hip_gl_interop.h>
#endif
#include <hip/amd_detail/hip_prof_str.h>

enum { OPERATIONS = 2, CALLS = 3, DISPATCH = 0 };

struct Call {
  hip_api_data_t data;
  uint64_t spare[2];
  void (*enter)(uint32_t, Call*);
  void (*exit)(uint32_t, Call*);
};

struct Activity {
  uint32_t domain, kind, operation;
  uint64_t correlation;
};

static std::mutex mutex;
static std::set<uint64_t> launches;
static std::atomic<int> kernels, unlinked;

static void on_exit(uint32_t id, Call* call) { REQUIRE(call->spare[0] == id); }

static void on_enter(uint32_t id, Call* call) {
  call->spare[0] = id;
  call->exit = on_exit;
  std::lock_guard lock(mutex);
  if (id == HIP_API_ID_hipLaunchKernel && call->data.args.hipLaunchKernel.numBlocks.x == 1)
    launches.insert(call->data.correlation_id);
}

static int callback(uint32_t domain, uint32_t id, void* data) {
  static std::atomic<uint64_t> next{1};
  if (domain == CALLS) {
    auto* call = static_cast<Call*>(data);
    call->data.correlation_id = next++;
    call->enter = on_enter;
    call->exit = [](uint32_t, Call*) { REQUIRE(!"the exit function that on_enter replaced"); };
  } else if (domain == OPERATIONS && id == DISPATCH && data) {
    std::lock_guard lock(mutex);
    ++(launches.count(static_cast<Activity*>(data)->correlation) ? kernels : unlinked);
  }
  return 0;
}

static void set_callback(decltype(callback)* function) {
  reinterpret_cast<void (*)(decltype(function))>(look_up("hipRegisterTracerCallback"))(function);
}

extern "C" void start_tracing() { set_callback(callback); }

extern "C" void stop_tracing() {
  // HIP reports a kernel from a thread of its own, perhaps after the program has waited for it.
  for (int wait = 0; wait < 10000 && size_t(kernels + unlinked) < launches.size(); wait++) usleep(1000);
  set_callback(nullptr);
  std::printf("%zu launches, %d kernels, %d unlinked\n", launches.size(), kernels.load(), unlinked.load());
}
#endif
