// Saves the buffers that a real CUPTI hands to Wavescope, in the file that TAP_FILE names.
// Link it to that CUPTI and name it in WAVESCOPE_CUPTI: all that it does not define is then
// found in the real library.

#include <cstdlib>
#include <dlfcn.h>
#include <mutex>

#include "records.h"
#include "saved.h"

using namespace stand_in;

namespace {

// `name_offset` is that of the pointer in a kernel's record.
template <typename SizeOf>
void save(uint8_t *bytes, size_t used, std::vector<SavedLayout> layouts, size_t name_offset, SizeOf size_of) {
  SavedBuffer buffer{{reinterpret_cast<char *>(bytes), used}, layouts, {}};
  for (size_t at = 0; at < used;) {
    auto *record = reinterpret_cast<CUpti_Activity *>(bytes + at);
    if (record->kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL)
      buffer.names.push_back({at + name_offset, *reinterpret_cast<char **>(bytes + at + name_offset)});
    at += size_of(record);
  }
  static std::mutex mutex;
  static auto &saved = *new std::vector<SavedBuffer>;
  std::lock_guard lock(mutex);
  saved.push_back(buffer);
  FILE *file = fopen(getenv("TAP_FILE"), "wb");
  Archive{file, false}.list(saved);
  fclose(file);
}

}  // namespace

#define REAL(function) reinterpret_cast<decltype(&function)>(dlsym(RTLD_NEXT, #function))

#if CHOOSES_FIELDS
CUptiResult cuptiActivityRegisterCallbacks_v2(CUpti_SubscriberHandle subscriber, CUpti_BuffersCallbackRequestFunc_v2 request,
                                              CUpti_BuffersCallbackCompleteFunc_v2 given) {
  static auto complete = given;
  auto tap = [](uint8_t *bytes, size_t size, size_t used, CUpti_BufferCallbackCompleteInfo *info) {
    std::vector<SavedLayout> layouts;
    size_t name_offset = 0;
    for (size_t kind = 0; kind < info->numRecordLayouts; kind++) {
      CUpti_ActivityRecordLayout *layout = info->ppRecordLayouts[kind];
      if (!layout) continue;
      layouts.push_back({kind, layout->recordSize, {}});
      for (auto *field = layout->pEntries; field < layout->pEntries + layout->numFields; field++) {
        layouts.back().fields.push_back({uint64_t(field->fieldId), field->offset, field->size});
        if (kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL && field->fieldId == KERNEL_FIELD_NAME)
          name_offset = field->offset;
      }
    }
    save(bytes, used, layouts, name_offset,
         [&](CUpti_Activity *record) { return info->ppRecordLayouts[record->kind]->recordSize; });
    complete(bytes, size, used, info);
  };
  return REAL(cuptiActivityRegisterCallbacks_v2)(subscriber, request, tap);
}
#else
CUptiResult cuptiActivityRegisterCallbacks(CUpti_BuffersCallbackRequestFunc request, CUpti_BuffersCallbackCompleteFunc given) {
  static auto complete = given;
  auto tap = [](CUcontext context, uint32_t stream, uint8_t *bytes, size_t size, size_t used) {
    save(bytes, used, {}, offsetof(KernelRecord, name), [&](CUpti_Activity *record) {
      CUpti_Activity *next = record;
      bool has_next = cuptiActivityGetNextRecord(bytes, used, &next) == CUPTI_SUCCESS;
      return has_next ? reinterpret_cast<char *>(next) - reinterpret_cast<char *>(record) : used;
    });
    complete(context, stream, bytes, size, used);
  };
  return REAL(cuptiActivityRegisterCallbacks)(request, tap);
}
#endif
