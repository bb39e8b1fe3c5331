/* Wavescope's header for roctracer 4.1. Link with -lroctracer64.
 * SPDX-License-Identifier: MIT */
#ifndef WAVESCOPE_ROCTRACER_ROCTRACER_H
#define WAVESCOPE_ROCTRACER_ROCTRACER_H

#include <stddef.h>

#include "ext/prof_protocol.h"

#define ROCTRACER_VERSION_MAJOR 4
#define ROCTRACER_VERSION_MINOR 1
#define ROCTRACER_VERSION_4_1
#define ROCTRACER_CALL
#define ROCTRACER_IMPORT
#define ROCTRACER_API
#define ROCTRACER_EXPORT __attribute__((visibility("default")))

#ifdef __cplusplus
extern "C" {
#endif

typedef enum {
    ROCTRACER_STATUS_SUCCESS = 0,
    ROCTRACER_STATUS_ERROR = -1,
    ROCTRACER_STATUS_ERROR_INVALID_DOMAIN_ID = -2,
    ROCTRACER_STATUS_ERROR_INVALID_ARGUMENT = -3,
    ROCTRACER_STATUS_ERROR_DEFAULT_POOL_UNDEFINED = -4,
    ROCTRACER_STATUS_ERROR_DEFAULT_POOL_ALREADY_DEFINED = -5,
    ROCTRACER_STATUS_ERROR_MEMORY_ALLOCATION = -6,
    ROCTRACER_STATUS_ERROR_MISMATCHED_EXTERNAL_CORRELATION_ID = -7,
    ROCTRACER_STATUS_ERROR_NOT_IMPLEMENTED = -8,
    /* Names from earlier versions. */
    ROCTRACER_STATUS_BAD_DOMAIN = -2,
    ROCTRACER_STATUS_BAD_PARAMETER = -3,
    ROCTRACER_STATUS_UNINIT = 2,
    ROCTRACER_STATUS_BREAK = 3,
    ROCTRACER_STATUS_HIP_API_ERR = 6,
    ROCTRACER_STATUS_HIP_OPS_ERR = 7,
    ROCTRACER_STATUS_HCC_OPS_ERR = 7,
    ROCTRACER_STATUS_HSA_ERR = 7,
    ROCTRACER_STATUS_ROCTX_ERR = 8
} roctracer_status_t;

typedef activity_domain_t roctracer_domain_t;
typedef activity_record_t roctracer_record_t;
typedef activity_rtapi_callback_t roctracer_rtapi_callback_t;
typedef void roctracer_pool_t;

/* Called with *ptr null to allocate, and with size 0 to free. */
typedef void (*roctracer_allocator_t)(char **ptr, size_t size, void *arg);
/* Called on the pool's own thread. The records last until it returns. */
typedef void (*roctracer_buffer_callback_t)(const char *begin, const char *end, void *arg);

typedef struct {
    uint32_t mode;
    size_t buffer_size;
    roctracer_allocator_t alloc_fun; /* may be null */
    void *alloc_arg;
    roctracer_buffer_callback_t buffer_callback_fun;
    void *buffer_callback_arg;
} roctracer_properties_t;

uint32_t roctracer_version_major(void);
uint32_t roctracer_version_minor(void);
/* A copy of the message for this thread's last failure. */
const char *roctracer_error_string(void);
roctracer_status_t roctracer_get_timestamp(roctracer_timestamp_t *timestamp);
roctracer_status_t roctracer_set_properties(roctracer_domain_t domain, void *properties);

/* From an operation to its name, and back. HIP's ids are those of the HIP that is loaded. */
const char *roctracer_op_string(uint32_t domain, uint32_t op, uint32_t kind);
roctracer_status_t roctracer_op_code(uint32_t domain, const char *name, uint32_t *op, uint32_t *kind);

/* An operation has one callback, which runs on the thread that makes the call. */
roctracer_status_t roctracer_enable_domain_callback(activity_domain_t domain, activity_rtapi_callback_t callback, void *arg);
roctracer_status_t roctracer_enable_op_callback(activity_domain_t domain, uint32_t op, activity_rtapi_callback_t callback, void *arg);
roctracer_status_t roctracer_disable_domain_callback(activity_domain_t domain);
roctracer_status_t roctracer_disable_op_callback(activity_domain_t domain, uint32_t op);

/* These use the default pool. */
roctracer_status_t roctracer_open_pool(const roctracer_properties_t *properties);
roctracer_status_t roctracer_enable_domain_activity(activity_domain_t domain);
roctracer_status_t roctracer_enable_op_activity(activity_domain_t domain, uint32_t op);
roctracer_status_t roctracer_flush_activity(void);
roctracer_status_t roctracer_close_pool(void);
roctracer_pool_t *roctracer_default_pool(void);

/* These name a pool; null means the default one. */
roctracer_status_t roctracer_open_pool_expl(const roctracer_properties_t *properties, roctracer_pool_t **pool);
roctracer_status_t roctracer_enable_domain_activity_expl(activity_domain_t domain, roctracer_pool_t *pool);
roctracer_status_t roctracer_enable_op_activity_expl(activity_domain_t domain, uint32_t op, roctracer_pool_t *pool);
roctracer_status_t roctracer_flush_activity_expl(roctracer_pool_t *pool);
roctracer_status_t roctracer_close_pool_expl(roctracer_pool_t *pool);
/* Makes it the default, and returns the one before. */
roctracer_pool_t *roctracer_default_pool_expl(roctracer_pool_t *pool);

roctracer_status_t roctracer_disable_domain_activity(activity_domain_t domain);
roctracer_status_t roctracer_disable_op_activity(activity_domain_t domain, uint32_t op);
roctracer_status_t roctracer_next_record(const activity_record_t *record, const activity_record_t **next);

#ifdef __cplusplus
}
#endif

#endif
