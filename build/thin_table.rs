//! The libraries that carry AMD's names. They hold no code or state of their own: each export
//! `NAME` is one jump to `wavescope_NAME` in `libwavescope.so`.

use crate::thin::{Exports, ThinLibrary};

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
