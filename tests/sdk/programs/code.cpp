// Loads, runs and unloads code through HSA. It knows nothing of tools. OTHER_CODE names a code
// object whose kernel is `other`.
#include "hsa_session.h"

static hsa_executable_t load(Session& session, const char* variable) {
  hsa_code_object_reader_t reader;
  hsa_executable_t executable;
  OK(hsa_code_object_reader_create_from_file(open(std::getenv(variable), O_RDONLY), &reader));
  OK(hsa_executable_create_alt(HSA_PROFILE_BASE, HSA_DEFAULT_FLOAT_ROUNDING_MODE_DEFAULT, nullptr, &executable));
  OK(hsa_executable_load_agent_code_object(executable, session.gpu, reader, nullptr, nullptr));
  OK(hsa_executable_freeze(executable, nullptr));
  return executable;
}

// Prints the times that the program itself reads.
static void run(Session& session) {
  hsa_signal_t done = new_signal();
  session.increment(done);
  await(done);
  auto times = session.times(done);
  std::printf("{\"what\":\"own times\",\"start_timestamp\":%lu,\"end_timestamp\":%lu}\n", times.start, times.end);
  OK(hsa_signal_destroy(done));
}

static void run(Session& session, hsa_executable_t executable, const char* name) {
  hsa_executable_symbol_t symbol;
  OK(hsa_executable_get_symbol_by_name(executable, name, &session.gpu, &symbol));
  OK(hsa_executable_symbol_get_info(symbol, HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_OBJECT, &session.kernel));
  run(session);
}

static void restart() {
  for (int lifetime = 0; lifetime < 2; lifetime++) {
    Session session;
    run(session);
  }
}

// The third object takes the place of the second. The first and the third are never destroyed.
static void reload() {
  Session& session = *new Session;
  hsa_executable_t second = load(session, "CODE_OBJECT");
  run(session, second, "increment.kd");
  OK(hsa_executable_destroy(second));
  run(session, load(session, "OTHER_CODE"), "other.kd");
}

static void load_other() {
  Session session;
  uint64_t before = now();
  OK(hsa_executable_destroy(load(session, "OTHER_CODE")));
  std::printf("{\"what\":\"loaded\",\"ns\":%lu}\n", now() - before);
}

int main(int argc, char** argv) {
  return run_scenarios(argc, argv, {SCENARIO(restart), SCENARIO(reload), SCENARIO(load_other)});
}
