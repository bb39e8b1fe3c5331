// The self-test's kernels for AMD GPUs; kernels.ptx has the same for NVIDIA's. They use only the
// compiler's built-in functions, so they need no header and suit every architecture.

#define KERNEL extern "C" __attribute__((global)) void

// The result depends on the order of the steps. A block has 256 threads.
KERNEL selftest_step(unsigned *words, unsigned amount) {
  unsigned index = __builtin_amdgcn_workgroup_id_x() * 256 + __builtin_amdgcn_workitem_id_x();
  words[index] = words[index] * 3 + amount;
}

// Raises the first flag, and runs until the host raises the second or `patience` is used up.
KERNEL selftest_hold(unsigned *flags, unsigned patience) {
  __atomic_store_n(flags, 1, __ATOMIC_SEQ_CST);
  while (!__atomic_load_n(flags + 1, __ATOMIC_SEQ_CST) && --patience) {
  }
}

KERNEL selftest_empty(unsigned *, unsigned) {}
