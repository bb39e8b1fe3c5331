// usage: scenarios NAME [MILLISECONDS]

#include <atomic>
#include <chrono>
#include <csignal>
#include <map>
#include <nvtx3/nvToolsExt.h>
#include <nvtx3/nvToolsExtCudaRt.h>
#include <string>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <thread>
#include <unistd.h>
#include <vector>

#include "endings.h"
#include "launch.h"
#include "server.h"
#include "spin.h"

extern "C" cudaError_t cudaProfilerStart();
extern "C" cudaError_t cudaProfilerStop();

__global__ void first(uint64_t) {}
__global__ void second(uint64_t) {}

namespace shapes {
template <typename T, int N>
__global__ void shaped(uint64_t) {}
}  // namespace shapes

__global__ void stray(uint64_t address) {
#ifdef __CUDA_ARCH__
  *reinterpret_cast<volatile int *>(address) = 1;
#endif
}

namespace {

constexpr uint64_t MILLISECOND = 1000000;
constexpr size_t MIB = 1 << 20;

// How long to wait for what was done to reach the collector.
int patience_ms;

void idle(int milliseconds) { usleep(milliseconds * 1000); }

void *on_device(size_t bytes) {
  void *memory;
  CHECK(cudaMalloc(&memory, bytes));
  return memory;
}

void copy(void *to, const void *from, size_t bytes, cudaStream_t stream) {
  CHECK(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, stream));
}

// Five nodes: `first`, `second`, `first` again, a copy and a fill.
cudaGraphExec_t capture(cudaStream_t stream, int lasting_ms = 0) {
  void *from = on_device(MIB), *to = on_device(MIB);
  cudaGraph_t graph;
  cudaGraphExec_t executable;
  CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  for (Kernel *kernel : {first, second, first}) launch(kernel, stream);
  idle(lasting_ms);
  copy(to, from, MIB, stream);
  CHECK(cudaMemsetAsync(from, 1, 4096, stream));
  CHECK(cudaStreamEndCapture(stream, &graph));
  CHECK(cudaGraphInstantiate(&executable, graph, 0));
  return executable;
}

void replay(cudaGraphExec_t graph, cudaStream_t stream, int times) {
  for (int i = 0; i < times; i++) CHECK(cudaGraphLaunch(graph, stream));
}

void everything() {
  nvtxRangePushA("start-up");
  void *device = on_device(64 * MIB), *other = on_device(3 * MIB), *pinned;
  CHECK(cudaMallocHost(&pinned, 64 * MIB));
  std::vector<char> pageable(64 * MIB);
  cudaStream_t stream = new_stream();
  nvtxNameCudaStreamA(stream, "work");
  nvtxRangePop();

  for (size_t bytes : {size_t{4}, size_t{4096}, 64 * MIB})
    for (void *host : {static_cast<void *>(pageable.data()), pinned}) {
      copy(device, host, bytes, stream);
      copy(host, device, bytes, stream);
    }
  copy(other, device, 3 * MIB, stream);
  CHECK(cudaMemsetAsync(device, 7, 1000, stream));
  CHECK(try_launch(shapes::shaped<float, 3>, stream, 0, {8, 3, 2}, {64, 2, 1}, 512));
  CHECK(try_launch(first, stream, 0, 1, 2048) == cudaSuccess);
  CHECK(try_launch(spin, stream, 20 * MILLISECOND));
  CHECK(cudaStreamSynchronize(stream));
  launch(second, nullptr);
  int index;
  CHECK(cudaGetDevice(&index));
  CHECK(cudaDeviceSynchronize());
  CHECK(cudaFree(device));
  CHECK(cudaFreeHost(pinned));
}

// The shape of a kernel and the size of a copy tell which thread made it, and in which turn.
void threads() {
  void *from = on_device(MIB), *to = on_device(MIB);
  std::vector<std::thread> all;
  for (unsigned worker = 1; worker <= 8; worker++)
    all.emplace_back([=] {
      nvtxNameOsThreadA(syscall(SYS_gettid), std::to_string(worker).c_str());
      cudaStream_t stream = new_stream();
      for (unsigned turn = 1; turn <= 1000; turn++) {
        CHECK(try_launch(first, stream, 0, {worker, turn}));
        copy(to, from, worker * 10000 + turn, stream);
      }
      CHECK(cudaStreamSynchronize(stream));
    });
  for (auto &thread : all) thread.join();
}

// The capture lasts long enough for Wavescope's thread to flush during it.
void graph() {
  cudaStream_t stream = new_stream();
  CHECK(try_launch(spin, stream, MILLISECOND));
  nvtxRangePushA("capture");
  cudaGraphExec_t graph = capture(stream, 600);
  nvtxRangePop();
  nvtxRangePushA("replay");
  replay(graph, stream, 40);
  nvtxRangePop();
  CHECK(cudaStreamSynchronize(stream));
}

void late_start() {
  cudaStream_t stream = new_stream();
  cudaGraphExec_t graph = capture(stream);
  replay(graph, stream, 3);
  CHECK(cudaStreamSynchronize(stream));
  CHECK(cudaProfilerStart());
  replay(graph, stream, 10);
  CHECK(cudaStreamSynchronize(stream));
}

