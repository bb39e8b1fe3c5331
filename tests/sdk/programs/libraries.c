/* Hands over tables as RCCL, rocDecode and rocJPEG do, and prints what a tool sees of their calls. */
#include "tool.h"

int rocprofiler_set_api_table(const char *name, uint64_t version, uint64_t instance, void **tables, uint64_t count);

static int all_reduce(const void *in, void *out, size_t count, int type, int op, void *comm, void *stream) { return 4; }
static int parse(void *parser, void *packet) { return -1; }
static const char *error_name(int status) { return "bad stream"; }

static struct { size_t size; void *all_gather; __typeof__(all_reduce) *all_reduce; } rccl = {sizeof rccl, NULL, all_reduce};
static struct { size_t size; void *create; __typeof__(parse) *parse; } decode = {sizeof decode, NULL, parse};
static struct { size_t size; void *others[8]; __typeof__(error_name) *error_name; } jpeg = {sizeof jpeg, {0}, error_name};

static rocprofiler_buffer_id_t buffer;

TRACING_CALLBACK(on_call) {
    if (record.kind == ROCPROFILER_CALLBACK_TRACING_RUNTIME_INITIALIZATION) {
        rocprofiler_callback_tracing_runtime_initialization_data_t *started = record.payload;
        printf("started %d version %lu\n", record.operation, started->version);
    } else if (record.phase == ROCPROFILER_CALLBACK_PHASE_EXIT && record.kind == ROCPROFILER_CALLBACK_TRACING_RCCL_API) {
        rocprofiler_callback_tracing_rccl_api_data_t *call = record.payload;
        EQUAL(record.operation, ROCPROFILER_RCCL_API_ID_ncclAllReduce);
        printf("reduced %zu of type %d: %d\n", call->args.ncclAllReduce.count, call->args.ncclAllReduce.datatype, call->retval.ncclResult_t_retval);
    } else if (record.phase == ROCPROFILER_CALLBACK_PHASE_EXIT) {
        rocprofiler_callback_tracing_rocjpeg_api_data_t *call = record.payload;
        puts(call->retval.const_charp_retval);
    }
}

static int print_argument(rocprofiler_buffer_tracing_kind_t kind, rocprofiler_tracing_operation_t operation, uint32_t number,
                          const void *address, int32_t indirections, const char *type, const char *name, const char *text, void *data) {
    printf("%s=%s ", name, text);
    return 0;
}

BUFFER_CALLBACK(on_records) {
    EQUAL(count, 1);
    rocprofiler_buffer_tracing_rocdecode_api_ext_record_t *record = headers[0]->payload;
    EQUAL(record->size, sizeof *record);
    OK(rocprofiler_iterate_buffer_tracing_record_args(*headers[0], print_argument, NULL));
    printf("returns %d\n", record->retval.rocDecStatus_retval);
}

static __typeof__(parse) *next_parse;
static int intercepted_parse(void *parser, void *packet) { return next_parse(parser, packet) - 10; }

static void on_table(rocprofiler_intercept_table_t table, uint64_t version, uint64_t instance, void **tables, uint64_t count, void *data) {
    const char *name;
    OK(rocprofiler_query_intercept_table_name(table, &name, NULL));
    printf("table %s\n", name);
    EQUAL(tables[0], &decode);
    next_parse = decode.parse;
    decode.parse = intercepted_parse;
}

static int initialize(rocprofiler_client_finalize_t finish, void *data) {
    rocprofiler_context_id_t context = new_context();
    int kinds[] = {ROCPROFILER_CALLBACK_TRACING_RCCL_API, ROCPROFILER_CALLBACK_TRACING_ROCJPEG_API, ROCPROFILER_CALLBACK_TRACING_RUNTIME_INITIALIZATION};
    for (int i = 0; i < 3; i++) OK(rocprofiler_configure_callback_tracing_service(context, kinds[i], NULL, 0, on_call, NULL));
    buffer = new_buffer(context, ROCPROFILER_BUFFER_TRACING_ROCDECODE_API_EXT, 4096, 4096, on_records);
    OK(rocprofiler_at_intercept_table_registration(on_table, ROCPROFILER_ROCDECODE_TABLE, NULL));
    return rocprofiler_start_context(context);
}

TOOL(rocprofiler_configure, initialize, NULL)

int main(void) {
    EQUAL(rocprofiler_set_api_table("rccl", 22203, 0, &(void *){&rccl}, 1), 0);
    EQUAL(rocprofiler_set_api_table("rocdecode", 1000, 0, &(void *){&decode}, 1), 0);
    EQUAL(rocprofiler_set_api_table("rocjpeg", 800, 0, &(void *){&jpeg}, 1), 0);
    EQUAL(rccl.all_reduce(NULL, NULL, 1000, 7, 0, NULL, NULL), 4);
    EQUAL(decode.parse((void *)0x10, NULL), -11);
    SAME_TEXT(jpeg.error_name(3), "bad stream");
    OK(rocprofiler_flush_buffer(buffer));
}
