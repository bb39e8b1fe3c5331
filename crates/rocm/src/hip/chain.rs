//! Calls another tracer's callback, and ours, from the one callback that HIP holds.

use std::cell::Cell;
use std::ffi::{c_int, c_void};
use std::sync::Mutex;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{Acquire, Release};

use wavescope_probe::lock;

use super::tracer::{self, API_DOMAIN, Callback, Phase, Phases, SKIP, TRACE};
use super::{call, table};

pub type Register = extern "C" fn(Option<Callback>);

/// The other tracer's callback, or null.
static THEIRS: AtomicPtr<()> = AtomicPtr::new(std::ptr::null_mut());

/// HIP's function that sets the callback, and whether we want one ourselves.
static HIP: Mutex<(Option<Register>, bool)> = Mutex::new((None, false));

thread_local! {
    /// The functions that the other tracer and we have chosen for the call in progress.
    static CHOSEN: Cell<[Phases; 2]> = const { Cell::new([[None; 2]; 2]) };
}

fn theirs() -> Option<Callback> {
    // SAFETY: the pointer is null, or the callback that was registered.
    unsafe { std::mem::transmute::<*mut (), Option<Callback>>(THEIRS.load(Acquire)) }
}

/// Makes a change, and gives HIP the callback that is then needed.
fn update(change: impl FnOnce(&mut (Option<Register>, bool))) {
    let mut hip = lock(&HIP);
    change(&mut hip);
    if let (Some(register), is_ours_needed) = *hip {
        register(match theirs() {
            theirs if !is_ours_needed => theirs,
            None => Some(tracer::callback),
            Some(_) => Some(both),
        });
    }
}

pub fn register_ours(register: Register) {
    update(|hip| *hip = (Some(register), true));
}

/// What another tracer is to call in place of `register`.
///
/// # Safety
/// `register` is `hipRegisterTracerCallback`.
pub unsafe fn setter(register: *mut c_void) -> *mut c_void {
    extern "C" fn register_theirs(callback: *mut ()) {
        update(|_| THEIRS.store(callback, Release));
    }
    // SAFETY: as the caller promises.
    lock(&HIP).0 = unsafe { std::mem::transmute::<*mut c_void, Option<Register>>(register) };
    register_theirs as *mut c_void
}

unsafe extern "C" fn both(domain: u32, id: u32, data: *mut u8) -> c_int {
    // A traced call ends by clearing the id that HIP gives to GPU work. So the questions that we
    // ask within a call would take that call's id from its kernel.
    let is_nested = domain == API_DOMAIN && call::is_inside() && !table::is_hooked();
    // SAFETY: the arguments are HIP's own. The data begins with the correlation id.
    unsafe {
        let answer = theirs()
            .filter(|_| !is_nested)
            .map_or(SKIP, |theirs| theirs(domain, id, data));
        if domain != API_DOMAIN {
            return answer;
        }
        let Some(phases) = tracer::phases(data).filter(|_| answer == TRACE) else {
            return tracer::callback(domain, id, data);
        };
        let (correlation, their_phases) = (data.cast::<u64>().read(), phases.read());
        if tracer::callback(domain, id, data) == TRACE {
            CHOSEN.set([their_phases, phases.replace([Some(enter), None])]);
            data.cast::<u64>().write(correlation);
        }
    }
    TRACE
}

/// Their functions may call HIP, and so come here again; `CHOSEN` is never in use across them.
unsafe extern "C" fn enter(id: u32, data: *mut u8) {
    let [theirs, ours] = CHOSEN.get();
    // SAFETY: HIP passes the data that the callback had. Their enter function may choose another
    // exit function.
    unsafe {
        if let Some(phases) = tracer::phases(data) {
            phases.write(theirs);
            run(theirs[0], id, data);
            let theirs = phases.replace([None, Some(exit)]);
            run(ours[0], id, data);
            CHOSEN.set([theirs, ours]);
        }
    }
}

unsafe extern "C" fn exit(id: u32, data: *mut u8) {
    let [theirs, ours] = CHOSEN.get();
    // SAFETY: as above.
    unsafe {
        run(ours[1], id, data);
        run(theirs[1], id, data);
    }
}

/// # Safety
/// The function was chosen for this call.
unsafe fn run(phase: Option<Phase>, id: u32, data: *mut u8) {
    if let Some(phase) = phase {
        // SAFETY: as the caller promises.
        unsafe { phase(id, data) };
    }
}
