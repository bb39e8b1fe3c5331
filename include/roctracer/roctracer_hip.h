/* roctracer's HIP domains. The ids and data of calls come from HIP's own headers.
 * SPDX-License-Identifier: MIT */
#ifndef WAVESCOPE_ROCTRACER_ROCTRACER_HIP_H
#define WAVESCOPE_ROCTRACER_ROCTRACER_HIP_H

#include <hip/hip_runtime.h>
#if __has_include(<hip/hip_deprecated.h>)
#include <hip/hip_deprecated.h>
#endif

#include "hip_ostream_ops.h"
#include "roctracer.h"

#include <hip/amd_detail/hip_prof_str.h>

typedef enum { HIP_OP_ID_DISPATCH = 0, HIP_OP_ID_COPY = 1, HIP_OP_ID_BARRIER = 2, HIP_OP_ID_NUMBER = 3 } hip_op_id_t;

#endif
