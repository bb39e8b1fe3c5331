// A program with a CUPTI client of its own, which starts `before` CUDA or `after` 50 kernels, or
// `after_pause`, or after them by a function that it has `looked_up` in CUPTI's handle. It prints
// how many of its 70 later kernels it saw, with times that fit its clock.

#include <atomic>
#include <cstring>
#include <ctime>
#include <cupti_activity.h>
#include <dlfcn.h>
#include <nvtx3/nvToolsExt.h>

#include "launch.h"

__global__ void early(uint64_t) {}
__global__ void late(uint64_t) {}

namespace {

std::atomic<int> seen;
uint64_t began;

uint64_t now() {
  timespec time;
  clock_gettime(CLOCK_REALTIME, &time);
  return time.tv_sec * 1000000000ull + time.tv_nsec;
}

void request(uint8_t **buffer, size_t *size, size_t *most) {
  *size = 1 << 20, *most = 0;
  *buffer = static_cast<uint8_t *>(memset(malloc(*size), 0xff, *size));
}

void complete(CUcontext, uint32_t, uint8_t *buffer, size_t, size_t used) {
  const uint64_t tolerance = 1000000;
  for (CUpti_Activity *record = nullptr; !cuptiActivityGetNextRecord(buffer, used, &record);) {
    auto *kernel = reinterpret_cast<CUpti_ActivityKernel9 *>(record);
    if (record->kind != CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL) exit(2);
    if (strstr(kernel->name, "late") && began < kernel->start + tolerance && kernel->end < now() + tolerance) seen++;
  }
  free(buffer);
}

auto look_up_subscribe() {
  Dl_info cupti;
  dladdr(dlsym(RTLD_NEXT, "cuptiGetVersion"), &cupti);
  return reinterpret_cast<decltype(&cuptiSubscribe)>(dlsym(dlopen(cupti.dli_fname, RTLD_LAZY), "cuptiSubscribe"));
}

void start_profiler(decltype(&cuptiSubscribe) subscribe) {
  CUpti_SubscriberHandle subscriber;
  CHECK(subscribe(&subscriber, [](void *, CUpti_CallbackDomain, CUpti_CallbackId, const void *) {}, nullptr));
  CHECK(cuptiActivityRegisterCallbacks(request, complete));
  CHECK(cuptiActivityEnable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL));
  began = now();
}

}  // namespace

int main(int, char **argv) {
  bool is_first = !strcmp(argv[1], "before");
  if (is_first) start_profiler(cuptiSubscribe);
  nvtxRangePushA("step");
  launch(early, nullptr, 50);
  nvtxRangePop();
  if (!strcmp(argv[1], "after_pause"))
    for (uint64_t end = now() + 500000000; now() < end;) CHECK(try_launch(early, nullptr) | cudaDeviceSynchronize());
  CHECK(cudaDeviceSynchronize());
  if (!is_first) start_profiler(strcmp(argv[1], "looked_up") ? cuptiSubscribe : look_up_subscribe());
  launch(late, nullptr, 70);
  CHECK(cudaDeviceSynchronize());
  CHECK(cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED));
  printf("saw %d\n", seen.load());
}
