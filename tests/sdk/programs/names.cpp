// The C++ table of names, used as Kineto uses it, and handles as keys.
#include <iostream>
#include <rocprofiler-sdk/cxx/hash.hpp>
#include <rocprofiler-sdk/cxx/name_info.hpp>
#include <rocprofiler-sdk/cxx/operators.hpp>
#include <rocprofiler-sdk/rocprofiler.h>
#include <set>
#include <unordered_set>

int main() {
    const auto callbacks = rocprofiler::sdk::get_callback_tracing_names();
    const auto buffers = rocprofiler::sdk::get_buffer_tracing_names<std::string>();
    std::cout << callbacks[ROCPROFILER_CALLBACK_TRACING_HIP_RUNTIME_API][ROCPROFILER_HIP_RUNTIME_API_ID_hipLaunchKernel] << ' '
              << callbacks.at(ROCPROFILER_CALLBACK_TRACING_MARKER_CORE_RANGE_API, 1) << ' '
              << buffers.at(ROCPROFILER_BUFFER_TRACING_KERNEL_DISPATCH) << ' '
              << buffers.at(ROCPROFILER_BUFFER_TRACING_MEMORY_COPY, ROCPROFILER_MEMORY_COPY_HOST_TO_DEVICE) << ' '
              << buffers[ROCPROFILER_BUFFER_TRACING_HSA_CORE_API].items().size() << ' ' << buffers.size() << '\n';
    std::cout << std::set<rocprofiler_agent_id_t>{{9}, {4}}.begin()->handle << ' '
              << std::unordered_set<rocprofiler_queue_id_t>{{1}, {2}, {1}}.size() << '\n';
}
