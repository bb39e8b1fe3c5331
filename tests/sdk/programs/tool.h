/* What the C scenarios share. Each is a tool and a program in one, and fails by assertion. */
#pragma once
#define ROCPROFILER_NO_RUNTIME_HEADERS
#include <assert.h>
#include <rocprofiler-sdk-roctx/roctx.h>
#include <rocprofiler-sdk/registration.h>
#include <rocprofiler-sdk/rocprofiler.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define EQUAL(actual, expected) equal((long)(actual), (long)(expected), #actual, __LINE__)
#define OK(call) EQUAL(call, ROCPROFILER_STATUS_SUCCESS)
#define FAILS(call, status) EQUAL(call, ROCPROFILER_STATUS_ERROR_##status)
#define SAME_TEXT(actual, expected) same_text(actual, expected, __LINE__)

static inline void equal(long actual, long expected, const char *what, int line) {
    if (actual == expected) return;
    fprintf(stderr, "line %d: %s is %ld, not %ld\n", line, what, actual, expected);
    abort();
}

static inline void same_text(const char *actual, const char *expected, int line) {
    if (actual && !strcmp(actual, expected)) return;
    fprintf(stderr, "line %d: \"%s\" is not \"%s\"\n", line, actual ? actual : "(null)", expected);
    abort();
}

static inline rocprofiler_context_id_t new_context(void) {
    rocprofiler_context_id_t context = {0};
    OK(rocprofiler_create_context(&context));
    return context;
}

/* A lossless buffer that takes every record of one kind. */
static inline rocprofiler_buffer_id_t new_buffer(rocprofiler_context_id_t context,
                                                 rocprofiler_buffer_tracing_kind_t kind, size_t size,
                                                 size_t watermark, rocprofiler_buffer_tracing_cb_t callback) {
    rocprofiler_buffer_id_t buffer = {0};
    OK(rocprofiler_create_buffer(context, size, watermark, ROCPROFILER_BUFFER_POLICY_LOSSLESS, callback, NULL, &buffer));
    OK(rocprofiler_configure_buffer_tracing_service(context, kind, NULL, 0, buffer));
    return buffer;
}

#define BUFFER_CALLBACK(name)                                                                  \
    static void name(rocprofiler_context_id_t context_id, rocprofiler_buffer_id_t buffer_id,   \
                     rocprofiler_record_header_t **headers, size_t count, void *data, uint64_t dropped)
#define TRACING_CALLBACK(name) \
    static void name(rocprofiler_callback_tracing_record_t record, rocprofiler_user_data_t *user_data, void *data)

/* Defines the configure function `name`, and `name_id`. */
#define TOOL(name, initialize, finalize)                                                       \
    static rocprofiler_client_id_t *name##_id;                                                 \
    rocprofiler_tool_configure_result_t *name(uint32_t version, const char *text, uint32_t priority, \
                                              rocprofiler_client_id_t *id) {                   \
        static rocprofiler_tool_configure_result_t result = {sizeof result, initialize, finalize, NULL}; \
        name##_id = id;                                                                        \
        return &result;                                                                        \
    }

/* Whether the command line asks for this scenario. */
#define SCENARIO(name) (!strcmp(scenario, name))
