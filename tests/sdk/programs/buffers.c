/* Buffers, their policies and their threads, fed with ROCTx marks. A record takes 64 bytes. */
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "tool.h"

#define MARKS ROCPROFILER_BUFFER_TRACING_MARKER_CORE_API

static const char *scenario;
static rocprofiler_context_id_t context, other_context;
static rocprofiler_buffer_id_t buffer, other_buffer;
static rocprofiler_client_finalize_t finish_tool;
static atomic_long records, batches, drops, other_records, notices;
static uint64_t callback_thread, other_thread;
static sem_t delivered;
static pthread_mutex_t tool_lock = PTHREAD_MUTEX_INITIALIZER;
static rocprofiler_client_id_t *tool_id; /* set by TOOL below */

static void mark(long count) {
    while (count--) roctxMarkA("mark");
}

BUFFER_CALLBACK(on_records) {
    EQUAL(context_id.handle, context.handle);
    EQUAL(buffer_id.handle, buffer.handle);
    for (size_t i = 0; i < count; i++) {
        rocprofiler_buffer_tracing_marker_api_record_t *record = headers[i]->payload;
        EQUAL(headers[i]->hash, rocprofiler_record_header_compute_hash(ROCPROFILER_BUFFER_CATEGORY_TRACING, MARKS));
        EQUAL(record->size, sizeof *record);
        assert(record->start_timestamp <= record->end_timestamp);
        if (SCENARIO("slow callback")) EQUAL(record->correlation_id.internal, records + i + 1);
    }
    if (SCENARIO("slow callback")) usleep(1000);
    if (SCENARIO("blocked callback")) pthread_mutex_lock(&tool_lock), pthread_mutex_unlock(&tool_lock);
    if (SCENARIO("calls from callbacks") && batches == 0) {
        mark(200); /* more than the buffer holds */
        FAILS(rocprofiler_flush_buffer(buffer), BUFFER_BUSY);
        FAILS(rocprofiler_destroy_buffer(buffer), BUFFER_BUSY);
        OK(rocprofiler_flush_buffer(other_buffer));
        EQUAL(other_records, 201);
        OK(rocprofiler_stop_context(context));
        OK(rocprofiler_start_context(context));
    }
    if (SCENARIO("finish from a callback")) finish_tool(*tool_id);
    rocprofiler_get_thread_id(&callback_thread);
    records += count, batches++, drops = dropped;
    sem_post(&delivered);
}

BUFFER_CALLBACK(on_other_records) {
    rocprofiler_get_thread_id(&other_thread);
    other_records += count;
}

static void before_thread(rocprofiler_runtime_library_t library, void *data) { EQUAL(notices++ % 2, 0); }
static void after_thread(rocprofiler_runtime_library_t library, void *data) { EQUAL(notices++ % 2, 1); }

static int initialize(rocprofiler_client_finalize_t finish, void *data) {
    finish_tool = finish;
    OK(rocprofiler_at_internal_thread_create(before_thread, after_thread, ROCPROFILER_LIBRARY, NULL));
    context = new_context();
    if (SCENARIO("discard")) {
        OK(rocprofiler_create_buffer(context, 1, SIZE_MAX, ROCPROFILER_BUFFER_POLICY_DISCARD, on_records, NULL, &buffer));
        OK(rocprofiler_configure_buffer_tracing_service(context, MARKS, NULL, 0, buffer));
    } else {
        size_t size = SCENARIO("flat memory") ? 1 << 20 : 4096;
        buffer = new_buffer(context, MARKS, size, SCENARIO("watermark 0") ? 0 : SCENARIO("watermark") ? 640 : size, on_records);
    }
    if (SCENARIO("threads") || SCENARIO("calls from callbacks")) {
        other_context = new_context();
        other_buffer = new_buffer(other_context, MARKS, 1 << 20, 1 << 20, on_other_records);
        OK(rocprofiler_start_context(other_context));
    }
    if (SCENARIO("threads")) {
        rocprofiler_callback_thread_t thread;
        OK(rocprofiler_create_callback_thread(&thread));
        OK(rocprofiler_assign_callback_thread(other_buffer, thread));
    }
    if (SCENARIO("flat memory"))
        OK(rocprofiler_push_external_correlation_id(context, getpid(), (rocprofiler_user_data_t){1}));
    return rocprofiler_start_context(context);
}

static void finalize(void *data) {
    if (!SCENARIO("finish from a callback")) OK(rocprofiler_flush_buffer(buffer));
    printf("%ld records, %ld dropped\n", records, drops);
}

TOOL(tool, initialize, finalize)

static void *mark_many(void *unused) {
    mark(20000);
    return NULL;
}

static long peak_kib(void) {
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_maxrss;
}

int main(int argc, char **argv) {
    scenario = argv[1];
    sem_init(&delivered, 0, 0);
    OK(rocprofiler_force_configure(tool));
    OK(rocprofiler_flush_buffer(buffer));
    EQUAL(batches, 0);

    if (SCENARIO("watermark")) {
        mark(9);
        EQUAL(batches, 0);
        mark(1);
        sem_wait(&delivered);
        EQUAL(records, 10);
        mark(3);
    } else if (SCENARIO("watermark 0")) {
        for (int i = 1; i <= 5; i++) {
            mark(1);
            sem_wait(&delivered);
            EQUAL(batches, i);
        }
    } else if (SCENARIO("discard")) {
        mark(100);
        OK(rocprofiler_flush_buffer(buffer));
        EQUAL(drops, 36);
        mark(65);
    } else if (SCENARIO("slow callback")) {
        mark(5000);
        OK(rocprofiler_flush_buffer(buffer));
        EQUAL(records, 5000);
    } else if (SCENARIO("blocked callback")) {
        pthread_mutex_lock(&tool_lock);
        mark(150);
        pthread_mutex_unlock(&tool_lock);
    } else if (SCENARIO("threads")) {
        pthread_t threads[4];
        for (int i = 0; i < 4; i++) pthread_create(&threads[i], NULL, mark_many, NULL);
        for (int i = 0; i < 4; i++) pthread_join(threads[i], NULL);
        OK(rocprofiler_flush_buffer(other_buffer));
        EQUAL(other_records, 80000);
        EQUAL(notices, 4);
        assert(callback_thread != other_thread && callback_thread != getpid() && other_thread != getpid());
    } else if (SCENARIO("calls from callbacks") || SCENARIO("finish from a callback")) {
        mark(1);
        OK(rocprofiler_flush_buffer(buffer));
    } else if (SCENARIO("fork")) {
        mark(7);
        if (fork() == 0) return mark(100), 0;
        int status;
        wait(&status);
        EQUAL(status, 0);
    } else if (SCENARIO("flat memory")) {
        mark(1000000);
        long before = peak_kib();
        mark(atol(argv[2]) - 1000000);
        assert(peak_kib() - before < 1024);
    }
}
