// What the stand-in driver tells the stand-in CUPTI.
#pragma once

#include <cstdint>
#include <ctime>
#include <vector_types.h>

namespace stand_in {

// The device's clock.
inline uint64_t now_ns() {
  timespec time;
  clock_gettime(CLOCK_BOOTTIME, &time);
  return time.tv_sec * 1000000000ull + time.tv_nsec;
}

enum class Space { Pageable, Pinned, Device };

struct Work {
  enum { Kernel, Copy, Fill, Allocation, Release, Graph } what;
  uint64_t length_ns = 100;
  const char *name = nullptr;
  dim3 blocks, threads;
  uint64_t bytes = 0, address = 0;
  Space from = Space::Device, to = Space::Device;

  uint32_t correlation = 0, stream = 0, graph = 0;
  uint64_t node = 0, start_ns = 0, end_ns = 0;
  bool is_serial = false, has_times = true;
};

struct Call {
  const char *name;
  uint32_t correlation;
  const void *arguments;
  const int *result;  // Null on entry.
  const char *kernel;
  void *context;
};

struct Tool {
  virtual void on_call(const Call &) = 0;
  virtual void on_work(const Work &) = 0;
  virtual void on_context(void *handle) = 0;
  virtual void on_stream(void *handle) = 0;
  virtual bool wants_whole_graphs() = 0;
};

}  // namespace stand_in

// False if another copy of CUPTI came first.
extern "C" bool stand_in_attach(stand_in::Tool *);
extern "C" uint32_t stand_in_stream_id(void *handle);
// The driver's part in cuptiFinalize. It aborts where a real program would hang or fault.
extern "C" void stand_in_finalize();
extern "C" int stand_in_restarts();
