// A client of roctracer that throws from its callback.
#include <roctracer/roctracer.h>
#include <roctracer/roctx.h>

#include <stdexcept>

static void on_marker(uint32_t, uint32_t, const void *, void *) { throw std::runtime_error("from the tool"); }

int main() {
    roctracer_enable_domain_callback(ACTIVITY_DOMAIN_ROCTX, on_marker, nullptr);
    roctxMarkA("mark");
}
