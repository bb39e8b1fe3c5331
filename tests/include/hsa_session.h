// What every program that uses HSA directly needs. CODE_OBJECT names a code object that has
// the kernel `increment`.
#pragma once
#include <fcntl.h>
#include <hsa/hsa.h>
#include <hsa/hsa_ext_amd.h>
#include <unistd.h>

#include <atomic>
#include <cstring>
#include <vector>

#include "scenarios.h"

using Agents = std::vector<hsa_agent_t>;

inline Agents agents(hsa_device_type_t wanted) {
  Agents all, chosen;
  auto collect = [](hsa_agent_t agent, void* all) {
    static_cast<Agents*>(all)->push_back(agent);
    return HSA_STATUS_SUCCESS;
  };
  OK(hsa_iterate_agents(collect, &all));
  for (hsa_agent_t agent : all) {
    hsa_device_type_t type;
    OK(hsa_agent_get_info(agent, HSA_AGENT_INFO_DEVICE, &type));
    if (type == wanted) chosen.push_back(agent);
  }
  return chosen;
}

// Memory from an agent's first pool, which every GPU may use.
inline int* allocate(hsa_agent_t owner, size_t bytes) {
  hsa_amd_memory_pool_t pool;
  auto first = [](hsa_amd_memory_pool_t pool, void* result) {
    *static_cast<hsa_amd_memory_pool_t*>(result) = pool;
    return HSA_STATUS_INFO_BREAK;
  };
  hsa_amd_agent_iterate_memory_pools(owner, first, &pool);
  void* memory;
  OK(hsa_amd_memory_pool_allocate(pool, bytes, 0, &memory));
  Agents gpus = agents(HSA_DEVICE_TYPE_GPU);
  OK(hsa_amd_agents_allow_access(gpus.size(), gpus.data(), nullptr, memory));
  return static_cast<int*>(memory);
}

inline uint64_t now() {
  uint64_t time;
  OK(hsa_system_get_info(HSA_SYSTEM_INFO_TIMESTAMP, &time));
  return time;
}

inline hsa_signal_t new_signal(uint64_t attributes = 0) {
  hsa_signal_t signal;
  OK(hsa_amd_signal_create(1, 0, nullptr, attributes, &signal));
  return signal;
}

inline void await(hsa_signal_t signal) {
  while (hsa_signal_wait_scacquire(signal, HSA_SIGNAL_CONDITION_EQ, 0, UINT64_MAX, HSA_WAIT_STATE_BLOCKED)) {}
}

// A started runtime, and a queue with profiling on the last GPU.
struct Session {
  hsa_agent_t cpu, gpu;
  hsa_queue_t* queue;
  hsa_executable_t executable;
  hsa_code_object_reader_t reader;
  uint64_t kernel;
  int *counter, *arguments;
  std::atomic<int> error{0};

  Session() {
    OK(hsa_init());
    cpu = agents(HSA_DEVICE_TYPE_CPU).front();
    gpu = agents(HSA_DEVICE_TYPE_GPU).back();
    auto on_error = [](hsa_status_t status, hsa_queue_t*, void* self) { static_cast<Session*>(self)->error = status; };
    OK(hsa_queue_create(gpu, 64, HSA_QUEUE_TYPE_MULTI, on_error, this, UINT32_MAX, UINT32_MAX, &queue));
    OK(hsa_amd_profiling_set_profiler_enabled(queue, 1));
    OK(hsa_code_object_reader_create_from_file(open(std::getenv("CODE_OBJECT"), O_RDONLY), &reader));
    OK(hsa_executable_create_alt(HSA_PROFILE_BASE, HSA_DEFAULT_FLOAT_ROUNDING_MODE_DEFAULT, nullptr, &executable));
    OK(hsa_executable_load_agent_code_object(executable, gpu, reader, nullptr, nullptr));
    OK(hsa_executable_freeze(executable, nullptr));
    hsa_executable_symbol_t symbol;
    OK(hsa_executable_get_symbol_by_name(executable, "increment.kd", &gpu, &symbol));
    OK(hsa_executable_symbol_get_info(symbol, HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_OBJECT, &kernel));
    counter = allocate(cpu, 4096);
    arguments = allocate(cpu, 4096);
    *counter = 0;
    std::memcpy(arguments, &counter, sizeof counter);
  }

  ~Session() {
    OK(hsa_queue_destroy(queue));
    OK(hsa_executable_destroy(executable));
    OK(hsa_code_object_reader_destroy(reader));
    OK(hsa_shut_down());
  }

  template <typename Packet>
  void submit(uint16_t type, const Packet& packet) {
    uint64_t index = hsa_queue_add_write_index_relaxed(queue, 1);
    while (index - hsa_queue_load_read_index_scacquire(queue) >= queue->size) usleep(10);
    char* slot = static_cast<char*>(queue->base_address) + index % queue->size * sizeof packet;
    std::memcpy(slot + 2, reinterpret_cast<const char*>(&packet) + 2, sizeof packet - 2);
    __atomic_store_n(reinterpret_cast<uint16_t*>(slot), type, __ATOMIC_RELEASE);
    hsa_signal_store_screlease(queue->doorbell_signal, index);
  }

  void increment(hsa_signal_t done) {
    hsa_kernel_dispatch_packet_t packet{};
    packet.setup = 1;
    packet.workgroup_size_x = packet.workgroup_size_y = packet.workgroup_size_z = 1;
    packet.grid_size_x = packet.grid_size_y = packet.grid_size_z = 1;
    packet.kernel_object = kernel;
    packet.kernarg_address = arguments;
    packet.completion_signal = done;
    submit(HSA_PACKET_TYPE_KERNEL_DISPATCH, packet);
  }

  void barrier(hsa_packet_type_t type, hsa_signal_t first, hsa_signal_t second) {
    hsa_barrier_and_packet_t packet{};
    packet.dep_signal[0] = first;
    packet.dep_signal[3] = second;
    submit(type, packet);
  }

  hsa_amd_profiling_dispatch_time_t times(hsa_signal_t signal) {
    hsa_amd_profiling_dispatch_time_t times;
    OK(hsa_amd_profiling_get_dispatch_time(gpu, signal, &times));
    return times;
  }
};
