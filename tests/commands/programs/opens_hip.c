/* Opens HIP at run time, as Blender does. */
#include <dlfcn.h>

int main(void) {
  void *hip = dlopen("libamdhip64.so", RTLD_NOW);
  int (*init)(unsigned) = hip ? (int (*)(unsigned))dlsym(hip, "hipInit") : 0;
  return init ? init(0) : 1;
}
