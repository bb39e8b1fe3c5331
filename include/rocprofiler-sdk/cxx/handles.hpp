// The types that are nothing but a handle. `X` is applied to each.
#pragma once
#include <rocprofiler-sdk/experimental/thread-trace/trace_decoder.h>
#include <rocprofiler-sdk/rocprofiler.h>

#ifdef HSA_RUNTIME_INC_HSA_H_
#define ROCPROFILER_EACH_HSA_HANDLE(X) \
    X(hsa_agent_t) X(hsa_amd_memory_pool_t) X(hsa_executable_t) X(hsa_region_t) X(hsa_signal_t)
#else
#define ROCPROFILER_EACH_HSA_HANDLE(X)
#endif

#define ROCPROFILER_EACH_HANDLE(X)                                                                 \
    X(rocprofiler_address_t) X(rocprofiler_agent_id_t) X(rocprofiler_buffer_id_t)                  \
    X(rocprofiler_callback_thread_t) X(rocprofiler_context_id_t) X(rocprofiler_counter_config_id_t) \
    X(rocprofiler_counter_id_t) X(rocprofiler_queue_id_t) X(rocprofiler_stream_id_t)               \
    X(rocprofiler_thread_trace_decoder_id_t) ROCPROFILER_EACH_HSA_HANDLE(X)
