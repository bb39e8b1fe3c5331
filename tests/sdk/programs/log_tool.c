/* A tool that prints a line of JSON for everything that the GPU domains report.
 * With LOG_KERNELS_ONLY set, it follows code objects and kernels alone. LOG_CALLS_TOO then adds
 * the records of calls. */
#include "tool.h"

static rocprofiler_buffer_id_t buffer;

static void open_line(const char *what, const char *operation, int phase, uint64_t id, uint64_t thread) {
    flockfile(stdout);
    printf("{\"what\":\"%s\",\"op\":\"%s\",\"phase\":%d,\"id\":%lu,\"thread\":%lu", what, operation, phase, id, thread);
}
static void close_line(void) { puts("}"), funlockfile(stdout); }
static void number(const char *name, long value) { printf(",\"%s\":%ld", name, value); }
static void text(const char *name, const char *value) { printf(",\"%s\":\"%s\"", name, value); }
#define FIELD(name) number(#name, p->name)
#define HANDLE(name) number(#name, p->name.handle)

static void dispatch(const rocprofiler_kernel_dispatch_info_t *p) {
    HANDLE(agent_id), HANDLE(queue_id), FIELD(kernel_id), FIELD(dispatch_id), FIELD(grid_size.x);
    FIELD(workgroup_size.x), FIELD(group_segment_size), FIELD(private_segment_size);
}

static int argument(rocprofiler_callback_tracing_kind_t kind, rocprofiler_tracing_operation_t operation, uint32_t index,
                    const void *address, int32_t indirections, const char *type, const char *name, const char *value,
                    int32_t dereferences, void *data) {
    printf(",\"arg.%s\":\"%s\"", name, value);
    return 0;
}

static void code_object(int operation, void *payload) {
    if (operation == ROCPROFILER_CODE_OBJECT_LOAD) {
        rocprofiler_callback_tracing_code_object_load_data_t *p = payload;
        FIELD(code_object_id), HANDLE(agent_id), text("uri", p->uri), FIELD(load_base), FIELD(load_size), FIELD(load_delta);
        FIELD(storage_type);
        if (p->storage_type == ROCPROFILER_CODE_OBJECT_STORAGE_TYPE_MEMORY) FIELD(memory_size);
    } else if (operation == ROCPROFILER_CODE_OBJECT_DEVICE_KERNEL_SYMBOL_REGISTER) {
        rocprofiler_callback_tracing_code_object_kernel_symbol_register_data_t *p = payload;
        FIELD(code_object_id), FIELD(kernel_id), text("name", p->kernel_name), FIELD(kernel_object), HANDLE(kernel_address);
        FIELD(kernarg_segment_size), FIELD(group_segment_size), FIELD(private_segment_size);
        FIELD(sgpr_count), FIELD(arch_vgpr_count);
    } else {
        rocprofiler_callback_tracing_code_object_host_kernel_symbol_register_data_t *p = payload;
        FIELD(code_object_id), FIELD(kernel_id), text("name", p->device_function), HANDLE(host_function);
    }
}

TRACING_CALLBACK(on_callback) {
    static _Atomic uint64_t serial;
    const char *kind, *operation;
    OK(rocprofiler_query_callback_tracing_kind_name(record.kind, &kind, NULL));
    OK(rocprofiler_query_callback_tracing_kind_operation_name(record.kind, record.operation, &operation, NULL));
    if (record.phase == ROCPROFILER_CALLBACK_PHASE_ENTER) user_data->value = ++serial;
    open_line(kind, operation, record.phase, record.correlation_id.internal, record.thread_id);
    number("ancestor", record.correlation_id.ancestor), number("user_data", user_data->value);
    switch (record.kind) {
    case ROCPROFILER_CALLBACK_TRACING_HIP_RUNTIME_API:
        number("returns", ((rocprofiler_callback_tracing_hip_api_data_t *)record.payload)->retval.hipError_t_retval);
        OK(rocprofiler_iterate_callback_tracing_kind_operation_args(record, argument, record.phase - 1, NULL));
        break;
    case ROCPROFILER_CALLBACK_TRACING_CODE_OBJECT: code_object(record.operation, record.payload); break;
    case ROCPROFILER_CALLBACK_TRACING_KERNEL_DISPATCH:
        dispatch(&((rocprofiler_callback_tracing_kernel_dispatch_data_t *)record.payload)->dispatch_info);
        break;
    case ROCPROFILER_CALLBACK_TRACING_HIP_STREAM: {
        rocprofiler_callback_tracing_hip_stream_data_t *p = record.payload;
        HANDLE(stream_id);
        break;
    }
    default: break;
    }
    close_line();
}

