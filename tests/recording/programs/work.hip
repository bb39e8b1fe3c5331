// GPU work of every sort, in known amounts. Each scenario checks its own results.
// CODE_OBJECT and OTHER_CODE_OBJECT name module.hip, compiled under two kernel names.
#include <hip/hip_ext.h>
#include <hip/hip_runtime.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <thread>
#include <vector>

#include "scenarios.h"

__global__ void count(int* total) { atomicAdd(total, 1); }
__global__ void twice(int* total) { *total *= 2; }

// A zeroed int on the current device. It makes one allocation, one fill and a copy for each read.
struct Total {
  int* pointer;
  Total() {
    OK(hipMalloc(&pointer, sizeof(int)));
    OK(hipMemset(pointer, 0, sizeof(int)));
    OK(hipDeviceSynchronize());
  }
  int read() {
    int value;
    OK(hipDeviceSynchronize());
    OK(hipMemcpy(&value, pointer, sizeof value, hipMemcpyDeviceToHost));
    return value;
  }
};

static hipStream_t new_stream() {
  hipStream_t stream;
  OK(hipStreamCreateWithFlags(&stream, hipStreamNonBlocking));
  return stream;
}

static hipFunction_t load(const char* variable, const char* kernel, hipModule_t* module) {
  hipFunction_t function;
  OK(hipModuleLoad(module, std::getenv(variable)));
  OK(hipModuleGetFunction(&function, *module, kernel));
  return function;
}

template <typename Body>
static void on_threads(int count, Body body) {
  std::vector<std::thread> threads;
  for (int i = 0; i < count; i++) threads.emplace_back(body, i);
  for (std::thread& thread : threads) thread.join();
}

// The nth way launches n threads.
static void entry_points() {
  Total total;
  hipStream_t stream = new_stream();
  void* arguments[] = {&total.pointer};
  const void* kernel = (void*)count;
  hipModule_t module;
  hipFunction_t function = load("CODE_OBJECT", "increment", &module);
  hipEvent_t start, stop;
  OK(hipEventCreate(&start));
  OK(hipEventCreate(&stop));
  int* spare;
  OK(hipMalloc(&spare, 4096));
  void* spare_arguments[] = {&spare};

  count<<<1, 1, 0, stream>>>(total.pointer);
  OK(hipExtLaunchKernel(kernel, 1, 2, arguments, 0, stream, start, stop, 0));
  OK(hipConfigureCall(1, 3, 0, stream));
  OK(hipSetupArgument(&total.pointer, sizeof total.pointer, 0));
  OK(hipLaunchByPtr(kernel));
  OK(hipModuleLaunchKernel(function, 1, 1, 1, 4, 1, 1, 0, stream, spare_arguments, nullptr));
  OK(hipExtModuleLaunchKernel(function, 5, 1, 1, 5, 1, 1, 0, stream, spare_arguments, nullptr));
  OK(hipHccModuleLaunchKernel(function, 6, 1, 1, 6, 1, 1, 0, stream, spare_arguments, nullptr));
  hipLaunchParams each{(void*)kernel, 1, 7, arguments, 0, stream};
  OK(hipExtLaunchMultiKernelMultiDevice(&each, 1, 0));
  OK(hipLaunchCooperativeKernel(kernel, 1, 8, arguments, 0, stream));
  each.blockDim = 9;
  OK(hipLaunchCooperativeKernelMultiDevice(&each, 1, 0));
#if HIP_VERSION >= 50500000
  OK(hipModuleLaunchCooperativeKernel(function, 1, 1, 1, 10, 1, 1, 0, stream, spare_arguments));
  hipFunctionLaunchParams listed{function, 1, 1, 1, 11, 1, 1, 0, stream, spare_arguments};
  OK(hipModuleLaunchCooperativeKernelMultiDevice(&listed, 1, 0));
#endif
  REQUIRE(total.read() == 1 + 2 + 3 + 7 + 8 + 9);
  float milliseconds;
  OK(hipEventElapsedTime(&milliseconds, start, stop));
  REQUIRE(milliseconds > 0);
}

__global__ void shaped(int* total) {
  __shared__ volatile int fixed[100];
  volatile int local[64];
  for (int i = 0; i < 64; i++) local[i] = 1;
  fixed[threadIdx.x] = local[threadIdx.x % 64];
  atomicAdd(total, fixed[threadIdx.x]);
}

