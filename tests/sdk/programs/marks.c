/* Sets three marks, and knows nothing of tools. */
#include <rocprofiler-sdk-roctx/roctx.h>

int main(void) {
    for (int i = 0; i < 3; i++) roctxMarkA("mark");
}