#define TIMES FIELD(start_timestamp), FIELD(end_timestamp)
#define RECORD(type)                                                                               \
    rocprofiler_buffer_tracing_##type##_record_t *p = payload;                                     \
    EQUAL(p->size, sizeof *p);                                                                     \
    OK(rocprofiler_query_buffer_tracing_kind_operation_name(kind, p->operation, &operation, NULL)); \
    open_line(#type, operation, 0, p->correlation_id.internal, p->thread_id), TIMES

static void print_record(rocprofiler_buffer_tracing_kind_t kind, void *payload) {
    const char *operation;
    if (kind == ROCPROFILER_BUFFER_TRACING_HIP_RUNTIME_API) {
        RECORD(hip_api);
    } else if (kind == ROCPROFILER_BUFFER_TRACING_HSA_CORE_API) {
        RECORD(hsa_api), number("ancestor", p->correlation_id.ancestor);
    } else if (kind == ROCPROFILER_BUFFER_TRACING_KERNEL_DISPATCH) {
        RECORD(kernel_dispatch), dispatch(&p->dispatch_info);
    } else if (kind == ROCPROFILER_BUFFER_TRACING_MEMORY_COPY) {
        RECORD(memory_copy), FIELD(bytes), HANDLE(src_agent_id), HANDLE(dst_agent_id), HANDLE(src_address), HANDLE(dst_address);
    } else if (kind == ROCPROFILER_BUFFER_TRACING_MEMORY_ALLOCATION) {
        RECORD(memory_allocation), FIELD(allocation_size), HANDLE(agent_id), HANDLE(address);
    } else if (kind == ROCPROFILER_BUFFER_TRACING_SCRATCH_MEMORY) {
        RECORD(scratch_memory), FIELD(allocation_size), HANDLE(agent_id), HANDLE(queue_id);
    } else {
        rocprofiler_buffer_tracing_correlation_id_retirement_record_t *p = payload;
        open_line("retirement", "", 0, p->internal_correlation_id, 0), FIELD(timestamp);
    }
    close_line();
}

BUFFER_CALLBACK(on_records) {
    for (size_t i = 0; i < count; i++) print_record(headers[i]->kind, headers[i]->payload);
}

static rocprofiler_status_t on_agents(rocprofiler_agent_version_t version, const void **agents, size_t count, void *data) {
    for (size_t i = 0; i < count; i++) {
        const rocprofiler_agent_t *p = agents[i];
        open_line("agent", p->vendor_name, 0, p->id.handle, 0);
        text("name", p->name), FIELD(type), FIELD(node_id), FIELD(logical_node_type_id), FIELD(cu_count), FIELD(wave_front_size);
        FIELD(runtime_visibility.hsa), FIELD(runtime_visibility.hip), FIELD(mem_banks[0].size_in_bytes);
        close_line();
    }
    return ROCPROFILER_STATUS_SUCCESS;
}

static int initialize(rocprofiler_client_finalize_t finish, void *data) {
    OK(rocprofiler_query_available_agents(ROCPROFILER_AGENT_INFO_VERSION_0, on_agents, sizeof(rocprofiler_agent_t), NULL));
    rocprofiler_context_id_t context = new_context();
    buffer = new_buffer(context, ROCPROFILER_BUFFER_TRACING_KERNEL_DISPATCH, 8192, 4096, on_records);
    OK(rocprofiler_configure_callback_tracing_service(context, ROCPROFILER_CALLBACK_TRACING_CODE_OBJECT, NULL, 0, on_callback, NULL));
#define CALLBACK(kind) OK(rocprofiler_configure_callback_tracing_service(context, ROCPROFILER_CALLBACK_TRACING_##kind, NULL, 0, on_callback, NULL))
#define BUFFERED(kind) OK(rocprofiler_configure_buffer_tracing_service(context, ROCPROFILER_BUFFER_TRACING_##kind, NULL, 0, buffer))
#define BOTH(kind) CALLBACK(kind), BUFFERED(kind)
    if (!getenv("LOG_KERNELS_ONLY")) {
        BOTH(HIP_RUNTIME_API), BOTH(MEMORY_COPY), BOTH(MEMORY_ALLOCATION), BOTH(SCRATCH_MEMORY);
        CALLBACK(KERNEL_DISPATCH), CALLBACK(HIP_STREAM), CALLBACK(RUNTIME_INITIALIZATION);
        BUFFERED(HSA_CORE_API), BUFFERED(CORRELATION_ID_RETIREMENT);
    }
    if (getenv("LOG_CALLS_TOO")) BUFFERED(HIP_RUNTIME_API), BUFFERED(HSA_CORE_API);
    return rocprofiler_start_context(context);
}

static void finalize(void *data) {
    OK(rocprofiler_flush_buffer(buffer));
    open_line("finalize", "", 0, 0, 0), close_line();
}

TOOL(rocprofiler_configure, initialize, finalize)

/* For late.hip. */
void start_tracing(void) { OK(rocprofiler_force_configure(rocprofiler_configure)); }
void stop_tracing(void) {}
