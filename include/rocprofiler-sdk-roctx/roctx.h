/* Wavescope's header for the ROCTx of rocprofiler-sdk. Link with -lrocprofiler-sdk-roctx.
 * SPDX-License-Identifier: MIT */
#ifndef WAVESCOPE_SDK_ROCTX_ROCTX_H
#define WAVESCOPE_SDK_ROCTX_ROCTX_H

#include "../wavescope/roctx_ranges.h"
#include "types.h"
#include "version.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Each of these returns 0 on success. */

/* Asks the profiler to stop collecting, or to go on. A `tid` of 0 means the whole process. */
int roctxProfilerPause(roctx_thread_id_t tid);
int roctxProfilerResume(roctx_thread_id_t tid);

/* Stores the calling thread's id. */
int roctxGetThreadId(roctx_thread_id_t *tid);

/* Give the calling thread, an agent, a device or a stream a name to be shown by. */
int roctxNameOsThread(const char *name);
int roctxNameHsaAgent(const char *name, const struct hsa_agent_s *agent);
int roctxNameHipDevice(const char *name, int device_id);
int roctxNameHipStream(const char *name, const struct ihipStream_t *stream);

#ifdef __cplusplus
}
#endif

#endif
