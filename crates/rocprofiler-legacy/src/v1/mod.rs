//! rocprofiler v1: its tool library, that tool's settings, and its callbacks for HSA's events.

mod abi;
mod context;
mod exports;
mod metrics;
mod pool;
pub mod queues;

use std::path::Path;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::{env, ptr};

use wavescope_probe::fork::ForkMutex;
use wavescope_probe::libraries::Library;
use wavescope_probe::{Topics, guard};
use wavescope_rocm::observer::{self, Watcher};

use crate::tool::{self, ToolData, warn};
use crate::{events, hooks};
use abi::{EventCallbacks, Settings};

pub const LIBRARY: &str = "librocprofiler64";

/// What a tool is offered.
const DEFAULTS: Settings = Settings {
    intercept_mode: 1,
    code_obj_tracking: 1,
    memcopy_tracking: 0,
    trace_size: 32 << 20,
    trace_local: 1,
    timeout: u64::MAX,
    timestamp_on: 0,
    hsa_intercepting: 0,
    k_concurrent: 0,
    opt_mode: 0,
    obj_dumping: 0,
};

/// What holds where there is no tool library to be asked.
const UNASKED: Settings = Settings {
    hsa_intercepting: 1,
    ..DEFAULTS
};

static SETTINGS: ForkMutex<Settings> = ForkMutex::new(UNASKED, |settings| *settings);
static EVENTS: ForkMutex<(EventCallbacks, ToolData)> =
    ForkMutex::new(([None; 6], ToolData(ptr::null_mut())), |events| *events);

/// From HSA's start to its end.
static IS_LOADED: AtomicBool = AtomicBool::new(false);
/// The process that has loaded a tool library, and that library's `OnUnloadTool`.
static TOOL: ForkMutex<Option<(u32, Option<extern "C" fn()>)>> = ForkMutex::new(None, |tool| *tool);
/// Once a tool library has been unloaded, a kernel that finishes late must not reach its handlers.
static IS_TOOL_GONE: AtomicBool = AtomicBool::new(false);

fn settings() -> Settings {
    *SETTINGS.lock()
}

/// HSA is starting, and has our hooks. A second notice of the same start is harmless.
pub fn load() {
    if !hooks::is_loaded(LIBRARY) || IS_LOADED.swap(true, Ordering::AcqRel) {
        return;
    }
    let mode = env::var_os("ROCP_HSA_INTERCEPT").unwrap_or_default();
    let mode = match mode.to_string_lossy().trim() {
        "" => None,
        mode @ ("0" | "1" | "2") => mode.parse::<u32>().ok(),
        other => {
            warn(format_args!(
                "ROCP_HSA_INTERCEPT={other} is taken as unset; use 0 (standalone), 1 (intercept) or 2 (with timestamps)"
            ));
            None
        }
    };
    let timestamp_on = u32::from(mode == Some(2));
    let mut settings = Settings {
        timestamp_on,
        intercept_mode: u32::from(mode != Some(0)),
        ..UNASKED
    };
    if let Some(path) = env::var_os("ROCP_TOOL_LIB").filter(|path| !path.is_empty()) {
        match load_tool(
            Path::new(&path),
            Settings {
                timestamp_on,
                ..DEFAULTS
            },
        ) {
            Ok(chosen) => settings = chosen,
            Err(cause) => warn(format_args!(
                "{cause}; the program runs without that tool. Correct ROCP_TOOL_LIB"
            )),
        }
    }
    settings.intercept_mode |= mode.unwrap_or(0);
    settings.timestamp_on |= settings.k_concurrent;
    report_unmet(&settings);
    *SETTINGS.lock() = settings;
    queues::check_mode();
    hooks::refresh();
}

