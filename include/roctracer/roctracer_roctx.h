/* roctracer's domain for markers.
 * SPDX-License-Identifier: MIT */
#ifndef WAVESCOPE_ROCTRACER_ROCTRACER_ROCTX_H
#define WAVESCOPE_ROCTRACER_ROCTRACER_ROCTX_H

#include "roctx.h"

enum roctx_api_id_t {
    ROCTX_API_ID_roctxMarkA,
    ROCTX_API_ID_roctxRangePushA,
    ROCTX_API_ID_roctxRangePop,
    ROCTX_API_ID_roctxRangeStartA,
    ROCTX_API_ID_roctxRangeStop,
    ROCTX_API_ID_NUMBER
};

/* The end of a range has no message. */
typedef struct roctx_api_data_s {
    union {
        struct { const char *message; roctx_range_id_t id; };
        struct { const char *message; } roctxMarkA, roctxRangePushA, roctxRangePop;
        struct { const char *message; roctx_range_id_t id; } roctxRangeStartA, roctxRangeStop;
    } args;
} roctx_api_data_t;

#endif
