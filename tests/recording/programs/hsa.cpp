// Work that reaches the GPU without HIP.
#include "hsa_session.h"

// A kernel with no signal, one with a signal of its own, and two that share one.
static void dispatches() {
  Session session;
  hsa_signal_t own = new_signal(), shared = new_signal();
  hsa_signal_store_relaxed(shared, 2);
  session.increment({});
  session.increment(own);
  await(own);
  auto times = session.times(own);
  REQUIRE(times.start < times.end);
  session.increment(shared);
  session.increment(shared);
  await(shared);
  REQUIRE(*session.counter == 4);

  int* device = allocate(session.gpu, 8192);
  hsa_signal_store_relaxed(own, 1);
  OK(hsa_amd_memory_async_copy(device, session.gpu, session.counter, session.cpu, 100, 0, nullptr, own));
  await(own);
  OK(hsa_amd_memory_fill(device + 1, 9, 50));
  int result[2];
  OK(hsa_memory_copy(result, device, sizeof result));
  REQUIRE(result[0] == 4 && result[1] == 9);
  OK(hsa_amd_memory_pool_free(device));
  OK(hsa_signal_destroy(own));
  OK(hsa_signal_destroy(shared));
}

// The queue holds 64 packets, and each of these may become two.
static void overflow() {
  Session session;
  hsa_signal_t gate = new_signal(), done = new_signal();
  hsa_signal_store_relaxed(done, 1000);
  session.barrier(HSA_PACKET_TYPE_BARRIER_AND, gate, {});
  for (int i = 0; i < 1000; i++) {
    if (i == 50) hsa_signal_store_screlease(gate, 0);
    session.increment(done);
  }
  await(done);
  REQUIRE(*session.counter == 1000);
}

static void two_lifetimes() {
  for (int lifetime = 1; lifetime <= 2; lifetime++) {
    Session session;
    for (int i = 0; i < lifetime; i++) {
      hsa_signal_t done = new_signal();
      session.increment(done);
      await(done);
      OK(hsa_signal_destroy(done));
    }
    REQUIRE(*session.counter == lifetime);
  }
}

int main(int argc, char** argv) {
  return run_scenarios(argc, argv, {SCENARIO(dispatches), SCENARIO(overflow), SCENARIO(two_lifetimes)});
}
