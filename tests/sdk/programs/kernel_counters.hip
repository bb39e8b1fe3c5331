// Asks about counters, and counts kernels through a callback or a buffer.
#include <rocprofiler-sdk/experimental/counters.h>

#include <set>

#include "counters.h"

static rocprofiler_context_id_t context, rival;
static rocprofiler_buffer_id_t buffer;
static std::map<rocprofiler_agent_id_t, rocprofiler_counter_config_id_t> configs;

static void print(rocprofiler_kernel_dispatch_info_t kernel, rocprofiler_async_correlation_id_t ids, const Records& records) {
  for (auto& record : records) EQUAL(record.dispatch_id, kernel.dispatch_id), EQUAL(record.user_data.value, kernel.grid_size.x);
  printf("GPU %d, external id %lu: %g waves, %g doubled\n", kernel.agent_id == gpus[1], ids.external.value,
         total(records, kernel.agent_id, "SQ_WAVES"), total(records, kernel.agent_id, "DOUBLED"));
}

// Kernels of one wave, and HIP's own, are passed over.
static void choose(rocprofiler_dispatch_counting_service_data_t data, rocprofiler_counter_config_id_t* config, rocprofiler_user_data_t* own, void*) {
  auto& kernel = data.dispatch_info;
  if (kernel.workgroup_size.x == 64 && kernel.grid_size.x > 64) *config = configs.at(kernel.agent_id);
  own->value = kernel.grid_size.x;
}

static void receive(rocprofiler_dispatch_counting_service_data_t data, rocprofiler_counter_record_t* records, size_t count, rocprofiler_user_data_t, void*) {
  assert(0 < data.start_timestamp && data.start_timestamp < data.end_timestamp && data.correlation_id.internal);
  print(data.dispatch_info, data.correlation_id, {records, records + count});
}

BUFFER_CALLBACK(on_records) {
  for (size_t i = 0; i < count;) {
    EQUAL(headers[i]->kind, ROCPROFILER_COUNTER_RECORD_PROFILE_COUNTING_DISPATCH_HEADER);
    auto header = static_cast<rocprofiler_dispatch_counting_service_record_t*>(headers[i++]->payload);
    assert(i + header->num_records <= count);
    Records records;
    while (records.size() < header->num_records) records.push_back(*static_cast<rocprofiler_counter_record_t*>(headers[i++]->payload));
    print(header->dispatch_info, header->correlation_id, records);
  }
}

static rocprofiler_status_t define(std::string name, std::string formula) {
  rocprofiler_counter_id_t id;
  return rocprofiler_create_counter(name.data(), name.size(), formula.data(), formula.size(), nullptr, 0, gpus[0], &id);
}

static int initialize(rocprofiler_client_finalize_t, void*) {
  find_agents();
  OK(define("DOUBLED", "2 * reduce(SQ_WAVES, sum)"));
  for (auto gpu : gpus) configs[gpu] = new_config(gpu, {"SQ_WAVES", "DOUBLED", "SQ_WAVES"});
  context = new_context(), rival = new_context();
  OK(rocprofiler_create_buffer(context, 1, 0, ROCPROFILER_BUFFER_POLICY_LOSSLESS, on_records, nullptr, &buffer));
  OK(SCENARIO("buffer") ? rocprofiler_configure_buffer_dispatch_counting_service(context, buffer, choose, nullptr)
                        : rocprofiler_configure_callback_dispatch_counting_service(context, choose, nullptr, receive, nullptr));
  OK(rocprofiler_configure_buffer_dispatch_counting_service(rival, buffer, choose, nullptr));
  FAILS(rocprofiler_configure_buffer_dispatch_counting_service(rival, buffer, choose, nullptr), SERVICE_ALREADY_CONFIGURED);
  FAILS(rocprofiler_configure_device_counting_service(rival, buffer, gpus[0], [](auto...) {}, nullptr), AGENT_DISPATCH_CONFLICT);
  return 0;
}

TOOL(tool, initialize, nullptr)

