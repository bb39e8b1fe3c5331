// The file in which `tap.cpp` saves CUPTI's buffers, and from which the stand-in replays them.
// It is a list of buffers. Every number is 64 bits, and a list or a string begins with its length.
#pragma once

#include <cstdint>
#include <cstdio>
#include <string>
#include <vector>

namespace stand_in {

struct SavedField {
  uint64_t id, offset, bytes;
};

// How CUPTI described a kind of record whose fields were chosen.
struct SavedLayout {
  uint64_t kind, bytes;
  std::vector<SavedField> fields;
};

// The name that the pointer at `offset` led to.
struct SavedName {
  uint64_t offset;
  std::string text;
};

struct SavedBuffer {
  std::string bytes;
  std::vector<SavedLayout> layouts;
  std::vector<SavedName> names;
};

// Reads or writes, so that the format is stated once.
struct Archive {
  FILE *file;
  bool is_reading;

  void raw(void *data, size_t size) { is_reading ? fread(data, 1, size, file) : fwrite(data, 1, size, file); }
  void item(uint64_t &number) { raw(&number, sizeof number); }
  void item(char &byte) { raw(&byte, 1); }
  void item(SavedField &field) { item(field.id), item(field.offset), item(field.bytes); }
  void item(SavedLayout &layout) { item(layout.kind), item(layout.bytes), list(layout.fields); }
  void item(SavedName &name) { item(name.offset), list(name.text); }
  void item(SavedBuffer &buffer) { list(buffer.bytes), list(buffer.layouts), list(buffer.names); }

  template <typename List>
  void list(List &items) {
    uint64_t count = items.size();
    item(count);
    items.resize(count);
    for (auto &each : items) item(each);
  }
};

}  // namespace stand_in
