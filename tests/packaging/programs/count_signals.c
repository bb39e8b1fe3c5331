/* Prints the number of each signal that it gets. SIGUSR2 ends it, with status 7.
 * With an argument, it first moves to a process group of its own. */
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

int main(int argc, char **argv) {
  (void)argv;
  if (argc > 1) setpgid(0, 0);
  sigset_t all;
  sigfillset(&all);
  sigdelset(&all, SIGALRM);
  sigprocmask(SIG_BLOCK, &all, NULL);
  alarm(120);
  setvbuf(stdout, NULL, _IONBF, 0);
  puts("ready");
  for (int signal; sigwait(&all, &signal) == 0 && signal != SIGUSR2;) printf("got %d\n", signal);
  return 7;
}
