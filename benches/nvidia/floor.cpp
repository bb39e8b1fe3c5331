// The least that a tool can pay for GPU work and the calls behind it: a CUPTI client that is tuned
// in every way we know, and throws its records away. FLOOR=kernels asks for no calls at all, and
// FLOOR=whole for whole graphs. As a handler of NVTX, it only reads the clock.

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <cupti.h>
#include <mutex>
#include <nvtx3/nvToolsExt.h>
#include <string>
#include <vector>
#include <x86intrin.h>

namespace {

constexpr size_t BUFFER_BYTES = 4 << 20;
std::mutex mutex;
auto &spare = *new std::vector<uint8_t *>;

void must(CUptiResult status) {
  if (status != CUPTI_SUCCESS) fprintf(stderr, "CUPTI gave %d\n", status), _Exit(1);
}

void recycle(CUcontext, uint32_t, uint8_t *buffer, size_t, size_t used) {
  memset(buffer, 0, used);
  std::lock_guard lock(mutex);
  spare.push_back(buffer);
}

void request(uint8_t **buffer, size_t *size, size_t *most) {
  std::lock_guard lock(mutex);
  if (spare.empty()) spare.push_back(static_cast<uint8_t *>(calloc(1, BUFFER_BYTES)));
  *buffer = spare.back(), *size = BUFFER_BYTES, *most = 0;
  spare.pop_back();
}

}  // namespace

extern "C" int InitializeInjection() {
  const std::string mode = getenv("FLOOR") ? getenv("FLOOR") : "";
  for (int i = 0; i < 3; i++) recycle(nullptr, 0, static_cast<uint8_t *>(malloc(BUFFER_BYTES)), 0, BUFFER_BYTES);
  CUpti_SubscriberHandle subscriber;
  must(cuptiSubscribe(&subscriber, [](void *, CUpti_CallbackDomain, CUpti_CallbackId, const void *) {}, nullptr));
  uint8_t yes = 1;
  size_t size = sizeof yes;
  must(cuptiActivitySetAttribute(CUPTI_ACTIVITY_ATTR_ZEROED_OUT_ACTIVITY_BUFFER, &size, &yes));
  must(cuptiActivityRegisterTimestampCallback([]() -> uint64_t { return __rdtsc(); }));
  must(cuptiActivityRegisterCallbacks(request, recycle));
  for (auto kind : {CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, CUPTI_ACTIVITY_KIND_MEMCPY, CUPTI_ACTIVITY_KIND_MEMSET})
    must(cuptiActivityEnable(kind));
  if (mode == "whole") must(cuptiActivityEnable(CUPTI_ACTIVITY_KIND_GRAPH_TRACE));
  if (mode != "kernels")
    for (auto id : {CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel, CUPTI_DRIVER_TRACE_CBID_cuLaunchKernelEx,
                    CUPTI_DRIVER_TRACE_CBID_cuGraphLaunch})
      must(cuptiEnableCallback(1, subscriber, CUPTI_CB_DOMAIN_DRIVER_API, id));
  return 1;
}

extern "C" int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t get) {
  static volatile uint64_t time;
  int (*read_clock)() = [] { return time = __rdtsc(), 0; };
  NvtxFunctionTable table;
  unsigned size;
  static_cast<const NvtxExportTableCallbacks *>(get(NVTX_ETID_CALLBACKS))
      ->GetModuleFunctionTable(NVTX_CB_MODULE_CORE, &table, &size);
  for (auto id : {NVTX_CBID_CORE_RangePushA, NVTX_CBID_CORE_RangePop})
    *table[id] = reinterpret_cast<NvtxFunctionPointer>(read_clock);
  return 1;
}
