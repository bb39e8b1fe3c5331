// Starts the script HIPCC, whose shell cannot run with a stack's own C library on its path.

#include <stdlib.h>
#include <unistd.h>

int main(int count, char **arguments) {
  unsetenv("LD_LIBRARY_PATH");
  setenv("PATH", "/usr/bin:/bin", 1);
  return execv(HIPCC, arguments);
}
