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

void fill(cudaStream_t stream, size_t bytes = 1) { CHECK(cudaMemsetAsync(total + 1, 0, bytes, stream)); }

// The work is done before the wait begins, as in a program whose launches set its pace.
Action add_and_wait(cudaStream_t stream, bool for_device = false) {
  return [=] {
    add(stream);
    usleep(200);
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
    bool is_away = stand_in_restarts ? stand_in_restarts() > before : began > start + 15ms && now() > began + 1800us;
    awaits &= !is_away;
    if (is_away && meanwhile) std::exchange(meanwhile, {})();
  }
  if (meanwhile) meanwhile();
}

// Each round fills on a stream of its own, which may have the handle of the one before.
void streams() {
  cudaStream_t stream = new_stream();
  nvtxNameCudaStreamA(stream, "1");
  for (int round = 1; round <= rounds; round++) {
    step([&] { add(nullptr, round, 50), fill(stream, round); });
    pause_with(add_and_wait(nullptr, round % 2), [&] {
      CHECK(cudaStreamDestroy(stream));
      stream = new_stream();
      nvtxNameCudaStreamA(stream, std::to_string(round + 1).c_str());
    });
  }
}

// Four threads begin to launch as the main one returns from its wait.
void threads() {
  cudaStream_t stream = new_stream();
  auto beside = [](const Action &theirs, const Action &own) {
    std::vector<std::thread> all;
    for (int i = 0; i < 4; i++) all.emplace_back(theirs);
    own();
    for (auto &thread : all) thread.join();
  };
  auto burst = [=] {
    usleep(300 + random() % 3000);
    add(stream, 1, 100);
    CHECK(cudaStreamSynchronize(stream));
  };
  for (int round = 1; round <= rounds; round++) {
    auto share = [=] { add(stream, round, 10); };
    step([&] { beside(share, share); });
    pause_with([&] { usleep(25000), beside(burst, add_and_wait(stream)); });
  }
}

// The second stream is first used in a pause.
void overlapped() {
  cudaStream_t other = new_stream();
  for (int round = 1; round <= rounds; round++) {
    step([&] { add(round == 1 ? nullptr : other, round, 50); });
    pause_with(add_and_wait(other));
  }
}

void gpu_bound() {
  for (int round = 1; round <= rounds; round++) {
    step([&] { add(nullptr, round, 50); });
    pause_with([] { CHECK(try_launch(spin, nullptr, 250000000) | cudaDeviceSynchronize()); });
  }
  exit(0);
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

// A capture begins late in a pause, and the first waits come during it.
void captures() {
  cudaStream_t stream = new_stream(), other = new_stream();
  step([&] { add(stream, 1, 50); });
  for (int i = 0; i < 300; i++) fill(other), usleep(1000);
  cudaGraph_t graph;
  CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeRelaxed));
  fill(stream);
  pause_with([&] { CHECK(usleep(200) | cudaStreamSynchronize(other)); });
  CHECK(cudaStreamEndCapture(stream, &graph));
}

// A kernel runs through each pause. There are more streams than a GPU has queues.
void resident() {
  std::vector<cudaStream_t> streams(40);
  for (auto &stream : streams) stream = new_stream();
  CHECK(try_launch(spin, streams[0], 0));
  add(streams[0]);
  CHECK(cudaDeviceSynchronize());
  cudaStream_t busy = new_stream();
  CHECK(try_launch(spin, busy, (stand_in_restarts ? 1000 : 3) * 1000000000ull));
  for (int round = 1; round <= rounds; round++) {
    step([&] { add(streams[0], round, 50); });
    auto start = now();
    pause_with([&] {
      for (cudaStream_t stream : streams) {
        fill(stream), usleep(200);
        CHECK(cudaStreamSynchronize(stream));
      }
    });
    CHECK(!stand_in_restarts && now() > start + 2s);
  }
  exit(0);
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
      {"streams", streams}, {"threads", threads},   {"overlapped", overlapped}, {"gpu_bound", gpu_bound},
      {"graphs", graphs},   {"captures", captures}, {"resident", resident},     {"ends", ends}};
  rounds = atoi(argv[2]), restarts = argc > 3 ? atoi(argv[3]) : 0;
  CHECK(cudaMalloc(reinterpret_cast<void **>(&total), 4096));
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
