/* The same HIP work, by the way that the first argument names:
 *
 *   linked        through the linker, if this was built with -DLINKED
 *   opened        through dlopen with local scope, a second after the start
 *   table SLOTS   through a dispatch table of HIP's real functions, handed to the profiler as
 *                 rocprofiler-register does. The table ends where a forbidden page begins.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <hip/hip_runtime_api.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define FUNCTIONS(X)                                                                                \
  X(hipInit) X(hipMalloc) X(hipMemset) X(hipModuleLoad) X(hipModuleGetFunction)                     \
  X(hipModuleLaunchKernel) X(hipMemcpy) X(hipSetDevice) X(hipModuleUnload) X(hipFree)

#define DECLARE(name) __typeof__(name) *name;
static struct { FUNCTIONS(DECLARE) } hip;

static const char *const slot_names[] = {
#include SLOT_NAMES
};
enum { KNOWN_SLOTS = sizeof slot_names / sizeof *slot_names };

static void *library;
static void **slots;
static size_t slot_count;

static void hand_over_table(void) {
  char *end = mmap(NULL, 3 * 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) + 2 * 4096;
  mprotect(end, 4096, PROT_NONE);
  slots = (void **)end - slot_count;
  void *table = slots - 1;
  *(size_t *)table = end - (char *)table;
  for (size_t i = 0; i < slot_count; i++) slots[i] = i < KNOWN_SLOTS ? dlsym(library, slot_names[i]) : abort;
  int (*set_api_table)(const char *, uint64_t, uint64_t, void **, uint64_t) =
      dlsym(RTLD_DEFAULT, "rocprofiler_set_api_table");
  if (set_api_table("hip", 70000, 0, &table, 1)) abort();
  for (size_t i = KNOWN_SLOTS; i < slot_count; i++)
    if (slots[i] != abort) abort();
}

static void *find(const char *name) {
  for (size_t i = 0; i < slot_count && i < KNOWN_SLOTS; i++)
    if (!strcmp(slot_names[i], name)) return slots[i];
  return dlsym(library, name);
}

int main(int argc, char **argv) {
#ifdef LINKED
#define LINK(name) hip.name = name;
  FUNCTIONS(LINK)
#else
  if (!strcmp(argv[1], "opened")) sleep(1);
  if (!(library = dlopen("libamdhip64.so", RTLD_NOW | RTLD_LOCAL))) return fputs(dlerror(), stderr), 1;
  if (argc > 2) slot_count = atoi(argv[2]), hand_over_table();
#define FIND(name) hip.name = find(#name);
  FUNCTIONS(FIND)
#endif
  int *data, result = 0, failed = 0;
  hipModule_t module;
  hipFunction_t kernel;
  void *arguments[] = {&data};
  failed |= hip.hipInit(0);
  failed |= hip.hipMalloc((void **)&data, 256);
  failed |= hip.hipMemset(data, 0, 256);
  failed |= hip.hipModuleLoad(&module, getenv("CODE_OBJECT"));
  failed |= hip.hipModuleGetFunction(&kernel, module, "increment");
  for (int i = 1; i <= 10; i++) failed |= hip.hipModuleLaunchKernel(kernel, 1, 1, 1, i, 1, 1, 0, NULL, arguments, NULL);
  failed |= hip.hipMemcpy(&result, data, sizeof result, hipMemcpyDeviceToHost);
  failed |= hip.hipSetDevice(99) != hipErrorInvalidDevice;
  failed |= hip.hipModuleUnload(module);
  failed |= hip.hipFree(data);
  return failed || result != 10;
}
