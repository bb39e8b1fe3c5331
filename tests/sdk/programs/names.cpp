// The C++ table of names, used as Kineto uses it.
#include <iostream>
#include <rocprofiler-sdk/cxx/name_info.hpp>
#include <rocprofiler-sdk/rocprofiler.h>

int main() {
    const auto callbacks = rocprofiler::sdk::get_callback_tracing_names();
    const auto buffers = rocprofiler::sdk::get_buffer_tracing_names<std::string>();
    std::cout << callbacks[ROCPROFILER_CALLBACK_TRACING_HIP_RUNTIME_API][ROCPROFILER_HIP_RUNTIME_API_ID_hipLaunchKernel] << ' '
              << callbacks.at(ROCPROFILER_CALLBACK_TRACING_MARKER_CORE_RANGE_API, 1) << ' '
              << buffers.at(ROCPROFILER_BUFFER_TRACING_KERNEL_DISPATCH) << ' '
              << buffers.at(ROCPROFILER_BUFFER_TRACING_MEMORY_COPY, ROCPROFILER_MEMORY_COPY_HOST_TO_DEVICE) << ' '
              << buffers[ROCPROFILER_BUFFER_TRACING_HSA_CORE_API].items().size() << ' ' << buffers.size() << '\n';
}
