/* Null pointers, stale handles, calls out of order, and what is not implemented. */
#include <rocprofiler-sdk/experimental/thread_trace.h>

#include "tool.h"

static rocprofiler_context_id_t context;
static rocprofiler_buffer_id_t buffer;
static const rocprofiler_context_id_t no_context = {12345};
static const rocprofiler_buffer_policy_t lossless = ROCPROFILER_BUFFER_POLICY_LOSSLESS;

BUFFER_CALLBACK(on_records) {}
TRACING_CALLBACK(on_call) {}

static rocprofiler_status_t call_back(rocprofiler_context_id_t on, int kind, int operation) {
    return rocprofiler_configure_callback_tracing_service(on, kind, &operation, 1, on_call, NULL);
}

static void states_are(int initialized, int finalized) {
    int state = 9;
    OK(rocprofiler_is_initialized(&state));
    EQUAL(state, initialized);
    OK(rocprofiler_is_finalized(&state));
    EQUAL(state, finalized);
}

static int initialize(rocprofiler_client_finalize_t finish, void *data) {
    states_are(-1, 0);
    FAILS(rocprofiler_force_configure(NULL), CONFIGURATION_LOCKED);
    FAILS(rocprofiler_create_context(NULL), INVALID_ARGUMENT);
    context = new_context();
    FAILS(rocprofiler_create_context(&context), CONTEXT_ID_NOT_ZERO);

    const int hip = ROCPROFILER_CALLBACK_TRACING_HIP_RUNTIME_API;
    FAILS(call_back(no_context, hip, 0), CONTEXT_NOT_FOUND);
    FAILS(call_back(context, 0, 0), KIND_NOT_FOUND);
    FAILS(call_back(context, -1, 0), KIND_NOT_FOUND);
    FAILS(call_back(context, ROCPROFILER_CALLBACK_TRACING_LAST, 0), KIND_NOT_FOUND);
    FAILS(call_back(context, ROCPROFILER_CALLBACK_TRACING_OMPT, 0), NOT_IMPLEMENTED);
    FAILS(call_back(context, ROCPROFILER_CALLBACK_TRACING_MEMORY_COPY, 99), OPERATION_NOT_FOUND);
    FAILS(call_back(context, hip, -1), OPERATION_NOT_FOUND);
    FAILS(rocprofiler_configure_callback_tracing_service(context, hip, NULL, 3, on_call, NULL), INVALID_ARGUMENT);
    FAILS(rocprofiler_configure_callback_tracing_service(context, hip, NULL, 0, NULL, NULL), INVALID_ARGUMENT);
    OK(call_back(context, hip, 5000)); /* a function of a newer HIP */
    FAILS(call_back(context, hip, 0), SERVICE_ALREADY_CONFIGURED);

    FAILS(rocprofiler_create_buffer(no_context, 1, 1, lossless, on_records, NULL, &buffer), CONTEXT_NOT_FOUND);
    FAILS(rocprofiler_create_buffer(context, 1, 1, lossless, NULL, NULL, &buffer), INVALID_ARGUMENT);
    FAILS(rocprofiler_create_buffer(context, 1, 1, lossless, on_records, NULL, NULL), INVALID_ARGUMENT);
    FAILS(rocprofiler_create_buffer(context, 1, 1, 7, on_records, NULL, &buffer), INVALID_ARGUMENT);
    FAILS(rocprofiler_configure_buffer_tracing_service(context, ROCPROFILER_BUFFER_TRACING_MEMORY_COPY, NULL, 0, buffer), BUFFER_NOT_FOUND);
    buffer = new_buffer(context, ROCPROFILER_BUFFER_TRACING_MEMORY_COPY, 1, 1, on_records);
    FAILS(rocprofiler_create_buffer(context, 1, 1, lossless, on_records, NULL, &buffer), SERVICE_ALREADY_CONFIGURED);
    FAILS(rocprofiler_configure_buffer_tracing_service(context, ROCPROFILER_BUFFER_TRACING_KFD_QUEUE, NULL, 0, buffer), NOT_IMPLEMENTED);
    FAILS(rocprofiler_assign_callback_thread(buffer, (rocprofiler_callback_thread_t){77}), THREAD_NOT_FOUND);

    rocprofiler_user_data_t none = {0};
    FAILS(rocprofiler_configure_device_thread_trace_service(context, (rocprofiler_agent_id_t){0}, NULL, 0, NULL, none), NOT_IMPLEMENTED);
    FAILS(rocprofiler_ompt_is_initialized(NULL), NOT_IMPLEMENTED);
    EQUAL(rocprofiler_ompt_start_tool(0, ""), NULL);

    for (int made = 1; made < 64; made++) new_context();
    rocprofiler_context_id_t one_too_many = {0};
    FAILS(rocprofiler_create_context(&one_too_many), OUT_OF_RESOURCES);
    return 0;
}

