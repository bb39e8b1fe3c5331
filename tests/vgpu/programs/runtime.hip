// What HIP asks of a driver and a device. Each scenario checks its own results.
#include <hip/hip_runtime.h>

#include <hip/hip_cooperative_groups.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <numeric>
#include <set>
#include <thread>
#include <vector>

#include "scenarios.h"

using Ints = std::vector<int>;

static Ints ramp(size_t count, int first = 0) {
  Ints values(count);
  std::iota(values.begin(), values.end(), first);
  return values;
}

// An array in the current device's memory.
struct Buffer {
  int* data;
  size_t count;
  explicit Buffer(const Ints& values) : count(values.size()) {
    OK(hipMalloc(&data, bytes()));
    OK(hipMemcpy(data, values.data(), bytes(), hipMemcpyHostToDevice));
  }
  ~Buffer() { OK(hipFree(data)); }
  size_t bytes() const { return count * sizeof(int); }
  Ints read() const {
    Ints values(count);
    OK(hipMemcpy(values.data(), data, bytes(), hipMemcpyDeviceToHost));
    return values;
  }
};

__global__ void add(int* data, size_t count, int amount) {
  size_t i = blockIdx.x * size_t(blockDim.x) + threadIdx.x;
  if (i < count) data[i] += amount;
}

static void launch_add(int* data, size_t count, int amount, hipStream_t stream = nullptr) {
  add<<<(count + 255) / 256, 256, 0, stream>>>(data, count, amount);
}

static hipStream_t new_stream() {
  hipStream_t stream;
  OK(hipStreamCreateWithFlags(&stream, hipStreamNonBlocking));
  return stream;
}

static int device_count() {
  int count;
  OK(hipGetDeviceCount(&count));
  return count;
}

static void describe() {
  for (int i = 0; i < device_count(); i++) {
    hipDeviceProp_t device;
    OK(hipGetDeviceProperties(&device, i));
    std::printf("%.6s bus %x, %d units, %zu GiB\n", device.gcnArchName, device.pciBusID,
                device.multiProcessorCount, device.totalGlobalMem >> 30);
  }
}

// Reads HW_ID's engine and unit, and XCC_ID. An operand is (width - 1, first bit, register).
__global__ void locate(int* places) {
  places[blockIdx.x] = __builtin_amdgcn_s_getreg(7 << 11 | 8 << 6 | 4);
#ifdef __gfx942__
  places[blockIdx.x] |= __builtin_amdgcn_s_getreg(3 << 11 | 20) << 8;
#endif
}

static void placement() {
  Buffer places{Ints(1000)};
  locate<<<places.count, 1>>>(places.data);
  std::set<int> units, dies;
  for (int place : places.read()) units.insert(place), dies.insert(place >> 8);
  std::printf("ran on %zu units of %zu dies\n", units.size(), dies.size());
}

__global__ void read_clock(long long* ticks) { *ticks = __builtin_amdgcn_s_memrealtime(); }

