// Activity records, laid out by the headers of whichever CUPTI this is compiled against.
#pragma once

#include <cstring>
#include <cupti_activity.h>
#include <cupti_version.h>
#include <map>
#include <string>
#include <vector>

#include "device.h"

#define CHOOSES_FIELDS (CUPTI_API_VERSION >= 130300)

#if CUPTI_API_VERSION >= 130500
using KernelRecord = CUpti_ActivityKernel13;
using CopyRecord = CUpti_ActivityMemcpy7;
using FillRecord = CUpti_ActivityMemset5;
#elif CUPTI_API_VERSION >= 130000
using KernelRecord = CUpti_ActivityKernel10;
using CopyRecord = CUpti_ActivityMemcpy6;
using FillRecord = CUpti_ActivityMemset4;
#elif CUPTI_API_VERSION >= 28
using KernelRecord = CUpti_ActivityKernel9;
using CopyRecord = CUpti_ActivityMemcpy6;
using FillRecord = CUpti_ActivityMemset4;
#else
using KernelRecord = CUpti_ActivityKernel9;
using CopyRecord = CUpti_ActivityMemcpy5;
using FillRecord = CUpti_ActivityMemset4;
#endif

#if CUPTI_API_VERSION >= 28
using MemoryRecord = CUpti_ActivityMemory4;
using GraphRecord = CUpti_ActivityGraphTrace2;
#else
using MemoryRecord = CUpti_ActivityMemory3;
using GraphRecord = CUpti_ActivityGraphTrace;
#endif

