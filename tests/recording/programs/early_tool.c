/* A tool that asks about devices from its constructor, before any profiler's has run. */
#include <hsa/hsa.h>
#include <stdio.h>

static hsa_status_t tally(hsa_agent_t agent, void *count) {
  (void)agent;
  ++*(int *)count;
  return HSA_STATUS_SUCCESS;
}

__attribute__((constructor)) static void ask_early(void) {
  int count = 0;
  hsa_init();
  hsa_iterate_agents(tally, &count);
  hsa_shut_down();
  printf("%d agents\n", count);
}
