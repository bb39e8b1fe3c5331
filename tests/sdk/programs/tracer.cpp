// Uses HIP's and ROCTx's tracer callbacks as roctracer does, and prints what it saw at the end.
#include <dlfcn.h>
#include <hip/hip_runtime_api.h>
#include <hip/hip_version.h>

#include <atomic>
#include <mutex>
#include <set>

#include "scenarios.h"

// Newer headers refer to functions that they do not declare unless this comes first.
#include <hip/hip_deprecated.h>
#include <hip/hip_gl_interop.h>
//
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
  void* hip = dlopen(HIP_LIBRARY, RTLD_LAZY);
  reinterpret_cast<void (*)(decltype(function))>(dlsym(hip, "hipRegisterTracerCallback"))(function);
}

extern "C" void begin() { set_callback(callback); }

extern "C" void end() {
  set_callback(nullptr);
  std::printf("%zu launches, %d kernels, %d unlinked\n", launches.size(), kernels.load(), unlinked.load());
}
