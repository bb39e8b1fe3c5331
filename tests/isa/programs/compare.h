// Runs one function on the host and on the device, over edge values and seeded random ones.
#pragma once

#include <hip/hip_runtime.h>

#include <math.h>

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <limits>
#include <type_traits>

using u8 = uint8_t;
using u16 = uint16_t;
using u32 = uint32_t;
using u64 = uint64_t;
using i8 = int8_t;
using i16 = int16_t;
using i32 = int32_t;
using i64 = int64_t;
using f16 = _Float16;
template <class T, int N> using Vec = T __attribute__((ext_vector_type(N)));

#define BOTH __host__ __device__
#define HIP(call)                                                                \
  do {                                                                           \
    if (hipError_t status = (call); status != hipSuccess) {                      \
      printf("line %d: %s: %s\n", __LINE__, #call, hipGetErrorName(status));     \
      exit(2);                                                                   \
    }                                                                            \
  } while (0)

template <class To, class From> BOTH __forceinline__ To as(From from) {
  static_assert(sizeof(To) == sizeof(From));
  return __builtin_bit_cast(To, from);
}

inline int checks, failures;

inline void report(const char* name, bool passed) {
  ++checks;
  failures += !passed;
  if (!passed) printf("FAILED %s\n", name);
}

inline int finish() {
  printf("%d checks, %d failed\n", checks, failures);
  return failures != 0;
}

// Memory that both sides can use, cleared.
template <class T> T* shared_array(size_t count) {
  void* memory;
  HIP(hipHostMalloc(&memory, count * sizeof(T), 0));
  return static_cast<T*>(memset(memory, 0, count * sizeof(T)));
}

inline u64 random_bits() {
  static u64 state = getenv("SEED") ? strtoull(getenv("SEED"), nullptr, 0) : 1;
  u64 z = state += 0x9e3779b97f4a7c15;
  z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9;
  z = (z ^ z >> 27) * 0x94d049bb133111eb;
  return z ^ z >> 31;
}

// How the elements of an operand or a result are laid out. An integer has no fraction.
struct Shape {
  int bits, fraction, count;
  u64 mask() const { return ~0ull >> (64 - bits); }
  u64 sign() const { return 1ull << (bits - 1); }
  u64 infinity() const { return sign() - (1ull << fraction); }
  u64 one() const { return (sign() >> 1) - (1ull << fraction); }
};

template <class T> struct ShapeOf {
  static constexpr int fraction = std::is_same_v<T, f16> ? 10 : std::is_same_v<T, float> ? 23
                                : std::is_same_v<T, double> ? 52 : 0;
  static constexpr Shape value{8 * sizeof(T), fraction, 1};
};
template <class T, int N> struct ShapeOf<Vec<T, N>> {
  static constexpr Shape value{8 * sizeof(T), ShapeOf<T>::fraction, N};
};

constexpr int EDGES = 16;
// Every triple of edge values, then random ones. The last wave is not full.
constexpr int SAMPLES = EDGES * EDGES * EDGES + 4077;

inline u64 edge_value(Shape s, int index) {
  if (!s.fraction) {
    u64 half = 1ull << s.bits / 2, top = s.sign(), size = s.bits;
    u64 values[EDGES] = {0,    1,       2,       3,     size - 1, size,  half - 1,     half,
                         top, top - 1, top + 1, ~0ull, ~1ull,    -half, top / 128 - 1, top / 256};
    return values[index];
  }
  u64 normal = 1ull << s.fraction;
  u64 values[EDGES / 2] = {0,       1,           normal, s.one(), s.one() + normal * 5 / 4, s.infinity() - 1,
                           s.infinity(), s.infinity() | normal / 2};
  return values[index / 2] | (index % 2 ? s.sign() : 0);
}

// Integers of every magnitude. Floats of every exponent, or near one, or with few digits.
inline u64 random_value(Shape s) {
  u64 bits = random_bits() & s.mask(), kind = random_bits();
  if (!s.fraction) {
    u64 small = bits >> (kind >> 8) % s.bits;
    return kind % 4 < 2 ? bits : kind % 4 == 2 ? small : -small;
  }
  u64 normal = 1ull << s.fraction;
  if (kind % 4) bits = (bits & ~s.infinity()) | (s.one() + ((kind >> 8) % 15 - 7) * normal);
  if (kind / 4 % 4 == 0) bits &= ~(normal / 16 - 1);
  // The host's libraries do not agree on what a signalling NaN does.
  return (bits & ~s.sign()) > s.infinity() ? bits | normal / 2 : bits;
}

// One sample: three operands and the device's result, each in a slot of its own.
struct Sample {
  u64 operands[3], result;
};

inline bool agree(Shape s, u64 host, u64 device, u64 ulps) {
  for (int i = 0; i < s.count; ++i) {
    u64 a = host >> i * s.bits & s.mask(), b = device >> i * s.bits & s.mask();
    if (a == b) continue;
    if (!s.fraction) return false;
    u64 x = a & ~s.sign(), y = b & ~s.sign();
    if (x > s.infinity() && y > s.infinity()) continue;
    if (x > s.infinity() || y > s.infinity() || !ulps) return false;
    if (((a ^ b) & s.sign() ? x + y : x > y ? x - y : y - x) > ulps) return false;
  }
  return true;
}

template <class T> BOTH __forceinline__ T& slot(u64& word) {
  using Alias __attribute__((may_alias)) = T;
  return *reinterpret_cast<Alias*>(&word);
}

template <class T, class F> BOTH __forceinline__ void evaluate(F function, Sample* sample) {
  auto result = function(slot<T>(sample->operands[0]), slot<T>(sample->operands[1]), slot<T>(sample->operands[2]));
  slot<decltype(result)>(sample->result) = result;
}

template <class T, class F> __global__ void evaluate_all(Sample* samples, F function) {
  u32 index = __builtin_amdgcn_workgroup_id_x() * 256 + __builtin_amdgcn_workitem_id_x();
  if (index < SAMPLES) evaluate<T>(function, samples + index);
}

__attribute__((noinline)) inline void compare_samples(const char* name, Shape in, Shape out, u64 ulps,
                                                      void (*launch)(Sample*), void (*host)(Sample*)) {
  static Sample* samples = shared_array<Sample>(SAMPLES);
  for (int i = 0; i < SAMPLES; ++i) {
    samples[i] = {};
    for (int operand = 0; operand < 3; ++operand) {
      for (int element = 0; element < in.count; ++element) {
        int edge = ((i >> 4 * operand) + 5 * element) % EDGES;
        u64 value = i < EDGES * EDGES * EDGES ? edge_value(in, edge) : random_value(in);
        samples[i].operands[operand] |= (value & in.mask()) << element * in.bits;
      }
    }
  }
  launch(samples);
  HIP(hipGetLastError());
  HIP(hipDeviceSynchronize());
  int wrong = 0;
  for (int i = 0; i < SAMPLES; ++i) {
    Sample expected = samples[i];
    expected.result = 0;
    host(&expected);
    if (!agree(out, expected.result, samples[i].result, ulps) && wrong++ < 3) {
      const u64* x = expected.operands;
      printf("%lx, %lx, %lx: host %lx, device %lx\n", x[0], x[1], x[2], expected.result, samples[i].result);
    }
  }
  report(name, !wrong);
}

template <class T, class Device, class Host> void compare(const char* name, u64 ulps, Device device, Host host) {
  static Device on_device = device;
  static Host on_host = host;
  compare_samples(
      name, ShapeOf<T>::value, ShapeOf<decltype(host(T(), T(), T()))>::value, ulps,
      [](Sample* samples) { evaluate_all<T><<<(SAMPLES + 255) / 256, 256>>>(samples, on_device); },
      [](Sample* sample) { evaluate<T>(on_host, sample); });
}

// An expression in `a`, `b` and `c`, of type T, gives the same on both sides, to within `ulps`.
#define CLOSE(T, ulps, ...)                                          \
  do {                                                               \
    auto function = [] BOTH(T a, T b, T c) { return __VA_ARGS__; };  \
    compare<T>(#T ": " #__VA_ARGS__, ulps, function, function);      \
  } while (0)
#define SAME(T, ...) CLOSE(T, 0, __VA_ARGS__)

// The device's own way of saying something gives what the host's expression does.
#define MEANS(T, R, ulps, device, ...)                                                   \
  compare<T>(#T ": " #device, ulps, [] __device__(T a, T b, T c) -> R { return device; }, \
             [](T a, T b, T c) -> R { return __VA_ARGS__; })
