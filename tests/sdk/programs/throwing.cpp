// A tool that throws from the place that its argument names, after it has looked for `main` there.
#include <dlfcn.h>
#include <execinfo.h>

#include <stdexcept>

#include "tool.h"

static const char* scenario;
static rocprofiler_buffer_id_t buffer;

static void fail_in(const char* place) {
  if (!SCENARIO(place)) return;
  void* frames[64];
  Dl_info info;
  for (int i = backtrace(frames, 64); i--;)
    if (dladdr(frames[i], &info) && info.dli_sname && !strcmp(info.dli_sname, "main")) fputs("within main\n", stderr);
  throw std::runtime_error(place);
}

TRACING_CALLBACK(on_marker) { fail_in("callback"); }
BUFFER_CALLBACK(on_records) { fail_in("buffer"); }

static int initialize(rocprofiler_client_finalize_t, void*) {
  fail_in("initialize");
  rocprofiler_context_id_t context = new_context();
  OK(rocprofiler_configure_callback_tracing_service(context, ROCPROFILER_CALLBACK_TRACING_MARKER_CORE_API, nullptr, 0, on_marker, nullptr));
  buffer = new_buffer(context, ROCPROFILER_BUFFER_TRACING_MARKER_CORE_API, 4096, 4096, on_records);
  return rocprofiler_start_context(context);
}

static void finalize(void*) { fail_in("finalize"); }

TOOL(tool, initialize, finalize)

int main(int, char** argv) {
  scenario = argv[1];
  OK(rocprofiler_force_configure(tool));
  roctxMarkA("mark");
  OK(rocprofiler_flush_buffer(buffer));
}
