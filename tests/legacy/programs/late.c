/* Opens roctracer only after the GPU has worked. */
#include <dlfcn.h>
#include <stdint.h>

#include "check.h"

static void on_call(uint32_t domain, uint32_t operation, const void *data, void *arg) {}

int main(void) {
    enum { HIP_API = 3 };
    work(1);
    void *library = dlopen("libroctracer64.so.4", RTLD_NOW);
    CHECK(library);
    int (*enable)(int, void *, void *) = dlsym(library, "roctracer_enable_domain_callback");
    CHECK(enable(HIP_API, on_call, NULL) == 0);
    work(2);
}
