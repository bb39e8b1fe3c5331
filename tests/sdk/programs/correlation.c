/* Prints what callbacks and buffers say about some nested ROCTx calls. */
#include "tool.h"

static rocprofiler_context_id_t context;
static rocprofiler_buffer_id_t buffer;

static int print_argument(rocprofiler_callback_tracing_kind_t kind, rocprofiler_tracing_operation_t operation,
                          uint32_t number, const void *address, int32_t indirections, const char *type,
                          const char *name, const char *text, int32_t dereferences, void *data) {
    printf(" (%s) %s=%s", type, name, text);
    return 0;
}

TRACING_CALLBACK(on_marker) {
    const char *name;
    OK(rocprofiler_query_callback_tracing_kind_operation_name(record.kind, record.operation, &name, NULL));
    rocprofiler_callback_tracing_marker_api_data_t *payload = record.payload;
    rocprofiler_correlation_id_t id = record.correlation_id;
    EQUAL(record.thread_id, getpid());
    EQUAL(payload->size, sizeof *payload);
    if (record.phase == ROCPROFILER_CALLBACK_PHASE_ENTER) {
        EQUAL(user_data->value, 0);
        user_data->value = id.internal * 7;
        printf("enter %s %lu in %lu external %lu", name, id.internal, id.ancestor, id.external.value);
        OK(rocprofiler_iterate_callback_tracing_kind_operation_args(record, print_argument, 1, NULL));
        puts("");
        if (!strcmp(name, "roctxNameOsThread")) {
            OK(rocprofiler_push_external_correlation_id(context, record.thread_id, (rocprofiler_user_data_t){55}));
            OK(rocprofiler_stop_context(context));
        }
    } else {
        EQUAL(user_data->value, id.internal * 7);
        printf("exit %s %lu external %lu returns %d\n", name, id.internal, id.external.value, payload->retval.int32_t_retval);
    }
}

BUFFER_CALLBACK(on_records) {
    for (size_t i = 0; i < count; i++) {
        rocprofiler_buffer_tracing_correlation_id_retirement_record_t *retired = headers[i]->payload;
        rocprofiler_buffer_tracing_marker_api_record_t *range = headers[i]->payload;
        if (headers[i]->kind == ROCPROFILER_BUFFER_TRACING_CORRELATION_ID_RETIREMENT)
            printf("retired %lu\n", retired->internal_correlation_id);
        else
            printf("record %lu external %lu\n", range->correlation_id.internal, range->correlation_id.external.value);
    }
}

/* Answers for the first request alone. */
static int on_request(rocprofiler_thread_id_t thread, rocprofiler_context_id_t asker,
                      rocprofiler_external_correlation_id_request_kind_t kind, rocprofiler_tracing_operation_t operation,
                      uint64_t internal, rocprofiler_user_data_t *external, void *data) {
    static int requests;
    EQUAL(kind, ROCPROFILER_EXTERNAL_CORRELATION_REQUEST_MARKER_CORE_RANGE_API);
    external->value = 1000 + internal;
    return requests++;
}

static int initialize(rocprofiler_client_finalize_t finish, void *data) {
    context = new_context();
    rocprofiler_tracing_operation_t mark = ROCPROFILER_MARKER_CORE_API_ID_roctxMarkA;
    rocprofiler_tracing_operation_t ranges[] = {ROCPROFILER_MARKER_CORE_RANGE_API_ID_roctxThreadRangeA,
                                                ROCPROFILER_MARKER_CORE_RANGE_API_ID_roctxProcessRangeA};
    rocprofiler_external_correlation_id_request_kind_t asked = ROCPROFILER_EXTERNAL_CORRELATION_REQUEST_MARKER_CORE_RANGE_API;
    OK(rocprofiler_configure_callback_tracing_service(context, ROCPROFILER_CALLBACK_TRACING_MARKER_CORE_API, &mark, 1, on_marker, NULL));
    OK(rocprofiler_configure_callback_tracing_service(context, ROCPROFILER_CALLBACK_TRACING_MARKER_CORE_RANGE_API, ranges, 2, on_marker, NULL));
    OK(rocprofiler_configure_callback_tracing_service(context, ROCPROFILER_CALLBACK_TRACING_MARKER_NAME_API, NULL, 0, on_marker, NULL));
    OK(rocprofiler_configure_external_correlation_id_request_service(context, &asked, 1, on_request, NULL));
    buffer = new_buffer(context, ROCPROFILER_BUFFER_TRACING_CORRELATION_ID_RETIREMENT, 4096, 4096, on_records);
    OK(rocprofiler_configure_buffer_tracing_service(context, ROCPROFILER_BUFFER_TRACING_MARKER_CORE_RANGE_API, ranges, 2, buffer));
    return rocprofiler_start_context(context);
}

static void finalize(void *data) { OK(rocprofiler_flush_buffer(buffer)); }

TOOL(rocprofiler_configure, initialize, finalize)

int main(void) {
    rocprofiler_user_data_t popped = {9};
    roctxRangePushA("outer");
    OK(rocprofiler_push_external_correlation_id(context, getpid(), (rocprofiler_user_data_t){42}));
    roctxRangePushA("inner");
    roctxMarkA("mark");
    roctxRangePop();
    OK(rocprofiler_pop_external_correlation_id(context, getpid(), &popped));
    EQUAL(popped.value, 42);
    OK(rocprofiler_pop_external_correlation_id(context, getpid(), &popped));
    EQUAL(popped.value, 0);
    roctx_range_id_t loose = roctxRangeStartA("loose");
    roctxRangePop();
    roctxRangeStop(loose);
    roctxNameOsThread("main");
    roctxMarkA("after the stop");
}
