// A tool that samples two GPUs, and checks each sample against the kernel that it names.
#include <cmath>
#include <set>

#include "counters.h"

using Sample = rocprofiler_pc_sampling_record_host_trap_v0_t;
using Kernel = rocprofiler_buffer_tracing_kernel_dispatch_record_t;
using Symbol = rocprofiler_callback_tracing_code_object_kernel_symbol_register_data_t;
using Object = rocprofiler_callback_tracing_code_object_load_data_t;
using Configurations = std::vector<rocprofiler_pc_sampling_configuration_t>;

// The virtual GPU takes a microsecond as 100 instructions. All the samples fit in its buffer at once.
static const int INTERVAL = 16;
static const auto HOST_TRAP = ROCPROFILER_PC_SAMPLING_METHOD_HOST_TRAP;
static const auto TIME = ROCPROFILER_PC_SAMPLING_UNIT_TIME;

static rocprofiler_context_id_t sampling;
static rocprofiler_buffer_id_t buffer;
static std::vector<Sample> samples;
static std::map<uint64_t, Kernel> kernels;
static std::map<uint64_t, Symbol> symbols;
static std::map<uint64_t, Object> objects;
static std::set<uint64_t> retired;

extern "C" __global__ void spin(int rounds) {
  asm volatile("1: s_nop 0\n s_sub_u32 %0, %0, 1\n s_cmp_lg_u32 %0, 0\n s_cbranch_scc1 1b" : "+s"(rounds) : : "scc");
}

BUFFER_CALLBACK(receive) {
  EQUAL(dropped, 0);
  for (size_t i = 0; i < count; i++) {
    void* payload = headers[i]->payload;
    if (headers[i]->category == ROCPROFILER_BUFFER_CATEGORY_PC_SAMPLING) {
      EQUAL(headers[i]->kind, ROCPROFILER_PC_SAMPLING_RECORD_HOST_TRAP_V0_SAMPLE);
      samples.push_back(*static_cast<Sample*>(payload));
      assert(!retired.count(samples.back().correlation_id.internal));
    } else if (headers[i]->kind == ROCPROFILER_BUFFER_TRACING_KERNEL_DISPATCH) {
      kernels[static_cast<Kernel*>(payload)->dispatch_info.dispatch_id] = *static_cast<Kernel*>(payload);
    } else {
      using Retirement = rocprofiler_buffer_tracing_correlation_id_retirement_record_t;
      retired.insert(static_cast<Retirement*>(payload)->internal_correlation_id);
    }
  }
}

TRACING_CALLBACK(note_code) {
  if (record.operation == ROCPROFILER_CODE_OBJECT_LOAD)
    objects[static_cast<Object*>(record.payload)->code_object_id] = *static_cast<Object*>(record.payload);
  if (record.operation == ROCPROFILER_CODE_OBJECT_DEVICE_KERNEL_SYMBOL_REGISTER)
    symbols[static_cast<Symbol*>(record.payload)->kernel_id] = *static_cast<Symbol*>(record.payload);
}

static rocprofiler_status_t query(rocprofiler_agent_id_t agent, Configurations& all) {
  auto keep = [](const rocprofiler_pc_sampling_configuration_t* first, size_t count, void* data) {
    static_cast<Configurations*>(data)->assign(first, first + count);
    return ROCPROFILER_STATUS_SUCCESS;
  };
  return rocprofiler_query_pc_sampling_agent_configurations(agent, keep, &all);
}

static rocprofiler_status_t sample(rocprofiler_context_id_t context, int gpu, int interval = INTERVAL,
                                   rocprofiler_pc_sampling_method_t method = HOST_TRAP) {
  return rocprofiler_configure_pc_sampling_service(context, gpus[gpu], method, TIME, interval, buffer, 0);
}

static void check_statuses() {
  Configurations all;
  OK(query(cpu, all));
  EQUAL(all.size(), 0);
  OK(query(gpus[0], all));
  assert(all.size() == 1 && all[0].method == HOST_TRAP && all[0].unit == TIME);
  assert(all[0].min_interval == 1 && all[0].max_interval == UINT32_MAX);
  FAILS(sample(sampling, 0, 0), NOT_AVAILABLE);
  FAILS(sample(sampling, 0, INTERVAL, ROCPROFILER_PC_SAMPLING_METHOD_STOCHASTIC), NOT_AVAILABLE);
  FAILS(sample(sampling, 0, INTERVAL, ROCPROFILER_PC_SAMPLING_METHOD_NONE), INVALID_ARGUMENT);
  auto count = [](rocprofiler_context_id_t context) {
    auto choose = [](rocprofiler_context_id_t, rocprofiler_agent_id_t, rocprofiler_device_counting_agent_cb_t, void*) {};
    return rocprofiler_configure_device_counting_service(context, {}, gpus[0], choose, nullptr);
  };
  auto counting = new_context();
  OK(count(counting));
  FAILS(sample(counting, 0), CONTEXT_CONFLICT);
  OK(sample(sampling, 0));
  FAILS(sample(sampling, 0), SERVICE_ALREADY_CONFIGURED);
  FAILS(count(sampling), CONTEXT_CONFLICT);
  OK(query(gpus[0], all));
  assert(all.size() == 1 && all[0].min_interval == INTERVAL && all[0].max_interval == INTERVAL);
}

