// Stands in for CUPTI. The checks that it passes are the same that run on a real GPU.
//
//   STAND_IN_VERSION=N    claim that version
//   STAND_IN_TOO_NEW=1    refuse to start, as with a driver that is too old (only CUPTI 13)
//   STAND_IN_ONCE=1       refuse to start again after cuptiFinalize
//   STAND_IN_SLOW_EXIT=1  take 200 ms to be unloaded, and abort if switched meanwhile
//   STAND_IN_REFUSE=KIND  refuse to enable a kind of record
//   STAND_IN_ROOM=N       drop, and count, all records after the first N
//   STAND_IN_REPLAY=FILE  hand over the saved buffers at the first flush

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdlib>
#include <list>
#include <mutex>
#include <set>
#include <thread>
#include <utility>

#include "records.h"
#include "saved.h"

using namespace stand_in;

namespace {

const std::vector<std::string> NAMES[] = {
    {},
    {"", "cuCtxGetDevice", "cuCtxSynchronize", "cuGraphInstantiateWithFlags", "cuGraphLaunch",
     "cuLaunchKernel", "cuMemAlloc_v2", "cuMemFree_v2", "cuMemFreeHost", "cuMemHostAlloc", "cuMemcpyAsync",
     "cuMemsetD8Async", "cuProfilerStart", "cuProfilerStop", "cuStreamBeginCapture_v2", "cuStreamCreate",
     "cuStreamDestroy_v2", "cuStreamEndCapture", "cuStreamSynchronize"},
    {"", "cudaDeviceSynchronize_v3020", "cudaFree_v3020", "cudaFreeHost_v3020", "cudaGetDevice_v3020",
     "cudaGraphInstantiate_v12000", "cudaGraphLaunch_v10000", "cudaLaunchKernel_v7000", "cudaMalloc_v3020",
     "cudaMallocHost_v3020", "cudaMemcpyAsync_v3020", "cudaMemsetAsync_v3020", "cudaProfilerStart_v4000",
     "cudaProfilerStop_v4000", "cudaStreamBeginCapture_v10000", "cudaStreamCreateWithFlags_v5000",
     "cudaStreamDestroy_v5050", "cudaStreamEndCapture_v10000", "cudaStreamSynchronize_v3020"},
};

uint64_t setting(const char *name, uint64_t otherwise) {
  const char *text = getenv(name);
  return text ? strtoull(text, nullptr, 10) : otherwise;
}

uint64_t wall_clock() { return std::chrono::system_clock::now().time_since_epoch() / std::chrono::nanoseconds(1); }

struct Buffer {
  std::thread::id writer;  // Nobody, once it is full.
  uint8_t *bytes;
  size_t size, used;
  std::list<std::pair<size_t, Work>> running;
};

thread_local bool is_returning, has_finalized;

struct Cupti : Tool {
  std::recursive_mutex mutex;
  std::atomic<CUpti_CallbackFunc> callback{};
  std::atomic<bool> enabled[8][64] = {};
  std::set<uint32_t> kinds;
  std::map<uint32_t, std::vector<int>> choices;
  bool chooses = false, is_zeroed = false;
  uint64_t room = setting("STAND_IN_ROOM", UINT64_MAX), dropped = 0;
  std::list<Buffer> buffers;
  // Whether it is finalized, and how many threads have yet to return from doing that.
  std::atomic<bool> is_away{};
  std::atomic<int> finalizers{};
  void (*on_kernel)(Work &) = nullptr;

  CUpti_BuffersCallbackRequestFunc request = nullptr;
  CUpti_BuffersCallbackCompleteFunc complete = nullptr;
#if CHOOSES_FIELDS
  CUpti_BuffersCallbackRequestFunc_v2 request_v2 = nullptr;
  CUpti_BuffersCallbackCompleteFunc_v2 complete_v2 = nullptr;
#endif

  // The tool's clock against the device's, when the clock was set and at the last flush.
  struct Reading {
    uint64_t device, tool;
  } first{}, last{};
  uint64_t (*clock)() = wall_clock;

