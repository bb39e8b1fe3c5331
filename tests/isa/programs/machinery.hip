// Everything around the arithmetic: ids, memory of every kind, calls, atomics and barriers.
#include "compare.h"

#define CHECK(...) report(#__VA_ARGS__, (__VA_ARGS__))

template <class F> bool for_all(int count, F holds) {
  HIP(hipGetLastError());
  HIP(hipDeviceSynchronize());
  for (int i = 0; i < count; ++i)
    if (!holds(i)) return false;
  return true;
}

__global__ void write_ids(u32* out) {
  u32 block = (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
  u32 thread = (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
  out[block * 105 + thread] += 1 + block * 105 + thread + (__lane_id() != thread % 64);
}

void ids() {
  u32* out = shared_array<u32>(24 * 105);
  write_ids<<<dim3(2, 3, 4), dim3(3, 5, 7)>>>(out);
  CHECK(for_all(24 * 105, [&](u32 i) { return out[i] == i + 1; }));
}

BOTH __noinline__ u32 ackermann(u32 m, u32 n) { return !m ? n + 1 : ackermann(m - 1, n ? ackermann(m, n - 1) : 1); }
BOTH __noinline__ u32 twice(u32 x) { return 2 * x; }
BOTH __noinline__ u32 square(u32 x) { return x * x; }

struct Record {
  i8 tiny;
  i16 small;
  u32 words[3];
  double wide;
};

BOTH __noinline__ Record churn(Record record, u32* counter) {
  record.words[u8(record.tiny) % 3] += ++*counter + record.small;
  record.wide += record.tiny;
  return record;
}

template <class T> BOTH u64 private_array(u32 a, u32 b, u32 c) {
  T table[67];
  for (u32 i = 0; i < 67; ++i) table[i] = T(a * i + b);
  table[b % 67] = T(c >> 16);
  return table[a % 67] * 3 + table[c % 67];
}

BOTH u32 collatz(u32 n) {
  u32 steps = 0;
  for (; n > 1 && steps < 40; ++steps) {
    if (n % 7 == 3) return steps + 1000;
    n = n % 2 ? 3 * n + 1 : n / 2;
  }
  return steps;
}

// More live values than there are registers, so that some go to the accumulation registers.
BOTH u32 crowded(u32 a, u32 b) {
  u32 values[160];
#pragma unroll
  for (int i = 0; i < 160; ++i) values[i] = a = a * 5 + b;
#pragma nounroll
  for (u32 round = 0; round < b % 3; ++round) {
#pragma unroll
    for (int i = 0; i < 160; ++i) values[i] += values[(i + 1) % 160] >> 3;
  }
#pragma unroll
  for (int i = 0; i < 160; ++i) a ^= values[i];
  return a;
}

void control_and_private_memory() {
  SAME(u32, collatz(a % 1000));
  SAME(u32, ackermann(a % 3, b % 2));
  SAME(u32, (a % 2 ? twice : square)(b));
  SAME(u32, ({ Record r = churn({i8(a), i16(b), {a, b, c}, 0.5}, &c); r.words[0] + r.words[1] * r.words[2] + c + r.wide; }));
  SAME(u32, private_array<i8>(a, b, c) + private_array<u8>(b, c, a));
  SAME(u32, private_array<i16>(a, b, c) + private_array<u16>(b, c, a));
  SAME(u32, private_array<u32>(a, b, c) + private_array<u64>(b, c, a));
  SAME(u32, crowded(a, b));
}

// An index that is the same in every lane picks a register without going through memory.
__global__ void index_registers(Vec<u32, 16>* vectors, u32 from, u32 to) {
  Vec<u32, 16> vector = vectors[threadIdx.x];
  vector[to] = vector[from] + 1;
  vectors[threadIdx.x] = vector;
}

void indexed_registers() {
  u32* words = shared_array<u32>(64 * 16);
  for (u32 i = 0; i < 64 * 16; ++i) words[i] = i * 10;
  index_registers<<<1, 64>>>(reinterpret_cast<Vec<u32, 16>*>(words), 13, 2);
  CHECK(for_all(64 * 16, [&](u32 i) { return words[i] == (i % 16 == 2 ? (i + 11) * 10 + 1 : i * 10); }));
}

template <class T> __device__ __noinline__ void copy_flat(T* to, const T* from) { *to = *from; }

// Reverses each block's values through LDS, then passes them through each kind of flat address.
template <class T> __global__ void reverse(const T* in, T* out) {
  __shared__ T fixed[320];
  extern __shared__ Vec<u32, 4> dynamic[];
  u32 t = threadIdx.x, first = blockIdx.x * 320;
  fixed[t] = in[first + t];
  __syncthreads();
  T own, *spare = reinterpret_cast<T*>(dynamic), value = fixed[319 - t];
  copy_flat(&own, &value);
  copy_flat(spare + t, &own);
  copy_flat(out + first + t, spare + t);
}

template <class T> bool reverses() {
  T *in = shared_array<T>(960), *out = shared_array<T>(960);
  for (size_t i = 0; i < 960 * sizeof(T); ++i) reinterpret_cast<u8*>(in)[i] = random_bits();
  reverse<<<3, 320, 320 * sizeof(T)>>>(in, out);
  return for_all(960, [&](int i) { return !memcmp(&out[i], &in[i / 320 * 320 + 319 - i % 320], sizeof(T)); });
}

// Neighbouring and strided accesses become the LDS instructions with two addresses.
template <class T> __global__ void stencil(i64* out) {
  __shared__ T cells[1024];
  int t = threadIdx.x;
  cells[t] = T(t * 3 - 100), cells[t + 256] = T(t * 5);
  cells[512 + 2 * t] = T(-t), cells[513 + 2 * t] = T(t + 9);
  __syncthreads();
  out[t] = i64(cells[t + 1]) + i64(cells[t + 3]) * 2 + i64(cells[t + 448]) * 3 + i64(cells[t + 704]) * 4;
}

template <class T> bool stencil_is_right() {
  i64* out = shared_array<i64>(256);
  stencil<T><<<1, 256>>>(out);
  auto cell = [](int i) -> i64 { return T(i < 256 ? i * 3 - 100 : i < 512 ? (i - 256) * 5 : i % 2 ? i / 2 - 247 : 256 - i / 2); };
  return for_all(256, [&](int t) { return out[t] == cell(t + 1) + cell(t + 3) * 2 + cell(t + 448) * 3 + cell(t + 704) * 4; });
}

void memory() {
  struct Three { u32 words[3]; };
  CHECK(reverses<u8>()), CHECK(reverses<u16>()), CHECK(reverses<u32>());
  CHECK(reverses<u64>()), CHECK(reverses<Three>()), CHECK(reverses<Vec<u32, 4>>());
  CHECK(stencil_is_right<i8>()), CHECK(stencil_is_right<i16>());
  CHECK(stencil_is_right<i32>()), CHECK(stencil_is_right<i64>());
}

// Operations whose outcome does not depend on their order.
template <class T> struct Tally {
  T sum, all, any, parity, low, high, product, swapped, returned;
  std::make_signed_t<T> signed_low, signed_high;
  float floats;
  double doubles;

  BOTH __forceinline__ void clear() { *this = {0, T(-1), 0, 0, T(-1), 0, 1, 0, 0, 0, 0, 0, 0}; }

  BOTH __forceinline__ void add(u32 i) {
    constexpr int order = __ATOMIC_RELAXED;
    T x = T(0x9e3779b97f4a7c15 * (i + 1)), seen = 0;
    __atomic_fetch_add(&sum, x, order), __atomic_fetch_sub(&sum, i, order);
    __atomic_fetch_and(&all, x | 0x5555, order), __atomic_fetch_or(&any, x & 0x3333, order);
    __atomic_fetch_xor(&parity, x, order);
    __atomic_fetch_min(&low, x, order), __atomic_fetch_max(&high, x, order);
    __atomic_fetch_min(&signed_low, x, order), __atomic_fetch_max(&signed_high, x, order);
    while (!__atomic_compare_exchange_n(&product, &seen, seen * (x | 1), false, __ATOMIC_SEQ_CST, order)) {}
    __atomic_fetch_add(&returned, __atomic_exchange_n(&swapped, x, order), order);
    __atomic_fetch_add(&floats, float(i % 8), order), __atomic_fetch_add(&doubles, i * 0.25, order);
  }

  bool operator==(const Tally& other) const {
    return !memcmp(this, &other, offsetof(Tally, swapped)) && swapped + returned == other.swapped + other.returned &&
           signed_low == other.signed_low && signed_high == other.signed_high && floats == other.floats &&
           doubles == other.doubles;
  }
};

template <class T> __device__ __noinline__ void add_flat(Tally<T>* tally, u32 i) { tally->add(i); }

template <class T> __global__ void count(Tally<T>* tallies) {
  __shared__ Tally<T> local;
  u32 i = blockIdx.x * 200 + threadIdx.x;
  if (threadIdx.x == 0) local.clear();
  __syncthreads();
  tallies[0].add(i);
  add_flat(&tallies[1], i);
  local.add(threadIdx.x);
  __syncthreads();
  if (i == 0) tallies[2] = local;
}

template <class T> void atomics() {
  Tally<T>*tallies = shared_array<Tally<T>>(3), grid, block;
  tallies[0].clear(), tallies[1].clear(), grid.clear(), block.clear();
  count<<<8, 200>>>(tallies);
  for (u32 i = 0; i < 1600; ++i) grid.add(i);
  for (u32 i = 0; i < 200; ++i) block.add(i);
  CHECK(for_all(3, [&](int i) { return tallies[i] == (i < 2 ? grid : block); }));
}

// Clang 15 crashes on this call unless it optimises.
#if __clang_major__ == 15 && !defined(__OPTIMIZE__)
#define __syncthreads_count(predicate) 32
#endif

__global__ void vote(u64* out) {
  int t = threadIdx.x, sum = t;
  for (int distance = 32; distance; distance /= 2) sum += __shfl_xor(sum, distance);
  out[t] = __ballot(t % 3 == 0) + sum + __shfl_up(t, 5) + __any(t == 70) + __syncthreads_count(t % 4 == 1);
}

// A wave that has ended no longer counts at a barrier.
__global__ void leave_early(u32* out) {
  __shared__ u32 value;
  if (threadIdx.x >= 128) return;
  if (threadIdx.x == 127) value = 42;
  __syncthreads();
  out[threadIdx.x] = value;
}

// The first wave spins, with no sleep, until the last one has run.
__global__ void spin_in_block(u32* out) {
  __shared__ u32 flag;
  if (threadIdx.x == 0) flag = 0;
  __syncthreads();
  if (threadIdx.x == 1023) __atomic_store_n(&flag, 9, __ATOMIC_RELEASE);
  if (threadIdx.x == 0)
    while (!(*out = __atomic_load_n(&flag, __ATOMIC_ACQUIRE))) {}
}

extern "C" __device__ void __ockl_grid_sync();

__global__ void pass_round(u32* cells) {
  u32 value = blockIdx.x;
  for (int round = 0; round < 3; ++round) {
    if (threadIdx.x == 99) cells[blockIdx.x] = value;
    __ockl_grid_sync();
    value = cells[(blockIdx.x + 1) % 20];
    __ockl_grid_sync();
  }
}

void cooperation() {
  u64* votes = shared_array<u64>(128);
  vote<<<1, 128>>>(votes);
  CHECK(for_all(128, [&](int t) {
    u64 ballot = t < 64 ? 0x9249249249249249 : 0x4924924924924924;
    return votes[t] == ballot + (t < 64 ? 2016 : 6112 + 1) + (t % 64 < 5 ? t : t - 5) + 32;
  }));
  u32* out = shared_array<u32>(128);
  leave_early<<<1, 256>>>(out);
  CHECK(for_all(128, [&](int t) { return out[t] == 42; }));
  spin_in_block<<<1, 1024>>>(out);
  CHECK(for_all(1, [&](int) { return *out == 9; }));
  void* arguments[] = {&out};
  HIP(hipLaunchCooperativeKernel(reinterpret_cast<void*>(pass_round), 20, 100, arguments, 0, nullptr));
  CHECK(for_all(20, [&](u32 block) { return out[block] == (block + 2) % 20; }));
}

int main() {
  ids();
  control_and_private_memory();
  indexed_registers();
  memory();
  atomics<u32>(), atomics<u64>();
  cooperation();
  return finish();
}
