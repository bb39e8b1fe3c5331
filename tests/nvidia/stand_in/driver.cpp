// Stands in for NVIDIA's driver and runtime, as far as the scenarios use them. It runs no kernel
// and moves no byte: work only takes its turn and its time on a stream.
//
//   STAND_IN_CONTEXTS=2  make a second context

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <cuda.h>
#include <cuda_runtime_api.h>
#include <dlfcn.h>
#include <map>
#include <mutex>
#include <optional>
#include <thread>
#include <vector>

#include "device.h"

using namespace stand_in;

struct CUstream_st {
  uint32_t id;
  uint64_t busy_until = 0;
  std::optional<std::vector<Work>> capture;
};

struct CUgraph_st {
  std::vector<Work> nodes;
};

struct CUgraphExec_st {
  uint32_t id;
  std::vector<Work> nodes;
};

namespace {

std::atomic<Tool *> tool;
std::atomic<uint32_t> calls, streams{12}, graphs{1};
thread_local uint32_t correlation;
thread_local const char *kernel;
thread_local cudaStream_t kernels_stream;
std::atomic<bool> has_faulted, has_graphs;
std::atomic<int> restarts;
char contexts[2];
CUstream_st default_stream{7};

std::mutex mutex;
uint64_t device_busy_until;
auto &allocations = *new std::map<const void *, Work>;

void start() {
  static std::once_flag once;
  std::call_once(once, [] {
    const char *path = getenv("CUDA_INJECTION64_PATH");
    if (void *library = path ? dlopen(path, RTLD_NOW) : nullptr)
      if (void *entry = dlsym(library, "InitializeInjection")) reinterpret_cast<int (*)()>(entry)();
  });
}

void make_context() {
  static std::once_flag once;
  std::call_once(once, [] {
    for (int i = 0; i < (getenv("STAND_IN_CONTEXTS") ? 2 : 1); i++)
      if (Tool *listener = tool) listener->on_context(&contexts[i]);
  });
}

void tell(const char *name, const void *first, const int *result) {
  // As for cuLaunchKernel. Of the other functions' arguments only the first is read.
  struct {
    const void *first;
    unsigned sizes[7];
    cudaStream_t stream;
  } arguments{first, {}, kernels_stream};
  if (Tool *listener = tool) listener->on_call({name, correlation, &arguments, result, kernel, contexts});
}

// A function of the runtime, which one of the driver carries out. `first` is the first argument.
template <typename Body>
cudaError_t call(const char *runtime, const char *driver, const void *first, Body body) {
  start();
  make_context();
  correlation = ++calls;
  tell(runtime, first, nullptr);
  tell(driver, first, nullptr);
  int result = body();
  tell(driver, first, &result);
  tell(runtime, first, &result);
  return static_cast<cudaError_t>(result);
}

int report(Work work) {
  work.correlation = correlation;
  if (Tool *listener = tool) listener->on_work(work);
  return 0;
}

CUstream_st &resolve(cudaStream_t stream) { return stream ? *stream : default_stream; }

int submit(Work work, cudaStream_t handle) {
  CUstream_st &stream = resolve(handle);
  if (stream.capture) return stream.capture->push_back(work), 0;
  {
    std::lock_guard lock(mutex);
    work.stream = stream.id;
    work.start_ns = std::max(now_ns() + 20000, stream.busy_until + 100);
    work.end_ns = stream.busy_until = work.start_ns + work.length_ns;
    device_busy_until = std::max(device_busy_until, work.end_ns);
  }
  return report(work);
}

int wait_until(const uint64_t &time) {
  std::unique_lock lock(mutex);
  int64_t left = time + 20000 - now_ns();
  lock.unlock();
  std::this_thread::sleep_for(std::chrono::nanoseconds(left));
  return has_faulted ? cudaErrorIllegalAddress : 0;
}

// Whether work runs for longer than this.
bool is_busy_for(uint64_t nanoseconds) {
  std::lock_guard lock(mutex);
  return device_busy_until > now_ns() + nanoseconds;
}

int allocate(void **pointer, size_t bytes, Space space) {
  Work work{Work::Allocation};
  *pointer = malloc(bytes);
  work.address = reinterpret_cast<uintptr_t>(*pointer), work.bytes = bytes, work.to = space;
  work.start_ns = now_ns();
  report(work);
  std::lock_guard lock(mutex);
  allocations[*pointer] = work;
  return 0;
}

int release(void *pointer) {
  if (!pointer) return 0;
  std::unique_lock lock(mutex);
  Work work = allocations.extract(pointer).mapped();
  lock.unlock();
  free(pointer);
  work.what = Work::Release, work.start_ns = now_ns();
  return report(work);
}

Space space_of(const void *pointer) {
  std::lock_guard lock(mutex);
  auto found = allocations.find(pointer);
  return found == allocations.end() ? Space::Pageable : found->second.to;
}

int copy(void *to, const void *from, size_t bytes, cudaStream_t stream) {
  Work work{Work::Copy};
  work.bytes = bytes, work.from = space_of(from), work.to = space_of(to);
  return submit(work, stream);
}

CUresult give(char *text, int size, const char *value) {
  snprintf(text, size, "%s", value);
  return CUDA_SUCCESS;
}

}  // namespace

