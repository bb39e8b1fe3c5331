// Hashes of handles. With operators.hpp, they can be the keys of a `std::unordered_map`.
#pragma once
#include <rocprofiler-sdk/cxx/handles.hpp>

#include <functional>

#define ROCPROFILER_HASH(type)                                              \
    template <> struct hash<type> {                                         \
        size_t operator()(type value) const noexcept { return value.handle; } \
    };
namespace std {
ROCPROFILER_EACH_HANDLE(ROCPROFILER_HASH)
}
#undef ROCPROFILER_HASH
