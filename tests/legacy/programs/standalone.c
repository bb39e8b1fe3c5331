/* Counts on two GPUs, of which the first works, and makes each call out of order too. */
#include <rocprofiler/rocprofiler.h>

#include "check.h"
#define OK(call) CHECK((call) == HSA_STATUS_SUCCESS)

_Static_assert(sizeof(rocprofiler_feature_t) == 72 && sizeof(rocprofiler_settings_t) == 56, "");
_Static_assert(sizeof(rocprofiler_callback_data_t) == 96 && sizeof(rocprofiler_info_data_t) == 56, "");

static hsa_agent_t gpus[2];

static hsa_status_t on_agent(hsa_agent_t agent, void *count) {
    hsa_device_type_t type;
    OK(hsa_agent_get_info(agent, HSA_AGENT_INFO_DEVICE, &type));
    if (type == HSA_DEVICE_TYPE_GPU) gpus[(*(int *)count)++] = agent;
    return HSA_STATUS_SUCCESS;
}

static void refused(hsa_status_t status) {
    const char *message;
    CHECK(status != HSA_STATUS_SUCCESS);
    OK(rocprofiler_error_string(&message));
    printf("refused: %s\n", message);
}

int main(void) {
    int count = 0;
    OK(hsa_init());
    OK(hsa_iterate_agents(on_agent, &count));
    work(1);
    uint32_t mode = ROCPROFILER_MODE_STANDALONE | ROCPROFILER_MODE_CREATEQUEUE;
    rocprofiler_feature_t features[2] = {{.name = "SQ_WAVES"}, {.name = "SQ_WAVES"}}, misspelt = {.name = "SQ_WAVE"};
    rocprofiler_properties_t properties[2] = {{.queue_depth = 128}, {.queue_depth = 128}};
    rocprofiler_t *contexts[2];
    refused(rocprofiler_open(gpus[0], &misspelt, 1, contexts, mode, properties));
    for (int i = 0; i < 2; i++) OK(rocprofiler_open(gpus[i], features + i, 1, contexts + i, mode, properties + i));
    refused(rocprofiler_read(contexts[0], 0));
    refused(rocprofiler_start(contexts[0], 1));
    for (int i = 0; i < 2; i++) OK(rocprofiler_start(contexts[i], 0));
    uint64_t before = 0;
    for (int round = 0; round < 3; round++) {
        work(round * 5);
        for (int i = 0; i < 2; i++) {
            OK((round < 2 ? rocprofiler_read : rocprofiler_stop)(contexts[i], 0));
            OK(rocprofiler_get_data(contexts[i], 0));
        }
        /* The first round shows what the two copies cost, which depends on the runtime. */
        uint64_t waves = features[0].data.result_int64;
        if (round == 0) before = waves;
        printf("waves %lu and %lu\n", waves - before * (round + 1), features[1].data.result_int64);
    }
    for (int i = 0; i < 2; i++) {
        OK(rocprofiler_close(contexts[i]));
        OK(hsa_queue_destroy(properties[i].queue));
    }
    refused(rocprofiler_read(contexts[0], 0));
}
