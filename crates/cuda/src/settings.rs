//! What the environment tells the hooks.

use std::env;
use std::path::PathBuf;
use std::sync::OnceLock;

use wavescope_counters::Request;
use wavescope_probe::Topics;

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

/// How often CUPTI may be restarted, to keep the pauses of a recording fast. Unset, it never is.
pub const RESTARTS_VARIABLE: &str = "WAVESCOPE_CUPTI_RESTARTS";

pub(crate) struct Settings {
    pub next_injection: Option<PathBuf>,
    pub cupti: Option<PathBuf>,
    pub whole_graphs: bool,
    pub starts_paused: bool,
    pub most_restarts: Result<u32, String>,
    pub request: Request,
}

pub(crate) fn get() -> &'static Settings {
    static SETTINGS: OnceLock<Settings> = OnceLock::new();
    SETTINGS.get_or_init(|| Settings {
        next_injection: path(NEXT_INJECTION_VARIABLE),
        cupti: path(CUPTI_VARIABLE),
        whole_graphs: env::var_os(GRAPHS_VARIABLE).is_some_and(|value| value == "whole"),
        starts_paused: path(Topics::PAUSED_VARIABLE).is_some(),
        most_restarts: restarts(),
        request: Request::from_environment(),
    })
}

/// The value of [`RESTARTS_VARIABLE`], or what is wrong with it.
fn restarts() -> Result<u32, String> {
    let Some(value) = path(RESTARTS_VARIABLE) else {
        return Ok(0);
    };
    let value = value.to_string_lossy();
    value.trim().parse().map_err(|_| {
        format!("{RESTARTS_VARIABLE} is {value:?}; set it to a whole number, or to 0 for never")
    })
}

/// A variable's value, unless it is unset or empty.
pub(crate) fn path(variable: &str) -> Option<PathBuf> {
    let value = env::var_os(variable).filter(|value| !value.is_empty());
    value.map(Into::into)
}
