// The same arithmetic on the host and on the device. Compile with -ffp-contract=off -fwrapv.
#include "compare.h"

using u8x4 = Vec<u8, 4>;
using u16x2 = Vec<u16, 2>;
using i16x2 = Vec<i16, 2>;
using f16x2 = Vec<f16, 2>;
using f32x2 = Vec<float, 2>;

template <class T> BOTH T least(T a, T b) { return a < b ? a : b; }
template <class T> BOTH T most(T a, T b) { return a > b ? a : b; }

// Each comparison and its negation, as bits.
template <class T> BOTH u32 relations(T a, T b) {
  return (a < b) | (a <= b) << 1 | (a == b) << 2 | (a != b) << 3 | (a >= b) << 4 | (a > b) << 5 | !(a < b) << 6 |
         !(a <= b) << 7 | !(a >= b) << 8 | !(a > b) << 9 | (a < b || a > b) << 10 | (a == a && b == b) << 11;
}

template <class T> BOTH u32 classes(T a) {
  return !!__builtin_isnan(a) | !!__builtin_isinf(a) << 1 | !!__builtin_isnormal(a) << 2 | !!__builtin_isfinite(a) << 3;
}

template <class T> BOTH T divide(T a, T b) { return b == 0 || b == T(-1) ? a : T(a / b ^ a % b * 3); }

template <class T> void integers() {
  constexpr int top = 8 * sizeof(T) - 1;
  SAME(T, T(a + b - c));
  SAME(T, T(a * b + c));
  SAME(T, divide(a, b));
  SAME(T, T(a / 7 + b % 10));
  SAME(T, T(((a & b) | (~a & c)) + (~(a ^ b) | c)));
  SAME(T, T((u64(a) << (b & top)) ^ (c >> (b & top))));
  SAME(T, relations(a, b));
  SAME(T, T(least(least(a, b), c) + 3 * most(most(a, b), c)));
  SAME(T, most(least(a, b), least(most(a, b), c)));
  SAME(T, float(a));
  SAME(T, double(a));
}

void bits() {
  SAME(u32, __builtin_popcount(a) + b);
  SAME(u32, (a ? __builtin_clz(a) : -1) + 64 * __builtin_ffs(b));
  SAME(u64, (a ? __builtin_clzll(a) : 64) + 128 * (b ? __builtin_ctzll(b) : 64) + __builtin_popcountll(c));
  SAME(u32, __builtin_bitreverse32(a) ^ __builtin_bswap32(b) ^ __builtin_rotateright32(c, a));
  SAME(u32, (a >> 5 & 0x7ff) + (i32(b << 9) >> 20) + (c >> (a & 31) & ((1u << (b & 31)) - 1)));
  SAME(u32, (((a << 3) + b) ^ ((b + c) << 2)) + (a << 7 | c) + ((a & 0xf0f0) | b) * (a | b | c));
  SAME(u32, u64(a) * b + (u64(c) << 31));
  SAME(i32, i64(a) * b + i64(c) * 77777777777);
  SAME(i32, i32(i64(a) * b >> 32) ^ i32(u64(u32(a)) * u32(c) >> 32));
  SAME(u64, u64(static_cast<unsigned __int128>(a) * b >> 64));
  SAME(u32, u64(a & 0xffffff) * (b & 0xffffff) ^ ((a & 0xffffff) * (c & 0xffffff) + b));
  SAME(i32, i64(i32(u32(a) << 8) >> 8) * (i32(u32(b) << 8) >> 8) ^ (i16(a) * i16(c) + b));
  SAME(u32, (a + b < a ? ~0u : a + b) ^ (c > b ? c - b : 0));
  SAME(i32, i32(most(least(i64(a) + b, i64(INT32_MAX)), i64(INT32_MIN))));
  SAME(u32, (a >> 16) + u8(b >> 8) * i8(c >> 16) + (u16(a) < (b >> 16)) + (i8(a >> 8) > i16(c)));
  SAME(u32, float(u8(a)) + float(u8(a >> 8)) * float(u8(b >> 16)) - float(c >> 24));
  SAME(u8x4, a + b * c);
  SAME(u8x4, u8x4{a.w, b.x, a.y, b.z} ^ c.wzyx);
  SAME(u16x2, a * b + c.yx - (a << (b & 15)) + (c >> (a.xx & 15)));
  SAME(i16x2, (a >> (b & 15)) - __builtin_elementwise_max(a, c) + __builtin_elementwise_min(b.yx, c));
  SAME(u16x2, __builtin_elementwise_max(a, c) ^ __builtin_elementwise_min(b, c));
}

// The same, with operands that are equal in every lane: the compiler then uses the scalar unit.
#define UNIFORM(T, ...)                                                                    \
  do {                                                                                     \
    auto function = [] BOTH(T a, T b, T c) { return T(__VA_ARGS__); };                     \
    compare<T>("uniform " #T ": " #__VA_ARGS__, 0,                                         \
               [=] __device__(T a, T b, T c) { return lane_by_lane(function, a, b, c); }, function); \
  } while (0)

