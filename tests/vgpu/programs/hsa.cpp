// What a program that uses HSA directly, or a profiler, asks of a driver and a device.
#include "hsa_session.h"

static void timestamps() {
  Session session;
  OK(hsa_amd_profiling_async_copy_enable(true));
  int *host = allocate(session.cpu, 4096), *device = allocate(session.gpu, 4096);
  for (int i = 1; i <= 200; i++) {
    // Every other signal has no event, so only polling sees it change.
    hsa_signal_t done = new_signal(i % 2 ? HSA_AMD_SIGNAL_AMD_GPU_ONLY : 0);
    uint64_t before = now();
    session.increment(done);
    await(done);
    uint64_t between = now();
    auto kernel = session.times(done);
    REQUIRE(*session.counter == i);
    REQUIRE(before <= kernel.start && kernel.start < kernel.end && kernel.end <= between);

    hsa_signal_store_relaxed(done, 1);
    OK(hsa_amd_memory_async_copy(device, session.gpu, host, session.cpu, 4096, 0, nullptr, done));
    await(done);
    uint64_t after = now();
    hsa_amd_profiling_async_copy_time_t copy;
    OK(hsa_amd_profiling_get_async_copy_time(done, &copy));
    REQUIRE(between <= copy.start && copy.start <= copy.end && copy.end <= after);
    OK(hsa_signal_destroy(done));
  }
}

// A copy waits for a kernel, which waits behind two barriers.
static void dependencies() {
  Session session;
  hsa_signal_t a = new_signal(), b = new_signal(), never = new_signal();
  hsa_signal_t ran = new_signal(), copied = new_signal();
  int* device = allocate(session.gpu, 4096);
  OK(hsa_amd_memory_async_copy(device, session.gpu, session.counter, session.cpu, 4, 1, &ran, copied));
  session.barrier(HSA_PACKET_TYPE_BARRIER_OR, never, a);
  session.barrier(HSA_PACKET_TYPE_BARRIER_AND, a, b);
  session.increment(ran);
  for (hsa_signal_t gate : {a, b}) {
    usleep(20'000);
    REQUIRE(*session.counter == 0 && hsa_signal_load_scacquire(copied) == 1);
    hsa_signal_store_screlease(gate, 0);
  }
  await(copied);
  int result;
  OK(hsa_memory_copy(&result, device, sizeof result));
  REQUIRE(result == 1);
}

// Prints by how many nanoseconds two back-to-back kernels overlap.
static void overlap() {
  Session session;
  hsa_signal_t gate = new_signal(), first = new_signal(), second = new_signal();
  session.barrier(HSA_PACKET_TYPE_BARRIER_AND, gate, {});
  session.increment(first);
  session.increment(second);
  hsa_signal_store_screlease(gate, 0);
  await(second);
  uint64_t hz;
  OK(hsa_system_get_info(HSA_SYSTEM_INFO_TIMESTAMP_FREQUENCY, &hz));
  int64_t ticks = session.times(first).end - session.times(second).start;
  std::printf("%.0f\n", ticks * 1e9 / hz);
}

// Three waves in two workgroups: of 64, 64 and 20 work-items.
static void three_waves() {
  Session session;
  hsa_kernel_dispatch_packet_t packet{};
  packet.setup = 1;
  packet.workgroup_size_x = 128, packet.grid_size_x = 148, packet.group_segment_size = 512;
  packet.workgroup_size_y = packet.workgroup_size_z = packet.grid_size_y = packet.grid_size_z = 1;
  packet.kernel_object = session.kernel;
  packet.kernarg_address = session.arguments;
  packet.completion_signal = new_signal();
  session.submit(HSA_PACKET_TYPE_KERNEL_DISPATCH, packet);
  await(packet.completion_signal);
}

// Selects an event of the SQ block that depends on timing, as a tool with a library of its own might.
static void unmodelled_counter() {
  Session session;
  const uint32_t commands[] = {0xc0017900, 0xd9c0 - 0xc000, 3};
  uint64_t address = reinterpret_cast<uint64_t>(std::memcpy(session.counter, commands, sizeof commands));
  const uint32_t packet[16] = {1 << 16, 0xc0023f00, uint32_t(address), uint32_t(address >> 32), 3};
  session.submit(HSA_PACKET_TYPE_VENDOR_SPECIFIC, packet);
  while (!session.error) usleep(1000);
}

static void more_signals_than_events() {
  Session session;
  std::vector<hsa_signal_t> signals(5000);
  for (hsa_signal_t& signal : signals) session.increment(signal = new_signal());
  for (hsa_signal_t signal : signals) await(signal), hsa_signal_destroy(signal);
  REQUIRE(*session.counter == 5000);
}

static void restart() {
  for (int i = 0; i < 3; i++) {
    Session session;
    hsa_signal_t done = new_signal();
    session.increment(done);
    await(done);
    REQUIRE(*session.counter == 1);
    OK(hsa_signal_destroy(done));
  }
}

static void bad_packet() {
  Session session;
  session.submit(HSA_PACKET_TYPE_AGENT_DISPATCH, hsa_agent_dispatch_packet_t{});
  session.increment({});
  while (!session.error) usleep(1000);
  REQUIRE(session.error == HSA_STATUS_ERROR_INVALID_PACKET_FORMAT && *session.counter == 0);
}

// For a device on which the kernel hangs: copies go on, and the queue can be destroyed.
static void hang() {
  Session session;
  hsa_signal_t done = new_signal(), copied = new_signal();
  session.increment(done);
  OK(hsa_amd_memory_async_copy(allocate(session.gpu, 4096), session.gpu, session.counter, session.cpu, 4, 0, nullptr, copied));
  await(copied);
  usleep(100'000);
  REQUIRE(hsa_signal_load_scacquire(done) == 1 && *session.counter == 0);
}

int main(int argc, char** argv) {
  return run_scenarios(argc, argv,
                       {SCENARIO(timestamps), SCENARIO(dependencies), SCENARIO(overlap),
                        SCENARIO(more_signals_than_events), SCENARIO(restart), SCENARIO(bad_packet),
                        SCENARIO(hang), SCENARIO(three_waves), SCENARIO(unmodelled_counter)});
}
