// One of everything that is counted. Each wave executes 32 instructions: the comments add them up.
// The argument points to 4096 bytes, and each workgroup works on the same ones.
.text
.globl increment
.p2align 8
.type increment, @function
increment:
  s_load_dwordx2 s[2:3], s[0:1], 0        // 1 scalar memory
  s_mov_b64 s[4:5], src_shared_base       // 1 scalar
  s_waitcnt 0                             // 3 of no class, with s_nop and s_endpgm
  s_nop 0
  s_branch .Lnext                         // 2 branches
.Lnext:
  s_cbranch_execz .Lnext

  v_lshlrev_b32 v2, 2, v0                 // 19 vector: 5 on integers,
  v_lshlrev_b32 v1, 6, v0
  v_and_b32 v1, 0xfc0, v1
  v_mov_b32 v3, s5
  v_mov_b32 v8, 0
  v_cvt_f32_u32 v4, v0                    // 1 conversion,
  v_add_f16 v5, v4, v4                    // in half precision 1, 1, 1 and 1,
  v_pk_mul_f16 v5, v4, v4
  v_fma_f16 v5, v4, v4, v4
  v_exp_f16 v5, v4
  v_sub_f32 v5, v4, v4                    // in single precision 2, 0, 1 and 1,
  v_pk_add_f32 v[6:7], v[4:5], v[4:5]
  v_fmac_f32 v5, v4, v4
  v_rcp_iflag_f32 v5, v4
  v_mul_f64 v[6:7], v[4:5], v[4:5]        // in double precision 0, 2, 1 and 1,
  v_mul_f64 v[6:7], v[4:5], v[4:5]
  v_div_fmas_f64 v[6:7], v[4:5], v[4:5], v[4:5]
  v_sqrt_f64 v[6:7], v[4:5]
  v_max_f32 v5, v4, v4                    // and 1 that is none of these

  global_load_dword v5, v2, s[2:3]        // 4 bytes after another
  global_load_ubyte v5, v1, s[2:3]        // half of 64 bytes for each lane
  global_store_dword v2, v5, s[2:3] offset:32
  global_atomic_add v8, v5, s[2:3]        // all on one word
  flat_load_dword v5, v[2:3]              // from LDS
  ds_write_b32 v2, v4
  s_endpgm

.rodata
.p2align 6
.amdhsa_kernel increment
  .amdhsa_user_sgpr_kernarg_segment_ptr 1
  .amdhsa_group_segment_fixed_size 512
  .amdhsa_float_denorm_mode_32 3
  .amdhsa_next_free_vgpr 12
  .amdhsa_next_free_sgpr 6
  .amdhsa_accum_offset 12
.end_amdhsa_kernel