// Nothing waits for the GPU, so work of one window still runs in the next.
void windows() {
  cudaStream_t stream = new_stream();
  CHECK(cudaProfilerStart());
  CHECK(cudaProfilerStop());
  for (unsigned window = 1; window <= 20; window++) {
    launch(second, stream, 7);
    CHECK(cudaProfilerStart());
    for (int i = 0; i < 50; i++) CHECK(try_launch(spin, stream, 20000, window));
    CHECK(cudaProfilerStop());
  }
  launch(second, stream, 7);
  CHECK(cudaStreamSynchronize(stream));
}

void server() {
  serve([](int round) {
    static cudaStream_t stream = new_stream();
    for (int i = 0; i < 50; i++) CHECK(try_launch(second, stream, 0, round));
    CHECK(cudaStreamSynchronize(stream));
  });
}

// Launches and waits without a pause, for two seconds.
void restless() {
  cudaStream_t stream = new_stream();
  auto end = std::chrono::steady_clock::now() + std::chrono::seconds(2);
  while (std::chrono::steady_clock::now() < end) {
    CHECK(try_launch(spin, stream, 1000000));
    launch(second, stream, 100);
    CHECK(cudaStreamSynchronize(stream));
  }
}

// The kernels end after their ranges.
void phases() {
  cudaStream_t stream = new_stream();
  CHECK(try_launch(spin, stream, 100000000));
  for (int count : {30, 70}) {
    nvtxRangePushA(count == 30 ? "warmup" : "step");
    launch(second, stream, count);
    nvtxRangePop();
  }
  CHECK(cudaStreamSynchronize(stream));
}

// Work that runs many flushes after its launch.
void backlog() {
  cudaStream_t stream = new_stream();
  cudaGraphExec_t graph = capture(stream);
  void *memory = on_device(MIB);
  launch(second, stream);
  CHECK(try_launch(spin, stream, 1500 * MILLISECOND));
  replay(graph, stream, 5);
  CHECK(cudaMemsetAsync(memory, 0, MIB, stream));
  launch(second, stream, 9);
  CHECK(cudaStreamSynchronize(stream));
}

void killed_when_idle() {
  launch(first, new_stream(), 50000);
  CHECK(cudaDeviceSynchronize());
  idle(patience_ms);
  raise(SIGKILL);
}

// ENDING names a way of `endings.h`.
void ended_in_mid_stream() {
  cudaStream_t stream = new_stream();
  launch(second, stream);
  std::thread([] {
    idle(2 * patience_ms);
    end_by(getenv("ENDING"));
  }).detach();
  for (;;) CHECK(try_launch(spin, stream, MILLISECOND) | cudaStreamSynchronize(stream));
}

void left_hanging() {
  cudaStream_t stream = new_stream();
  CHECK(try_launch(spin, stream, 0));
  launch(first, stream, 99);
  CHECK(try_launch(spin, stream, 10 * patience_ms * MILLISECOND));
}

void killed_hanging() {
  left_hanging();
  idle(patience_ms);
  raise(SIGKILL);
}

void killed_waiting() {
  left_hanging();
  nvtxRangePushA("step");
  std::thread([] { idle(patience_ms), raise(SIGKILL); }).detach();
  CHECK(cudaDeviceSynchronize());
}

void faults() {
  cudaStream_t stream = new_stream();
  launch(first, stream, 100);
  CHECK(cudaStreamSynchronize(stream));
  // A fault takes with it the times that CUPTI has yet to fetch from the GPU.
  idle(1000);
  CHECK(try_launch(stray, stream, 0x123456000));
  CHECK(cudaStreamSynchronize(stream));
}

void forks() {
  cudaStream_t stream = new_stream();
  std::thread launcher([=] { launch(first, stream, 5000); });
  for (int i = 0; i < 4; i++) {
    pid_t child = fork();
    if (child == 0) {
      nvtxMarkA("child");
      if (i % 2) raise(SIGTERM);
      exit(0);
    }
    int status;
    waitpid(child, &status, 0);
    CHECK(status != (i % 2 ? SIGTERM : 0));
  }
  launcher.join();
  CHECK(cudaStreamSynchronize(stream));
}

// One record of each kind, for the saved buffers.
void sampler() {
  everything();
  cudaStream_t stream = new_stream();
  replay(capture(stream), stream, 3);
  CHECK(cudaStreamSynchronize(stream));
}

void nothing() { CHECK(cudaFree(nullptr)); }

}  // namespace

int main(int argc, char **argv) {
#define SCENARIO(name) {#name, name}
  const std::map<std::string, void (*)()> scenarios = {
      SCENARIO(everything),       SCENARIO(threads),
      SCENARIO(graph),            SCENARIO(late_start),
      SCENARIO(windows),          SCENARIO(backlog),
      SCENARIO(killed_when_idle), SCENARIO(ended_in_mid_stream),
      SCENARIO(left_hanging),     SCENARIO(killed_hanging),
      SCENARIO(forks),            SCENARIO(sampler),
      SCENARIO(server),           SCENARIO(phases),
      SCENARIO(restless),
      SCENARIO(killed_waiting),   SCENARIO(faults),
      SCENARIO(nothing)};
  patience_ms = argc > 2 ? atoi(argv[2]) : 0;
  scenarios.at(argv[1])();
  puts("passed");
}
