// Instructions and modifiers that a compiler emits seldom or never, against what they should mean.
#include <algorithm>

#include "compare.h"

using u16x2 = Vec<u16, 2>;
using i16x2 = Vec<i16, 2>;
using f16x2 = Vec<f16, 2>;
using f32x2 = Vec<float, 2>;

// Runs `text` with the result in %0, which starts as `c`, and the operands in %1 to %3.
#define ASM(text)                                                                        \
  ({                                                                                     \
    auto d = c;                                                                          \
    asm volatile(text : "+&v"(d) : "v"(a), "v"(b), "v"(c) : "vcc", "scc", "s20", "s21", "s22", "a0", "a1"); \
    d;                                                                                   \
  })
#define IS(T, text, ...) MEANS(T, T, 0, ASM(text), __VA_ARGS__)

template <class T> T within(i64 x) {
  i64 low = std::numeric_limits<T>::min(), high = std::numeric_limits<T>::max();
  return x < low ? low : x > high ? high : x;
}
template <class T> T unit(T x) { return x > 1 ? T(1) : x >= 0 ? x : T(0); }
float flush(float x) { return fabsf(x) < std::numeric_limits<float>::min() ? copysignf(0, x) : x; }
f16 fma16(f16 a, f16 b, f16 c) { return f16(double(a) * double(b) + double(c)); }

void sub_words() {
  IS(u32, "v_add_u32_sdwa %0, %1, %2 dst_sel:DWORD src0_sel:BYTE_2 src1_sel:WORD_1", u8(a >> 16) + (b >> 16));
  IS(u32, "v_sub_u32_sdwa %0, sext(%1), sext(%2) dst_sel:DWORD src0_sel:BYTE_1 src1_sel:WORD_0", i8(a >> 8) - i16(b));
  IS(u32, "v_xor_b32_sdwa %0, %1, %2 dst_sel:BYTE_1 dst_unused:UNUSED_PAD", u8(a ^ b) << 8);
  IS(u32, "v_xor_b32_sdwa %0, %1, %2 dst_sel:BYTE_1 dst_unused:UNUSED_SEXT", i8(a ^ b) * 256);
  IS(u32, "v_xor_b32_sdwa %0, %1, %2 dst_sel:WORD_1 dst_unused:UNUSED_PRESERVE", (a ^ b) << 16 | u16(c));
  IS(u32, "s_mov_b32 s20, 0x12345678\n v_or_b32_sdwa %0, s20, %2 src0_sel:BYTE_3", 0x12 | b);
  IS(u32, "v_cmp_lt_u16_sdwa s[20:21], %1, %2 src0_sel:WORD_1 src1_sel:BYTE_0\n s_nop 1\n v_cndmask_b32 %0, 0, 1, s[20:21]", a >> 16 < u8(b));
  IS(f16x2, "v_mul_f16_sdwa %0, -%1, |%2| dst_sel:WORD_1 dst_unused:UNUSED_PRESERVE src0_sel:WORD_1 src1_sel:WORD_0",
     f16x2{c.x, f16(-a.y * f16(fabsf(b.x)))});
  IS(u32, "v_add_u16 %0, %1, %2", u16(a + b));
  IS(u32, "v_mad_legacy_u16 %0, %1, %2, %3", u16(a * b + c));
  IS(u16x2, "v_mad_u16 %0, %1, %2, %3 op_sel:[1,0,1,1]", u16x2{c.x, u16(u32(a.y) * b.x + c.y)});
  IS(f16x2, "v_fma_f16 %0, %1, -%2, %3", f16x2{fma16(a.x, -b.x, c.x), c.y});
  IS(f16x2, "v_pack_b32_f16 %0, %1, -%2 op_sel:[1,0,0]", f16x2{a.y, -b.x});
}