static void geometry() {
  Total total;
  shaped<<<dim3(8, 3, 2), dim3(64, 2, 1), 112>>>(total.pointer);
  REQUIRE(total.read() == 8 * 3 * 2 * 64 * 2);
  hipFuncAttributes attributes;
  OK(hipFuncGetAttributes(&attributes, (void*)shaped));
  std::printf("%d %zu\n", attributes.numRegs, attributes.localSizeBytes);
}

static void launch_and_leave() {
  Total total;
  for (int i = 0; i < 400; i++) count<<<1, 1>>>(total.pointer);
  OK(hipDeviceSynchronize());
}

// Not even the exit handlers run.
static void launch_and_vanish() {
  launch_and_leave();
  std::_Exit(0);
}

static void short_lived_threads() {
  Total total;
  on_threads(16, [&](int) {
    for (int i = 0; i < 25; i++) count<<<1, 1>>>(total.pointer);
  });
  OK(hipDeviceSynchronize());
}

// Operation i of thread t has the size 250 t + i + 1: in bytes for a copy, in threads for a kernel.
static void interleaved() {
  Total total;
  on_threads(4, [&](int thread) {
    std::printf("%ld %d\n", syscall(SYS_gettid), thread);
    hipStream_t stream = new_stream();
    char *host, *device;
    OK(hipHostMalloc(&host, 1024));
    OK(hipMalloc(&device, 1024));
    for (int i = 0; i < 250; i++) {
      int size = 250 * thread + i + 1;
      if (i % 2)
        count<<<1, size, 0, stream>>>(total.pointer);
      else
        OK(hipMemcpyAsync(device, host, size, hipMemcpyHostToDevice, stream));
    }
    OK(hipStreamSynchronize(stream));
  });
}

__global__ void wait_for_host(volatile int* gate) {
  while (!*gate) __builtin_amdgcn_s_sleep(1);
}