  Reading read_clocks() {
    Reading best{};
    for (uint64_t i = 0, quickest = UINT64_MAX; i < 8; i++) {
      uint64_t before = now_ns(), tool = clock(), took = now_ns() - before;
      if (took < quickest) quickest = took, best = {before + took / 2, tool};
    }
    return best;
  }

  void set_clock(uint64_t (*given)()) {
    clock = given ? given : wall_clock;
    first = read_clocks();
  }

  uint64_t translate(uint64_t time) {
    double rate = double(last.tool - first.tool) / (last.device - first.device);
    return first.tool + int64_t(int64_t(time - first.device) * rate);
  }

  Record shape(const Record &full) { return chooses ? choose(full, choices[full.kind]) : full; }

  Buffer borrow() {
    Buffer buffer{std::this_thread::get_id()};
    size_t most = 0;
#if CHOOSES_FIELDS
    CUpti_BufferCallbackRequestInfo info{sizeof info};
    if (request_v2) request_v2(&buffer.bytes, &buffer.size, &most, &info);
#endif
    if (request) request(&buffer.bytes, &buffer.size, &most);
    if (!is_zeroed) memset(buffer.bytes, 0, buffer.size);
    if (std::count(buffer.bytes, buffer.bytes + std::min<size_t>(buffer.size, 4096), 0) % 4096) abort();
    return buffer;
  }

  std::vector<SavedLayout> layouts() {
    std::vector<SavedLayout> all;
    for (const Record &full : samples()) {
      Record record = shape(full);
      all.push_back({record.kind, record.bytes, {}});
      for (Field field : record.fields) all.back().fields.push_back({uint64_t(field.id), field.offset, field.bytes});
    }
    return all;
  }

  void hand_over(const Buffer &buffer, const std::vector<SavedLayout> &described) {
    if (complete) complete(nullptr, 0, buffer.bytes, buffer.size, buffer.used);
#if CHOOSES_FIELDS
    std::map<uint64_t, std::vector<CUpti_ActivityFieldLayoutEntry>> entries;
    std::map<uint64_t, CUpti_ActivityRecordLayout> records;
    CUpti_ActivityRecordLayout *by_kind[CUPTI_ACTIVITY_KIND_COUNT] = {};
    for (const auto &[kind, bytes, fields] : described) {
      for (auto [id, offset, size] : fields)
        entries[kind].push_back({sizeof entries[kind][0], int(id), offset, size, size});
      by_kind[kind] = &(records[kind] = {sizeof records[kind], entries[kind].data(), fields.size(), bytes});
    }
    CUpti_BufferCallbackCompleteInfo info{sizeof info, 0, by_kind, CUPTI_ACTIVITY_KIND_COUNT};
    if (complete_v2) complete_v2(buffer.bytes, buffer.size, buffer.used, &info);
#endif
  }

  void replay(const char *path) {
    static std::vector<SavedBuffer> saved;
    if (!saved.empty()) return;
    Archive{fopen(path, "rb"), true}.list(saved);
    for (const SavedBuffer &each : saved) {
      Buffer buffer = borrow();
      buffer.used = each.bytes.copy(reinterpret_cast<char *>(buffer.bytes), buffer.size);
      for (const SavedName &name : each.names) {
        const char *text = name.text.c_str();
        memcpy(buffer.bytes + name.offset, &text, sizeof text);
      }
      hand_over(buffer, each.layouts);
    }
  }

  void flush(bool by_force) {
    std::lock_guard lock(mutex);
    if (is_away) abort();
    if (const char *path = getenv("STAND_IN_REPLAY")) replay(path);
    last = read_clocks();
    buffers.remove_if([&](Buffer &buffer) {
      buffer.running.remove_if([&](const auto &entry) {
        const auto &[offset, work] = entry;
        bool has_ended = work.end_ns <= last.device;
        if (has_ended || by_force) {
          auto time = [&](uint64_t time) { return has_ended && work.has_times ? translate(time) : 0; };
          write(shape(describe(work, time(work.start_ns), time(work.end_ns))), true, buffer.bytes + offset);
        }
        return has_ended || by_force;
      });
      if (buffer.running.empty()) hand_over(buffer, layouts());
      return buffer.running.empty();
    });
  }

