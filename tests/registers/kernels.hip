// Kernels that hold known numbers of registers. They need no HIP headers and no device library, so
// they build for any architecture that the compiler knows.
#define KERNEL extern "C" __attribute__((global)) void

KERNEL few() { asm volatile("" ::: "v2", "s9"); }
KERNEL one_past_a_granule() { asm volatile("" ::: "v32", "s48"); }
KERNEL many() { asm volatile("" ::: "v199", "s89"); }
KERNEL all() { asm volatile("" ::: "v255"); }

#if defined(__gfx908__) || defined(__gfx90a__) || defined(__gfx942__) || defined(__gfx950__)
KERNEL accumulating() { asm volatile("" ::: "v21", "a70"); }
KERNEL all_accumulating() { asm volatile("" ::: "v255", "a255"); }
#endif
