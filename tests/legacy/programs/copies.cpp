// One asynchronous copy by HSA, as both libraries report it.
#include <rocprofiler/rocprofiler.h>
#include <roctracer/roctracer_hsa.h>
#include <time.h>

#include "hsa_session.h"

static uint64_t call;

static void on_call(uint32_t, uint32_t, const void *given, void *) {
    auto data = static_cast<const hsa_api_data_t *>(given);
    call = data->correlation_id;
    printf("phase %u of %zu\n", data->phase, data->args.hsa_amd_memory_async_copy.size);
}

static void on_copy(uint32_t, uint32_t, const void *data, void *) {
    printf("copy of %zu\n", static_cast<const hsa_evt_data_t *>(data)->memcopy.size);
}

static hsa_status_t on_allocation(rocprofiler_hsa_cb_id_t, const rocprofiler_hsa_callback_data_t *data, void *) {
    printf("allocation of %zu\n", data->allocate.size);
    return HSA_STATUS_SUCCESS;
}

static void on_records(const char *begin, const char *end, void *) {
    auto record = reinterpret_cast<const roctracer_record_t *>(begin);
    uint64_t ended = 0;
    rocprofiler_get_time(ROCPROFILER_TIME_ID_CLOCK_REALTIME, record->end_ns, &ended, nullptr);
    bool is_timed = record->begin_ns < record->end_ns && labs(time(nullptr) - long(ended / 1000000000)) < 600;
    printf("%td bytes: %s of %zu, linked %d, timed %d\n", end - begin, roctracer_op_string(record->domain, record->op, 0),
           record->bytes, record->correlation_id == call, is_timed);
}

int main() {
    OK(hsa_init());
    roctracer_properties_t properties = {0, 4096, nullptr, nullptr, on_records, nullptr};
    roctracer_open_pool(&properties);
    roctracer_enable_op_activity(ACTIVITY_DOMAIN_HSA_OPS, HSA_OP_ID_COPY);
    roctracer_enable_op_callback(ACTIVITY_DOMAIN_HSA_API, HSA_API_ID_hsa_amd_memory_async_copy, on_call, nullptr);
    roctracer_enable_op_callback(ACTIVITY_DOMAIN_HSA_EVT, HSA_EVT_ID_MEMCOPY, on_copy, nullptr);
    rocprofiler_set_hsa_callbacks({on_allocation}, nullptr);

    hsa_agent_t cpu = agents(HSA_DEVICE_TYPE_CPU)[0], gpu = agents(HSA_DEVICE_TYPE_GPU)[0];
    int *from = allocate(cpu, 8192), *to = allocate(gpu, 4096);
    hsa_signal_t done = new_signal();
    OK(hsa_amd_memory_async_copy(to, gpu, from, cpu, 4096, 0, nullptr, done));
    await(done);
    roctracer_flush_activity();
    OK(hsa_amd_memory_pool_free(to));
}
