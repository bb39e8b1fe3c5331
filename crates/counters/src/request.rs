//! What a traced process is to collect, and how the environment tells it.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::time::Duration;

use crate::Launches;

const PER_KERNEL: &str = "WAVESCOPE_COUNTERS";
const PER_DEVICE: &str = "WAVESCOPE_DEVICE_COUNTERS";
const INTERVAL: &str = "WAVESCOPE_COUNTER_INTERVAL_NS";
const FILES: &str = "WAVESCOPE_COUNTER_FILES";
const KERNELS: &str = "WAVESCOPE_COUNTED_KERNELS";
const SKIP_KERNELS: &str = "WAVESCOPE_UNCOUNTED_KERNELS";
const LAUNCHES: &str = "WAVESCOPE_COUNTED_LAUNCHES";
const DISPATCHES: &str = "WAVESCOPE_COUNTED_DISPATCHES";
const GPUS: &str = "WAVESCOPE_COUNTED_GPUS";
const SAMPLE_INTERVAL: &str = "WAVESCOPE_PC_SAMPLING_US";
const PC_SAMPLING: &str = "WAVESCOPE_PC_SAMPLING";

/// What to collect in one pass. Sets have been expanded, and the names checked.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Request {
    /// Counters to read for each chosen launch.
    pub per_kernel: Vec<String>,
    /// Counters to read for each whole device, every `interval`.
    pub per_device: Vec<String>,
    /// See `per_device`.
    pub interval: Duration,
    /// Files of the user's own definitions, by absolute path.
    pub files: Vec<PathBuf>,
    /// Only kernels whose names match are counted.
    pub kernels: Option<String>,
    /// Kernels whose names match are not counted.
    pub skip_kernels: Option<String>,
    /// Only these launches of each kernel are counted.
    pub launches: Option<Launches>,
    /// Only these of a process's launches are counted, whatever their kernels.
    pub dispatches: Option<Launches>,
    /// Unless it is empty, only launches on these of HSA's GPUs are counted.
    pub gpus: Vec<u32>,
    /// Whether to sample where waves are.
    pub pc_sampling: bool,
    /// Microseconds between an AMD GPU's samples, if they are not to be the usual.
    pub sample_interval: Option<u64>,
}

impl Request {
    /// How often device counters are read, unless that is chosen.
    pub const DEFAULT_INTERVAL: Duration = Duration::from_millis(10);

    /// Whether it asks for nothing.
    pub fn is_empty(&self) -> bool {
        self.per_kernel.is_empty() && self.per_device.is_empty() && !self.pc_sampling
    }

    /// The variables that say it. One that is `None` must not be inherited.
    pub fn environment(&self) -> [(&'static str, Option<OsString>); 11] {
        fn text(value: Option<impl ToString>) -> Option<OsString> {
            let text = value?.to_string();
            (!text.is_empty()).then(|| text.into())
        }
        fn words(list: &[impl ToString]) -> Option<OsString> {
            text(Some(
                Vec::from_iter(list.iter().map(ToString::to_string)).join(" "),
            ))
        }
        let files: Vec<_> = self.files.iter().map(|path| path.as_os_str()).collect();
        let files = (!files.is_empty()).then(|| files.join("\n".as_ref()));
        let interval = (!self.per_device.is_empty()).then_some(self.interval.as_nanos());
        [
            (PER_KERNEL, words(&self.per_kernel)),
            (PER_DEVICE, words(&self.per_device)),
            (INTERVAL, text(interval)),
            (FILES, files),
            (KERNELS, text(self.kernels.as_ref())),
            (SKIP_KERNELS, text(self.skip_kernels.as_ref())),
            (LAUNCHES, text(self.launches.as_ref())),
            (DISPATCHES, text(self.dispatches.as_ref())),
            (GPUS, words(&self.gpus)),
            (SAMPLE_INTERVAL, text(self.sample_interval)),
            (PC_SAMPLING, text(self.pc_sampling.then_some(1))),
        ]
    }

    /// What this process's environment asks for.
    pub fn from_environment() -> Self {
        Self::read(|name| std::env::var_os(name))
    }

    /// What the variables of [`Request::environment`] ask for.
    pub fn read(variable: impl Fn(&str) -> Option<OsString>) -> Self {
        let text = |name| {
            variable(name)?
                .into_string()
                .ok()
                .filter(|text| !text.is_empty())
        };
        let words = |name| -> Vec<String> {
            let list = text(name).unwrap_or_default();
            list.split_whitespace().map(String::from).collect()
        };
        let files = variable(FILES).unwrap_or_default();
        let files = files.as_bytes().split(|&byte| byte == b'\n');
        Self {
            per_kernel: words(PER_KERNEL),
            per_device: words(PER_DEVICE),
            interval: (text(INTERVAL).and_then(|ns| ns.parse().ok()))
                .map_or(Self::DEFAULT_INTERVAL, Duration::from_nanos),
            files: files
                .filter(|path| !path.is_empty())
                .map(|path| OsStr::from_bytes(path).into())
                .collect(),
            kernels: text(KERNELS),
            skip_kernels: text(SKIP_KERNELS),
            launches: text(LAUNCHES).and_then(|list| list.parse().ok()),
            dispatches: text(DISPATCHES).and_then(|list| list.parse().ok()),
            gpus: words(GPUS).iter().flat_map(|gpu| gpu.parse()).collect(),
            sample_interval: text(SAMPLE_INTERVAL).and_then(|us| us.parse().ok()),
            pc_sampling: text(PC_SAMPLING).is_some(),
        }
    }
}
