// What the scenarios about counters share. They run on two GPUs.
#pragma once
#include <hip/hip_runtime.h>
#include <rocprofiler-sdk/cxx/operators.hpp>

#include <map>
#include <string>
#include <vector>

#include "tool.h"

using Records = std::vector<rocprofiler_counter_record_t>;

static const char* scenario;
static std::vector<rocprofiler_agent_id_t> gpus;
static rocprofiler_agent_id_t cpu;

static void find_agents() {
  auto add = [](rocprofiler_agent_version_t, const void** agents, size_t count, void*) {
    for (size_t i = 0; i < count; i++) {
      auto agent = static_cast<const rocprofiler_agent_t*>(agents[i]);
      agent->type == ROCPROFILER_AGENT_TYPE_GPU ? gpus.push_back(agent->id) : void(cpu = agent->id);
    }
    return ROCPROFILER_STATUS_SUCCESS;
  };
  OK(rocprofiler_query_available_agents(ROCPROFILER_AGENT_INFO_VERSION_0, add, sizeof(rocprofiler_agent_t), nullptr));
  EQUAL(gpus.size(), 2);
}

static std::string name_of(rocprofiler_counter_id_t id) {
  rocprofiler_counter_info_v0_t info;
  OK(rocprofiler_query_counter_info(id, ROCPROFILER_COUNTER_INFO_VERSION_0, &info));
  return info.name;
}

// The first GPU's counters. Tools use those ids on every GPU.
static std::map<std::string, rocprofiler_counter_id_t> counters() {
  std::map<std::string, rocprofiler_counter_id_t> all;
  auto add = [](rocprofiler_agent_id_t, rocprofiler_counter_id_t* ids, size_t count, void* data) {
    while (count--) (*static_cast<decltype(all)*>(data))[name_of(ids[count])] = ids[count];
    return ROCPROFILER_STATUS_SUCCESS;
  };
  OK(rocprofiler_iterate_agent_supported_counters(gpus[0], add, &all));
  return all;
}

static rocprofiler_counter_config_id_t new_config(rocprofiler_agent_id_t agent, std::vector<std::string> names) {
  std::vector<rocprofiler_counter_id_t> ids;
  for (auto& name : names) ids.push_back(counters().at(name));
  rocprofiler_counter_config_id_t config = {};
  OK(rocprofiler_create_counter_config(agent, ids.data(), ids.size(), &config));
  return config;
}

static double total(const Records& records, rocprofiler_agent_id_t agent, const std::string& name) {
  double sum = 0;
  int found = 0;
  for (auto& record : records) {
    rocprofiler_counter_id_t id;
    OK(rocprofiler_query_record_counter_id(record.id, &id));
    if (record.agent_id == agent && name_of(id) == name) sum += record.counter_value, found++;
  }
  assert(found);
  return sum;
}

extern "C" __global__ void store(int* data) { data[threadIdx.x] = threadIdx.x; }

// Runs so many waves, each of which stores once.
static void run_waves(int gpu, int count) {
  static int* data[2];
  EQUAL(hipSetDevice(gpu), hipSuccess);
  if (!data[gpu]) EQUAL(hipMalloc(&data[gpu], 256), hipSuccess);
  store<<<count, 64>>>(data[gpu]);
  EQUAL(hipDeviceSynchronize(), hipSuccess);
}
