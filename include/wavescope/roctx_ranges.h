/* Marks and ranges: the part of ROCTx that both of its libraries offer.
 * Include <rocprofiler-sdk-roctx/roctx.h> or <roctracer/roctx.h>, not this file.
 * SPDX-License-Identifier: MIT */
#ifndef WAVESCOPE_ROCTX_RANGES_H
#define WAVESCOPE_ROCTX_RANGES_H

#include <stdint.h>

#include "../rocprofiler-sdk-roctx/types.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Any thread may call these. The text is copied, so it need not outlive the call. */

/* Records an instant. */
void roctxMarkA(const char *message);

/* Opens a range inside this thread's open ranges. Returns its depth, counted from 0. */
int roctxRangePushA(const char *message);

/* Closes this thread's innermost range. Returns its depth, or a negative number if none is open. */
int roctxRangePop(void);

/* Opens a range that need not nest, and that any thread may close. */
roctx_range_id_t roctxRangeStartA(const char *message);

/* Closes a range that roctxRangeStartA opened. */
void roctxRangeStop(roctx_range_id_t id);

#ifdef __cplusplus
}
#endif

#define roctxMark(message) roctxMarkA(message)
#define roctxRangePush(message) roctxRangePushA(message)
#define roctxRangeStart(message) roctxRangeStartA(message)

#endif
