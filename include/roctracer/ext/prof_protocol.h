/* The domains and records of roctracer 4.1.
 * SPDX-License-Identifier: MIT */
#ifndef WAVESCOPE_ROCTRACER_EXT_PROF_PROTOCOL_H
#define WAVESCOPE_ROCTRACER_EXT_PROF_PROTOCOL_H

#include <stdint.h>
#include <stdlib.h>

typedef enum {
    ACTIVITY_DOMAIN_HSA_API = 0,
    ACTIVITY_DOMAIN_HSA_OPS = 1,
    ACTIVITY_DOMAIN_HIP_OPS = 2,
    ACTIVITY_DOMAIN_HCC_OPS = 2,
    ACTIVITY_DOMAIN_HIP_VDI = 2,
    ACTIVITY_DOMAIN_HIP_API = 3,
    ACTIVITY_DOMAIN_KFD_API = 4,
    ACTIVITY_DOMAIN_EXT_API = 5,
    ACTIVITY_DOMAIN_ROCTX = 6,
    ACTIVITY_DOMAIN_HSA_EVT = 7,
    ACTIVITY_DOMAIN_NUMBER = 8
} activity_domain_t;

typedef enum { ACTIVITY_API_PHASE_ENTER = 0, ACTIVITY_API_PHASE_EXIT = 1 } activity_api_phase_t;

typedef uint32_t activity_kind_t, activity_op_t;
typedef uint64_t activity_correlation_id_t;
/* Nanoseconds on CLOCK_BOOTTIME. */
typedef uint64_t roctracer_timestamp_t;

typedef struct activity_record_s {
    uint32_t domain;
    activity_kind_t kind;
    activity_op_t op;
    union {
        struct { activity_correlation_id_t correlation_id; roctracer_timestamp_t begin_ns, end_ns; };
        struct { uint32_t se; uint64_t cycle, pc; } pc_sample;
    };
    union {
        struct { int device_id; uint64_t queue_id; };      /* GPU work */
        struct { uint32_t process_id, thread_id; };        /* a call */
        struct { activity_correlation_id_t external_id; }; /* ACTIVITY_DOMAIN_EXT_API */
    };
    union { size_t bytes; const char *kernel_name, *mark_message; };
} activity_record_t;

typedef void (*activity_rtapi_callback_t)(uint32_t domain, uint32_t op, const void *data, void *arg);
typedef void (*activity_sync_callback_t)(uint32_t op, activity_record_t *record, const void *data, void *arg);
typedef void (*activity_async_callback_t)(uint32_t op, void *record, void *arg);

#endif
