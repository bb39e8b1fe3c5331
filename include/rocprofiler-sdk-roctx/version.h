/* The version of the ROCTx interface that these headers describe.
 * SPDX-License-Identifier: MIT */
#ifndef WAVESCOPE_SDK_ROCTX_VERSION_H
#define WAVESCOPE_SDK_ROCTX_VERSION_H

#define ROCTX_IS_ROCPROFILER_SDK 1

#define ROCTX_VERSION_MAJOR 1
#define ROCTX_VERSION_MINOR 0
#define ROCTX_VERSION_PATCH 0

/* The three parts as one number, with two decimal digits for each of the last two. */
#define ROCTX_VERSION 10000
#define ROCTX_SOVERSION 10000

#endif
