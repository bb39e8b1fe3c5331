// Runs a kernel, then opens the library that its argument names and calls `start_tracing` there,
// runs three more on a new stream, and calls `stop_tracing`. With no argument it looks in what it
// was linked to, and starts tracing before anything else.
#include <dlfcn.h>
#include <hip/hip_runtime.h>

#include "scenarios.h"

extern "C" __global__ void before() {}
extern "C" __global__ void after() {}

static void call(void* library, const char* name) {
  auto function = reinterpret_cast<void (*)()>(dlsym(library, name));
  REQUIRE(function);
  function();
}

int main(int argc, char** argv) {
  void* library = RTLD_DEFAULT;
  if (argc == 1) call(library, "start_tracing");
  before<<<1, 1>>>();
  OK(hipDeviceSynchronize());
  if (argc > 1) {
    REQUIRE(library = dlopen(argv[1], RTLD_NOW));
    call(library, "start_tracing");
  }
  hipStream_t stream;
  OK(hipStreamCreate(&stream));
  for (int i = 0; i < 3; i++) after<<<1, 1, 0, stream>>>();
  OK(hipDeviceSynchronize());
  call(library, "stop_tracing");
  OK(hipStreamSynchronize(stream));
}
