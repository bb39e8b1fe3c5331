//! NVIDIA's own metrics for one kind of GPU. CUPTI knows them without a GPU.

use std::ffi::{CStr, CString, c_char};
use std::{ptr, slice};

use crate::cupti::owned;
use crate::cupti::profiler::call;
use crate::cupti::{self, CUPTI_REMEDY, Cupti, Faults};

/// A chip that stands for each architecture, where no GPU is at hand.
const CHIPS: [(&str, &CStr); 8] = [
    ("sm_70", c"GV100"),
    ("sm_75", c"TU102"),
    ("sm_80", c"GA100"),
    ("sm_86", c"GA102"),
    ("sm_89", c"AD102"),
    ("sm_90", c"GH100"),
    ("sm_100", c"GB100"),
    ("sm_120", c"GB202"),
];

/// What completes a name most usefully, by CUPTI's number for counters, ratios and throughputs.
const USUAL_SUFFIXES: [&str; 3] = [".sum", ".ratio", ".avg.pct_of_peak_sustained_elapsed"];

/// What metrics are read for. Fewer can be read for a whole device.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    /// Each kernel.
    Kernel = 0,
    /// A whole device, at intervals.
    Device = 1,
}

/// One of NVIDIA's metrics.
pub struct NativeMetric {
    /// With a suffix, so that it can be asked for as it stands.
    pub name: String,
    /// May be empty.
    pub unit: String,
    /// CUPTI's words.
    pub description: String,
}

/// The metrics of one kind of GPU.
pub struct Chip {
    cupti: &'static Cupti,
    name: CString,
    /// What they are read for.
    pub scope: Scope,
    host: usize,
}

impl Chip {
    /// That of CUDA's `device`, or else one of this architecture, from the copy of CUPTI that a
    /// program would get if it brought none. The error gives the cause and the remedy.
    pub fn find(architecture: &str, device: Option<u32>, scope: Scope) -> Result<Self, String> {
        let mut faults = Faults::default();
        let usable = |copy: Result<_, _>| copy.map_err(|fault| faults.0.push(fault)).ok();
        let cupti = cupti::candidates().find_map(usable);
        let cupti = cupti.ok_or_else(|| format!("{}; {CUPTI_REMEDY}", faults.cause()))?;
        let cupti: &Cupti = Box::leak(Box::new(cupti));
        // Without a driver this fails, but in some releases late enough for names to be known.
        let started = cupti.start_profiler();
        if let Some(device) = device {
            started?;
            return Self::new(cupti, cupti.chip_name(device as usize)?, scope);
        }
        let known = CHIPS.iter().find(|(known, _)| *known == architecture);
        let chip = known.and_then(|&(_, name)| Self::new(cupti, name.into(), scope).ok());
        let version = cupti.version;
        chip.ok_or_else(|| format!("CUPTI {version} knows them only where there is such a GPU"))
    }

    pub(crate) fn new(cupti: &'static Cupti, name: CString, scope: Scope) -> Result<Self, String> {
        let (kind, chip) = (scope as u32, name.as_ptr());
        // SAFETY: the name ends in NUL.
        let host = unsafe { call!(cupti => HostOpen { kind, chip }) }?.host;
        Ok(Self {
            cupti,
            name,
            scope,
            host,
        })
    }

    /// Every metric, with its usual suffix.
    pub fn metrics(&self) -> Result<Vec<NativeMetric>, String> {
        let (host, mut all) = (self.host, Vec::new());
        for (kind, suffix) in (0..).zip(USUAL_SUFFIXES) {
            // SAFETY: the handle is live, and CUPTI gives that many strings.
            let stems = unsafe {
                let list = call!(self.cupti => HostMetrics { host, kind })?;
                strings(list.names, list.count)
            };
            // Those with a prefix repeat others.
            let stems = stems.iter().filter(|stem| !stem.contains('.'));
            all.extend(stems.filter_map(|stem| Some(self.describe(&(stem.clone() + suffix))?.0)));
        }
        Ok(all)
    }

    fn describe(&self, name: &str) -> Option<(NativeMetric, u32)> {
        let text = CString::new(name).ok()?;
        // SAFETY: the handle is live, and CUPTI gives strings.
        unsafe {
            let (host, asked) = (self.host, text.as_ptr());
            let found = call!(self.cupti => HostProperties { host, name: asked }).ok()?;
            let unit = owned(found.unit);
            let unit = match &*unit.to_string_lossy() {
                "percent" => "%".into(),
                "nanosecond" => "ns".into(),
                counted @ ("byte" | "instruction" | "warp") => format!("{counted}s"),
                other => other.into(),
            };
            let metric = NativeMetric {
                name: name.into(),
                unit,
                description: owned(found.description).to_string_lossy().into(),
            };
            Some((metric, found.kind))
        }
    }

