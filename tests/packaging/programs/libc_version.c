/* Loads the libraries that it is given, inside a range that is named after its C library. */
#include <dlfcn.h>
#include <gnu/libc-version.h>
#include <roctracer/roctx.h>
#include <stdio.h>

int main(int count, char **libraries) {
  char name[64];
  snprintf(name, sizeof name, "glibc %s", gnu_get_libc_version());
  roctxRangePush(name);
  for (int i = 1; i < count; i++) {
    if (!dlopen(libraries[i], RTLD_NOW)) {
      fprintf(stderr, "%s\n", dlerror());
      return 1;
    }
  }
  roctxRangePop();
}
