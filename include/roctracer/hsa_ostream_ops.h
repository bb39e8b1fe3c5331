/* HSA's types, and the printing of them.
 * SPDX-License-Identifier: MIT */
#ifndef WAVESCOPE_ROCTRACER_HSA_OSTREAM_OPS_H
#define WAVESCOPE_ROCTRACER_HSA_OSTREAM_OPS_H

#include <hsa/hsa.h>
#include <hsa/hsa_ext_amd.h>
#include <hsa/hsa_ext_image.h>

#ifdef __cplusplus
#include "../wavescope/show.hpp"
#endif

#endif
