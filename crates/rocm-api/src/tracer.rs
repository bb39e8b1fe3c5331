//! Facts about `hipRegisterTracerCallback`, the way into a HIP that hands over no table.

use crate::{ApiFunction, find};

/// Where `args` lies in the data that the callback gets. See [`crate::Param::tracer_offset`].
pub const TRACER_ARGS_OFFSET: usize = 16;

/// Where the enter function's pointer lies in the data that the callback gets. The exit function's
/// follows it, and the 16 bytes before it are the tool's to use.
///
/// The place depends on the size of `hip_api_data_t`, and so on HIP's version. That is told by
/// `highest_id`, the highest id for which `hipApiName` answers something other than `unknown`
/// (retired ids below it answer `unknown` too). `None` means that the layout is not known, and that
/// nothing may be written.
pub fn tracer_hooks_offset(highest_id: u32) -> Option<usize> {
    let api_data_size = match highest_id {
        // HIP 5.5 to 5.7. The callback arrived when the highest id was 348, but the size changed
        // while it still was, so HIP 5.4 cannot be told.
        352..=363 => 840,
        // HIP 6.0 to 7.2.
        378..=449 => 1520,
        _ => return None,
    };
    Some(api_data_size + 16)
}

/// The function that `hipApiName` calls `name`. Two are spelled differently in the table.
pub fn find_traced(name: &str) -> Option<&'static ApiFunction> {
    find(match name {
        "hipChooseDeviceR0600" => "hipChooseDevice",
        "hipGetDeviceProperties" => "hipGetDevicePropertiesR0000",
        _ => name,
    })
}