    /// A metric's unit, or why it cannot be asked for.
    pub fn unit(&self, name: &str) -> Result<String, String> {
        let chip = self.name.to_string_lossy();
        let (stem, suffix) = name.split_at(name.find('.').unwrap_or(name.len()));
        // CUPTI 12 describes only whole names.
        let mut usual = USUAL_SUFFIXES.iter().map(|usual| format!("{stem}{usual}"));
        let Some((example, kind)) = usual.find_map(|name| self.describe(&name)) else {
            return Err(match self.scope {
                Scope::Kernel => {
                    format!("{chip} has no metric {stem}; `wavescope counters` lists those it has")
                }
                Scope::Device => format!(
                    "{chip} has no metric {stem} for a whole GPU; with --counters it may have"
                ),
            });
        };
        let text = CString::new(&*example.name).unwrap_or_default();
        // SAFETY: the handle is live, and CUPTI gives that many strings.
        let suffixes = unsafe {
            let (host, name) = (self.host, text.as_ptr());
            let list = call!(self.cupti => HostSuffixes { host, kind, name })?;
            strings(list.suffixes, list.count)
        };
        let is_whole = suffixes.iter().any(|known| known == suffix);
        let found = self.describe(name).filter(|_| is_whole);
        found.map(|(metric, _)| metric.unit).ok_or_else(|| {
            let example = example.name;
            format!("{stem} needs a suffix that NVIDIA defines for it, as in {example}")
        })
    }

    /// How often the GPU would have to do the same work for these metrics to be read.
    pub fn passes(&self, names: &[&str]) -> Result<usize, String> {
        let fresh = Self::new(self.cupti, self.name.clone(), self.scope)?;
        Ok(fresh.schedule(names)?.passes)
    }

    pub(crate) fn schedule(self, names: &[&str]) -> Result<Schedule, String> {
        let names: Vec<_> = names.iter().flat_map(|name| CString::new(*name)).collect();
        let pointers: Vec<_> = names.iter().map(|name| name.as_ptr()).collect();
        let (cupti, host, count) = (self.cupti, self.host, names.len());
        // SAFETY: the handle is live, and each call is told the size of what it is given.
        unsafe {
            // Metrics share a pass only if they are added in one call.
            call!(cupti => HostAdd { host, names: pointers.as_ptr(), count })?;
            let bytes = call!(cupti => HostConfigSize { host })?.bytes;
            let mut config = vec![0; bytes];
            call!(cupti => HostConfig { host, bytes, config: config.as_mut_ptr() })?;
            let passes = call!(cupti => HostPasses { bytes, config: config.as_ptr() })?.passes;
            Ok(Schedule {
                chip: self,
                names,
                config,
                passes,
            })
        }
    }
}

impl Drop for Chip {
    fn drop(&mut self) {
        // SAFETY: the handle is live, and is not used again.
        let _ = unsafe { call!(self.cupti => HostClose { host: self.host }) };
    }
}

/// # Safety
/// `list` points to `count` strings.
unsafe fn strings(list: *const *const c_char, count: usize) -> Vec<String> {
    let list = if count == 0 { ptr::dangling() } else { list };
    // SAFETY: the caller vouches for them.
    unsafe {
        let copy = |&text| owned(text).to_string_lossy().into();
        slice::from_raw_parts(list, count)
            .iter()
            .map(copy)
            .collect()
    }
}

/// How the GPU is to be set up for some metrics, and how they follow from what it gives.
pub struct Schedule {
    chip: Chip,
    names: Vec<CString>,
    pub config: Vec<u8>,
    pub passes: usize,
}

impl Schedule {
    pub fn names(&self) -> Vec<*const c_char> {
        self.names.iter().map(|name| name.as_ptr()).collect()
    }

    /// Each metric's value in one range or sample of an image that CUPTI has filled.
    pub fn evaluate(&self, image: &[u8], index: usize) -> Result<Vec<f64>, String> {
        let (names, mut values) = (self.names(), vec![f64::NAN; self.names.len()]);
        // SAFETY: the handle is live, and the call is told the size of what it is given.
        unsafe {
            call!(self.chip.cupti => HostEvaluate {
                host: self.chip.host,
                image: image.as_ptr(),
                image_bytes: image.len(),
                index,
                names: names.as_ptr(),
                count: names.len(),
                values: values.as_mut_ptr(),
            })
        }?;
        Ok(values)
    }
}