static void describe(const std::string& name) {
  rocprofiler_counter_info_v1_t info;
  OK(rocprofiler_query_counter_info(counters().at(name), ROCPROFILER_COUNTER_INFO_VERSION_1, &info));
  printf("%s [%s] [%s] derived %d:", info.name, info.block, info.expression, info.is_derived);
  std::set<uint64_t> ids;
  for (size_t d = 0; d < info.dimensions_count; d++) {
    if (info.dimensions[d]->instance_size > 1) printf(" %zu in %s,", info.dimensions[d]->instance_size, info.dimensions[d]->name);
    for (size_t i = 0, position; i < info.dimensions_instances_count; i++) {
      auto instance = info.dimensions_instances[i];
      OK(rocprofiler_query_record_dimension_position(instance->instance_id, info.dimensions[d]->id, &position));
      EQUAL(position, instance->dimensions[d]->index);
      ids.insert(instance->instance_id);
    }
  }
  printf(" %zu in all\n", ids.size());
}

static void queries() {
  describe("SQ_WAVES"), describe("TCC_REQ"), describe("DOUBLED");
  EQUAL(counters().count("TCC_HIT"), 0);  // The virtual GPU has no cache.
  FAILS(define("DOUBLED", "1"), INVALID_ARGUMENT);
  FAILS(define("WRONG", "SQ_WAVEZ + 1"), AST_GENERATION_FAILED);

  std::vector<rocprofiler_counter_id_t> many;
  for (auto& [name, id] : counters())
    if (name.rfind("SQ_INSTS_", 0) == 0) many.push_back(id);
  rocprofiler_counter_config_id_t config = {};
  rocprofiler_counter_id_t none = {0};
  rocprofiler_counter_info_v0_t info;
  FAILS(rocprofiler_create_counter_config(gpus[0], many.data(), many.size(), &config), EXCEEDS_HW_LIMIT);
  FAILS(rocprofiler_create_counter_config(gpus[0], &none, 1, &config), COUNTER_NOT_FOUND);
  FAILS(rocprofiler_create_counter_config(gpus[0], nullptr, 1, &config), INVALID_ARGUMENT);
  FAILS(rocprofiler_create_counter_config(cpu, many.data(), 1, &config), METRIC_NOT_VALID_FOR_AGENT);
  FAILS(rocprofiler_query_counter_info(none, ROCPROFILER_COUNTER_INFO_VERSION_0, &info), COUNTER_NOT_FOUND);
  FAILS(rocprofiler_query_counter_info(many[0], ROCPROFILER_COUNTER_INFO_VERSION_LAST, &info), INCOMPATIBLE_ABI);
  OK(rocprofiler_create_counter_config(gpus[0], many.data(), 1, &config));
  OK(rocprofiler_destroy_counter_config(config));
  FAILS(rocprofiler_destroy_counter_config(config), PROFILE_NOT_FOUND);

  std::string yaml = "rocprofiler-sdk:\n  counters:\n  - name: HALF\n    definitions:\n    - expression: SQ_WAVES / 2\n";
  size_t before = counters().size();
  FAILS(rocprofiler_load_counter_definition("a: [", 4, ROCPROFILER_COUNTER_FLAG_NONE), INVALID_ARGUMENT);
  OK(rocprofiler_load_counter_definition(yaml.data(), yaml.size(), ROCPROFILER_COUNTER_FLAG_APPEND_DEFINITION));
  EQUAL(counters().size(), before + 1);
  OK(rocprofiler_load_counter_definition(yaml.data(), yaml.size(), ROCPROFILER_COUNTER_FLAG_NONE));
  EQUAL(counters().size(), 1);
  describe("HALF");
}

int main(int, char** argv) {
  scenario = argv[1];
  OK(rocprofiler_force_configure(tool));
  if (SCENARIO("queries")) return queries(), 0;
  run_waves(0, 2);
  OK(rocprofiler_start_context(context));
  FAILS(rocprofiler_start_context(rival), CONTEXT_CONFLICT);
  run_waves(0, 30), run_waves(0, 1);
  OK(rocprofiler_push_external_correlation_id(context, getpid(), {9}));
  run_waves(1, 500);
  OK(rocprofiler_stop_context(context));
  run_waves(0, 4);
  OK(rocprofiler_flush_buffer(buffer));
}