static void finalize(void *data) {
    states_are(1, -1);
    FAILS(rocprofiler_start_context(context), CONFIGURATION_LOCKED);
    OK(rocprofiler_stop_context(context));
}

static void after_finalization(void) {
    states_are(1, 1);
    FAILS(rocprofiler_flush_buffer(buffer), FINALIZED);
    FAILS(rocprofiler_force_configure(NULL), FINALIZED);
    puts("done");
}

TOOL(tool, initialize, finalize)

int main(void) {
    atexit(after_finalization);
    states_are(0, 0);
    FAILS(rocprofiler_create_context(&context), CONFIGURATION_LOCKED);
    OK(rocprofiler_force_configure(tool));
    states_are(1, 0);
    FAILS(rocprofiler_force_configure(tool), CONFIGURATION_LOCKED);
    FAILS(call_back(context, ROCPROFILER_CALLBACK_TRACING_HSA_CORE_API, 0), CONFIGURATION_LOCKED);
    FAILS(rocprofiler_create_callback_thread(&(rocprofiler_callback_thread_t){0}), CONFIGURATION_LOCKED);

    int flag = 9;
    FAILS(rocprofiler_stop_context(context), CONTEXT_NOT_FOUND);
    OK(rocprofiler_start_context(context));
    OK(rocprofiler_start_context(context));
    OK(rocprofiler_context_is_active(context, &flag));
    EQUAL(flag, 1);
    FAILS(rocprofiler_context_is_valid(no_context, &flag), CONTEXT_NOT_FOUND);
    EQUAL(flag, 0);
    FAILS(rocprofiler_start_context(ROCPROFILER_CONTEXT_NONE), CONTEXT_NOT_FOUND);
    FAILS(rocprofiler_start_context((rocprofiler_context_id_t){buffer.handle}), CONTEXT_NOT_FOUND);
    FAILS(rocprofiler_context_is_active(context, NULL), INVALID_ARGUMENT);
    FAILS(rocprofiler_get_timestamp(NULL), INVALID_ARGUMENT);
    FAILS(rocprofiler_push_external_correlation_id(no_context, 1, (rocprofiler_user_data_t){1}), CONTEXT_NOT_FOUND);
    FAILS(rocprofiler_query_available_agents(ROCPROFILER_AGENT_INFO_VERSION_0, NULL, 8, NULL), INVALID_ARGUMENT);
    FAILS(rocprofiler_query_available_agents(ROCPROFILER_AGENT_INFO_VERSION_0, (void *)abort, 313, NULL), INCOMPATIBLE_ABI);

    OK(rocprofiler_destroy_buffer(buffer));
    FAILS(rocprofiler_destroy_buffer(buffer), BUFFER_NOT_FOUND);
    FAILS(rocprofiler_flush_buffer(buffer), BUFFER_NOT_FOUND);
    SAME_TEXT(rocprofiler_get_status_name(17), "ROCPROFILER_STATUS_ERROR_NOT_IMPLEMENTED");
    for (int status = 0; status < ROCPROFILER_STATUS_LAST; status++) assert(rocprofiler_get_status_string(status));
    EQUAL(rocprofiler_get_status_string(ROCPROFILER_STATUS_LAST), NULL);
}
