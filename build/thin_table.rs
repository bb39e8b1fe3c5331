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
];