template <class T> __device__ __forceinline__ T from_lane(T value, int lane) {
  u64 low = u32(__builtin_amdgcn_readlane(u32(value), lane));
  return sizeof(T) == 4 ? low : low | u64(u32(__builtin_amdgcn_readlane(u32(u64(value) >> 32), lane))) << 32;
}

template <class T, class F> __device__ __forceinline__ T lane_by_lane(F function, T a, T b, T c) {
  T mine = 0;
#pragma nounroll
  for (int lane = 0; lane < 64; ++lane) {
    T result = function(from_lane(a, lane), from_lane(b, lane), from_lane(c, lane));
    mine = lane == __builtin_amdgcn_workitem_id_x() % 64 ? result : mine;
  }
  return mine;
}

template <class T> void scalars() {
  constexpr int top = 8 * sizeof(T) - 1;
  UNIFORM(T, a * b + c - (a + 1234) * 4321);
  UNIFORM(T, divide(a, b) + c / 7);
  UNIFORM(T, (a & ~b) + (a | ~c) + ~(b ^ c) + ~(a & c) * ~(a | b));
  UNIFORM(T, (u64(a) << (b & top)) ^ (c >> (b & top)) ^ (a >> 3 & 0xfff) ^ i8(b) ^ i16(c) ^ (T(u64(a) << 5) >> 20));
  UNIFORM(T, relations(a, b) + (relations(c, T(1000)) << 12) + (a & 16 ? b : c));
  UNIFORM(T, least(a, b) + 3 * most(b, c) + (a < 0 ? -a : a));
  UNIFORM(T, __builtin_popcountll(a) + __builtin_ffsll(b) * 128 + (c ? __builtin_clzll(c) : 9) + __builtin_bitreverse32(a));
}

// Makes a float fit an integer type, since the language leaves other conversions undefined.
template <class I, class T> BOTH I truncated(T a) {
  return a > T(std::numeric_limits<I>::min()) && a < T(std::numeric_limits<I>::max()) ? I(a) : 0;
}

template <class T> void floats() {
  SAME(T, a + b - c);
  SAME(T, -a * fabs(b) + T(0.5) * c + T(1.234));
  SAME(T, fma(a, -b, fabs(c)));
  SAME(T, fma(fma(a, T(3.7), b), c, T(9.1)));
  SAME(T, a / b);
  SAME(T, a * T(std::numeric_limits<T>::min()) / b);
  SAME(T, fmin(fmin(a, b), c) + fmax(fmax(a, b), c) + T(0));
  SAME(T, fmin(fmax(a * b, T(0)), T(1)) + T(0));
  SAME(T, relations(a, b) | classes(c) << 12);
  SAME(T, a < b ? -c : fabs(a));
  SAME(T, floor(a) + 2 * ceil(b));
  // Clang 15's `round` loses the sign of a zero.
  SAME(T, trunc(a) + 2 * rint(b) + 4 * (round(c) + T(0)));
  SAME(T, copysign(a, b));
  SAME(T, ldexp(a, truncated<int>(b * 50)));
  SAME(T, ({ int exponent = 0; T mantissa = frexp(a, &exponent); mantissa + (__builtin_isfinite(a) ? exponent : 0); }));
  SAME(T, fmod(a, b));
  SAME(T, truncated<i32>(a * T(1e7)) ^ u64(truncated<u32>(b * T(1e7))) << 32);
  SAME(T, truncated<i64>(a * T(1e15)) ^ truncated<u64>(b * T(1e15)));
  // The device library's stated errors, and one more for the host's.
  CLOSE(T, 1, sqrt(a));
  CLOSE(T, 2, exp(a));
  CLOSE(T, 3, log(a));
  CLOSE(T, 3, sin(a));
  CLOSE(T, 3, cos(a));
  CLOSE(T, 3, pow(a, b));
  CLOSE(T, 3, atan2(a, b));
}

void mixed_precision() {
  SAME(double, float(a));
  SAME(float, double(a) * b);
  SAME(float, f16(a));
  SAME(f16, float(a));
  SAME(f16, f16(a + b));
  SAME(f16, f16(-a * b));
  SAME(f16, f16(a - b));
  SAME(f16, relations(a, b) | classes(c) << 12);
  SAME(f16, fmaf(a, -b, c));
  SAME(f16, truncated<i16>(float(a)));
  SAME(i16, f16(a));
  CLOSE(f16, 1, f16(a / b));
  SAME(f16x2, a + b.yx);
  SAME(f16x2, -a.yy * b);
  SAME(f16x2, f16x2{f16(fmaf(a.x, b.y, 0.25f)), f16(fmaf(a.y, fabsf(c.x), 3.0f))});
  SAME(f32x2, a + b.yx);
  SAME(f32x2, -a.xx * b - c);
  SAME(f32x2, f32x2{fmaf(a.x, b.x, c.y), fmaf(a.y, b.y, 2.0f)});
}

int main() {
  integers<u8>(), integers<i8>(), integers<u16>(), integers<i16>();
  integers<u32>(), integers<i32>(), integers<u64>(), integers<i64>();
  bits();
  scalars<u32>(), scalars<i32>(), scalars<u64>(), scalars<i64>();
  floats<float>(), floats<double>();
  mixed_precision();
  return finish();
}
