// COUNT kernels that can be loaded, and never run: each is an empty descriptor.
.macro kernel
  .globl kernel\@.kd
  .type kernel\@.kd, @object
  .size kernel\@.kd, 64
  kernel\@.kd: .zero 64
.endm

.text
  s_endpgm
.rodata
.p2align 6
.rept COUNT
  kernel
.endr