extern "C" {

bool stand_in_attach(Tool *listener) {
  Tool *first = nullptr;
  return tool.compare_exchange_strong(first, listener) || first == listener;
}
uint32_t stand_in_stream_id(void *handle) { return resolve(static_cast<cudaStream_t>(handle)).id; }
int stand_in_restarts() { return restarts; }

void stand_in_finalize() {
  if (has_graphs || is_busy_for(100000000) || getenv("STAND_IN_CONTEXTS")) abort();
  calls = 0;
  restarts++;
}

cudaError_t cudaMalloc(void **pointer, size_t bytes) {
  return call(__func__, "cuMemAlloc_v2", pointer, [&] { return allocate(pointer, bytes, Space::Device); });
}

cudaError_t cudaMallocHost(void **pointer, size_t bytes) {
  return call(__func__, "cuMemHostAlloc", pointer, [&] { return allocate(pointer, bytes, Space::Pinned); });
}

cudaError_t cudaFree(void *pointer) {
  return call(__func__, "cuMemFree_v2", pointer, [&] { return release(pointer); });
}

cudaError_t cudaFreeHost(void *pointer) {
  return call(__func__, "cuMemFreeHost", pointer, [&] { return release(pointer); });
}

cudaError_t cudaMemcpyAsync(void *to, const void *from, size_t bytes, cudaMemcpyKind, cudaStream_t stream) {
  return call(__func__, "cuMemcpyAsync", to, [&] { return copy(to, from, bytes, stream); });
}

cudaError_t cudaMemsetAsync(void *to, int, size_t bytes, cudaStream_t stream) {
  Work work{Work::Fill};
  work.bytes = bytes;
  return call(__func__, "cuMemsetD8Async", to, [&] { return submit(work, stream); });
}

// A kernel is named by its host function. One called `spin` takes as long as its argument says,
// and one called `stray` faults.
cudaError_t cudaLaunchKernel(const void *function, dim3 blocks, dim3 threads, void **arguments,
                             size_t shared_bytes, cudaStream_t stream) {
  thread_local std::map<const void *, Dl_info> symbols;
  if (!symbols.count(function)) dladdr(function, &symbols[function]);
  Work work{Work::Kernel};
  kernel = work.name = symbols[function].dli_sname;
  kernels_stream = stream;
  work.blocks = blocks, work.threads = threads, work.bytes = shared_bytes;
  if (strstr(work.name, "stray")) has_faulted = true, work.has_times = false;
  if (strstr(work.name, "spin")) work.length_ns = *static_cast<uint64_t *>(arguments[0]);
  return call(__func__, "cuLaunchKernel", function,
              [&] { return threads.x > 1024 ? cudaErrorInvalidValue : submit(work, stream); });
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t *stream, unsigned) {
  return call(__func__, "cuStreamCreate", stream, [&] {
    *stream = new CUstream_st{++streams};
    if (Tool *listener = tool) listener->on_stream(*stream);
    return 0;
  });
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  return call(__func__, "cuStreamDestroy_v2", stream, [&] { return delete stream, 0; });
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  return call(__func__, "cuStreamSynchronize", stream, [&] { return wait_until(resolve(stream).busy_until); });
}

cudaError_t cudaDeviceSynchronize() {
  return call(__func__, "cuCtxSynchronize", nullptr, [] { return wait_until(device_busy_until); });
}

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode) {
  return call(__func__, "cuStreamBeginCapture_v2", stream, [&] {
    has_graphs = true;
    return stream->capture.emplace(), 0;
  });
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t *graph) {
  return call(__func__, "cuStreamEndCapture", stream, [&] {
    *graph = new CUgraph_st{*stream->capture};
    return stream->capture.reset(), 0;
  });
}

