// Repeats one operation: costs OPERATION COUNT [THREADS]
// It prints the nanoseconds that each took, which with THREADS is each thread's own processor time; then its peak
// memory in KiB, and the time of day.
#include <dlfcn.h>
#include <hip/hip_runtime.h>
#include <hsa/hsa.h>
#include <time.h>
// Wavescope's ROCTx library brings its hooks along, which the other operations' baselines must be without.
#ifdef WITH_ROCTX
#include <roctracer/roctx.h>
#endif

#include <cstdio>
#include <fstream>
#include <numeric>
#include <string>
#include <thread>
#include <vector>

__global__ void nothing() {}

__global__ void hold(volatile int* is_held) {
  while (*is_held) {
  }
}

static double now(clockid_t clock) {
  timespec time;
  clock_gettime(clock, &time);
  return time.tv_sec * 1e9 + time.tv_nsec;
}

template <typename Operation>
static double repeat(long count, clockid_t clock, Operation operation) {
  for (int i = 0; i < 1000; i++) operation();
  double start = now(clock);
  for (long i = 0; i < count; i++) operation();
  return (now(clock) - start) / count;
}

static hipGraphExec_t ten_kernels() {
  hipStream_t stream;
  hipGraph_t graph;
  hipGraphExec_t replay;
  if (hipStreamCreate(&stream) || hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal)) std::abort();
  for (int i = 0; i < 10; i++) nothing<<<1, 1, 0, stream>>>();
  if (hipStreamEndCapture(stream, &graph) || hipGraphInstantiate(&replay, graph, nullptr, nullptr, 0)) std::abort();
  return replay;
}

static double measure(const std::string& name, long count, clockid_t clock) {
  if (name == "floor")
    return repeat(count, clock, [] { asm volatile("" ::"r"(__builtin_ia32_rdtsc()), "r"(__builtin_ia32_rdtsc())); });
#ifdef WITH_ROCTX
  if (name == "range") return repeat(count, clock, [] { roctxRangePushA("a short name"), roctxRangePop(); });
#endif
  int device;
  if (hipGetDevice(&device)) std::abort();
  if (name == "hip" && std::getenv("DECLINE")) {
    using Callback = int (*)(uint32_t, uint32_t, void*);
    auto set_callback = (void (*)(Callback))dlsym(RTLD_DEFAULT, "hipRegisterTracerCallback");
    if (set_callback) set_callback([](uint32_t, uint32_t, void*) { return -1; });
  }
  if (name == "hip") return repeat(count, clock, [&] { (void)hipGetDevice(&device); });
  uint16_t version;
  if (name == "hsa") return repeat(count, clock, [&] { hsa_system_get_info(HSA_SYSTEM_INFO_VERSION_MAJOR, &version); });
  hipGraphExec_t replay = name == "graph" ? ten_kernels() : nullptr;
  // In batches that the queue has room for, and but for "free-launch" behind a kernel that waits. The virtual GPU is a
  // thread, which otherwise goes to sleep between launches, more often the longer they take, and has to be woken.
  volatile int* is_held;
  if (hipHostMalloc((void**)&is_held, sizeof(int), hipHostMallocCoherent)) std::abort();
  double total = 0;
  for (long batch = -1; batch < count / 200; batch++) {
    *is_held = batch >= 0 && name != "free-launch";
    hold<<<1, 1>>>(is_held);
    double start = now(CLOCK_THREAD_CPUTIME_ID);
    if (replay)
      for (int i = 0; i < 20; i++) (void)hipGraphLaunch(replay, nullptr);
    else
      for (int i = 0; i < 200; i++) nothing<<<1, 1>>>();
    if (batch >= 0) total += now(CLOCK_THREAD_CPUTIME_ID) - start;
    *is_held = 0;
    if (hipDeviceSynchronize()) std::abort();
  }
  return total / count;
}

static long peak_kibibytes() {
  std::ifstream status("/proc/self/status");
  for (std::string word; status >> word && word != "VmHWM:";) {
  }
  long peak = 0;
  status >> peak;
  return peak;
}

int main(int argc, char** argv) {
  std::vector<double> results(argc > 3 ? std::atoi(argv[3]) : 1);
  clockid_t clock = argc > 3 ? CLOCK_THREAD_CPUTIME_ID : CLOCK_MONOTONIC;
  std::vector<std::thread> threads;
  for (double& result : results)
    threads.emplace_back([&, place = &result] { *place = measure(argv[1], std::atol(argv[2]), clock); });
  for (std::thread& thread : threads) thread.join();
  double mean = std::accumulate(results.begin(), results.end(), 0.0) / results.size();
  long peak = peak_kibibytes();
  std::printf("costs %f %ld %f\n", mean, peak, now(CLOCK_REALTIME));
}
