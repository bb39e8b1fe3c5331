/* The data of HSA's events, which roctracer and rocprofiler v1 share.
 * SPDX-License-Identifier: MIT */
#ifndef WAVESCOPE_WAVESCOPE_HSA_EVENTS_H
#define WAVESCOPE_WAVESCOPE_HSA_EVENTS_H

#include <hsa/hsa.h>
#include <hsa/hsa_ext_amd.h>

#define WAVESCOPE_HSA_EVENT_MEMBERS(uri_char)                                                            \
    union {                                                                                              \
        struct { /* a size of 0 is a free */                                                             \
            const void *ptr; size_t size; hsa_amd_segment_t segment;                                     \
            hsa_amd_memory_pool_global_flag_t global_flag; int is_code;                                  \
        } allocate;                                                                                      \
        struct { hsa_device_type_t type; uint32_t id; hsa_agent_t agent; const void *ptr; } device;      \
        struct { const void *dst, *src; size_t size; } memcopy;                                          \
        struct {                                                                                         \
            const void *packet; const char *kernel_name; hsa_queue_t *queue;                             \
            uint32_t device_type, device_id;                                                             \
        } submit;                                                                                        \
        struct { uint64_t object; const char *name; uint32_t name_length; int unload; } ksymbol;         \
        struct {                                                                                         \
            uint32_t storage_type; int storage_file;                                                     \
            uint64_t memory_base, memory_size, load_base, load_size, load_delta;                         \
            uint32_t uri_length; uri_char *uri; int unload;                                              \
        } codeobj;                                                                                       \
    }

#endif