cudaError_t cudaGraphInstantiate(cudaGraphExec_t *executable, cudaGraph_t graph, unsigned long long) {
  return call(__func__, "cuGraphInstantiateWithFlags", executable,
              [&] { return *executable = new CUgraphExec_st{++graphs, graph->nodes}, 0; });
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t executable, cudaStream_t stream) {
  return call(__func__, "cuGraphLaunch", executable, [&] {
    Tool *listener = tool;
    bool is_whole = listener && listener->wants_whole_graphs();
    uint64_t node = uint64_t{executable->id} << 32;
    for (Work work : is_whole ? std::vector{Work{Work::Graph}} : executable->nodes) {
      work.graph = executable->id, work.node = node++;
      submit(work, stream);
    }
    return 0;
  });
}

cudaError_t cudaProfilerStart() { return call(__func__, "cuProfilerStart", nullptr, [] { return 0; }); }
cudaError_t cudaProfilerStop() { return call(__func__, "cuProfilerStop", nullptr, [] { return 0; }); }

cudaError_t cudaGetDevice(int *device) {
  return call(__func__, "cuCtxGetDevice", device, [&] { return *device = 0; });
}

CUresult cuInit(unsigned) { return start(), CUDA_SUCCESS; }
CUresult cuDriverGetVersion(int *version) { return *version = 13000, CUDA_SUCCESS; }
CUresult cuGetErrorName(CUresult, const char **) { return CUDA_ERROR_INVALID_VALUE; }
CUresult cuDeviceGetCount(int *count) { return *count = 1, CUDA_SUCCESS; }
CUresult cuCtxGetDevice(CUdevice *device) { return *device = 0, CUDA_SUCCESS; }
// The runtime launches kernels that belong to no context, and those are no functions.
CUresult cuFuncGetAttribute(int *, CUfunction_attribute, CUfunction) { return CUDA_ERROR_INVALID_HANDLE; }
CUresult cuKernelGetAttribute(int *value, CUfunction_attribute attribute, CUkernel handle, CUdevice) {
  Dl_info symbol;
  bool spills = getenv("STAND_IN_SPILLS") && dladdr(handle, &symbol) && strstr(symbol.dli_sname, "second");
  return *value = attribute == CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES && spills ? 512 : 0, CUDA_SUCCESS;
}
// An event stands for all work. To record it would spoil a capture.
CUresult cuEventCreate(CUevent *, unsigned) { return CUDA_SUCCESS; }
CUresult cuCtxRecordEvent(CUcontext, CUevent) { return has_graphs ? abort(), CUDA_ERROR_UNKNOWN : CUDA_SUCCESS; }
CUresult cuEventQuery(CUevent) { return is_busy_for(0) ? CUDA_ERROR_NOT_READY : CUDA_SUCCESS; }
CUresult cuEventDestroy(CUevent) { return CUDA_SUCCESS; }
CUresult cuDeviceGet(CUdevice *device, int index) { return *device = index, CUDA_SUCCESS; }
CUresult cuDeviceGetName(char *text, int size, CUdevice) { return give(text, size, "NVIDIA stand-in"); }
CUresult cuDeviceGetPCIBusId(char *text, int size, CUdevice) { return give(text, size, "0000:3B:00.0"); }
CUresult cuDeviceTotalMem(size_t *bytes, CUdevice) { return *bytes = 80ull << 30, CUDA_SUCCESS; }

CUresult cuDeviceGetUuid(CUuuid *uuid, CUdevice) {
  for (int i = 0; i < 16; i++) uuid->bytes[i] = 0x11 * i;
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice) {
  switch (attribute) {
    case CU_DEVICE_ATTRIBUTE_WARP_SIZE: return *value = 32, CUDA_SUCCESS;
    case CU_DEVICE_ATTRIBUTE_CLOCK_RATE: return *value = 1980000, CUDA_SUCCESS;
    case CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT: return *value = 132, CUDA_SUCCESS;
    case CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR: return *value = 2048, CUDA_SUCCESS;
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR: return *value = 9, CUDA_SUCCESS;
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR: return *value = 0, CUDA_SUCCESS;
    default: return CUDA_ERROR_INVALID_VALUE;
  }
}

}  // extern "C"
