// Comparisons of handles, so that they can be the keys of a `std::map`.
#pragma once
#include <rocprofiler-sdk/cxx/handles.hpp>

#define ROCPROFILER_COMPARE(type)                                           \
    inline bool operator==(type a, type b) { return a.handle == b.handle; } \
    inline bool operator!=(type a, type b) { return a.handle != b.handle; } \
    inline bool operator<(type a, type b) { return a.handle < b.handle; }   \
    inline bool operator>(type a, type b) { return a.handle > b.handle; }   \
    inline bool operator<=(type a, type b) { return a.handle <= b.handle; } \
    inline bool operator>=(type a, type b) { return a.handle >= b.handle; }
ROCPROFILER_EACH_HANDLE(ROCPROFILER_COMPARE)
#undef ROCPROFILER_COMPARE
