/* Prints how often each kernel ran, and for how long, through the rocprofiler-sdk interface.
 *
 *   cc -shared -fPIC kernel_times.c $(pkg-config --cflags --libs rocprofiler-sdk) -o libkernel_times.so
 *   LD_PRELOAD=./libkernel_times.so ./app
 */
#include <inttypes.h>
#include <pthread.h>
#include <rocprofiler-sdk/registration.h>
#include <rocprofiler-sdk/rocprofiler.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* By kernel id. Code is loaded on the program's threads, and records arrive on the library's. */
static struct kernel { char *name; uint64_t count, nanoseconds; } *kernels;
static size_t kernel_count;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static rocprofiler_buffer_id_t buffer;

static struct kernel *kernel_with(uint64_t id) {
    if (id >= kernel_count) {
        size_t count = 2 * id + 1;
        if (!(kernels = realloc(kernels, count * sizeof *kernels))) abort();
        memset(kernels + kernel_count, 0, (count - kernel_count) * sizeof *kernels);
        kernel_count = count;
    }
    return &kernels[id];
}

static void on_symbol(rocprofiler_callback_tracing_record_t record, rocprofiler_user_data_t *own, void *data) {
    rocprofiler_callback_tracing_code_object_kernel_symbol_register_data_t *symbol = record.payload;
    if (record.phase != ROCPROFILER_CALLBACK_PHASE_LOAD) return;
    pthread_mutex_lock(&lock);
    kernel_with(symbol->kernel_id)->name = strdup(symbol->kernel_name);
    pthread_mutex_unlock(&lock);
}

static void on_records(rocprofiler_context_id_t context, rocprofiler_buffer_id_t from,
                       rocprofiler_record_header_t **headers, size_t count, void *data, uint64_t dropped) {
    pthread_mutex_lock(&lock);
    for (size_t i = 0; i < count; i++) {
        rocprofiler_buffer_tracing_kernel_dispatch_record_t *record = headers[i]->payload;
        struct kernel *kernel = kernel_with(record->dispatch_info.kernel_id);
        kernel->count++;
        kernel->nanoseconds += record->end_timestamp - record->start_timestamp;
    }
    pthread_mutex_unlock(&lock);
}

static void check(rocprofiler_status_t status) {
    if (status) fprintf(stderr, "kernel_times: %s\n", rocprofiler_get_status_string(status));
}

static int initialize(rocprofiler_client_finalize_t finish, void *data) {
    rocprofiler_context_id_t context = {0};
    rocprofiler_tracing_operation_t symbols = ROCPROFILER_CODE_OBJECT_DEVICE_KERNEL_SYMBOL_REGISTER;
    check(rocprofiler_create_context(&context));
    check(rocprofiler_configure_callback_tracing_service(context, ROCPROFILER_CALLBACK_TRACING_CODE_OBJECT,
                                                         &symbols, 1, on_symbol, NULL));
    check(rocprofiler_create_buffer(context, 1 << 20, 1 << 19, ROCPROFILER_BUFFER_POLICY_LOSSLESS,
                                    on_records, NULL, &buffer));
    check(rocprofiler_configure_buffer_tracing_service(context, ROCPROFILER_BUFFER_TRACING_KERNEL_DISPATCH,
                                                       NULL, 0, buffer));
    check(rocprofiler_start_context(context));
    return 0;
}

static void finalize(void *data) {
    check(rocprofiler_flush_buffer(buffer));
    for (struct kernel *kernel = kernels; kernel < kernels + kernel_count; kernel++)
        if (kernel->count)
            fprintf(stderr, "%8" PRIu64 " launches %14" PRIu64 " ns  %s\n", kernel->count, kernel->nanoseconds,
                    kernel->name ? kernel->name : "(unnamed)");
}

rocprofiler_tool_configure_result_t *rocprofiler_configure(uint32_t version, const char *version_text,
                                                           uint32_t priority, rocprofiler_client_id_t *id) {
    static rocprofiler_tool_configure_result_t result = {sizeof result, initialize, finalize, NULL};
    id->name = "kernel_times";
    return &result;
}
