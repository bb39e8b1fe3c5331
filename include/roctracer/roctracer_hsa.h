/* roctracer's HSA domains.
 * SPDX-License-Identifier: MIT */
#ifndef WAVESCOPE_ROCTRACER_ROCTRACER_HSA_H
#define WAVESCOPE_ROCTRACER_ROCTRACER_HSA_H

#include "../wavescope/hsa_events.h"
#include "hsa_prof_str.h"
#include "roctracer.h"

enum hsa_op_id_t { HSA_OP_ID_DISPATCH, HSA_OP_ID_COPY, HSA_OP_ID_BARRIER, HSA_OP_ID_RESERVED1, HSA_OP_ID_NUMBER };

enum hsa_evt_id_t {
    HSA_EVT_ID_ALLOCATE,
    HSA_EVT_ID_DEVICE,
    HSA_EVT_ID_MEMCOPY,
    HSA_EVT_ID_SUBMIT,
    HSA_EVT_ID_KSYMBOL,
    HSA_EVT_ID_CODEOBJ,
    HSA_EVT_ID_NUMBER
};

struct hsa_ops_properties_t { void *reserved1[4]; };

/* What a callback of ACTIVITY_DOMAIN_HSA_EVT is given. */
typedef struct { WAVESCOPE_HSA_EVENT_MEMBERS(const char); } hsa_evt_data_t;

#endif
