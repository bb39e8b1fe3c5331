/* What an output plug-in of roctracer's own tool defines.
 * SPDX-License-Identifier: MIT */
#ifndef WAVESCOPE_ROCTRACER_ROCTRACER_PLUGIN_H
#define WAVESCOPE_ROCTRACER_ROCTRACER_PLUGIN_H

#include "roctracer.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Those that return a number return 0 for success. */
ROCTRACER_EXPORT int roctracer_plugin_initialize(uint32_t major_version, uint32_t minor_version);
ROCTRACER_EXPORT int roctracer_plugin_write_callback_record(const roctracer_record_t *record, const void *data);
ROCTRACER_EXPORT int roctracer_plugin_write_activity_records(const roctracer_record_t *begin, const roctracer_record_t *end);
ROCTRACER_EXPORT void roctracer_plugin_finalize(void);

#ifdef __cplusplus
}
#endif

#endif
