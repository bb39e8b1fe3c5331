/* Ranges on two threads. With an argument, it opens that marker library instead of linking one.
 * Each range lasts at least as many milliseconds as its name has letters after the first. */
#include <dlfcn.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define FUNCTIONS(X)                                                                         \
  X(int, roctxRangePushA, (const char *)) X(int, roctxRangePop, (void))                      \
  X(uint64_t, roctxRangeStartA, (const char *)) X(void, roctxRangeStop, (uint64_t))          \
  X(void, roctxMarkA, (const char *))

#ifdef LINKED
#define DECLARE(result, name, parameters) result name parameters;
#else
#define DECLARE(result, name, parameters) static result (*name) parameters;
#endif
FUNCTIONS(DECLARE)

static uint64_t handed_over;

static void nest(void) {
  const char *names[] = {"outermost", "middle", "in"};
  for (int depth = 0; depth < 3; depth++) {
    if (roctxRangePushA(names[depth]) != depth) exit(1);
    usleep(depth == 2 ? 1000 : 4000);
  }
  roctxMarkA("here");
  for (int depth = 2; depth >= 0; depth--)
    if (roctxRangePop() != depth) exit(1);
  if (roctxRangePop() >= 0) exit(1);
}

static void *other_thread(void *unused) {
  nest();
  roctxRangeStop(handed_over);
  return unused;
}

int main(int argc, char **argv) {
#ifndef LINKED
  void *library = dlopen(argv[argc - 1], RTLD_NOW | RTLD_LOCAL);
  if (!library) return fputs(dlerror(), stderr), 1;
#define FIND(result, name, parameters) name = dlsym(library, #name);
  FUNCTIONS(FIND)
#endif
  pthread_t thread;
  handed_over = roctxRangeStartA("across");
  nest();
  pthread_create(&thread, NULL, other_thread, NULL);
  return pthread_join(thread, NULL);
}
