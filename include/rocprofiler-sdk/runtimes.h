/* Types that belong to the HSA and HIP runtimes.
 *
 * A field such as `ROCPROFILER_HIP_TYPE(hipStream_t, void *) stream` has the runtime's own type if
 * that runtime's headers are installed, and otherwise a plain type of the same layout. Define
 * ROCPROFILER_NO_RUNTIME_HEADERS to have the plain types everywhere. */
#pragma once
#include <stdint.h>

typedef struct { uint64_t handle; } rocprofiler_plain_handle_t;
typedef union { uint32_t Value; } rocprofiler_plain_flags_t;
typedef struct { int x, y, z, w, f; } rocprofiler_plain_channel_format_t;

#if !defined(ROCPROFILER_NO_RUNTIME_HEADERS) && __has_include(<hip/hip_runtime_api.h>)
#if !defined(__HIP_PLATFORM_AMD__) && !defined(__HIP_PLATFORM_NVIDIA__)
#define __HIP_PLATFORM_AMD__ 1
#endif
#include <hip/hip_runtime_api.h>
#define ROCPROFILER_HIP_TYPE(real, plain) __typeof__(real)
#else
#define ROCPROFILER_HIP_TYPE(real, plain) __typeof__(plain)
#endif

#if !defined(ROCPROFILER_NO_RUNTIME_HEADERS) && __has_include(<hsa/hsa.h>)
#include <hsa/hsa.h>
#include <hsa/hsa_ext_amd.h>
#include <hsa/hsa_ext_finalize.h>
#include <hsa/hsa_ext_image.h>
#define ROCPROFILER_HSA_TYPE(real, plain) __typeof__(real)
#else
#define ROCPROFILER_HSA_TYPE(real, plain) __typeof__(plain)
#endif

#if !defined(ROCPROFILER_NO_RUNTIME_HEADERS) && __has_include(<hsakmt/hsakmttypes.h>)
#include <hsakmt/hsakmttypes.h>
#define ROCPROFILER_HSAKMT_TYPE(real, plain) __typeof__(real)
#else
#define ROCPROFILER_HSAKMT_TYPE(real, plain) __typeof__(plain)
#endif
