/* A tool library for rocprofiler v1. The words in TOOL choose what it does. */
#include <rocprofiler/rocprofiler.h>
#include <roctracer/roctracer.h>

#include "check.h"
#define OK(call) CHECK((call) == 0)
#define COUNT(counter) __atomic_fetch_add(&counter, 1, __ATOMIC_RELAXED)

static int launches, timed, traced, code_objects, metrics, queues;
static rocprofiler_feature_t features[] = {{.name = "SQ_WAVES"}, {.name = "Twice"}};
static rocprofiler_pool_t *pool;

static bool has(const char *word) { return strstr(getenv("TOOL"), word); }

static hsa_status_t on_metric(const rocprofiler_info_data_t info, void *arg) {
    metrics += !strcmp(info.metric.name, "SQ_WAVES") && !strcmp(info.metric.block_name, "SQ");
    return HSA_STATUS_SUCCESS;
}

/* Preloaded, this runs before HSA has started, let alone handed over its table. */
__attribute__((constructor)) static void early(void) {
    if (has("early")) OK(rocprofiler_iterate_info(NULL, ROCPROFILER_INFO_KIND_METRIC, on_metric, NULL));
}

static void print(rocprofiler_t *context, const rocprofiler_dispatch_record_t *times) {
    OK(rocprofiler_get_data(context, 0));
    OK(rocprofiler_get_metrics(context));
    CHECK(features[0].data.kind == ROCPROFILER_DATA_KIND_INT64 && features[1].data.kind == ROCPROFILER_DATA_KIND_DOUBLE);
    CHECK(times->dispatch <= times->begin && times->begin < times->end && times->end <= times->complete);
    printf("counted %lu %g\n", features[0].data.result_int64, features[1].data.result_double);
    free((void *)times);
}

static bool on_entry(const rocprofiler_pool_entry_t *entry, void *arg) {
    print(entry->context, *(const rocprofiler_dispatch_record_t **)entry->payload);
    return false;
}

static bool on_group(rocprofiler_group_t group, void *times) {
    print(group.context, times);
    OK(rocprofiler_close(group.context));
    return false;
}

static hsa_status_t on_launch(const rocprofiler_callback_data_t *launch, void *arg, rocprofiler_group_t *group) {
    if (strcmp(launch->kernel_name, "step.kd")) return HSA_STATUS_SUCCESS;
    CHECK(launch->packet->grid_size_x == 256 && launch->packet->kernel_object == launch->kernel_object);
    CHECK(launch->kernel_code->kernel_code_entry_byte_offset != 0);
    COUNT(launches);
    if (launch->record) COUNT(timed);
    rocprofiler_pool_entry_t entry;
    if (has("pool")) {
        rocprofiler_pool_properties_t properties = {1, sizeof launch->record, on_entry};
        if (!pool) OK(rocprofiler_pool_open(launch->agent, features, 2, &pool, 0, &properties));
        OK(rocprofiler_pool_fetch(pool, &entry));
        memcpy(entry.payload, &launch->record, sizeof launch->record);
    } else if (has("context")) {
        rocprofiler_properties_t properties = {.handler = on_group, .handler_arg = (void *)launch->record};
        OK(rocprofiler_open(launch->agent, features, 2, &entry.context, 0, &properties));
    } else {
        return HSA_STATUS_SUCCESS;
    }
    return rocprofiler_get_group(entry.context, 0, group);
}

static hsa_status_t on_queue(hsa_queue_t *queue, void *arg) {
    queues |= queue->size > 0;
    return HSA_STATUS_SUCCESS;
}

static hsa_status_t on_symbol(rocprofiler_hsa_cb_id_t id, const rocprofiler_hsa_callback_data_t *data, void *arg) {
    code_objects += !data->ksymbol.unload && !strcmp(data->ksymbol.name, "step.kd");
    return HSA_STATUS_SUCCESS;
}

static void on_records(const char *begin, const char *end, void *arg) {
    for (const roctracer_record_t *record = (const void *)begin; (const char *)record < end; record++)
        traced += record->op == 0 && !strcmp(record->kernel_name, "step");
}

void OnLoadToolProp(rocprofiler_settings_t *settings) {
    rocprofiler_queue_callbacks_t callbacks = {on_launch, has("queues") ? on_queue : NULL};
    OK(rocprofiler_set_queue_callbacks(callbacks, NULL));
    if (has("early")) {
        OK(rocprofiler_iterate_info(NULL, ROCPROFILER_INFO_KIND_METRIC, on_metric, NULL));
        OK(rocprofiler_set_hsa_callbacks((rocprofiler_hsa_callbacks_t){.ksymbol = on_symbol}, NULL));
        settings->hsa_intercepting = 1;
        settings->code_obj_tracking = has("tracking");
    }
    settings->memcopy_tracking = has("copies");
    settings->obj_dumping = has("dumping");
    if (has("roctracer")) {
        OK(roctracer_open_pool(&(roctracer_properties_t){.buffer_size = 4096, .buffer_callback_fun = on_records}));
        OK(roctracer_enable_domain_activity(ACTIVITY_DOMAIN_HIP_OPS));
    }
}

void OnUnloadTool(void) {
    if (pool) OK(rocprofiler_pool_close(pool));
    OK(roctracer_flush_activity());
    printf("launches %d, timed %d, traced %d, symbols %d, metrics %d, queues %d\n", launches, timed, traced,
           code_objects, metrics, queues);
}
