// Adds 10 to a float for each thread, in blocks of 256. Each wave reads and writes 256 bytes, and
// executes 12 vector, 22 scalar, 1 scalar memory and 2 flat instructions, and 10 branches.
.text
.globl known
.p2align 8
.type known, @function
known:
  s_load_dwordx2 s[4:5], s[0:1], 0
  s_lshl_b32 s2, s2, 8
  v_add_u32 v0, s2, v0
  v_lshlrev_b32 v0, 2, v0
  s_mov_b32 s3, 10
  s_waitcnt lgkmcnt(0)
  global_load_dword v1, v0, s[4:5]
  s_waitcnt vmcnt(0)
.Lagain:
  v_add_f32 v1, 1.0, v1
  s_sub_u32 s3, s3, 1
  s_cmp_lg_u32 s3, 0
  s_cbranch_scc1 .Lagain
  global_store_dword v0, v1, s[4:5]
  s_endpgm

.rodata
.p2align 6
.amdhsa_kernel known
  .amdhsa_user_sgpr_kernarg_segment_ptr 1
  .amdhsa_kernarg_size 8
  .amdhsa_next_free_vgpr 4
  .amdhsa_next_free_sgpr 6
  .amdhsa_accum_offset 4
.end_amdhsa_kernel

.amdgpu_metadata
amdhsa.version: [1, 1]
amdhsa.kernels:
  - .name: known
    .symbol: known.kd
    .kernarg_segment_size: 8
    .kernarg_segment_align: 8
    .group_segment_fixed_size: 0
    .private_segment_fixed_size: 0
    .wavefront_size: 64
    .sgpr_count: 6
    .vgpr_count: 4
    .max_flat_workgroup_size: 256
    .args:
      - { .size: 8, .offset: 0, .value_kind: global_buffer, .address_space: global }
.end_amdgpu_metadata