  void on_work(const Work &given) override {
    std::lock_guard lock(mutex);
    Work work = given;
    work.is_serial = kinds.count(CUPTI_ACTIVITY_KIND_KERNEL);
    if (on_kernel && work.what == Work::Kernel) on_kernel(work);
    add_record(work);
  }

  void add_record(const Work &work) {
    bool is_instant = work.end_ns == 0;
    Record record = shape(describe(work, is_instant ? clock() : 0, 0));
    if (!kinds.count(record.kind)) return;
    if (room == 0) return void(dropped++);
    room--;
    auto is_mine = [](const Buffer &buffer) { return buffer.writer == std::this_thread::get_id(); };
    auto buffer = std::find_if(buffers.begin(), buffers.end(), is_mine);
    if (buffer == buffers.end() || buffer->used + record.bytes > buffer->size) {
      if (buffer != buffers.end()) buffer->writer = {};
      Buffer fresh = borrow();
      if (!fresh.bytes) return void(dropped++);
      buffer = buffers.insert(buffers.end(), fresh);
    }
    write(record, is_instant, buffer->bytes + buffer->used);
    if (!is_instant) buffer->running.emplace_back(buffer->used, work);
    buffer->used += record.bytes;
  }

  void tell(CUpti_CallbackDomain domain, uint32_t id, const void *data) {
    CUpti_CallbackFunc subscriber = callback;
    if (subscriber && enabled[domain][id]) subscriber(nullptr, domain, id, data);
  }

  void on_call(const Call &call) override {
    auto domain = strncmp(call.name, "cuda", 4) ? CUPTI_CB_DOMAIN_DRIVER_API : CUPTI_CB_DOMAIN_RUNTIME_API;
    const auto &names = NAMES[domain];
    size_t length = strlen(call.name);
    auto found = std::find_if(names.begin(), names.end(), [&](const std::string &name) {
      return !strncmp(name.c_str(), call.name, length) && (name[length] == 0 || name[length] == '_');
    });
    CUpti_CallbackData data{};
    data.callbackSite = call.result ? CUPTI_API_EXIT : CUPTI_API_ENTER;
    data.functionName = call.name;
    data.functionParams = call.arguments;
    data.functionReturnValue = const_cast<int *>(call.result);
    data.symbolName = call.kernel;
    data.correlationId = call.correlation;
    data.context = static_cast<CUcontext>(call.context);
    is_returning = call.result;
    tell(domain, found - names.begin(), &data);
    is_returning = false;
    if (std::exchange(has_finalized, false)) finalizers--;
  }

  void unsubscribe() {
    callback = nullptr;
    for (auto &domain : enabled) std::fill(std::begin(domain), std::end(domain), false);
  }

  void finalize() {
    std::lock_guard lock(mutex);
    if (!is_returning || !buffers.empty() || !kinds.empty()) abort();
    has_finalized = true, finalizers++;
    if (is_away.exchange(true)) return;
    unsubscribe();
    chooses = is_zeroed = false, request = nullptr, complete = nullptr;
#if CHOOSES_FIELDS
    request_v2 = nullptr, complete_v2 = nullptr;
#endif
    set_clock(nullptr);
    stand_in_finalize();
  }

  void on_context(void *handle) override {
    CUpti_ResourceData data{static_cast<CUcontext>(handle)};
    tell(CUPTI_CB_DOMAIN_RESOURCE, CUPTI_CBID_RESOURCE_CONTEXT_CREATED, &data);
  }

  void on_stream(void *handle) override {
    CUpti_ResourceData data{};
    data.resourceHandle.stream = static_cast<CUstream>(handle);
    tell(CUPTI_CB_DOMAIN_RESOURCE, CUPTI_CBID_RESOURCE_STREAM_CREATED, &data);
  }

  bool wants_whole_graphs() override {
    std::lock_guard lock(mutex);
    return kinds.count(CUPTI_ACTIVITY_KIND_GRAPH_TRACE);
  }

  CUptiResult enable(CUpti_ActivityKind kind) {
    if (kind == setting("STAND_IN_REFUSE", 0)) return CUPTI_ERROR_NOT_COMPATIBLE;
    std::lock_guard lock(mutex);
    kinds.insert(kind);
    return CUPTI_SUCCESS;
  }

