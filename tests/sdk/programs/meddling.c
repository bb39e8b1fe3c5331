/* A tool that calls the library from every sort of callback, and from its finaliser. */
#include <stdatomic.h>

#include "tool.h"

static rocprofiler_context_id_t context, idle;
static rocprofiler_buffer_id_t buffer;
static atomic_int called_back, buffered;

static rocprofiler_status_t on_agents(rocprofiler_agent_version_t version, const void **agents, size_t count, void *data) {
    return ROCPROFILER_STATUS_SUCCESS;
}

/* What these answer depends on the moment. That they answer is the point. */
static void meddle(void) {
    rocprofiler_thread_id_t thread;
    const char *name;
    rocprofiler_flush_buffer(buffer);
    rocprofiler_start_context(idle);
    rocprofiler_stop_context(idle);
    assert(rocprofiler_force_configure(NULL));
    OK(rocprofiler_get_thread_id(&thread));
    OK(rocprofiler_push_external_correlation_id(context, thread, (rocprofiler_user_data_t){1}));
    OK(rocprofiler_pop_external_correlation_id(context, thread, NULL));
    OK(rocprofiler_query_available_agents(ROCPROFILER_AGENT_INFO_VERSION_0, on_agents, sizeof(rocprofiler_agent_t), NULL));
    OK(rocprofiler_query_callback_tracing_kind_operation_name(ROCPROFILER_CALLBACK_TRACING_HSA_CORE_API, 0, &name, NULL));
}

/* HIP's own kernels have larger workgroups. */
static int is_the_programs(const rocprofiler_kernel_dispatch_info_t *kernel) { return kernel->workgroup_size.x <= 64; }

TRACING_CALLBACK(on_anything) {
    meddle();
    if (record.kind == ROCPROFILER_CALLBACK_TRACING_KERNEL_DISPATCH && record.operation == ROCPROFILER_KERNEL_DISPATCH_COMPLETE)
        called_back += is_the_programs(&((rocprofiler_callback_tracing_kernel_dispatch_data_t *)record.payload)->dispatch_info);
}

BUFFER_CALLBACK(on_records) {
    meddle();
    while (count--) buffered += is_the_programs(&((rocprofiler_buffer_tracing_kernel_dispatch_record_t *)headers[count]->payload)->dispatch_info);
}

static int on_request(rocprofiler_thread_id_t thread, rocprofiler_context_id_t asker,
                      rocprofiler_external_correlation_id_request_kind_t kind, rocprofiler_tracing_operation_t operation,
                      uint64_t internal, rocprofiler_user_data_t *external, void *data) {
    return meddle(), 1;
}

static void on_thread(rocprofiler_runtime_library_t library, void *data) { meddle(); }
static void on_table(rocprofiler_intercept_table_t table, uint64_t version, uint64_t instance, void **tables, uint64_t count, void *data) { meddle(); }

static int initialize(rocprofiler_client_finalize_t finish, void *data) {
    context = new_context(), idle = new_context();
    OK(rocprofiler_at_internal_thread_create(on_thread, on_thread, ROCPROFILER_LIBRARY, NULL));
    OK(rocprofiler_at_intercept_table_registration(on_table, ROCPROFILER_HSA_TABLE, NULL));
    OK(rocprofiler_configure_external_correlation_id_request_service(context, NULL, 0, on_request, NULL));
    buffer = new_buffer(context, ROCPROFILER_BUFFER_TRACING_KERNEL_DISPATCH, 4096, 0, on_records);
    for (int kind = 1; kind < ROCPROFILER_CALLBACK_TRACING_LAST; kind++)
        if (kind != ROCPROFILER_CALLBACK_TRACING_OMPT)
            OK(rocprofiler_configure_callback_tracing_service(context, kind, NULL, 0, on_anything, NULL));
    return rocprofiler_start_context(context);
}

static void finalize(void *data) {
    meddle();
    printf("%d kernels by callback, %d by buffer\n", called_back, buffered);
}

TOOL(rocprofiler_configure, initialize, finalize)