void clamps() {
  IS(float, "v_add_f32 %0, %1, -|%2| clamp", unit(a - fabsf(b)));
  IS(double, "v_mul_f64 %0, |%1|, |%2| clamp", unit(fabs(a * b)));
  IS(f16x2, "v_pk_add_f16 %0, %1, %2 clamp", f16x2{unit<f16>(a.x + b.x), unit<f16>(a.y + b.y)});
  IS(u32, "v_add_u32 %0, %1, %2 clamp", within<u32>(i64(a) + b));
  IS(i32, "v_sub_i32 %0, %1, %2 clamp", within<i32>(i64(a) - b));
  IS(i16x2, "v_pk_add_i16 %0, %1, %2 clamp", i16x2{within<i16>(a.x + b.x), within<i16>(a.y + b.y)});
  // An output modifier counts only outside IEEE mode, and with denormals flushed.
  IS(float, "v_add_f32 %0, %1, %2 mul:4", a + b);
#define IN_MODE(mode, text) \
  "s_getreg_b32 s20, hwreg(HW_REG_MODE)\n s_setreg_imm32_b32 hwreg(HW_REG_MODE, 0, 10), " mode "\n s_nop 2\n" text \
  "\n s_setreg_b32 hwreg(HW_REG_MODE), s20"
  IS(float, IN_MODE("0x1c0", "v_add_f32 %0, %1, %2 mul:4"), flush((flush(a) + flush(b)) * 4 + 0.0f));
  IS(float, IN_MODE("0x3c0", "v_mul_f32 %0, %1, %2"), flush(flush(a) * flush(b)));
}

void packed() {
  IS(f16x2, "v_pk_fma_f16 %0, %1, %2, %3 op_sel:[1,0,0] op_sel_hi:[0,1,0] neg_lo:[0,1,0] neg_hi:[0,0,1]",
     f16x2{fma16(a.y, -b.x, c.x), fma16(a.x, b.y, -c.x)});
  IS(f16x2, "v_pk_mul_f16 %0, %1, 2.0 op_sel_hi:[1,0]", a + a);
  IS(f32x2, "v_pk_fma_f32 %0, %1, %2, %3 op_sel:[1,0,0] op_sel_hi:[0,1,0] neg_lo:[0,1,0] neg_hi:[0,0,1]",
     f32x2{fmaf(a.y, -b.x, c.x), fmaf(a.x, b.y, -c.x)});
  IS(u64, "v_pk_mov_b32 %0, %1, %2 op_sel:[1,0]", a >> 32 | b << 32);
  IS(f16x2, "v_fma_mixhi_f16 %0, |%1|, -%2, %3 op_sel:[1,0,1] op_sel_hi:[1,1,1]", f16x2{c.x, f16(fmaf(fabsf(a.y), -b.x, c.y))});
  IS(u32, "v_dot4_i32_i8 %0, %1, %2, %3", c + i8(a) * i8(b) + i8(a >> 8) * i8(b >> 8) + i8(a >> 16) * i8(b >> 16) + i8(a >> 24) * i8(b >> 24));
}

u32 permute(u32 a, u32 b, u32 selector) {
  u64 bytes = u64(a) << 32 | b;
  u8 table[13] = {};
  memcpy(table, &bytes, 8);
  for (int i = 0; i < 4; ++i) table[8 + i] = i8(table[2 * i + 1]) >> 7;
  u32 result = 0;
  for (int at = 0; at < 32; at += 8) result |= u32(u8(selector >> at) > 12 ? 255 : table[u8(selector >> at)]) << at;
  return result;
}

