// rocRAND's generators give the same bits on the device as on the host.
#define FQUALIFIERS __forceinline__ __host__ __device__
#include <hip/hip_runtime.h>
#include <rocrand/rocrand_kernel.h>

#include "scenarios.h"

// The last wave is not full.
constexpr int STREAMS = 200, DRAWS = 50;

// Each stream skips to a subsequence and an offset of its own, which is most of the work.
template <class State> __host__ __device__ void draw(int stream, unsigned long long* values) {
  State state;
  rocrand_init(0x0123456789abcdefull, stream * 7919ull, stream * 1'000'003ull, &state);
  for (int i = 0; i < DRAWS; i++) values[i] = rocrand(&state);
}

template <class State> __global__ void draw_all(unsigned long long* values) {
  int stream = blockIdx.x * blockDim.x + threadIdx.x;
  if (stream < STREAMS) draw<State>(stream, values + stream * DRAWS);
}

static int generators, equal, different;

template <class State> static void compare(const char* name) {
  unsigned long long *device, host[DRAWS];
  OK(hipHostMalloc(&device, STREAMS * sizeof host));
  draw_all<State><<<(STREAMS + 127) / 128, 128>>>(device);
  OK(hipDeviceSynchronize());
  for (int stream = 0; stream < STREAMS; stream++) {
    draw<State>(stream, host);
    for (int i = 0; i < DRAWS; i++) {
      if (host[i] == device[stream * DRAWS + i]) equal++;
      else if (different++ < 10) std::printf("%s differs in stream %d, draw %d\n", name, stream, i);
    }
  }
  generators++;
}

#define COMPARE(name) compare<rocrand_state_##name>(#name)

int main() {
  COMPARE(xorwow);
  COMPARE(mrg31k3p);
  COMPARE(mrg32k3a);
  COMPARE(philox4x32_10);
  COMPARE(threefry2x32_20);
  COMPARE(threefry2x64_20);
  COMPARE(threefry4x32_20);
  COMPARE(threefry4x64_20);
  std::printf("%d generators, %d equal, %d different\n", generators, equal, different);
}
