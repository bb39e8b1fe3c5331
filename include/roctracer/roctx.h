/* Wavescope's header for ROCTx 4.1. Link with -lroctx64.
 * SPDX-License-Identifier: MIT */
#ifndef WAVESCOPE_ROCTRACER_ROCTX_H
#define WAVESCOPE_ROCTRACER_ROCTX_H

#include "../wavescope/roctx_ranges.h"

#define ROCTX_VERSION_MAJOR 4
#define ROCTX_VERSION_MINOR 1

#ifdef __cplusplus
extern "C" {
#endif

/* The version of the interface that the loaded library offers. */
uint32_t roctx_version_major(void);
uint32_t roctx_version_minor(void);

#ifdef __cplusplus
}
#endif

#endif