static int initialize(rocprofiler_client_finalize_t, void*) {
  find_agents();
  auto tracing = new_context();
  buffer = new_buffer(tracing, ROCPROFILER_BUFFER_TRACING_KERNEL_DISPATCH, 4096, 2048, receive);
  OK(rocprofiler_configure_buffer_tracing_service(tracing, ROCPROFILER_BUFFER_TRACING_CORRELATION_ID_RETIREMENT, nullptr, 0, buffer));
  OK(rocprofiler_configure_callback_tracing_service(tracing, ROCPROFILER_CALLBACK_TRACING_CODE_OBJECT, nullptr, 0, note_code, nullptr));
  OK(rocprofiler_start_context(tracing));
  sampling = new_context();
  if (SCENARIO("off")) {
    Configurations all;
    FAILS(query(gpus[0], all), NOT_IMPLEMENTED);
    FAILS(sample(sampling, 0), NOT_IMPLEMENTED);
    return 0;
  }
  check_statuses();
  OK(sample(sampling, 1));
  OK(rocprofiler_start_context(sampling));
  return 0;
}

TOOL(configure, initialize, nullptr)

// Each block has two waves, the second half full, which yield `rounds` / 200 samples together.
static void launch(int gpu, uint64_t label, int blocks, int rounds) {
  rocprofiler_thread_id_t thread;
  hipStream_t stream;
  OK(rocprofiler_get_thread_id(&thread));
  EQUAL(hipSetDevice(gpu), hipSuccess);
  EQUAL(hipStreamCreate(&stream), hipSuccess);
  OK(rocprofiler_push_external_correlation_id(sampling, thread, {.value = label}));
  spin<<<blocks, 96, 0, stream>>>(rounds);
  OK(rocprofiler_pop_external_correlation_id(sampling, thread, nullptr));
}

static void wait() {
  for (int gpu : {0, 1}) EQUAL(hipSetDevice(gpu) || hipDeviceSynchronize(), 0);
}

int main(int, char** argv) {
  scenario = argv[1];
  OK(rocprofiler_force_configure(configure));
  if (SCENARIO("off")) return 0;
  if (SCENARIO("streams")) {
    launch(0, 1, 2, 50'000), launch(0, 2, 4, 50'000), launch(1, 3, 3, 50'000), wait();
    OK(rocprofiler_stop_context(sampling));
    launch(0, 4, 2, 50'000), wait();
    OK(rocprofiler_start_context(sampling));
    launch(1, 5, 1, 50'000), wait();
  } else {
    // The test makes the ring short, so that it is full and comes round many times.
    for (int i = 0; i < 1000; i++) spin<<<1 + i % 3, 96>>>(200);
    wait();
  }
  OK(rocprofiler_flush_buffer(buffer));

  std::map<uint64_t, double> by_label;
  std::map<uint64_t, std::set<uint64_t>> blocks;
  for (const Sample& sample : samples) {
    // The runtime runs kernels of its own, on queues that no tool sees.
    if (!sample.pc.code_object_id && !sample.dispatch_id) continue;
    const Kernel& kernel = kernels.at(sample.dispatch_id);
    const Symbol& symbol = symbols.at(kernel.dispatch_info.kernel_id);
    if (strcmp(symbol.kernel_name, "spin.kd")) continue;
    EQUAL(sample.size, sizeof sample);
    EQUAL(sample.correlation_id.internal, kernel.correlation_id.internal);
    assert(retired.count(sample.correlation_id.internal));
    EQUAL(sample.pc.code_object_id, symbol.code_object_id);
    uint64_t offset = objects.at(symbol.code_object_id).load_base + sample.pc.code_object_offset - symbol.kernel_address.value;
    assert(offset < 64);
    assert(sample.workgroup_id.x < kernel.dispatch_info.grid_size.x / 96 && !sample.workgroup_id.y);
    EQUAL(sample.exec_mask, sample.wave_in_group ? UINT32_MAX : UINT64_MAX);
    EQUAL(sample.hw_id.simd_id, sample.wave_in_group);
    const uint64_t SKEW = 1'000'000;
    assert(sample.timestamp + SKEW > kernel.start_timestamp && sample.timestamp < kernel.end_timestamp + SKEW);
    by_label[sample.correlation_id.external.value]++;
    blocks[sample.correlation_id.external.value].insert(sample.workgroup_id.x);
  }
  for (auto [label, count] : by_label)
    printf("label %lu: about %.0f samples from %zu blocks\n", label, 250 * std::round(count / 250), blocks[label].size());
}