void rare_instructions() {
  IS(u32, "v_and_b32 %0, 0x0f0f0f1f, %3\n v_perm_b32 %0, %1, %2, %0", permute(a, b, c & 0x0f0f0f1f));
  IS(u32, "v_alignbit_b32 %0, %1, %2, %3", (u64(a) << 32 | b) >> c % 32);
  IS(i32, "v_bfe_i32 %0, %1, %2, %3", c & 31 ? i32(u32(a >> (b & 31)) << (32 - (c & 31))) >> (32 - (c & 31)) : 0);
  IS(i32, "v_ffbh_i32 %0, %1", a == 0 || a == -1 ? -1 : __builtin_clz(a < 0 ? ~a : a));
  IS(u32, "v_accvgpr_write_b32 a0, %1\n v_accvgpr_mov_b32 a1, a0\n v_accvgpr_write_b32 a0, 7\n v_accvgpr_read_b32 %0, a1", a);
  IS(u32, "s_mov_b64 s[20:21], exec\n v_cmpx_lt_u32 vcc, %1, %2\n v_mov_b32 %0, %1\n s_mov_b64 exec, s[20:21]", a < b ? a : c);
  MEANS(u32, u32, 0, ({ asm("v_swap_b32 %0, %1" : "+v"(a), "+v"(b)); a - b; }), b - a);
  MEANS(float, float, 1, __builtin_amdgcn_rcpf(a), flush(1 / flush(a)));
  MEANS(float, float, 1, __builtin_amdgcn_rsqf(a), 1 / sqrt(double(flush(a))));
  MEANS(double, double, 1, __builtin_amdgcn_fract(a), std::isinf(a) || a != a ? NAN : fmin(a - floor(a), 1 - 0x1p-53));
  MEANS(u16, float, 1, __builtin_amdgcn_sinf(a / 512.0f) + 2, sin(a * M_PI / 256) + 2);
  MEANS(u16, float, 1, __builtin_amdgcn_cosf(a / 512.0f) + 2, cos(a * M_PI / 256) + 2);
  MEANS(float, i32, 0, as<i32>(ASM("v_cvt_i32_f32 %0, %1")), a != a ? 0 : within<i32>(fmax(fmin(a, 1e10), -1e10)));
#ifdef CDNA3
  IS(u64, "v_lshl_add_u64 %0, %1, 3, %2", a * 8 + b);
  IS(float, "v_fmamk_f32 %0, %1, 0x40400000, %2", fmaf(a, 3, b));
  IS(float, "v_fmaak_f32 %0, %1, %2, 0x40400000", fmaf(a, b, 3));
#else
  IS(float, "v_mac_f32 %0, %1, %2", flush(flush(flush(a) * flush(b)) + flush(c)));
  IS(float, "v_madmk_f32 %0, %1, 0x40400000, %2", flush(flush(a) * 3 + flush(b)));
  IS(float, "v_madak_f32 %0, %1, %2, 0x40400000", flush(flush(a) * flush(b)) + 3);
#endif
}

// Libraries use these, but the other programs here may not lead a compiler to them.
void other_forms() {
#define TEST(compare) compare " vcc, %1, %2\n s_nop 1\n v_cndmask_b32 %0, 0, 1, vcc"
  IS(u32, TEST("v_cmp_ge_i16"), i16(a) >= i16(b));
  IS(u32, TEST("v_cmp_le_i16"), i16(a) <= i16(b));
  IS(u32, TEST("v_cmp_ge_u16"), u16(a) >= u16(b));
  IS(u32, TEST("v_cmp_le_u16"), u16(a) <= u16(b));
  IS(u32, "v_max_i16 %0, %1, %2\n v_min_i16 %0, %0, %3", u16(std::min(std::max(i16(a), i16(b)), i16(c))));
  IS(u32, "v_max_u16 %0, %1, %2\n v_min_u16 %0, %0, %3", std::min(std::max(u16(a), u16(b)), u16(c)));
  IS(u32, "v_xad_u32 %0, %1, %2, %3", (a ^ b) + c);
  IS(float, "v_subrev_f32 %0, %1, %2", b - a);
  IS(f16x2, "v_sqrt_f16 %0, %1", f16x2{f16(sqrtf(a.x)), 0});

  // Runs `text` once for each lane, with its operands in s20 and s21 and its result in s20.
#define SCALAR(text, ...)                                                                      \
  IS(u32,                                                                                      \
     "s_mov_b32 s22, 63\n 1: s_nop 4\n v_readlane_b32 s20, %1, s22\n v_readlane_b32 s21, %2, s22\n" text \
     "\n s_lshl_b64 vcc, 1, s22\n s_and_saveexec_b64 vcc, vcc\n v_mov_b32 %0, s20\n s_mov_b64 exec, vcc" \
     "\n s_sub_u32 s22, s22, 1\n s_cbranch_scc0 1b",                                           \
     __VA_ARGS__)
#define SCC "\n s_cselect_b32 s20, 1, 0"
  SCALAR("s_cmp_ge_i32 s20, s21" SCC, i32(a) >= i32(b));
  SCALAR("s_cmp_le_u32 s20, s21" SCC, a <= b);
  SCALAR("s_cmpk_lg_i32 s20, -2" SCC, i32(a) != -2);
  SCALAR("s_pack_ll_b32_b16 s20, s20, s21", u16(a) + b * 65536);
  SCALAR("s_pack_lh_b32_b16 s20, s20, s21", u16(a) + b / 65536 * 65536);
  SCALAR("s_and_b64 vcc, s[20:21], -1\n s_cbranch_vccz 2f\n s_mov_b32 s20, 5\n 2:", a || b ? 5 : 0);
}