namespace stand_in {

// A field's place in the full record; its id and size when it is chosen; its value.
struct Field {
  size_t offset, bytes;
  int id;
  size_t chosen_bytes;
  uint64_t value;
};

struct Record {
  CUpti_ActivityKind kind;
  size_t bytes;
  std::vector<Field> fields;
};

#if CHOOSES_FIELDS
#define FIELD_ID(id) id
#else
#define FIELD_ID(id) 0
#endif
#define WIDENED(member, id, bytes, value) \
  Field { offsetof(R, member), sizeof(R::member), FIELD_ID(id), bytes, uint64_t(value) }
#define FIELD(member, id, value) WIDENED(member, id, sizeof(R::member), value)

inline CUpti_ActivityMemoryKind memory_kind(Space space) {
  if (space == Space::Device) return CUPTI_ACTIVITY_MEMORY_KIND_DEVICE;
  return space == Space::Pinned ? CUPTI_ACTIVITY_MEMORY_KIND_PINNED : CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE;
}

inline CUpti_ActivityMemcpyKind copy_kind(const Work &work) {
  if (work.from != Space::Device) return CUPTI_ACTIVITY_MEMCPY_KIND_HTOD;
  return work.to == Space::Device ? CUPTI_ACTIVITY_MEMCPY_KIND_DTOD : CUPTI_ACTIVITY_MEMCPY_KIND_DTOH;
}

// `start` and `end` are on the tool's clock.
inline Record describe(const Work &work, uint64_t start, uint64_t end) {
#define COMMON(KIND, stream_bytes)                                                       \
  FIELD(start, KIND##_FIELD_START, start), FIELD(end, KIND##_FIELD_END, end),            \
      FIELD(deviceId, KIND##_FIELD_DEVICE_ID, 0),                                        \
      WIDENED(streamId, KIND##_FIELD_STREAM_ID, stream_bytes, work.stream),              \
      WIDENED(correlationId, KIND##_FIELD_CORRELATION_ID, 8, work.correlation),          \
      FIELD(graphId, KIND##_FIELD_GRAPH_ID, work.graph)
  switch (work.what) {
    case Work::Kernel: {
      using R = KernelRecord;
      return {work.is_serial ? CUPTI_ACTIVITY_KIND_KERNEL : CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, sizeof(R), {
          COMMON(KERNEL, 4),
          FIELD(graphNodeId, KERNEL_FIELD_GRAPH_NODE_ID, work.node),
          FIELD(name, KERNEL_FIELD_NAME, work.name),
          FIELD(registersPerThread, KERNEL_FIELD_REGISTERS_PER_THREAD, 16),
          FIELD(launchType, KERNEL_FIELD_LAUNCH_TYPE, CUPTI_ACTIVITY_LAUNCH_TYPE_REGULAR),
          FIELD(gridX, KERNEL_FIELD_GRID_X, work.blocks.x),
          FIELD(gridY, KERNEL_FIELD_GRID_Y, work.blocks.y),
          FIELD(gridZ, KERNEL_FIELD_GRID_Z, work.blocks.z),
          FIELD(blockX, KERNEL_FIELD_BLOCK_X, work.threads.x),
          FIELD(blockY, KERNEL_FIELD_BLOCK_Y, work.threads.y),
          FIELD(blockZ, KERNEL_FIELD_BLOCK_Z, work.threads.z),
          FIELD(staticSharedMemory, KERNEL_FIELD_STATIC_SHARED_MEMORY, 0),
          FIELD(dynamicSharedMemory, KERNEL_FIELD_DYNAMIC_SHARED_MEMORY, work.bytes),
          FIELD(localMemoryPerThread, KERNEL_FIELD_LOCAL_MEMORY_PER_THREAD, 0)}};
    }
    case Work::Copy: {
      using R = CopyRecord;
      return {CUPTI_ACTIVITY_KIND_MEMCPY, sizeof(R), {
          COMMON(MEMCPY, 4),
          FIELD(graphNodeId, MEMCPY_FIELD_GRAPH_NODE_ID, work.node),
          FIELD(copyKind, MEMCPY_FIELD_COPY_KIND, copy_kind(work)),
          FIELD(srcKind, MEMCPY_FIELD_SRC_KIND, memory_kind(work.from)),
          FIELD(dstKind, MEMCPY_FIELD_DST_KIND, memory_kind(work.to)),
          FIELD(bytes, MEMCPY_FIELD_BYTES, work.bytes)}};
    }
    case Work::Fill: {
      using R = FillRecord;
      return {CUPTI_ACTIVITY_KIND_MEMSET, sizeof(R), {
          COMMON(MEMSET, 4),
          FIELD(graphNodeId, MEMSET_FIELD_GRAPH_NODE_ID, work.node),
          FIELD(memoryKind, MEMSET_FIELD_MEMORY_KIND, memory_kind(work.to)),
          FIELD(bytes, MEMSET_FIELD_BYTES, work.bytes)}};
    }
    case Work::Graph: {
      using R = GraphRecord;
      return {CUPTI_ACTIVITY_KIND_GRAPH_TRACE, sizeof(R), {COMMON(GRAPH_TRACE, 4)}};
    }
    default: {
      using R = MemoryRecord;
      auto operation = work.what == Work::Release ? CUPTI_ACTIVITY_MEMORY_OPERATION_TYPE_RELEASE
                                                  : CUPTI_ACTIVITY_MEMORY_OPERATION_TYPE_ALLOCATION;
      return {CUPTI_ACTIVITY_KIND_MEMORY2, sizeof(R), {
          FIELD(memoryOperationType, MEMORY_FIELD_OPERATION_TYPE, operation),
          FIELD(memoryKind, MEMORY_FIELD_MEMORY_KIND, memory_kind(work.to)),
          WIDENED(correlationId, MEMORY_FIELD_CORRELATION_ID, 8, work.correlation),
          FIELD(address, MEMORY_FIELD_ADDRESS, work.address),
          FIELD(bytes, MEMORY_FIELD_BYTES, work.bytes),
          FIELD(timestamp, MEMORY_FIELD_TIMESTAMP, start),
          FIELD(deviceId, MEMORY_FIELD_DEVICE_ID, 0)}};
    }
  }
}

// Keeps the fields that `ids` name, after the kind, each at its natural alignment.
inline Record choose(const Record &full, const std::vector<int> &ids) {
  Record record{full.kind, sizeof full.kind, {}};
  for (int id : ids)
    for (Field field : full.fields)
      if (field.id == id) {
        field.bytes = field.chosen_bytes;
        field.offset = (record.bytes + field.bytes - 1) / field.bytes * field.bytes;
        record.bytes = field.offset + field.bytes;
        record.fields.push_back(field);
      }
  record.bytes = (record.bytes + 7) / 8 * 8;
  return record;
}

// A record of each kind.
inline std::vector<Record> samples() {
  std::vector<Record> all;
  for (auto what : {Work::Kernel, Work::Copy, Work::Fill, Work::Allocation, Work::Graph})
    all.push_back(describe(Work{what}, 0, 0));
  Work serial{Work::Kernel};
  serial.is_serial = true;
  all.push_back(describe(serial, 0, 0));
  return all;
}

// CUPTI sets the top bit of the kind until it has filled in the times.
inline void write(const Record &record, bool is_complete, uint8_t *to) {
  for (const Field &field : record.fields) memcpy(to + field.offset, &field.value, field.bytes);
  __atomic_store_n(reinterpret_cast<uint32_t *>(to), record.kind | (is_complete ? 0 : 1u << 31), __ATOMIC_RELEASE);
}

}  // namespace stand_in
