// Hosts two tools that count kernels, and times its own work with events.
#include <hip/hip_runtime.h>

#include <atomic>

#include "tool.h"

struct Counter {
    rocprofiler_context_id_t context;
    rocprofiler_buffer_id_t buffer;
    std::atomic<long> kernels;

    long flush() {
        OK(rocprofiler_flush_buffer(buffer));
        return kernels;
    }
};
static Counter counters[2];

template <int index> BUFFER_CALLBACK(count_slowly) {
    usleep(2000);
    counters[index].kernels += count;
}

template <int index> static int initialize(rocprofiler_client_finalize_t, void*) {
    Counter& counter = counters[index];
    counter.context = new_context();
    counter.buffer = new_buffer(counter.context, ROCPROFILER_BUFFER_TRACING_KERNEL_DISPATCH, 1 << 16, 1 << 15, count_slowly<index>);
    return rocprofiler_start_context(counter.context);
}

TOOL(early, initialize<0>, nullptr)
TOOL(late, initialize<1>, nullptr)

__global__ void nothing() {}

static void launch(long count) {
    hipEvent_t start, end;
    EQUAL(hipEventCreate(&start), hipSuccess);
    EQUAL(hipEventCreate(&end), hipSuccess);
    rocprofiler_timestamp_t before, after;
    OK(rocprofiler_get_timestamp(&before));
    EQUAL(hipEventRecord(start), hipSuccess);
    while (count--) nothing<<<1, 1>>>();
    EQUAL(hipEventRecord(end), hipSuccess);
    EQUAL(hipDeviceSynchronize(), hipSuccess);
    OK(rocprofiler_get_timestamp(&after));
    float milliseconds = 0;
    EQUAL(hipEventElapsedTime(&milliseconds, start, end), hipSuccess);
    assert(milliseconds > 0 && milliseconds < (after - before) / 1e6);
}

int main(int argc, char** argv) {
    const long many = atol(argv[1]);
    OK(rocprofiler_force_configure(early));
    launch(1);
    EQUAL(counters[0].flush(), 1);

    OK(rocprofiler_force_configure(late));
    launch(many);
    EQUAL(counters[0].flush(), 1 + many);
    EQUAL(counters[1].flush(), many);

    OK(rocprofiler_stop_context(counters[0].context));
    launch(5);
    EQUAL(counters[0].flush(), 1 + many);
    EQUAL(counters[1].flush(), many + 5);
}
