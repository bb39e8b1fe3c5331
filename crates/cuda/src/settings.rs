//! What the environment tells the hooks.

use std::env;
use std::path::PathBuf;
use std::sync::OnceLock;

use wavescope_counters::Request;

/// Names the library that the driver starts along with CUDA.
pub const INJECTION_VARIABLE: &str = "CUDA_INJECTION64_PATH";

/// Names the library that handles NVTX calls.
pub const NVTX_INJECTION_VARIABLE: &str = "NVTX_INJECTION64_PATH";

/// Holds what [`INJECTION_VARIABLE`] named before it was pointed at us. We start that library.
pub const NEXT_INJECTION_VARIABLE: &str = "WAVESCOPE_CUDA_INJECTION";

/// Names the CUPTI library to use, in place of a search.
pub const CUPTI_VARIABLE: &str = "WAVESCOPE_CUPTI";

/// With the value `whole`, asks for one record for each replay of a graph.
pub const GRAPHS_VARIABLE: &str = "WAVESCOPE_GRAPHS";

pub(crate) struct Settings {
    pub next_injection: Option<PathBuf>,
    pub cupti: Option<PathBuf>,
    pub whole_graphs: bool,
    pub request: Request,
}

pub(crate) fn get() -> &'static Settings {
    static SETTINGS: OnceLock<Settings> = OnceLock::new();
    SETTINGS.get_or_init(|| Settings {
        next_injection: path(NEXT_INJECTION_VARIABLE),
        cupti: path(CUPTI_VARIABLE),
        whole_graphs: env::var_os(GRAPHS_VARIABLE).is_some_and(|value| value == "whole"),
        request: Request::from_environment(),
    })
}

/// A variable's value, unless it is unset or empty.
pub(crate) fn path(variable: &str) -> Option<PathBuf> {
    let value = env::var_os(variable).filter(|value| !value.is_empty());
    value.map(Into::into)
}
