//! The libraries that carry AMD's names. They hold no code or state of their own: each export
//! `NAME` is one jump to `wavescope_NAME` in `libwavescope.so`.

use crate::thin::{Exports, ThinLibrary};

/// The tool that Kokkos loads. Nothing links against it.
pub const KOKKOS: ThinLibrary = ThinLibrary {
    soname: "libwavescope_kokkos.so",
    version: "1.0.0",
    include_dir: "",
    is_roctx: false,
    callbacks: &[],
    exports: &[Exports {
        version: None,
        names: "kokkosp_request_tool_settings kokkosp_init_library kokkosp_finalize_library
                kokkosp_begin_parallel_for kokkosp_begin_parallel_scan kokkosp_begin_parallel_reduce
                kokkosp_end_parallel_for kokkosp_end_parallel_scan kokkosp_end_parallel_reduce
                kokkosp_push_profile_region kokkosp_pop_profile_region kokkosp_profile_event
                kokkosp_begin_fence kokkosp_end_fence kokkosp_create_profile_section
                kokkosp_start_profile_section kokkosp_stop_profile_section",
    }],
};

pub const THIN_LIBRARIES: &[ThinLibrary] = &[
    ThinLibrary {
        soname: "libroctx64.so.4",
        version: "4.1.0",
        include_dir: "roctracer",
        is_roctx: true,
        callbacks: &[],
        exports: &[Exports {
            version: Some("ROCTX_4.1"),
            names: "roctxMarkA roctxRangePushA roctxRangePop roctxRangeStartA roctxRangeStop
                    roctxRegisterTracerCallback roctx_version_major roctx_version_minor",
        }],
    },
    ThinLibrary {
        soname: "librocprofiler-sdk-roctx.so.1",
        version: "1.0.0",
        include_dir: "rocprofiler-sdk-roctx",
        is_roctx: true,
        callbacks: &[],
        exports: &[Exports {
            version: None,
            names: "roctxMarkA roctxRangePushA roctxRangePop roctxRangeStartA roctxRangeStop
                    roctxProfilerPause roctxProfilerResume roctxGetThreadId roctxNameOsThread
                    roctxNameHsaAgent roctxNameHipDevice roctxNameHipStream",
        }],
    },
    ThinLibrary {
        soname: "librocprofiler-sdk.so.1",
        version: "1.0.0",
        include_dir: "rocprofiler-sdk",
        is_roctx: false,
        callbacks: &["rocprofiler_configure"],
        exports: &[Exports {
            version: None,
            names: concat!(
                include_str!("sdk_exports.txt"),
                "rocprofiler_set_api_table ompt_start_tool"
            ),
        }],
    },
    ThinLibrary {
        soname: "libroctracer64.so.4",
        version: "4.1.0",
        include_dir: "roctracer",
        is_roctx: false,
        callbacks: &[],
        exports: &[
            Exports {
                version: Some("ROCTRACER_4.0"),
                names: "roctracer_version_major roctracer_version_minor roctracer_error_string
                    roctracer_op_string roctracer_op_code roctracer_set_properties
                    roctracer_enable_op_callback roctracer_enable_domain_callback
                    roctracer_disable_op_callback roctracer_disable_domain_callback
                    roctracer_open_pool_expl roctracer_close_pool_expl roctracer_default_pool_expl
                    roctracer_enable_op_activity_expl roctracer_enable_domain_activity_expl
                    roctracer_disable_op_activity roctracer_disable_domain_activity
                    roctracer_flush_activity_expl roctracer_get_timestamp roctracer_start
                    roctracer_stop roctracer_activity_push_external_correlation_id
                    roctracer_activity_pop_external_correlation_id OnLoad OnUnload roctracer_load
                    roctracer_enable_callback roctracer_disable_callback
                    roctracer_enable_activity_expl roctracer_disable_activity roctracer_unload
                    roctracer_flush_buf roctracer_mark",
            },
            Exports {
                version: Some("ROCTRACER_4.1"),
                names: "roctracer_next_record roctracer_open_pool roctracer_close_pool
                    roctracer_default_pool roctracer_enable_op_activity
                    roctracer_enable_domain_activity roctracer_flush_activity
                    roctracer_enable_activity",
            },
        ],
    },
    ThinLibrary {
        soname: "librocprofiler64.so.1",
        version: "1.0.0",
        include_dir: "rocprofiler",
        is_roctx: false,
        callbacks: &[],
        exports: &[Exports {
            version: None,
            names: "rocprofiler_version_major rocprofiler_version_minor rocprofiler_error_string
                    rocprofiler_open rocprofiler_close rocprofiler_reset rocprofiler_get_agent
                    rocprofiler_get_time rocprofiler_set_queue_callbacks
                    rocprofiler_remove_queue_callbacks rocprofiler_start_queue_callbacks
                    rocprofiler_stop_queue_callbacks rocprofiler_start rocprofiler_stop
                    rocprofiler_read rocprofiler_get_data rocprofiler_group_count
                    rocprofiler_get_group rocprofiler_group_start rocprofiler_group_stop
                    rocprofiler_group_read rocprofiler_group_get_data rocprofiler_get_metrics
                    rocprofiler_iterate_trace_data rocprofiler_get_info rocprofiler_iterate_info
                    rocprofiler_query_info rocprofiler_queue_create_profiled rocprofiler_pool_open
                    rocprofiler_pool_close rocprofiler_pool_fetch rocprofiler_pool_flush
                    rocprofiler_set_hsa_callbacks OnLoad OnUnload",
        }],
    },
];
