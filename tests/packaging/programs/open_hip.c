/* Opens HIP by its bare name, and prints the files that HIP and HSA came from. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>

int main(void) {
  void *hip = dlopen("libamdhip64.so", RTLD_NOW);
  if (!hip) {
    fprintf(stderr, "%s\n", dlerror());
    return 1;
  }
  const char *functions[] = {"hipInit", "hsa_init"};
  for (int i = 0; i < 2; i++) {
    Dl_info info;
    if (!dladdr(dlsym(hip, functions[i]), &info)) return 1;
    puts(info.dli_fname);
  }
}