fn load_tool(path: &Path, mut settings: Settings) -> Result<Settings, String> {
    extern "C" fn at_exit() {
        guard(unload);
    }
    let library = tool::call(|| Library::open(path))
        .map_err(|cause| format!("cannot load a tool ({cause})"))?;
    // SAFETY: functions of these names have these signatures.
    let (plain, with_settings, on_unload) = unsafe {
        (
            library.function::<extern "C" fn()>(c"OnLoadTool"),
            library.function::<extern "C" fn(&mut Settings)>(c"OnLoadToolProp"),
            library.function::<extern "C" fn()>(c"OnUnloadTool"),
        )
    };
    match (plain, with_settings) {
        (Some(plain), other) => {
            if other.is_some() {
                warn(format_args!(
                    "{} has OnLoadTool, so its OnLoadToolProp is not called; remove the first to use settings",
                    path.display()
                ));
            }
            tool::call(|| plain());
        }
        (None, Some(with_settings)) => tool::call(|| with_settings(&mut settings)),
        (None, None) => {
            return Err(format!(
                "{} has neither OnLoadTool nor OnLoadToolProp",
                path.display()
            ));
        }
    }
    *TOOL.lock() = Some((std::process::id(), on_unload));
    IS_TOOL_GONE.store(false, Ordering::Release);
    // Many programs never shut HSA down. Registered now, this runs before the tool's destructors.
    // SAFETY: this library is never unloaded.
    unsafe { libc::atexit(at_exit) };
    Ok(settings)
}

fn report_unmet(settings: &Settings) {
    let no_trace = "there is no thread trace";
    let unmet = [
        (
            "trace_size",
            settings.trace_size != DEFAULTS.trace_size,
            no_trace,
        ),
        (
            "trace_local",
            settings.trace_local != DEFAULTS.trace_local,
            no_trace,
        ),
        (
            "k_concurrent",
            settings.k_concurrent != 0,
            "counted kernels run one at a time",
        ),
        (
            "obj_dumping",
            settings.obj_dumping != 0,
            "code objects are not written to files",
        ),
    ];
    for (name, _, reason) in unmet.into_iter().filter(|&(_, is_set, _)| is_set) {
        warn(format_args!(
            "the tool's setting {name} has no effect: {reason}"
        ));
    }
}

/// HSA or the process is ending. The tool hears of its finished kernels first.
pub fn unload() {
    IS_LOADED.store(false, Ordering::Release);
    let loaded = TOOL
        .lock()
        .take_if(|(process, _)| *process == std::process::id());
    if let Some((_, on_unload)) = loaded {
        observer::collect();
        on_unload.inspect(|on_unload| tool::call(|| on_unload()));
        IS_TOOL_GONE.store(true, Ordering::Release);
        queues::set(None);
        EVENTS.lock().0 = [None; _];
    }
}

pub fn topics() -> Topics {
    let topic = |is_wanted, topic| if is_wanted { topic } else { Topics::NONE };
    topic(queues::is_dispatching(), Topics::KERNEL)
        | topic(settings().memcopy_tracking != 0, Topics::COPY)
}

/// `memcopy_tracking` prints each copy's times among the program's output.
pub fn copying() -> Option<Watcher> {
    static COUNT: AtomicU64 = AtomicU64::new(0);
    (settings().memcopy_tracking != 0).then(|| -> Watcher {
        let index = COUNT.fetch_add(1, Ordering::Relaxed);
        Box::new(move |span| {
            let [start, end] = [span.start, span.end].map(|time| time.map_or(0, |time| time.0));
            // SAFETY: the format takes three 64-bit numbers.
            unsafe {
                libc::printf(
                    c"%lu: async-copy time(%lu,%lu)\n".as_ptr(),
                    index,
                    start,
                    end,
                )
            };
        })
    })
}

pub fn wants_event(id: u32) -> bool {
    let settings = settings();
    let is_allowed = match id {
        ..events::SUBMIT => settings.hsa_intercepting != 0,
        events::SUBMIT => true,
        _ => settings.hsa_intercepting != 0 && settings.code_obj_tracking != 0,
    };
    is_allowed && EVENTS.lock().0[id as usize].is_some()
}

pub fn event(id: u32, data: &events::Data) {
    let (callbacks, argument) = *EVENTS.lock();
    if let Some(callback) = callbacks[id as usize].filter(|_| wants_event(id)) {
        tool::call(|| callback(id, data, argument));
    }
}