// More launches than a queue holds wait behind one kernel.
static void backlog() {
  Total total;
  int* gate;
  OK(hipHostMalloc(&gate, sizeof(int), hipHostMallocCoherent));
  *gate = 0;
  std::atomic<int> launched{0};
  std::thread opener([&] {
    for (int seen = -1; seen != launched; usleep(200'000)) seen = launched;
    __atomic_store_n(gate, 1, __ATOMIC_SEQ_CST);
  });
  wait_for_host<<<1, 1>>>(gate);
  for (; launched < 20'000; launched++) count<<<1, 1>>>(total.pointer);
  opener.join();
  REQUIRE(total.read() == 20'000);
}

template <typename Body>
static hipGraphExec_t capture(hipStream_t stream, Body body) {
  hipGraph_t graph;
  hipGraphExec_t executable;
  OK(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
  body();
  OK(hipStreamEndCapture(stream, &graph));
  OK(hipGraphInstantiate(&executable, graph, nullptr, nullptr, 0));
  return executable;
}

static void graph_and_eager() {
  Total total;
  hipStream_t stream = new_stream();
  auto batch = [&] {
    for (int i = 1; i <= 64; i++) count<<<1, i, 0, stream>>>(total.pointer);
  };
  hipGraphExec_t graph = capture(stream, batch);
  for (int i = 0; i < 8; i++) OK(hipGraphLaunch(graph, stream));
  for (int i = 0; i < 8; i++) batch();
  REQUIRE(total.read() == 16 * (64 * 65 / 2));
}

extern "C" int roctxRangePushA(const char*);
extern "C" int roctxRangePop();

static void graph_nodes() {
  hipStream_t stream = new_stream();
  int *total, *copy, result;
  OK(hipMalloc(&total, 4096));
  OK(hipMalloc(&copy, 4096));
  roctxRangePushA("capture");
  hipGraphExec_t graph = capture(stream, [&] {
    OK(hipMemsetAsync(total, 0, 1003, stream));
    count<<<1, 1, 0, stream>>>(total);
    twice<<<1, 1, 0, stream>>>(total);
    count<<<1, 5, 0, stream>>>(total);
    OK(hipMemcpyAsync(copy, total, 2001, hipMemcpyDeviceToDevice, stream));
  });
  roctxRangePop();
  for (int i = 0; i < 40; i++) {
    roctxRangePushA("replay");
    OK(hipGraphLaunch(graph, stream));
    roctxRangePop();
  }
  OK(hipStreamSynchronize(stream));
  OK(hipMemcpy(&result, copy, sizeof result, hipMemcpyDeviceToHost));
  REQUIRE(result == 7);
}

// Prints the PCI address of the device that it uses.
static void device_zero() {
  Total total;
  count<<<1, 1>>>(total.pointer);
  REQUIRE(total.read() == 1);
  char address[32];
  OK(hipDeviceGetPCIBusId(address, sizeof address, 0));
  std::printf("%s\n", address);
}

// Passes a pattern from buffer to buffer, and prints the ends of each copy. It needs two devices.
static void copies() {
  const size_t most = 64 << 20;
  std::vector<char> pageable(most), result(most);
  char *pinned, *first, *beside, *second;
  OK(hipHostMalloc(&pinned, most));
  OK(hipSetDevice(1));
  OK(hipMalloc(&second, most));
  OK(hipSetDevice(0));
  OK(hipMalloc(&first, most));
  OK(hipMalloc(&beside, most));
  for (size_t bytes : {size_t{4}, size_t{4096}, most}) {
    for (size_t i = 0; i < bytes; i += 1021) pageable[i] = i + bytes / 5;
    std::vector<char*> chain{pageable.data(), first, pinned, beside, first, second, result.data(), pinned};
    for (size_t i = 1; i < chain.size(); i++) {
      std::printf("%zu %zu\n", size_t(chain[i - 1]), size_t(chain[i]));
      OK(hipMemcpy(chain[i], chain[i - 1], bytes, hipMemcpyDefault));
      OK(hipDeviceSynchronize());
    }
    REQUIRE(std::equal(pinned, pinned + bytes, pageable.begin()));
  }
}

__device__ int table[16];

static void shaped_copies() {
  std::vector<char> host(1 << 16, 3);
  char* device;
  const size_t pitch = 256;
  OK(hipMalloc(&device, pitch * 40));
  OK(hipMemset(device + 3, 1, 1001));
  OK(hipMemsetD32((hipDeviceptr_t)device, 2, 25));
  OK(hipMemset2D(device, pitch, 0, 64, 10));
  OK(hipMemcpy2D(device, pitch, host.data(), 128, 100, 7, hipMemcpyHostToDevice));
  OK(hipMemcpyToSymbol(HIP_SYMBOL(table), host.data(), 48));
  OK(hipMemcpyFromSymbol(host.data(), HIP_SYMBOL(table), 32));
  OK(hipMemcpyHtoD((hipDeviceptr_t)device, host.data(), 11));
  OK(hipMemcpy(device, host.data(), 0, hipMemcpyHostToDevice));
  hipMemcpy3DParms box{};
  box.srcPtr = make_hipPitchedPtr(device, pitch, 100, 10);
  box.dstPtr = make_hipPitchedPtr(host.data(), 128, 128, 10);
  box.extent = make_hipExtent(20, 3, 2);
  box.kind = hipMemcpyDeviceToHost;
  OK(hipMemcpy3D(&box));
  OK(hipHostRegister(host.data(), host.size(), hipHostRegisterDefault));
  OK(hipMemcpyAsync(host.data() + 8, device, 13, hipMemcpyDeviceToHost, nullptr));
  OK(hipDeviceSynchronize());
  OK(hipHostUnregister(host.data()));
}

// Prints the address of each allocation. It needs two devices.
static void allocations() {
  void *device, *pinned, *managed, *other, *kept;
  OK(hipMalloc(&device, 1000));
  OK(hipHostMalloc(&pinned, 2000));
  OK(hipMallocManaged(&managed, 3000));
  OK(hipSetDevice(1));
  OK(hipMalloc(&other, 5 << 20));
  OK(hipMalloc(&kept, 6000));
  for (void* pointer : {device, pinned, managed, other, kept}) std::printf("%zu\n", size_t(pointer));
  OK(hipFree(device));
  OK(hipHostFree(pinned));
  OK(hipFree(managed));
  OK(hipFree(other));
  OK(hipFree(nullptr));
}

// The runtime gives most of these streams the same handle.
static void streams() {
  Total total;
  for (int i = 0; i < 10; i++) {
    hipStream_t stream = new_stream();
    count<<<1, 1, 0, stream>>>(total.pointer);
    count<<<1, 1, 0, stream>>>(total.pointer);
    OK(hipStreamSynchronize(stream));
    OK(hipStreamDestroy(stream));
  }
  on_threads(2, [&](int) {
    count<<<1, 2, 0, hipStreamPerThread>>>(total.pointer);
    OK(hipStreamSynchronize(hipStreamPerThread));
  });
  REQUIRE(total.read() == 24);
}

// An error reaches the program, and stays there until it asks.
static void errors() {
  Total total;
  void* huge = nullptr;
  REQUIRE(hipMalloc(&huge, size_t{1} << 50) == hipErrorOutOfMemory);
  REQUIRE(hipGetLastError() == hipErrorOutOfMemory);
  REQUIRE(hipMemcpy(nullptr, total.pointer, 4, hipMemcpyDeviceToHost) == hipErrorInvalidValue);
  REQUIRE(hipPeekAtLastError() == hipErrorInvalidValue);
  REQUIRE(hipGetLastError() == hipErrorInvalidValue);
  count<<<1, 5000>>>(total.pointer);
  REQUIRE(hipGetLastError() != hipSuccess);
  REQUIRE(total.read() == 0 && hipGetLastError() == hipSuccess);
}

static void stream_callbacks() {
  Total total;
  hipStream_t stream = new_stream();
  std::atomic<int> calls{0};
  auto callback = [](hipStream_t, hipError_t, void* calls) { ++*static_cast<std::atomic<int>*>(calls); };
  for (int i = 0; i < 5; i++) {
    count<<<1, 1, 0, stream>>>(total.pointer);
    OK(hipStreamAddCallback(stream, callback, &calls, 0));
  }
  OK(hipStreamSynchronize(stream));
  REQUIRE(total.read() == 5);
  while (calls < 5) usleep(1000);
}

// The second module takes the place of the first.
static void reload() {
  Total total;
  void* arguments[] = {&total.pointer};
  const char* modules[][2] = {{"CODE_OBJECT", "increment"}, {"OTHER_CODE_OBJECT", "successor"}};
  for (int i = 0; i < 6; i++) {
    hipModule_t module;
    hipFunction_t function = load(modules[i % 2][0], modules[i % 2][1], &module);
    OK(hipModuleLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, nullptr, arguments, nullptr));
    OK(hipDeviceSynchronize());
    OK(hipModuleUnload(module));
  }
  REQUIRE(total.read() == 6);
}

template <int... Numbers>
__global__ void lengthy(int* total) { *total += sizeof...(Numbers); }

template <int... Numbers>
static void launch_lengthy(std::integer_sequence<int, Numbers...>, int* total) {
  lengthy<(Numbers + 1'000'000)..., 1><<<1, 1>>>(total);
  lengthy<(Numbers + 1'000'000)..., 2><<<1, 1>>>(total);
  lengthy<(Numbers + 1'000'000)..., 2><<<1, 1>>>(total);
}

static void long_names() {
  Total total;
  launch_lengthy(std::make_integer_sequence<int, 900>(), total.pointer);
  REQUIRE(total.read() == 3 * 901);
}

static void no_work() {
  int devices;
  OK(hipGetDeviceCount(&devices));
  std::exit(3);
}

int main(int argc, char** argv) {
  return run_scenarios(
      argc, argv,
      {SCENARIO(entry_points), SCENARIO(geometry), SCENARIO(launch_and_leave), SCENARIO(launch_and_vanish),
       SCENARIO(short_lived_threads), SCENARIO(interleaved), SCENARIO(backlog), SCENARIO(graph_and_eager),
       SCENARIO(graph_nodes), SCENARIO(device_zero), SCENARIO(copies), SCENARIO(shaped_copies),
       SCENARIO(allocations), SCENARIO(streams), SCENARIO(errors), SCENARIO(stream_callbacks), SCENARIO(reload),
       SCENARIO(long_names), SCENARIO(no_work)});
}
