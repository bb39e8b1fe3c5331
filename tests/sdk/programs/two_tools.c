/* A tool that joins late, and one that leaves early. */
#include "tool.h"

static int seen[2];
static rocprofiler_client_finalize_t finish_tool;

TRACING_CALLBACK(on_marker) { *(int *)data += record.phase == ROCPROFILER_CALLBACK_PHASE_EXIT; }

static int initialize(rocprofiler_client_finalize_t finish, void *data) {
    static int count;
    finish_tool = finish;
    rocprofiler_context_id_t context = new_context();
    OK(rocprofiler_configure_callback_tracing_service(context, ROCPROFILER_CALLBACK_TRACING_MARKER_CORE_API, NULL, 0, on_marker, &seen[count++]));
    return rocprofiler_start_context(context);
}

static void finalize_first(void *data) { printf("first saw %d\n", seen[0]); }
static void finalize_second(void *data) { printf("second saw %d\n", seen[1]); }

TOOL(first, initialize, finalize_first)
TOOL(second, initialize, finalize_second)

int main(void) {
    roctxMarkA("before any tool");
    OK(rocprofiler_force_configure(first));
    roctxMarkA("first");
    OK(rocprofiler_force_configure(second));
    roctxMarkA("both");
    finish_tool(*first_id);
    finish_tool(*first_id);
    roctxMarkA("second");
    roctxMarkA("second");
    puts("exit");
}
