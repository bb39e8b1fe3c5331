// usage: workloads launch|graph|nvtx
//
// For each number on standard input, does the workload that many times, waits for the GPU, and
// prints "took NANOSECONDS".

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <nvtx3/nvToolsExt.h>
#include <string>

__global__ void idle() {}
__global__ void count(unsigned *counters) { counters[blockIdx.x * blockDim.x + threadIdx.x] += 1; }

namespace {

void must(cudaError_t status) {
  if (status != cudaSuccess) fprintf(stderr, "%s\n", cudaGetErrorString(status)), exit(1);
}

// A chain of 100 small kernels. Each has its own memory, since some addresses are quicker than others.
cudaGraphExec_t chain(cudaStream_t stream) {
  unsigned *counters;
  cudaGraph_t graph;
  cudaGraphExec_t executable;
  must(cudaMalloc(&counters, 100 * 1024 * sizeof *counters));
  must(cudaStreamBeginCapture(stream, cudaStreamCaptureModeThreadLocal));
  for (int node = 0; node < 100; node++) count<<<4, 256, 0, stream>>>(counters + 1024 * node);
  must(cudaStreamEndCapture(stream, &graph));
  must(cudaGraphInstantiate(&executable, graph, 0));
  return executable;
}

template <typename Once>
void answer(cudaStream_t stream, Once once) {
  for (int times; scanf("%d", &times) == 1;) {
    auto start = std::chrono::steady_clock::now();
    for (int turn = 0; turn < times; turn++) once(turn);
    must(cudaStreamSynchronize(stream));
    std::chrono::nanoseconds took = std::chrono::steady_clock::now() - start;
    must(cudaGetLastError());
    printf("took %lld\n", static_cast<long long>(took.count()));
    fflush(stdout);
  }
}

}  // namespace

extern "C" void serve(const char *name) {
  const std::string workload = name;
  cudaStream_t stream;
  must(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  if (workload == "launch") {
    answer(stream, [=](int) { idle<<<1, 1, 0, stream>>>(); });
  } else if (workload == "graph") {
    answer(stream, [stream, graph = chain(stream)](int) { must(cudaGraphLaunch(graph, stream)); });
  } else {
    const char *phases[] = {"load_batch", "forward", "backward", "optimizer_step"};
    answer(stream, [&](int turn) { nvtxRangePushA(phases[turn % 4]), nvtxRangePop(); });
  }
}

int main(int, char **argv) { serve(argv[1]); }