  CUptiResult disable(CUpti_ActivityKind kind) {
    std::lock_guard lock(mutex);
    kinds.erase(kind);
    return CUPTI_SUCCESS;
  }

  CUptiResult set(CUpti_ActivityAttribute attribute, void *value) {
    std::lock_guard lock(mutex);
    if (attribute == CUPTI_ACTIVITY_ATTR_ZEROED_OUT_ACTIVITY_BUFFER) is_zeroed = *static_cast<bool *>(value);
#if CHOOSES_FIELDS
    else if (attribute == CUPTI_ACTIVITY_ATTR_USER_DEFINED_RECORDS) chooses = *static_cast<bool *>(value);
    else if (attribute == CUPTI_ACTIVITY_ATTR_TIMESTAMP_CALLBACK) set_clock(*static_cast<uint64_t (**)()>(value));
#endif
    else return CUPTI_ERROR_INVALID_PARAMETER;
    return CUPTI_SUCCESS;
  }

  CUptiResult subscribe(CUpti_SubscriberHandle *handle, CUpti_CallbackFunc function) {
    if (CUPTI_API_VERSION >= 130000 && setting("STAND_IN_TOO_NEW", 0)) return CUPTI_ERROR_NOT_INITIALIZED;
    if (is_away && setting("STAND_IN_ONCE", 0)) return CUPTI_ERROR_NOT_INITIALIZED;
    if (finalizers) abort();
    is_away = false;
    if (callback || !stand_in_attach(this)) return CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
    callback = function;
    *handle = reinterpret_cast<CUpti_SubscriberHandle>(this);
    if (!first.device) set_clock(clock);
    return CUPTI_SUCCESS;
  }

  CUptiResult take_dropped(size_t *count) {
    std::lock_guard lock(mutex);
    *count = dropped, dropped = 0;
    return CUPTI_SUCCESS;
  }
} &cupti = *new Cupti;

struct Unloading {
  ~Unloading() {
    if (!setting("STAND_IN_SLOW_EXIT", 0)) return;
    cupti.is_away = true;
    std::this_thread::sleep_for(std::chrono::milliseconds(200));
  }
} unloading;

}  // namespace

#if __has_include(<cupti_range_profiler.h>)
#include "profiler.h"
#endif

