/* Macros that tools written for rocprofiler-sdk expect. */
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define ROCPROFILER_ATTRIBUTE(...) __attribute__((__VA_ARGS__))
#define ROCPROFILER_PUBLIC_API ROCPROFILER_ATTRIBUTE(visibility("default"))
#define ROCPROFILER_HIDDEN_API ROCPROFILER_ATTRIBUTE(visibility("hidden"))
#define ROCPROFILER_API ROCPROFILER_PUBLIC_API
#define ROCPROFILER_EXPORT ROCPROFILER_PUBLIC_API
#define ROCPROFILER_UINT64_C(value) UINT64_C(value)

#ifdef __cplusplus
#define ROCPROFILER_EXTERN_C_INIT extern "C" {
#define ROCPROFILER_EXTERN_C_FINI }
#define ROCPROFILER_HANDLE_LITERAL(type, value) (type{value})
#else
#define ROCPROFILER_EXTERN_C_INIT
#define ROCPROFILER_EXTERN_C_FINI
#define ROCPROFILER_HANDLE_LITERAL(type, value) ((type){value})
#endif

/* A version as one number, in the form of ROCPROFILER_SDK_VERSION. */
#define ROCPROFILER_SDK_COMPUTE_VERSION(major, minor, patch) ((major)*10000 + (minor)*100 + (patch))
