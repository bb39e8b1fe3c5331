// A program made of named scenarios, so that one compilation serves many tests.
#pragma once
#include <cstdio>
#include <cstdlib>
#include <initializer_list>
#include <string>

#define REQUIRE(condition)                                                  \
  do {                                                                      \
    if (!(condition)) {                                                     \
      std::fprintf(stderr, "%s:%d: %s\n", __FILE__, __LINE__, #condition); \
      std::_Exit(1);                                                        \
    }                                                                       \
  } while (0)

// Both runtimes report success as zero.
#define OK(call)                                                                      \
  do {                                                                                \
    if (int status = (call)) {                                                        \
      std::fprintf(stderr, "%s:%d: %s gave %d\n", __FILE__, __LINE__, #call, status); \
      std::_Exit(1);                                                                  \
    }                                                                                 \
  } while (0)

struct Scenario {
  std::string name;
  void (*run)();
};
#define SCENARIO(function) Scenario{#function, function}

// Runs the scenarios that the command line names, and prints "NAME passed" after each.
inline int run_scenarios(int argc, char** argv, std::initializer_list<Scenario> scenarios) {
  for (int i = 1; i < argc; i++) {
    const Scenario* found = nullptr;
    for (const Scenario& scenario : scenarios)
      if (scenario.name == argv[i]) found = &scenario;
    REQUIRE(found);
    found->run();
    std::printf("%s passed\n", argv[i]);
    std::fflush(stdout);
  }
  return 0;
}