extern "C" {

CUptiResult cuptiGetVersion(uint32_t *version) {
  return *version = setting("STAND_IN_VERSION", CUPTI_API_VERSION), CUPTI_SUCCESS;
}

CUptiResult cuptiGetResultString(CUptiResult result, const char **name) {
  *name = result == CUPTI_ERROR_NOT_INITIALIZED ? "CUPTI_ERROR_NOT_INITIALIZED" : "CUPTI_ERROR_NOT_COMPATIBLE";
  return CUPTI_SUCCESS;
}

CUptiResult cuptiGetCallbackName(CUpti_CallbackDomain domain, uint32_t id, const char **name) {
  if (id >= NAMES[domain].size()) return CUPTI_ERROR_INVALID_PARAMETER;
  return *name = NAMES[domain][id].c_str(), CUPTI_SUCCESS;
}

CUptiResult cuptiSubscribe(CUpti_SubscriberHandle *handle, CUpti_CallbackFunc callback, void *) {
  return cupti.subscribe(handle, callback);
}

CUptiResult cuptiUnsubscribe(CUpti_SubscriberHandle) { return cupti.unsubscribe(), CUPTI_SUCCESS; }
CUptiResult cuptiFinalize() { return cupti.finalize(), CUPTI_SUCCESS; }

CUptiResult cuptiEnableCallback(uint32_t on, CUpti_SubscriberHandle, CUpti_CallbackDomain domain, CUpti_CallbackId id) {
  if (cupti.is_away) abort();
  return cupti.enabled[domain][id] = on, CUPTI_SUCCESS;
}

CUptiResult cuptiGetDeviceId(CUcontext, uint32_t *device) { return *device = 0, CUPTI_SUCCESS; }

CUptiResult cuptiGetStreamIdEx(CUcontext, CUstream stream, uint8_t, uint32_t *id) {
  return *id = stand_in_stream_id(stream), CUPTI_SUCCESS;
}

CUptiResult cuptiActivitySetAttribute(CUpti_ActivityAttribute attribute, size_t *, void *value) {
  return cupti.set(attribute, value);
}

CUptiResult cuptiActivityRegisterTimestampCallback(CUpti_TimestampCallbackFunc clock) {
  return cupti.set_clock(clock), CUPTI_SUCCESS;
}

CUptiResult cuptiActivityRegisterCallbacks(CUpti_BuffersCallbackRequestFunc request,
                                           CUpti_BuffersCallbackCompleteFunc complete) {
  std::lock_guard lock(cupti.mutex);
#if CHOOSES_FIELDS
  cupti.request_v2 = nullptr, cupti.complete_v2 = nullptr;
#endif
  return cupti.request = request, cupti.complete = complete, CUPTI_SUCCESS;
}

CUptiResult cuptiActivityEnable(CUpti_ActivityKind kind) { return cupti.enable(kind); }
CUptiResult cuptiActivityDisable(CUpti_ActivityKind kind) { return cupti.disable(kind); }
CUptiResult cuptiActivityFlushAll(uint32_t flag) { return cupti.flush(flag), CUPTI_SUCCESS; }
CUptiResult cuptiActivityGetNumDroppedRecords(CUcontext, uint32_t, size_t *count) { return cupti.take_dropped(count); }

CUptiResult cuptiActivityGetNextRecord(uint8_t *buffer, size_t used, CUpti_Activity **record) {
  uint8_t *next = *record ? nullptr : buffer;
  for (const Record &sample : samples())
    if (*record && (*record)->kind == sample.kind) next = reinterpret_cast<uint8_t *>(*record) + sample.bytes;
  if (!next) return CUPTI_ERROR_INVALID_KIND;
  if (next >= buffer + used) return CUPTI_ERROR_MAX_LIMIT_REACHED;
  return *record = reinterpret_cast<CUpti_Activity *>(next), CUPTI_SUCCESS;
}

#if CUPTI_API_VERSION >= 130000
CUptiResult cuptiSubscribe_v2(CUpti_SubscriberHandle *handle, CUpti_CallbackFunc callback, void *,
                              CUpti_SubscriberParams *names) {
  if (names->structSize < CUPTI_CALLBACK_STRUCT_SIZE(CUpti_SubscriberParams, oldSubscriberSize))
    return CUPTI_ERROR_INVALID_PARAMETER;
  return cupti.subscribe(handle, callback);
}
#endif

#if CHOOSES_FIELDS
CUptiResult cuptiActivitySetAttribute_v2(CUpti_SubscriberHandle, CUpti_ActivityAttribute attribute, size_t *, void *value) {
  return cupti.set(attribute, value);
}

CUptiResult cuptiActivityRegisterCallbacks_v2(CUpti_SubscriberHandle, CUpti_BuffersCallbackRequestFunc_v2 request,
                                              CUpti_BuffersCallbackCompleteFunc_v2 complete) {
  return cupti.request_v2 = request, cupti.complete_v2 = complete, CUPTI_SUCCESS;
}

CUptiResult cuptiActivityEnable_v2(CUpti_SubscriberHandle, CUpti_ActivityKind kind, CUpti_ActivityConfig *config) {
  const auto &[size, count, ids] = config->fieldSelection;
  if (size != sizeof config->fieldSelection || count == 0 || ids[0] != 0) return CUPTI_ERROR_INVALID_PARAMETER;
  std::lock_guard lock(cupti.mutex);
  cupti.choices[kind].assign(ids + 1, ids + count);
  return cupti.enable(kind);
}

CUptiResult cuptiActivityDisable_v2(CUpti_SubscriberHandle, CUpti_ActivityKind kind, CUpti_ActivityConfig *) {
  return cupti.disable(kind);
}

CUptiResult cuptiActivityGetNumDroppedRecords_v2(CUpti_SubscriberHandle, CUcontext, uint32_t, size_t *count) {
  return cupti.take_dropped(count);
}
#endif

}  // extern "C"