// Each store takes one lane's bytes from the upper half of a register, or from three registers.
__global__ void store_parts(u32* words, u64* ticks) {
  __shared__ u32 local[64 * 4];
  u32 lane = threadIdx.x, at = u32(u64(local)) + 16 * lane, value = 0x44332211 + (lane << 16);
  u32* own = words + 8 * lane;
  Vec<u32, 3> three;
  local[4 * lane] = local[4 * lane + 1] = 0, local[4 * lane + 2] = lane;
  asm volatile(
      "ds_write_b8_d16_hi %1, %2 offset:1\n ds_write_b16_d16_hi %1, %2 offset:6\n ds_read_b96 %0, %1\n s_waitcnt 0\n"
      "global_store_dwordx3 %3, %0, off\n global_store_byte_d16_hi %3, %2, off offset:13\n"
      "global_store_short_d16_hi %3, %2, off offset:18\n s_waitcnt 0"
      : "=&v"(three) : "v"(at), "v"(value), "v"(own) : "memory");
  ticks[0] = __builtin_amdgcn_s_memtime();
  while ((ticks[1] = __builtin_amdgcn_s_memtime()) == ticks[0]) {}
}

__global__ void load_scalars(const u32* in, Vec<u32, 16>* sixteen, Vec<u32, 8>* eight) {
  Vec<u32, 16> many;
  Vec<u32, 8> few;
  asm volatile("s_load_dwordx16 %0, %2, 4\n s_load_dwordx8 %1, %2, 100\n s_waitcnt 0" : "=&s"(many), "=&s"(few) : "s"(in));
  *sixteen = many, *eight = few;
}

void parts_and_runs() {
  u32 *words = shared_array<u32>(64 * 8), *copy = shared_array<u32>(24);
  u64* ticks = shared_array<u64>(2);
  store_parts<<<1, 64>>>(words, ticks);
  load_scalars<<<1, 1>>>(words, reinterpret_cast<Vec<u32, 16>*>(copy), reinterpret_cast<Vec<u32, 8>*>(copy + 16));
  HIP(hipDeviceSynchronize());
  bool right = true;
  for (u32 lane = 0; lane < 64; ++lane) {
    u32 byte = (0x33 + lane) << 8, half = (0x4433 + lane) << 16, expected[8] = {byte, half, lane, byte, half};
    right &= !memcmp(words + 8 * lane, expected, sizeof expected);
  }
  report("stores of upper halves and of three words", right);
  report("wide scalar loads", !memcmp(copy, words + 1, 64) && !memcmp(copy + 16, words + 25, 32));
  report("the clock goes forward", ticks[1] > ticks[0]);
}

// Every lane but OFF offers its number plus 100, and starts with OLD in the destination.
constexpr int OFF = 21, OLD = 7;
template <class F> __global__ void exchange(int* out, F function) {
  int lane = threadIdx.x;
  if (lane != OFF) out[lane] = function(OLD, lane + 100);
}

