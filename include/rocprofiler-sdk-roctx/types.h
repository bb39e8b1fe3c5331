/* The types of ROCTx.
 * SPDX-License-Identifier: MIT */
#ifndef WAVESCOPE_SDK_ROCTX_TYPES_H
#define WAVESCOPE_SDK_ROCTX_TYPES_H

#include <stdint.h>

/* Names an open range within its process. */
typedef uint64_t roctx_range_id_t;

/* A thread's id, as the kernel knows it. */
typedef uint64_t roctx_thread_id_t;

/* HSA's agent and HIP's stream. Declaring them here spares their headers. */
struct hsa_agent_s;
struct ihipStream_t;

#endif
