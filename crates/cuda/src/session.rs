//! Our time as CUPTI's subscriber: from the start of CUDA until the program exits or wants CUPTI
//! for itself.

use std::ffi::c_int;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::{Mutex, MutexGuard, OnceLock};

use wavescope_probe::{Topics, emit, guard, lock, may_want, on_topics_changed, wants};
use wavescope_trace::Runtime;

use crate::activity::{self, Reader};
use crate::cupti::{self, CUPTI_REMEDY, Cupti, Faults, Refusal};
use crate::functions::Functions;
use crate::switches::{Switches, Watch};
use crate::{callbacks, calls, counters, local_memory, other_tools, restart, settings, streams};

/// All that needs CUPTI.
const TOPICS: Topics = Topics::KERNEL
    .with(Topics::COPY)
    .with(Topics::MEMORY)
    .with(Topics::API)
    .with(Topics::CUDA);

pub struct Session {
    pub cupti: Cupti,
    pub functions: Functions,
    pub counts_kernels: bool,
    /// Taken under the probe's lock on topics. Nothing is reported while it is held.
    switches: Mutex<Switches>,
    reader: OnceLock<Reader>,
}

static SESSION: OnceLock<Session> = OnceLock::new();

/// False again once we have left CUPTI, and in a forked child, where CUDA does not work.
static IS_ACTIVE: AtomicBool = AtomicBool::new(false);

/// The driver calls this when CUDA starts, if `CUDA_INJECTION64_PATH` names our library.
#[unsafe(no_mangle)]
pub extern "C" fn InitializeInjection() -> c_int {
    static HAS_RUN: AtomicBool = AtomicBool::new(false);
    if !HAS_RUN.swap(true, Relaxed) {
        guard(|| {
            other_tools::start_next_injection();
            if may_want(TOPICS) {
                calls::untraced(begin);
            }
        });
    }
    1
}

fn begin() {
    let cupti = match find_and_subscribe() {
        Ok(cupti) => cupti,
        Err(cause) => return explain_absence(&cause),
    };
    emit::definition(Runtime {
        name: "cuda".into(),
        path: cupti.library.path.to_bytes().into(),
        way_in: format!("CUPTI {}", cupti.version).into(),
    });
    let session = SESSION.get_or_init(|| Session {
        functions: Functions::read(&cupti),
        counts_kernels: !settings::get().request.per_kernel.is_empty(),
        cupti,
        switches: Mutex::default(),
        reader: OnceLock::new(),
    });
    match Reader::start(session) {
        Ok(reader) => drop(session.reader.set(reader)),
        Err(cause) => {
            session.cupti.unsubscribe();
            return explain_absence(&format!("no thread can be started ({cause})"));
        }
    }
    IS_ACTIVE.store(true, Release);
    // SAFETY: both handlers live as long as the process, and the first only stores a flag.
    unsafe {
        libc::pthread_atfork(None, None, Some(in_forked_child));
        libc::atexit(at_exit);
    }
    other_tools::watch_lookups(&session.cupti.library);
    let watch = restart::prepare();
    session.switches().begin(session, watch);
    on_topics_changed(|| _ = Session::active().inspect(|session| restart::follow_topics(session)));
}

/// Under this topic, reports give our reason in place of their guess.
fn explain_absence(cause: &str) {
    emit::warning(
        "no-gpu-work",
        format!("CUDA's work and calls are missing: {cause}"),
    );
}

/// Subscribes to the first copy of CUPTI that works, or gives the reason why not.
fn find_and_subscribe() -> Result<Cupti, String> {
    if other_tools::came_first() {
        return Err(other_tools::explain_taken(None));
    }
    let mut faults = Vec::new();
    for candidate in cupti::candidates() {
        let Ok(cupti) = candidate.map_err(|fault| faults.push(fault)) else {
            continue;
        };
        let error = match subscribe(&cupti) {
            Ok(()) => return Ok(cupti),
            Err(Refusal::Taken(name)) => return Err(other_tools::explain_taken(name)),
            Err(Refusal::Failed(error)) => error,
        };
        faults.push(format!("{}: {error}", cupti.library.path.to_string_lossy()));
    }
    Err(format!("{}; {CUPTI_REMEDY}", Faults(faults).cause()))
}

fn subscribe(cupti: &Cupti) -> Result<(), Refusal> {
    cupti.subscribe(callbacks::on_callback)?;
    let supplied = cupti.supply(&activity::SUPPLY);
    supplied
        .inspect_err(|_| cupti.unsubscribe())
        .map_err(Refusal::Failed)
}

impl Session {
    #[inline]
    pub fn active() -> Option<&'static Self> {
        IS_ACTIVE.load(Acquire).then(|| SESSION.get())?
    }

    /// Whether anything that needs CUPTI is being recorded.
    pub fn is_wanted(&self) -> bool {
        wants(TOPICS)
    }

    pub fn switches(&self) -> MutexGuard<'_, Switches> {
        lock(&self.switches)
    }

    pub fn watch(&self, watch: Watch) {
        let mut switches = self.switches();
        switches.watch = watch;
        switches.apply(self);
    }

    /// In a pause, turns off the callbacks that were left on for calls that have since returned.
    /// True if none is left.
    pub fn retire_callbacks(&self) -> bool {
        // Whoever holds it may be waiting for the reader, which calls this.
        let switches = self.switches.try_lock();
        switches.is_ok_and(|mut switches| !self.is_wanted() && switches.switch_callbacks_off(self))
    }

    /// After CUPTI has been finalized. A failure ends the session.
    pub fn subscribe_again(&self) -> Result<(), String> {
        local_memory::forget_handles();
        streams::forget_handles();
        subscribe(&self.cupti).map_err(|refusal| {
            IS_ACTIVE.store(false, Release);
            match refusal {
                Refusal::Taken(_) => "another tool has taken it".into(),
                Refusal::Failed(error) => error.to_string(),
            }
        })
    }

    /// Reports what could not be enabled.
    pub fn report_failures(&self) {
        let failures = std::mem::take(&mut self.switches().failures);
        for failure in failures {
            emit::warning("cupti", failure);
        }
    }

    /// Reads the last records, and leaves CUPTI as we found it. False if we had left already.
    pub fn leave(&self) -> bool {
        // A launch that is being counted needs its callback to let go.
        counters::finish();
        restart::freeze(self);
        if !IS_ACTIVE.swap(false, Release) {
            return false;
        }
        self.reader.get().inspect(|reader| reader.finish());
        self.switches().apply(self);
        calls::untraced(|| {
            self.cupti.flush(true);
            self.cupti.unsubscribe();
        });
        true
    }
}

extern "C" fn in_forked_child() {
    IS_ACTIVE.store(false, Release);
}

extern "C" fn at_exit() {
    wavescope_probe::begin_exit();
    if let Some(session) = Session::active() {
        guard(|| {
            restart::freeze(session);
            session.reader.get().inspect(|reader| reader.finish());
            restart::report();
            if !session.switches().has_collected {
                emit::note(
                    "paused",
                    "recording was paused for as long as CUDA ran: no window opened, and the program never called cudaProfilerStart",
                );
            }
            other_tools::report_other_copies(&session.cupti.library);
        });
    }
}
