// usage: pauses NAME ROUNDS [RESTARTS]
//
// Each round is a range "step" and then a pause, in which Wavescope may restart CUPTI. On the
// stand-in, which may be overloaded, a pause lasts until it has, for the first RESTARTS of them.

#include <atomic>
#include <chrono>
#include <functional>
#include <map>
#include <nvtx3/nvToolsExt.h>
#include <nvtx3/nvToolsExtCudaRt.h>
#include <string>
#include <sys/wait.h>
#include <thread>
#include <unistd.h>
#include <utility>
#include <vector>

#include "launch.h"
#include "spin.h"

extern "C" __attribute__((weak)) int stand_in_restarts();

__global__ void add_one(uint64_t total) {
#ifdef __CUDA_ARCH__
  if (blockIdx.x == 0) atomicAdd(reinterpret_cast<int *>(total), 1);
#endif
}

namespace {

using namespace std::chrono_literals;
using Action = std::function<void()>;

int rounds, restarts;
int *total;
std::atomic<int> added;

auto now() { return std::chrono::steady_clock::now(); }

void add(cudaStream_t stream, unsigned blocks = 1, int times = 1) {
  for (int i = 0; i < times; i++) CHECK(try_launch(add_one, stream, reinterpret_cast<uint64_t>(total), blocks));
  added += times;
}

void step(const Action &work) { nvtxRangePushA("step"), work(), nvtxRangePop(); }

Action add_and_wait(cudaStream_t &stream, bool for_device = false) {
  return [&stream, for_device] {
    add(stream);
    CHECK(for_device ? cudaDeviceSynchronize() : cudaStreamSynchronize(stream));
  };
}

// Does `turn` again and again, and `meanwhile` once: if it can, while CUPTI is away. On a GPU a
// slow turn is the only sign of that.
void pause_with(const Action &turn, Action meanwhile = {}) {
  int before = stand_in_restarts ? stand_in_restarts() : 0;
  bool awaits = stand_in_restarts && restarts-- > 0;
  for (auto start = now(); now() < start + (awaits ? 30s : 300ms);) {
    auto began = now();
    turn();
    bool is_away = stand_in_restarts ? stand_in_restarts() > before : began > start + 15ms && now() > began + 1500us;
    awaits &= !is_away;
    if (is_away && meanwhile) std::exchange(meanwhile, {})();
  }
  if (meanwhile) meanwhile();
}

// Each round has a stream of its own, which may have the handle of the one before.
void streams() {
  cudaStream_t stream = new_stream();
  nvtxNameCudaStreamA(stream, "1");
  for (int round = 1; round <= rounds; round++) {
    step([&] { add(stream, round, 50); });
    pause_with(add_and_wait(stream, round % 2), [&] {
      CHECK(cudaStreamDestroy(stream));
      stream = new_stream();
      nvtxNameCudaStreamA(stream, std::to_string(round + 1).c_str());
    });
  }
}

// Four threads begin to launch as the main one returns from its wait.
void threads() {
  cudaStream_t stream = new_stream(), others[] = {new_stream(), new_stream(), new_stream(), new_stream()};
  auto on_all = [&](const std::function<void(cudaStream_t)> &work, const Action &own) {
    std::vector<std::thread> all;
    for (cudaStream_t other : others) all.emplace_back(work, other);
    own();
    for (auto &thread : all) thread.join();
  };
  for (int round = 1; round <= rounds; round++) {
    step([&] { on_all([&](cudaStream_t other) { add(other, round, 10); }, [&] { add(stream, round, 10); }); });
    auto burst = [](cudaStream_t other) {
      usleep(random() % 3000);
      add(other, 1, 100);
      CHECK(cudaStreamSynchronize(other));
    };
    pause_with([&] { usleep(25000), on_all(burst, add_and_wait(stream)); });
  }
}

// The graph is captured in the second pause.
void graphs() {
  cudaStream_t stream = new_stream();
  cudaGraphExec_t executable = nullptr;
  auto capture = [&] {
    cudaGraph_t graph;
    CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    for (int node = 0; node < 10; node++) add(stream, 100), added--, usleep(3000);
    CHECK(cudaStreamEndCapture(stream, &graph));
    CHECK(cudaGraphInstantiate(&executable, graph, 0));
  };
  for (int round = 1; round <= rounds; round++) {
    step([&] {
      if (!executable) return add(stream, round, 50);
      for (int i = 0; i < 5; i++, added += 10) CHECK(cudaGraphLaunch(executable, stream));
    });
    pause_with(add_and_wait(stream), round == 2 ? Action(capture) : Action());
  }
}

// A kernel runs through each pause. There are more streams than a GPU has queues.
void resident() {
  std::vector<cudaStream_t> streams(40);
  for (auto &stream : streams) stream = new_stream();
  CHECK(try_launch(spin, streams[0], 0));
  add(streams[0]);
  CHECK(cudaDeviceSynchronize());
  cudaStream_t busy = new_stream();
  CHECK(try_launch(spin, busy, (rounds + 3) * 1000000000ull));
  for (int round = 1; round <= rounds; round++) {
    step([&] { add(streams[0], round, 50); });
    auto start = now();
    pause_with([&] {
      for (auto &stream : streams) add_and_wait(stream)();
    });
    CHECK(!stand_in_restarts && now() > start + 2s);
  }
}

// The last pause ends the program, after a fork.
void ends() {
  cudaStream_t stream = new_stream();
  step([&] { add(stream, 1, 50); });
  pause_with(add_and_wait(stream), [] {
    pid_t child = fork();
    if (child == 0) nvtxMarkA("child"), _exit(0);
    int status;
    waitpid(child, &status, 0);
    exit(status);
  });
}

}  // namespace

int main(int argc, char **argv) {
  const std::map<std::string, void (*)()> scenarios = {
      {"streams", streams}, {"threads", threads}, {"graphs", graphs}, {"resident", resident}, {"ends", ends}};
  rounds = atoi(argv[2]), restarts = argc > 3 ? atoi(argv[3]) : 0;
  CHECK(cudaMalloc(reinterpret_cast<void **>(&total), sizeof *total));
  CHECK(cudaMemsetAsync(total, 0, sizeof *total, nullptr));
  CHECK(cudaDeviceSynchronize());
  scenarios.at(argv[1])();
#ifdef __CUDACC__
  int counted;
  CHECK(cudaDeviceSynchronize());
  CHECK(cudaMemcpy(&counted, total, sizeof counted, cudaMemcpyDefault));
  CHECK(counted != added);
#endif
}
