// The stand-in driver, with the rest of what `doctor --self-test` calls. These functions do move
// bytes, and do on the host what the self-test's kernels do.
//
//   STAND_IN_HANG=1   never finish the kernel that waits for the host
//   STAND_IN_WRONG=1  leave out one step's work

#include "driver.cpp"

#include <string>
#include <unistd.h>

namespace {

// A function of the driver that the program calls itself.
template <typename Body>
CUresult direct(const char *name, const void *first, Body body) {
  correlation = ++calls;
  tell(name, first, nullptr);
  int result = body();
  tell(name, first, &result);
  return static_cast<CUresult>(result);
}

void *pointer(CUdeviceptr address) { return reinterpret_cast<void *>(address); }

int hold(Work work, unsigned *flags, CUstream stream) {
  wait_until(stream->busy_until);
  work.stream = stream->id, work.start_ns = now_ns();
  __atomic_store_n(flags, 1, __ATOMIC_SEQ_CST);
  while (!__atomic_load_n(flags + 1, __ATOMIC_SEQ_CST) || getenv("STAND_IN_HANG")) usleep(100);
  work.end_ns = stream->busy_until = now_ns();
  return report(work);
}

}  // namespace

extern "C" {

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice) { return make_context(), *context = nullptr, CUDA_SUCCESS; }
CUresult cuCtxSetCurrent(CUcontext) { return CUDA_SUCCESS; }

// A module is its text, and a function its name.
CUresult cuModuleLoadData(CUmodule *module, const void *text) {
  return *module = reinterpret_cast<CUmodule>(strdup(static_cast<const char *>(text))), CUDA_SUCCESS;
}

CUresult cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name) {
  if (!strstr(reinterpret_cast<char *>(module), (std::string(".entry ") + name + "(").c_str())) return CUDA_ERROR_NOT_FOUND;
  return *function = reinterpret_cast<CUfunction>(strdup(name)), CUDA_SUCCESS;
}

CUresult cuStreamCreate(CUstream *stream, unsigned flags) {
  return static_cast<CUresult>(cudaStreamCreateWithFlags(stream, flags));
}

CUresult cuStreamSynchronize(CUstream stream) {
  return direct(__func__, stream, [&] { return wait_until(stream->busy_until); });
}

CUresult cuMemAlloc(CUdeviceptr *address, size_t bytes) {
  return direct(__func__, address, [&] { return allocate(reinterpret_cast<void **>(address), bytes, Space::Device); });
}

CUresult cuMemHostAlloc(void **address, size_t bytes, unsigned) {
  return direct(__func__, address, [&] { return allocate(address, bytes, Space::Pinned); });
}

CUresult cuMemcpyAsync(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream) {
  memcpy(pointer(to), pointer(from), bytes);
  return direct(__func__, pointer(to), [&] { return copy(pointer(to), pointer(from), bytes, stream); });
}

CUresult cuMemsetD8Async(CUdeviceptr to, unsigned char value, size_t bytes, CUstream stream) {
  memset(pointer(to), value, bytes);
  Work work{Work::Fill};
  work.bytes = bytes;
  return direct(__func__, pointer(to), [&] { return submit(work, stream); });
}

CUresult cuLaunchKernel(CUfunction function, unsigned x, unsigned y, unsigned z, unsigned width, unsigned height,
                        unsigned depth, unsigned shared_bytes, CUstream stream, void **arguments, void **) {
  Work work{Work::Kernel};
  kernel = work.name = reinterpret_cast<const char *>(function);
  kernels_stream = stream;
  work.blocks = {x, y, z}, work.threads = {width, height, depth}, work.bytes = shared_bytes;
  unsigned *words = *static_cast<unsigned **>(arguments[0]), amount = *static_cast<unsigned *>(arguments[1]);
  if (strstr(work.name, "step") && !(amount == 7 && getenv("STAND_IN_WRONG")))
    for (unsigned i = 0; i < x * width; i++) words[i] = words[i] * 3 + amount;
  return direct(__func__, function,
                [&] { return strstr(work.name, "hold") ? hold(work, words, stream) : submit(work, stream); });
}

}  // extern "C"
