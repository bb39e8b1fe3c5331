/* Stands in for rocprofiler-register, on runtimes that were built without it. HSA loads this as a
 * tool, and it hands HSA's real table to the profiler: twice, as two copies of the library would. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>

typedef int SetApiTable(const char *name, uint64_t version, uint64_t instance, void **tables, uint64_t count);

bool OnLoad(void *table) {
  SetApiTable *set_api_table = (SetApiTable *)dlsym(RTLD_DEFAULT, "rocprofiler_set_api_table");
  for (int instance = 0; instance < 2; instance++)
    if (!set_api_table || set_api_table("hsa", 10000, instance, &table, 1)) abort();
  return true;
}
