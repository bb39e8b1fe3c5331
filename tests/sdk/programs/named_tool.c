/* A tool that prints each step of its life. NAME is its name; with DECLINES it declines. */
#include "tool.h"

static int marks;

TRACING_CALLBACK(on_marker) { marks += record.phase == ROCPROFILER_CALLBACK_PHASE_ENTER; }

static int initialize(rocprofiler_client_finalize_t finish, void *data) {
    printf("initialize %s\n", (char *)data);
    rocprofiler_context_id_t context = new_context();
    OK(rocprofiler_configure_callback_tracing_service(context, ROCPROFILER_CALLBACK_TRACING_MARKER_CORE_API, NULL, 0, on_marker, NULL));
    OK(rocprofiler_start_context(context));
    return -1; /* ignored */
}

static void finalize(void *data) { printf("finalize %s after %d marks\n", (char *)data, marks); }

rocprofiler_tool_configure_result_t *rocprofiler_configure(uint32_t version, const char *text, uint32_t priority,
                                                           rocprofiler_client_id_t *id) {
    static rocprofiler_tool_configure_result_t result = {sizeof result, initialize, finalize, NAME};
    EQUAL(version, 10000);
    SAME_TEXT(text, "1.0.0");
    id->name = NAME;
    printf("configure %s %u\n", NAME, priority);
#ifdef DECLINES
    return NULL;
#endif
    return &result;
}
