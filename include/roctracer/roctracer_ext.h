/* Pausing roctracer, and giving it ids of your own.
 * SPDX-License-Identifier: MIT */
#ifndef WAVESCOPE_ROCTRACER_ROCTRACER_EXT_H
#define WAVESCOPE_ROCTRACER_ROCTRACER_EXT_H

#include "roctracer.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef enum { ACTIVITY_EXT_OP_MARK = 0, ACTIVITY_EXT_OP_EXTERN_ID = 1 } activity_ext_op_t;

/* The properties of ACTIVITY_DOMAIN_EXT_API: what to call when tracing starts again, and stops. */
typedef void (*roctracer_start_cb_t)(void);
typedef void (*roctracer_stop_cb_t)(void);
typedef struct { roctracer_start_cb_t start_cb; roctracer_stop_cb_t stop_cb; } roctracer_ext_properties_t;

/* Markers are reported even between a stop and a start. */
void roctracer_start(void);
void roctracer_stop(void);

/* While a thread has an id, a record with that id comes just before the record of each of its calls. */
roctracer_status_t roctracer_activity_push_external_correlation_id(activity_correlation_id_t id);
roctracer_status_t roctracer_activity_pop_external_correlation_id(activity_correlation_id_t *last_id);

#ifdef __cplusplus
}
#endif

#endif