// Prints bounds on the ticks that the device counts in one of the host's seconds.
static void clock_rate() {
  long long* ticks;
  OK(hipHostMalloc(&ticks, 2 * sizeof *ticks));
  std::chrono::steady_clock::time_point before[2], after[2];
  for (int i : {0, 0, 1}) {
    usleep(i * 300'000);
    before[i] = std::chrono::steady_clock::now();
    read_clock<<<1, 1>>>(ticks + i);
    OK(hipDeviceSynchronize());
    after[i] = std::chrono::steady_clock::now();
  }
  std::chrono::duration<double> longest = after[1] - before[0], shortest = before[1] - after[0];
  double count = ticks[1] - ticks[0];
  std::printf("%.0f %.0f\n", count / longest.count(), count / shortest.count());
}

static void kernels() {
  Buffer buffer(ramp(100'000));
  for (int i = 0; i < 10; i++) launch_add(buffer.data, buffer.count, 3);
  REQUIRE(buffer.read() == ramp(100'000, 30));
}

// The sizes cross the points at which HIP changes from staging to pinning, and splits a copy.
static void copies() {
  for (size_t count : {1, 1000, 300'001, 10'000'003}) {
    Buffer from(ramp(count, 5));
    REQUIRE(from.read() == ramp(count, 5));
    if (count > 1'000'000) continue;
    Buffer to{Ints(count)};
    OK(hipMemcpy(to.data, from.data, from.bytes(), hipMemcpyDeviceToDevice));
    OK(hipMemset(from.data, 1, from.bytes()));
    REQUIRE(to.read() == ramp(count, 5) && from.read() == Ints(count, 0x01010101));
  }
}

static void rectangles() {
  const size_t host_pitch = 512, device_pitch = 256, height = 40;
  char* host;
  OK(hipHostMalloc(&host, host_pitch * height));
  for (size_t i = 0; i < host_pitch * height; i++) host[i] = i % 127;
  // The copy engine moves these as elements of 1, 4 and 16 bytes.
  for (size_t width : {101, 100, 96}) {
    Buffer buffer{Ints(device_pitch * height / sizeof(int))};
    OK(hipMemcpy2D(buffer.data + 4, device_pitch, host + 48, host_pitch, width, height,
                   hipMemcpyHostToDevice));
    Ints result = buffer.read();
    for (size_t y = 0; y < height; y++)
      for (size_t x = 0; x < device_pitch; x++) {
        char expected = x >= 16 && x < 16 + width ? host[y * host_pitch + x + 32] : 0;
        REQUIRE(((char*)result.data())[y * device_pitch + x] == expected);
      }
  }
  OK(hipHostFree(host));
}

static void host_memory() {
  const size_t count = 5000, bytes = count * sizeof(int);
  auto check = [&](int* host, int* device) {
    std::iota(host, host + count, 0);
    launch_add(device, count, 7);
    OK(hipDeviceSynchronize());
    REQUIRE(Ints(host, host + count) == ramp(count, 7));
  };
  int *pinned, *managed, *alias;
  OK(hipHostMalloc(&pinned, bytes));
  check(pinned, pinned);
  OK(hipHostFree(pinned));
  OK(hipMallocManaged(&managed, bytes));
  check(managed, managed);
  OK(hipFree(managed));
  Ints own(count);
  OK(hipHostRegister(own.data(), bytes, hipHostRegisterMapped));
  OK(hipHostGetDevicePointer((void**)&alias, own.data(), 0));
  REQUIRE(alias != own.data());
  check(own.data(), alias);
  check(own.data(), own.data());
  OK(hipHostUnregister(own.data()));
}

static void out_of_memory() {
  void *first, *second;
  const size_t bytes = size_t(40) << 30;
  OK(hipMalloc(&first, bytes));
  REQUIRE(hipMalloc(&second, bytes) == hipErrorOutOfMemory);
  OK(hipFree(first));
  OK(hipMalloc(&second, bytes));
  OK(hipFree(second));
}

static void peers() {
  for (int from = 0; from < device_count(); from++) {
    int to = (from + 1) % device_count();
    OK(hipSetDevice(from));
    Buffer source(ramp(70'000, from));
    OK(hipSetDevice(to));
    Buffer target{Ints(source.count)};
    OK(hipMemcpyPeer(target.data, to, source.data, from, source.bytes()));
    REQUIRE(target.read() == ramp(source.count, from));
    OK(hipDeviceEnablePeerAccess(from, 0));
    launch_add(source.data, source.count, 100);
    OK(hipDeviceSynchronize());
    REQUIRE(source.read() == ramp(source.count, from + 100));
  }
}

static void graphs() {
  Buffer buffer(ramp(1000));
  hipStream_t stream = new_stream();
  hipGraph_t graph;
  hipGraphExec_t executable;
  OK(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
  for (int amount : {1, 10, 100}) launch_add(buffer.data, buffer.count, amount, stream);
  OK(hipStreamEndCapture(stream, &graph));
  OK(hipGraphInstantiate(&executable, graph, nullptr, nullptr, 0));
  for (int i = 0; i < 4; i++) OK(hipGraphLaunch(executable, stream));
  OK(hipStreamSynchronize(stream));
  REQUIRE(buffer.read() == ramp(1000, 444));
}

// With a recent driver, HIP reserves an address for a graph's memory and maps it at each launch.
static void graph_memory() {
  hipStream_t stream = new_stream();
  hipGraph_t graph;
  hipGraphExec_t executable;
  int *data, *result;
  OK(hipHostMalloc(&result, sizeof(int)));
  OK(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
  OK(hipMallocAsync((void**)&data, 1 << 20, stream));
  OK(hipMemsetAsync(data, 0, sizeof(int), stream));
  launch_add(data, 1, 7, stream);
  OK(hipMemcpyAsync(result, data, sizeof(int), hipMemcpyDeviceToHost, stream));
  OK(hipFreeAsync(data, stream));
  OK(hipStreamEndCapture(stream, &graph));
  OK(hipGraphInstantiate(&executable, graph, nullptr, nullptr, 0));
  OK(hipGraphLaunch(executable, stream));
  OK(hipStreamSynchronize(stream));
  REQUIRE(*result == 7);
}

// The same memory appears twice in a range of addresses, and a kernel adds to it through each.
static void mapped_twice() {
  const size_t bytes = 2 << 20, count = bytes / sizeof(int);
  hipMemAllocationProp kind{};
  kind.type = hipMemAllocationTypePinned, kind.location = {hipMemLocationTypeDevice, 0};
  hipMemAccessDesc access{kind.location, hipMemAccessFlagsProtReadWrite};
  hipMemGenericAllocationHandle_t memory;
  int *range, result;
  OK(hipMemCreate(&memory, bytes, &kind, 0));
  OK(hipMemAddressReserve((void**)&range, 2 * bytes, 0, nullptr, 0));
  for (int* half : {range, range + count}) {
    OK(hipMemMap(half, bytes, 0, memory, 0));
    OK(hipMemSetAccess(half, bytes, &access, 1));
    launch_add(half, 1, 21);
  }
  OK(hipMemcpy(&result, range, sizeof result, hipMemcpyDeviceToHost));
  REQUIRE(result == 42);
  for (int* half : {range, range + count}) OK(hipMemUnmap(half, bytes));
  OK(hipMemRelease(memory));
  OK(hipMemAddressFree(range, 2 * bytes));
}

// Each round moves every value one workgroup to the left, so all must be resident at once.
__global__ void rotate(int* data, int rounds) {
  cooperative_groups::grid_group grid = cooperative_groups::this_grid();
  unsigned i = blockIdx.x * blockDim.x + threadIdx.x, count = gridDim.x * blockDim.x;
  for (int round = 0; round < rounds; round++) {
    int value = data[(i + blockDim.x) % count];
    grid.sync();
    data[i] = value;
    grid.sync();
  }
}

static void cooperative() {
  int blocks = 30, threads = 128, rounds = 3;
  Buffer buffer(ramp(blocks * threads));
  void* arguments[] = {&buffer.data, &rounds};
  OK(hipLaunchCooperativeKernel((void*)rotate, blocks, threads, arguments, 0, nullptr));
  OK(hipDeviceSynchronize());
  Ints result = buffer.read();
  for (int i = 0; i < blocks * threads; i++) REQUIRE(result[i] == (i + rounds * threads) % (blocks * threads));
}

template <int Words>
__global__ void through_scratch(int* data) {
  volatile int local[Words];
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  for (int k = 0; k < Words; k++) local[k] = k + i;
  data[i] = local[data[i] % Words];
}

// The runtime keeps a small scratch allocation, and takes a large one back after each kernel.
static void scratch() {
  for (auto kernel : {through_scratch<16>, through_scratch<1024>, through_scratch<1024>, through_scratch<32>}) {
    Buffer buffer(Ints(256, 9));
    kernel<<<2, 128>>>(buffer.data);
    REQUIRE(buffer.read() == ramp(256, 9));
  }
}

__global__ void greet(int number) {
  if (threadIdx.x == 2) printf("thread %d has %d and %.1f\n", int(threadIdx.x), number, 2.5);
}

static void device_printf() {
  greet<<<1, 4>>>(42);
  OK(hipDeviceSynchronize());
}

// Two streams take turns, ordered by events alone, and the packets wrap around their rings.
static void streams() {
  Buffer buffer(ramp(64));
  hipStream_t streams[] = {new_stream(), new_stream()};
  hipEvent_t start, turn;
  OK(hipEventCreate(&start));
  OK(hipEventCreate(&turn));
  OK(hipEventRecord(start, streams[0]));
  for (int i = 0; i < 200; i++) {
    for (int k = 0; k < 200; k++) launch_add(buffer.data, buffer.count, 1, streams[i % 2]);
    OK(hipEventRecord(turn, streams[i % 2]));
    OK(hipStreamWaitEvent(streams[1 - i % 2], turn, 0));
  }
  OK(hipEventSynchronize(turn));
  float milliseconds;
  OK(hipEventElapsedTime(&milliseconds, start, turn));
  REQUIRE(milliseconds > 0 && buffer.read() == ramp(64, 40'000));
}

// Waits for each of its turns, with no s_sleep to give the wait away.
__global__ void volley(volatile int* ball, int first, int end) {
  for (int turn = first; turn < end; turn += 2) {
    while (*ball != turn) {}
    *ball = turn + 1;
  }
}

static void two_queues() {
  Buffer ball(Ints{0});
  for (int first : {0, 1}) volley<<<1, 1, 0, new_stream()>>>(ball.data, first, 20);
  OK(hipDeviceSynchronize());
  REQUIRE(ball.read() == Ints{20});
}

// While a kernel waits for it, the host allocates, copies and runs another kernel.
static void kernel_waits_for_host() {
  volatile int* ball;
  OK(hipHostMalloc((void**)&ball, sizeof(int), hipHostMallocCoherent));
  *ball = 0;
  hipStream_t waiting = new_stream(), other = new_stream();
  volley<<<1, 1, 0, waiting>>>(ball, 0, 3);
  while (*ball != 1) std::this_thread::yield();
  int *data, result;
  OK(hipMalloc(&data, 8 << 20));
  OK(hipMemsetAsync(data, 0, sizeof(int), other));
  launch_add(data, 1, 5, other);
  OK(hipMemcpyAsync(&result, data, sizeof(int), hipMemcpyDeviceToHost, other));
  OK(hipStreamSynchronize(other));
  REQUIRE(result == 5 && hipStreamQuery(waiting) == hipErrorNotReady);
  *ball = 2;
  OK(hipStreamSynchronize(waiting));
  REQUIRE(*ball == 3);
}

__global__ void wait_for_all(int* arrived) {
  atomicAdd(arrived, 1);
  while (*(volatile int*)arrived != gridDim.x) {}
}

static void workgroups_wait_for_each_other() {
  Buffer arrived(Ints{0});
  wait_for_all<<<12, 1>>>(arrived.data);
  REQUIRE(arrived.read() == Ints{12});
}

static void forks() {
  Buffer buffer(ramp(100'000));
  launch_add(buffer.data, buffer.count, 1);
  int status;
  if (fork() == 0) execl("/bin/sh", "sh", "-c", "test -c /dev/kfd && exit 7", nullptr), _exit(1);
  REQUIRE(wait(&status) > 0 && WEXITSTATUS(status) == 7);
  REQUIRE(buffer.read() == ramp(100'000, 1));
}

// The scenarios from here on never pass.

static void bad_address() {
  launch_add((int*)0x123456000, 1, 1);
  OK(hipDeviceSynchronize());
}

static void use_after_free() {
  int* stale = Buffer(Ints(32 << 20)).data;
  launch_add(stale, 1, 1);
  OK(hipDeviceSynchronize());
}

static void peer_without_access() {
  Buffer buffer(ramp(10));
  OK(hipSetDevice(1));
  launch_add(buffer.data, buffer.count, 1);
  OK(hipDeviceSynchronize());
}

// A scalar instruction whose opcode no architecture defines.
extern "C" __global__ void illegal() { asm volatile(".long 0xbe80fe00"); }

static void illegal_instruction() {
  illegal<<<1, 1>>>();
  OK(hipDeviceSynchronize());
}

extern "C" __global__ void trapping() { __builtin_trap(); }

static void trap() {
  trapping<<<1, 1>>>();
  OK(hipDeviceSynchronize());
}

int main(int argc, char** argv) {
  return run_scenarios(
      argc, argv,
      {SCENARIO(describe), SCENARIO(placement), SCENARIO(clock_rate),
       SCENARIO(kernels), SCENARIO(copies), SCENARIO(rectangles),
       SCENARIO(host_memory), SCENARIO(out_of_memory), SCENARIO(peers), SCENARIO(graphs),
       SCENARIO(cooperative), SCENARIO(scratch), SCENARIO(device_printf), SCENARIO(streams),
       SCENARIO(two_queues), SCENARIO(kernel_waits_for_host),
       SCENARIO(workgroups_wait_for_each_other), SCENARIO(forks), SCENARIO(bad_address),
       SCENARIO(use_after_free), SCENARIO(peer_without_access), SCENARIO(illegal_instruction),
       SCENARIO(trap), SCENARIO(graph_memory), SCENARIO(mapped_twice)});
}
