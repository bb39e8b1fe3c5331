/* Wavescope's header for rocprofiler v1. Link with -lrocprofiler64.
 * SPDX-License-Identifier: MIT */
#ifndef WAVESCOPE_ROCPROFILER_ROCPROFILER_H
#define WAVESCOPE_ROCPROFILER_ROCPROFILER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <hsa/amd_hsa_kernel_code.h>
#include <hsa/hsa_ven_amd_aqlprofile.h>

#include "../wavescope/hsa_events.h"

#define ROCPROFILER_VERSION_MAJOR 8
#define ROCPROFILER_VERSION_MINOR 0
#define ROCPROFILER_CALL
#define ROCPROFILER_IMPORT
#define ROCPROFILER_API
#define ROCPROFILER_EXPORT __attribute__((visibility("default")))

#ifdef __cplusplus
extern "C" {
#endif

uint32_t rocprofiler_version_major(void);
uint32_t rocprofiler_version_minor(void);
/* The message for this thread's last failure. */
hsa_status_t rocprofiler_error_string(const char **text);

/* The library that ROCP_TOOL_LIB names gets these in OnLoadToolProp, and may change them. */
typedef struct {
    uint32_t intercept_mode, code_obj_tracking, memcopy_tracking, trace_size, trace_local;
    uint64_t timeout;
    uint32_t timestamp_on, hsa_intercepting, k_concurrent, opt_mode, obj_dumping;
} rocprofiler_settings_t;

/* ---- Features: what to count, and the result ---- */

typedef enum {
    ROCPROFILER_FEATURE_KIND_METRIC = 0, /* the only kind that can be opened */
    ROCPROFILER_FEATURE_KIND_TRACE = 1,
    ROCPROFILER_FEATURE_KIND_SPM_MOD = 2,
    ROCPROFILER_FEATURE_KIND_PCSMP_MOD = 4
} rocprofiler_feature_kind_t;

typedef enum {
    ROCPROFILER_DATA_KIND_UNINIT,
    ROCPROFILER_DATA_KIND_INT32,
    ROCPROFILER_DATA_KIND_INT64, /* a hardware counter */
    ROCPROFILER_DATA_KIND_FLOAT,
    ROCPROFILER_DATA_KIND_DOUBLE, /* a formula */
    ROCPROFILER_DATA_KIND_BYTES
} rocprofiler_data_kind_t;

typedef struct {
    rocprofiler_data_kind_t kind;
    union {
        uint32_t result_int32;
        uint64_t result_int64;
        float result_float;
        double result_double;
        struct { void *ptr; uint32_t size, instance_count; bool copy; } result_bytes;
    };
} rocprofiler_data_t;

typedef hsa_ven_amd_aqlprofile_parameter_t rocprofiler_parameter_t;

typedef struct {
    rocprofiler_feature_kind_t kind;
    union {
        const char *name;
        struct { const char *block; uint32_t event; } counter;
    };
    const rocprofiler_parameter_t *parameters;
    uint32_t parameter_count;
    rocprofiler_data_t data;
} rocprofiler_feature_t;

/* ---- Contexts, and their groups of features that can be counted at once ---- */

typedef void rocprofiler_t;
typedef void rocprofiler_feature_set_t;

typedef struct {
    unsigned index;
    rocprofiler_feature_t **features;
    uint32_t feature_count;
    rocprofiler_t *context;
} rocprofiler_group_t;

typedef enum {
    ROCPROFILER_MODE_STANDALONE = 1,  /* count the whole GPU, from a start to a stop */
    ROCPROFILER_MODE_CREATEQUEUE = 2, /* put a new queue in the properties; the tool destroys it */
    ROCPROFILER_MODE_SINGLEGROUP = 4  /* fail if more than one group is needed */
} rocprofiler_mode_t;

/* Called when a group's results have come. */
typedef bool (*rocprofiler_handler_t)(rocprofiler_group_t group, void *arg);

typedef struct {
    hsa_queue_t *queue;
    uint32_t queue_depth;
    rocprofiler_handler_t handler;
    void *handler_arg;
} rocprofiler_properties_t;

/* The features have to outlive the context. */
hsa_status_t rocprofiler_open(hsa_agent_t agent, rocprofiler_feature_t *features, uint32_t count,
                              rocprofiler_t **context, uint32_t mode, rocprofiler_properties_t *properties);
hsa_status_t rocprofiler_close(rocprofiler_t *context);
hsa_status_t rocprofiler_reset(rocprofiler_t *context, uint32_t group);
hsa_status_t rocprofiler_get_agent(rocprofiler_t *context, hsa_agent_t *agent);
hsa_status_t rocprofiler_group_count(const rocprofiler_t *context, uint32_t *count);
hsa_status_t rocprofiler_get_group(rocprofiler_t *context, uint32_t index, rocprofiler_group_t *group);

/* For standalone contexts. A read takes all that was counted since the start. */
hsa_status_t rocprofiler_start(rocprofiler_t *context, uint32_t group);
hsa_status_t rocprofiler_read(rocprofiler_t *context, uint32_t group);
hsa_status_t rocprofiler_stop(rocprofiler_t *context, uint32_t group);
hsa_status_t rocprofiler_group_start(rocprofiler_group_t *group);
hsa_status_t rocprofiler_group_read(rocprofiler_group_t *group);
hsa_status_t rocprofiler_group_stop(rocprofiler_group_t *group);

/* These write results into the features. The first two wait for them. */
hsa_status_t rocprofiler_get_data(rocprofiler_t *context, uint32_t group);
hsa_status_t rocprofiler_group_get_data(rocprofiler_group_t *group);
hsa_status_t rocprofiler_get_metrics(const rocprofiler_t *context);

typedef hsa_ven_amd_aqlprofile_data_callback_t rocprofiler_trace_data_callback_t;
hsa_status_t rocprofiler_iterate_trace_data(rocprofiler_t *context, rocprofiler_trace_data_callback_t callback, void *arg);

/* ---- Queues and launches ---- */

/* Nanoseconds on CLOCK_BOOTTIME. The last is 0 until the kernel has been reported. */
typedef struct { uint64_t dispatch, begin, end, complete; } rocprofiler_dispatch_record_t;

typedef struct {
    hsa_agent_t agent;
    uint32_t agent_index;
    const hsa_queue_t *queue;
    uint64_t queue_index;
    uint32_t queue_id;
    hsa_signal_t completion_signal;
    const hsa_kernel_dispatch_packet_t *packet; /* a copy, for the length of the callback */
    const char *kernel_name;
    uint64_t kernel_object;
    const amd_kernel_code_t *kernel_code;
    uint32_t thread_id;
    /* Null without timestamps. A tool that fills in the group owns it, and may free it once complete. */
    const rocprofiler_dispatch_record_t *record;
} rocprofiler_callback_data_t;

/* To follow the launch, fill in the group and return HSA_STATUS_SUCCESS. */
typedef hsa_status_t (*rocprofiler_callback_t)(const rocprofiler_callback_data_t *launch, void *arg, rocprofiler_group_t *group);

/* Any may be null. */
typedef struct {
    rocprofiler_callback_t dispatch;
    hsa_status_t (*create)(hsa_queue_t *queue, void *arg);
    hsa_status_t (*destroy)(hsa_queue_t *queue, void *arg);
} rocprofiler_queue_callbacks_t;

/* Setting them starts them. */
hsa_status_t rocprofiler_set_queue_callbacks(rocprofiler_queue_callbacks_t callbacks, void *arg);
hsa_status_t rocprofiler_stop_queue_callbacks(void);
hsa_status_t rocprofiler_start_queue_callbacks(void);
hsa_status_t rocprofiler_remove_queue_callbacks(void);

/* hsa_queue_create, and timestamps from then on. */
hsa_status_t rocprofiler_queue_create_profiled(hsa_agent_t agent, uint32_t size, hsa_queue_type32_t type,
                                               void (*on_error)(hsa_status_t, hsa_queue_t *, void *), void *arg,
                                               uint32_t private_bytes, uint32_t group_bytes, hsa_queue_t **queue);

typedef enum {
    ROCPROFILER_TIME_ID_CLOCK_REALTIME,
    ROCPROFILER_TIME_ID_CLOCK_REALTIME_COARSE,
    ROCPROFILER_TIME_ID_CLOCK_MONOTONIC,
    ROCPROFILER_TIME_ID_CLOCK_MONOTONIC_COARSE,
    ROCPROFILER_TIME_ID_CLOCK_MONOTONIC_RAW
} rocprofiler_time_id_t;

/* A record's time on another clock, and by how much that may be wrong. Either may be null. */
hsa_status_t rocprofiler_get_time(rocprofiler_time_id_t clock, uint64_t timestamp, uint64_t *value_ns, uint64_t *error_ns);

/* ---- Pools of contexts ---- */

typedef void rocprofiler_pool_t;
typedef struct { rocprofiler_t *context; void *payload; } rocprofiler_pool_entry_t;
/* Called for one entry at a time. The entry is free again afterwards. */
typedef bool (*rocprofiler_pool_handler_t)(const rocprofiler_pool_entry_t *entry, void *arg);

typedef struct {
    uint32_t num_entries, payload_bytes;
    rocprofiler_pool_handler_t handler;
    void *handler_arg;
} rocprofiler_pool_properties_t;

hsa_status_t rocprofiler_pool_open(hsa_agent_t agent, rocprofiler_feature_t *features, uint32_t count,
                                   rocprofiler_pool_t **pool, uint32_t mode, rocprofiler_pool_properties_t *properties);
hsa_status_t rocprofiler_pool_fetch(rocprofiler_pool_t *pool, rocprofiler_pool_entry_t *entry);
hsa_status_t rocprofiler_pool_flush(rocprofiler_pool_t *pool);
hsa_status_t rocprofiler_pool_close(rocprofiler_pool_t *pool);

/* ---- What can be counted ---- */

typedef enum {
    ROCPROFILER_INFO_KIND_METRIC,
    ROCPROFILER_INFO_KIND_METRIC_COUNT,
    ROCPROFILER_INFO_KIND_TRACE,
    ROCPROFILER_INFO_KIND_TRACE_COUNT,
    ROCPROFILER_INFO_KIND_TRACE_PARAMETER,
    ROCPROFILER_INFO_KIND_TRACE_PARAMETER_COUNT
} rocprofiler_info_kind_t;

typedef union {
    rocprofiler_info_kind_t info_kind;
    struct { const char *trace_name; } trace_parameter;
} rocprofiler_info_query_t;

typedef struct {
    uint32_t agent_index;
    rocprofiler_info_kind_t kind;
    union {
        struct {
            const char *name;
            uint32_t instances;
            const char *expr, *description, *block_name; /* it has a formula or a block */
            uint32_t block_counters;
        } metric;
        struct { const char *name, *description; uint32_t parameter_count; } trace;
        struct { uint32_t code; const char *trace_name, *parameter_name, *description; } trace_parameter;
    };
} rocprofiler_info_data_t;

/* Writes a uint32_t, for the kinds that are counts. */
hsa_status_t rocprofiler_get_info(const hsa_agent_t *agent, rocprofiler_info_kind_t kind, void *count);
/* With no agent it lists every GPU's, also before HSA has started. */
hsa_status_t rocprofiler_iterate_info(const hsa_agent_t *agent, rocprofiler_info_kind_t kind,
                                      hsa_status_t (*visit)(const rocprofiler_info_data_t, void *), void *arg);
/* Always fails: it concerns traces. */
hsa_status_t rocprofiler_query_info(const hsa_agent_t *agent, rocprofiler_info_query_t query,
                                    hsa_status_t (*visit)(const rocprofiler_info_data_t, void *), void *arg);

/* ---- HSA's events ---- */

typedef enum {
    ROCPROFILER_HSA_CB_ID_ALLOCATE,
    ROCPROFILER_HSA_CB_ID_DEVICE,
    ROCPROFILER_HSA_CB_ID_MEMCOPY,
    ROCPROFILER_HSA_CB_ID_SUBMIT,
    ROCPROFILER_HSA_CB_ID_KSYMBOL,
    ROCPROFILER_HSA_CB_ID_CODEOBJ
} rocprofiler_hsa_cb_id_t;

typedef struct { WAVESCOPE_HSA_EVENT_MEMBERS(char); } rocprofiler_hsa_callback_data_t;
typedef hsa_status_t (*rocprofiler_hsa_callback_fun_t)(rocprofiler_hsa_cb_id_t id, const rocprofiler_hsa_callback_data_t *data, void *arg);
typedef struct { rocprofiler_hsa_callback_fun_t allocate, device, memcopy, submit, ksymbol, codeobj; } rocprofiler_hsa_callbacks_t;

hsa_status_t rocprofiler_set_hsa_callbacks(const rocprofiler_hsa_callbacks_t callbacks, void *arg);

#ifdef __cplusplus
}
#endif

#endif
