/* Gives each argument to a range and to a mark as its name, from a buffer that it then reuses. */
#include <rocprofiler-sdk-roctx/roctx.h>
#include <stdlib.h>
#include <string.h>

int main(int argc, char **argv) {
  static char buffer[1 << 17];
  roctxNameOsThread("named, \"thread\"");
  for (int i = 1; i < argc; i++) {
    roctxRangePushA(strcpy(buffer, argv[i]));
    roctxMarkA(buffer);
    memset(buffer, 'x', strlen(buffer));
    roctxRangePop();
  }
  return 0;
}
