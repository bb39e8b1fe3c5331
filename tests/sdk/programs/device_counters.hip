// Samples three counters on two GPUs, of which only the second has work.
#include "counters.h"

static const std::vector<std::string> NAMES = {"SQ_WAVES", "SQ_INSTS_VMEM_WR", "SQ_INSTS_VALU"};
static rocprofiler_context_id_t context, rival;
static rocprofiler_buffer_id_t buffer;
static std::map<rocprofiler_agent_id_t, rocprofiler_counter_config_id_t> configs;
static rocprofiler_device_counting_agent_cb_t kept_setter;
static std::vector<Records> batches;

BUFFER_CALLBACK(on_records) {
  batches.emplace_back();
  for (size_t i = 0; i < count; i++) {
    EQUAL(headers[i]->category, ROCPROFILER_BUFFER_CATEGORY_COUNTERS);
    EQUAL(headers[i]->kind, ROCPROFILER_COUNTER_RECORD_VALUE);
    batches.back().push_back(*static_cast<rocprofiler_counter_record_t*>(headers[i]->payload));
  }
}

static void choose(rocprofiler_context_id_t asker, rocprofiler_agent_id_t agent, rocprofiler_device_counting_agent_cb_t set, void*) {
  FAILS(set(asker, configs.at(gpus[agent == gpus[0]])), AGENT_MISMATCH);
  FAILS(set(asker, {77}), PROFILE_NOT_FOUND);
  OK(set(asker, configs.at(agent)));
  kept_setter = set;
}

static int initialize(rocprofiler_client_finalize_t, void*) {
  find_agents();
  context = new_context(), rival = new_context();
  OK(rocprofiler_create_buffer(context, 1, 0, ROCPROFILER_BUFFER_POLICY_LOSSLESS, on_records, nullptr, &buffer));
  for (auto gpu : gpus) {
    auto names = NAMES;
    if (SCENARIO("whole")) names.insert(names.end(), {"TCC_REQ", "TCC_WRITE"});  // more than the buffer holds
    configs[gpu] = new_config(gpu, names);
    OK(rocprofiler_configure_device_counting_service(context, buffer, gpu, choose, nullptr));
  }
  OK(rocprofiler_configure_device_counting_service(rival, {0}, gpus[1], choose, nullptr));
  FAILS(rocprofiler_configure_device_counting_service(context, buffer, gpus[0], choose, nullptr), INVALID_ARGUMENT);
  FAILS(rocprofiler_configure_device_counting_service(context, buffer, {5}, choose, nullptr), AGENT_NOT_FOUND);
  FAILS(rocprofiler_configure_device_counting_service(context, {5}, gpus[0], choose, nullptr), BUFFER_NOT_FOUND);
  return 0;
}

TOOL(tool, initialize, nullptr)

static rocprofiler_status_t sample_into(Records& records, rocprofiler_counter_flag_t flags = ROCPROFILER_COUNTER_FLAG_NONE) {
  size_t count = records.size();
  auto status = rocprofiler_sample_device_counting_service(context, {42}, flags, records.data(), &count);
  records.resize(count);
  return status;
}

static Records sample() {
  Records records(1024);
  OK(sample_into(records));
  return records;
}

int main(int, char** argv) {
  scenario = argv[1];
  Records records(1024);
  OK(rocprofiler_force_configure(tool));
  if (SCENARIO("early")) {
    FAILS(rocprofiler_start_context(context), HSA_NOT_LOADED);
    FAILS(sample_into(records), HSA_NOT_LOADED);
  } else {
    run_waves(0, 3), run_waves(1, 3);
    FAILS(sample_into(records), CONTEXT_NOT_STARTED);
    OK(rocprofiler_start_context(context));
  }
  run_waves(1, 100);

  if (SCENARIO("early")) {
    // Older runtimes run a kernel of their own on every compute unit as they start.
    EQUAL(long(total(sample(), gpus[1], "SQ_WAVES")) % (104 * 4), 100);
  } else if (SCENARIO("every counter")) {
    records = sample();
    EQUAL(total(records, gpus[1], "SQ_WAVES"), 100);
    EQUAL(total(records, gpus[1], "SQ_INSTS_VMEM_WR"), 100);
    long vector_instructions = total(records, gpus[1], "SQ_INSTS_VALU");
    assert(vector_instructions > 0 && vector_instructions % 100 == 0);
  } else if (SCENARIO("idle")) {
    for (auto& name : NAMES) EQUAL(total(sample(), gpus[0], name), 0);
    run_waves(0, 7);
    EQUAL(total(sample(), gpus[0], "SQ_WAVES"), 7);
    EQUAL(total(sample(), gpus[1], "SQ_WAVES"), 100);
  } else if (SCENARIO("named")) {
    std::map<std::pair<rocprofiler_agent_id_t, uint64_t>, int> seen;
    for (auto& record : sample()) EQUAL((seen[{record.agent_id, record.id}]++), 0), EQUAL(record.user_data.value, 42);
    size_t instances;
    OK(rocprofiler_query_counter_instance_count(gpus[0], counters().at("SQ_WAVES"), &instances));
    EQUAL(seen.size(), 2 * 3 * instances);
    assert(seen.begin()->first.first == gpus[0] && seen.rbegin()->first.first == gpus[1]);
  } else if (SCENARIO("whole")) {
    for (uint64_t i = 0; i < 20; i++)
      OK(rocprofiler_sample_device_counting_service(context, {i}, ROCPROFILER_COUNTER_FLAG_ASYNC, nullptr, nullptr));
    size_t size = sample().size();
    OK(rocprofiler_flush_buffer(buffer));
    assert(size * sizeof records[0] > 4096);
    EQUAL(batches.size(), 21);
    for (uint64_t i = 0; i < 20; i++) {
      EQUAL(batches[i].size(), size);
      for (auto& record : batches[i]) EQUAL(record.user_data.value, i);
      EQUAL(total(batches[i], gpus[1], "SQ_WAVES"), 100);
    }
  } else if (SCENARIO("synchronous")) {
    for (int i = 1; i <= 5; i++) run_waves(1, 10), EQUAL(total(sample(), gpus[1], "SQ_WAVES"), 100 + 10 * i);
    Records few(1);
    FAILS(sample_into(few), OUT_OF_RESOURCES);
    EQUAL(few.size(), sample().size());
    OK(sample_into(few));
    FAILS(sample_into(records, ROCPROFILER_COUNTER_FLAG_ASYNC), INVALID_ARGUMENT);
  } else if (SCENARIO("stopped")) {
    FAILS(rocprofiler_start_context(rival), CONTEXT_CONFLICT);
    FAILS(kept_setter(context, configs.at(gpus[0])), CONFIGURATION_LOCKED);
    OK(rocprofiler_stop_context(context));
    FAILS(sample_into(records), CONTEXT_NOT_STARTED);
    run_waves(1, 9);
    OK(rocprofiler_start_context(context));
    run_waves(1, 5);
    EQUAL(total(sample(), gpus[1], "SQ_WAVES"), 5);
  } else {
    return 1;
  }
}
