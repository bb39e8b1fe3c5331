// A client of roctracer. It prints what it is told, with ids replaced by the names of their calls.
#define __HIP_PLATFORM_AMD__ 1
#define HIP_PROF_HIP_API_STRING 1
#include <roctracer/roctracer_ext.h>
#include <roctracer/roctracer_hip.h>
#include <roctracer/roctracer_hsa.h>
#include <roctracer/roctracer_roctx.h>
#include <unistd.h>

#include <map>
#include <sstream>
#include <string>
#include <vector>

#include "check.h"
#define OK(call) CHECK((call) == ROCTRACER_STATUS_SUCCESS)

static_assert(sizeof(roctracer_record_t) == 64 && offsetof(roctracer_record_t, kernel_name) == 56, "");
static_assert(sizeof(hsa_api_data_t) == 120 && HSA_API_ID_NUMBER == 214 && sizeof(hsa_evt_data_t) == 72, "");

static std::vector<roctracer_record_t> records;
static std::map<uint64_t, std::string> calls;
static char *memory;

static void on_hip(uint32_t domain, uint32_t op, const void *given, void *) {
    auto data = static_cast<const hip_api_data_t *>(given);
    std::string name = roctracer_op_string(domain, op, 0);
    if (data->phase == ACTIVITY_API_PHASE_ENTER) {
        CHECK(calls.emplace(data->correlation_id, name).second);
#if HIP_VERSION >= 50500000
        *data->phase_data = op;
    } else if (*data->phase_data != op) {
        abort();
#endif
    } else if (op == HIP_API_ID_hipMalloc) {
        printf("call hipMalloc %zu, set %d\n", data->args.hipMalloc.size, *data->args.hipMalloc.ptr != nullptr);
    } else if (op == HIP_API_ID_hipLaunchKernel) {
        printf("call hipLaunchKernel %u\n", data->args.hipLaunchKernel.dimBlocks.x);
    }
}

static void on_hsa(uint32_t, uint32_t op, const void *given, void *) {
    std::ostringstream text;
    text << hsa_api_data_pair_t(op, *static_cast<const hsa_api_data_t *>(given));
    if (static_cast<const hsa_api_data_t *>(given)->phase == ACTIVITY_API_PHASE_EXIT) puts(text.str().c_str());
}

static void on_code(uint32_t, uint32_t, const void *given, void *) {
    auto symbol = static_cast<const hsa_evt_data_t *>(given)->ksymbol;
    if (!symbol.unload && !strcmp(symbol.name, "step.kd")) puts("loaded step.kd");
}

static void on_marker(uint32_t, uint32_t op, const void *given, void *) {
    auto args = static_cast<const roctx_api_data_t *>(given)->args;
    printf("marker %u %s %lu\n", op, args.message ? args.message : "-", args.id);
}

static void on_records(const char *begin, const char *end, void *) {
    CHECK(begin == memory && end - begin <= 256);
    auto record = reinterpret_cast<const roctracer_record_t *>(begin);
    while (record < reinterpret_cast<const roctracer_record_t *>(end)) {
        records.push_back(*record);
        OK(roctracer_next_record(record, &record));
    }
    CHECK(records.back().domain != ACTIVITY_DOMAIN_EXT_API);
}

static void print_records(uint64_t began, uint64_t ended) {
    for (size_t i = 0; i < records.size(); i++) {
        const roctracer_record_t &r = records[i];
        const char *call = calls.at(r.correlation_id).c_str(), *name = roctracer_op_string(r.domain, r.op, r.kind);
        if (r.domain == ACTIVITY_DOMAIN_EXT_API) {
            CHECK(records.at(i + 1).correlation_id == r.correlation_id);
            printf("external %lu %s\n", r.external_id, call);
            continue;
        }
        CHECK(began <= r.begin_ns && r.begin_ns <= r.end_ns && r.end_ns <= ended);
        if (r.domain == ACTIVITY_DOMAIN_HIP_API) {
            CHECK(!strcmp(name, call) && r.process_id == (uint32_t)getpid() && r.thread_id == r.process_id);
        } else if (r.op == HIP_OP_ID_DISPATCH) {
            printf("work %s %s on %d from %s\n", name, r.kernel_name, r.device_id, call);
        } else {
            printf("work %s %zu on %d from %s\n", name, r.bytes, r.device_id, call);
        }
    }
}

int main() {
    CHECK(roctracer_enable_domain_activity(ACTIVITY_DOMAIN_HIP_OPS) == ROCTRACER_STATUS_ERROR_DEFAULT_POOL_UNDEFINED);
    puts(roctracer_error_string());
    CHECK(roctracer_enable_domain_callback(ACTIVITY_DOMAIN_KFD_API, on_hip, nullptr) == ROCTRACER_STATUS_BAD_DOMAIN);
    CHECK(roctracer_enable_op_callback(ACTIVITY_DOMAIN_ROCTX, 5, on_hip, nullptr) == ROCTRACER_STATUS_BAD_PARAMETER);
    CHECK(roctracer_activity_pop_external_correlation_id(nullptr) == -7);

    roctracer_properties_t properties = {};
    properties.buffer_size = 256;
    properties.buffer_callback_fun = on_records;
    properties.alloc_fun = [](char **place, size_t size, void *) {
        free(*place);
        memory = *place = size ? static_cast<char *>(malloc(size)) : nullptr;
    };
    OK(roctracer_open_pool(&properties));
    CHECK(roctracer_open_pool(&properties) == ROCTRACER_STATUS_ERROR_DEFAULT_POOL_ALREADY_DEFINED);
    OK(roctracer_enable_domain_callback(ACTIVITY_DOMAIN_HIP_API, on_hip, nullptr));
    OK(roctracer_enable_domain_callback(ACTIVITY_DOMAIN_ROCTX, on_marker, nullptr));
    OK(roctracer_enable_op_callback(ACTIVITY_DOMAIN_HSA_EVT, HSA_EVT_ID_KSYMBOL, on_code, nullptr));
    OK(roctracer_enable_domain_activity(ACTIVITY_DOMAIN_HIP_API));
    OK(roctracer_enable_domain_activity(ACTIVITY_DOMAIN_HIP_OPS));

    uint64_t began, ended, id;
    OK(roctracer_get_timestamp(&began));
    roctxRangePushA("outer");
    work(3);
    roctxRangePop();
    OK(roctracer_activity_push_external_correlation_id(77));
    CHECK(hipDeviceSynchronize() == hipSuccess);
    OK(roctracer_activity_pop_external_correlation_id(&id));
    CHECK(id == 77);

    uint32_t op;
    OK(roctracer_op_code(ACTIVITY_DOMAIN_HIP_API, "hipMalloc", &op, nullptr));
    CHECK(op == HIP_API_ID_hipMalloc);
    OK(roctracer_op_code(ACTIVITY_DOMAIN_HSA_API, "hsa_system_get_info", &op, nullptr));
    OK(roctracer_enable_op_callback(ACTIVITY_DOMAIN_HSA_API, op, on_hsa, nullptr));
    hsa_system_get_info(HSA_SYSTEM_INFO_VERSION_MINOR, nullptr);

    roctracer_stop();
    roctxRangeStop(roctxRangeStartA("stopped"));
    work(2);
    OK(roctracer_close_pool());
    OK(roctracer_get_timestamp(&ended));
    CHECK(!memory && !roctracer_default_pool());
    print_records(began, ended);
}