// `source` gives the lane that a lane reads: NONE gives `missing`, and MASKED leaves it alone.
constexpr int NONE = -1, MASKED = -2;
template <class F> void check_exchange(const char* name, F function, int missing, int (*source)(int)) {
  static int* out = shared_array<int>(64);
  exchange<<<1, 64>>>(out, function);
  HIP(hipDeviceSynchronize());
  bool right = true;
  for (int lane = 0; lane < 64; ++lane) {
    int from = source(lane);
    right &= lane == OFF || out[lane] == (from == MASKED ? OLD : from == NONE || from == OFF ? missing : from + 100);
  }
  report(name, right);
}
#define EXCHANGE(device, missing, ...) \
  check_exchange(#device, [] __device__(int c, int a) -> int { int b = 0; return device; }, missing, [](int l) { return __VA_ARGS__; })
#define DPP(control, missing, ...) EXCHANGE(ASM("s_nop 4\n v_add_u32_dpp %0, %1, %2 " control), missing, __VA_ARGS__)

void across_lanes() {
  DPP("quad_perm:[2,0,3,3]", OLD, l / 4 * 4 + "\2\0\3\3"[l % 4]);
  DPP("row_shl:3", OLD, l % 16 < 13 ? l + 3 : NONE);
  DPP("row_shr:2 bound_ctrl:1", 0, l % 16 >= 2 ? l - 2 : NONE);
  DPP("row_ror:5", OLD, l % 16 >= 5 ? l - 5 : l + 11);
  DPP("wave_shl:1", OLD, l < 63 ? l + 1 : NONE);
  DPP("wave_shr:1", OLD, l - 1);
  DPP("wave_rol:1", OLD, (l + 1) % 64);
  DPP("wave_ror:1", OLD, (l + 63) % 64);
  DPP("row_mirror", OLD, l / 16 * 16 + 15 - l % 16);
  DPP("row_half_mirror bank_mask:0x6 bound_ctrl:1", 0, l % 16 >= 4 && l % 16 < 12 ? l / 8 * 8 + 7 - l % 8 : MASKED);
  DPP("row_bcast:15 row_mask:0xa", OLD, l / 16 % 2 ? l / 16 * 16 - 1 : MASKED);
  DPP("row_bcast:31 row_mask:0xc", OLD, l >= 32 ? 31 : MASKED);
  DPP("row_newbcast:5", OLD, l / 16 * 16 + 5);
  EXCHANGE(__builtin_amdgcn_ds_bpermute((a - 100) * 20, a), 0, l * 5 % 64);
  EXCHANGE(__builtin_amdgcn_ds_permute((a - 100) * 20, a), 0, l * 13 % 64);
  EXCHANGE(ASM("ds_swizzle_b32 %0, %1 offset:swizzle(REVERSE,8)\n s_waitcnt 0"), 0, l / 8 * 8 + 7 - l % 8);
  EXCHANGE(ASM("ds_swizzle_b32 %0, %1 offset:swizzle(BROADCAST,16,3)\n s_waitcnt 0"), 0, l / 16 * 16 + 3);
  EXCHANGE(ASM("ds_swizzle_b32 %0, %1 offset:swizzle(QUAD_PERM,1,1,3,0)\n s_waitcnt 0"), 0, l / 4 * 4 + "\1\1\3\0"[l % 4]);
}

__global__ void use_buffers(u32* data, u32* out) {
  u32 lane = threadIdx.x;
  Vec<u32, 2> pair;
  Vec<u32, 4> element;
  asm volatile(
      // A buffer of twelve bytes.
      "v_readfirstlane_b32 s20, %4\n v_readfirstlane_b32 s21, %5\n s_mov_b64 s[22:23], 12\n s_nop 4\n"
      "buffer_load_dwordx2 %0, %2, s[20:23], 0 offen\n s_waitcnt 0\n"
      "buffer_store_dword %3, %2, s[20:23], 0 offen offset:8\n s_waitcnt 0\n"
      // Three elements of two signed, normalised bytes, read as (y, x, 0, 1).
      "s_or_b32 s21, s21, 2 << 16\n s_mov_b32 s22, 3\n s_mov_b32 s23, 5 + (4 << 3) + (1 << 9) + (1 << 12) + (3 << 15)\n"
      "buffer_load_format_xyzw %1, %3, s[20:23], 0 idxen\n s_waitcnt 0"
      : "=&v"(pair), "=&v"(element)
      : "v"(lane * 4), "v"(lane), "v"(u32(u64(data))), "v"(u32(u64(data) >> 32))
      : "s20", "s21", "s22", "s23", "scc", "memory");
  for (int i = 0; i < 6; ++i) out[lane * 6 + i] = i < 2 ? pair[i] : element[i - 2];
}

void buffers() {
  u32 *data = shared_array<u32>(8), *out = shared_array<u32>(24);
  data[0] = 0x0080817f, data[1] = 0x11117f00, data[2] = 5, data[3] = 6;
  use_buffers<<<1, 4>>>(data, out);
  HIP(hipDeviceSynchronize());
  u32 one = as<u32>(1.0f), minus = as<u32>(-1.0f);
  u32 expected[] = {data[0], data[1], minus, one, 0, one, data[1], 5, 0, minus, 0, one, 5, 0, one, 0, 0, one, 0, 0, 0, 0, 0, one};
  report("buffer loads stop at the end, and convert", !memcmp(out, expected, sizeof expected));
  report("buffer stores stop at the end", data[2] == 0 && data[3] == 6);
}

int main() {
  sub_words();
  clamps();
  packed();
  rare_instructions();
  other_forms();
  parts_and_runs();
  across_lanes();
  buffers();
  return finish();
}
