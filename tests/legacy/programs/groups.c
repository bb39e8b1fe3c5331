/* A tool library with no settings. Its one context has more counters than fit, so each launch counts one group. */
#include <rocprofiler/rocprofiler.h>

#include "check.h"
#define OK(call) CHECK((call) == 0)

static rocprofiler_feature_t features[] = {
    {.name = "SQ_INSTS_VALU"},    {.name = "SQ_INSTS_SALU"}, {.name = "SQ_INSTS_SMEM"},
    {.name = "SQ_INSTS_VMEM_RD"}, {.name = "SQ_INSTS_FLAT"}, {.name = "SQ_INSTS_VMEM_WR"},
    {.name = "SQ_INSTS_BRANCH"},  {.name = "SQ_INSTS_LDS"},  {.name = "SQ_WAVES"}};
static rocprofiler_t *context;
static uint32_t launches, groups;

static hsa_status_t on_launch(const rocprofiler_callback_data_t *launch, void *arg, rocprofiler_group_t *group) {
    if (strcmp(launch->kernel_name, "step.kd")) return HSA_STATUS_SUCCESS;
    if (!context && rocprofiler_open(launch->agent, features, 9, &context, 0, &(rocprofiler_properties_t){0})) {
        const char *cause;
        OK(rocprofiler_error_string(&cause));
        printf("refused: %s\n", cause);
        return HSA_STATUS_SUCCESS;
    }
    OK(rocprofiler_group_count(context, &groups));
    return rocprofiler_get_group(context, launches++, group);
}

void OnLoadTool(void) { OK(rocprofiler_set_queue_callbacks((rocprofiler_queue_callbacks_t){on_launch}, NULL)); }

void OnUnloadTool(void) {
    if (!context) return;
    for (uint32_t group = 0; group < groups; group++) OK(rocprofiler_get_data(context, group));
    OK(rocprofiler_get_metrics(context));
    printf("groups %u, stores %lu, waves %lu\n", groups, features[5].data.result_int64, features[8].data.result_int64);
}
