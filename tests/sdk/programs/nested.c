/* Sets markers of every sort, and has a child that sets none. It knows nothing of tools. */
#include <rocprofiler-sdk-roctx/roctx.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

int main(void) {
    roctxRangePushA("outer");
    roctx_range_id_t loose = roctxRangeStartA("loose");
    roctxRangePushA("inner");
    roctxMarkA("first");
    roctxRangePop();
    if (fork() == 0) exit(0);
    wait(NULL);
    roctxRangePop();
    roctxMarkA("second");
    roctxRangeStop(loose);
}
