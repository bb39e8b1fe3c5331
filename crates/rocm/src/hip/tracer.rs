//! The way in through `hipRegisterTracerCallback`.
//!
//! HIP asks the callback at each call whether to trace it, and if so calls the functions that the
//! callback has left in the call's data.

use std::ffi::c_int;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

use wavescope_probe::libraries::Library;
use wavescope_rocm_api::{self as api, ApiFunction, TRACER_ARGS_OFFSET};

use super::{Ids, call, chain, observed, plan, table};
use crate::args::Args;
use crate::observer::Interest;
use crate::{functions, routes};

pub const API_DOMAIN: u32 = 3;
pub const TRACE: c_int = 0;
pub const SKIP: c_int = -1;

pub type Callback = unsafe extern "C" fn(u32, u32, *mut u8) -> c_int;
pub type Phase = unsafe extern "C" fn(u32, *mut u8);
/// The enter function and the exit function.
pub type Phases = [Option<Phase>; 2];

struct Tracer {
    functions: Vec<Option<&'static ApiFunction>>,
    /// The same, as subscribers know them.
    described: Vec<Option<&'static wavescope_probe::ApiFunction>>,
    /// Where the enter and exit functions go in a call's data.
    phases_offset: usize,
}

static TRACER: OnceLock<Tracer> = OnceLock::new();

/// What to do with the calls of each id. A call that nobody wants then costs one load.
static WAYS: [AtomicU8; Ids::MOST] = [const { AtomicU8::new(IGNORE) }; _];

const IGNORE: u8 = 0;
/// Tell the subscribers, and no more.
const REPORT: u8 = 1;
const FOLLOW: u8 = 2;

/// The last step of [`functions::choose`], which has just set the [`routes`].
pub fn choose_ways() {
    let way = |function| match routes::interest(function) {
        _ if !api::is_enabled(function) => IGNORE,
        Interest::None if !plan::needs_args(function) => REPORT,
        _ => FOLLOW,
    };
    let functions = TRACER.get().into_iter().flat_map(|it| &it.functions);
    for (place, function) in WAYS.iter().zip(functions) {
        place.store(function.map_or(IGNORE, way), Relaxed);
    }
}

/// False if this HIP has no such callback, or lays out its data in a way that we do not know.
pub fn attach(library: &Library, ids: &Ids) -> bool {
    // SAFETY: this is the function's signature.
    let register = unsafe { library.function::<chain::Register>(c"hipRegisterTracerCallback") };
    let phases_offset = ids
        .functions
        .len()
        .checked_sub(1)
        .and_then(|id| api::tracer_hooks_offset(id as u32));
    let Some((register, phases_offset)) = register.zip(phases_offset) else {
        return false;
    };
    TRACER.get_or_init(|| Tracer {
        functions: ids.functions.clone(),
        described: Vec::from_iter(ids.functions.iter().map(|it| it.map(functions::describe))),
        phases_offset,
    });
    functions::choose();
    chain::register_ours(register);
    true
}

#[inline]
fn function(id: u32) -> Option<(&'static Tracer, &'static ApiFunction)> {
    let tracer = TRACER.get()?;
    Some((tracer, (*tracer.functions.get(id as usize)?)?))
}

/// Where a call's data has its two functions.
pub fn phases(data: *mut u8) -> Option<*mut Phases> {
    Some(data.wrapping_add(TRACER.get()?.phases_offset).cast())
}

/// # Safety
/// The arguments are HIP's.
pub unsafe extern "C" fn callback(domain: u32, id: u32, data: *mut u8) -> c_int {
    let way = WAYS.get(id as usize).filter(|_| domain == API_DOMAIN);
    // SAFETY: as the caller promises.
    unsafe {
        match way.map_or(IGNORE, |way| way.load(Relaxed)) {
            IGNORE => SKIP,
            REPORT => report(id, data),
            _ => trace(id, data),
        }
    }
}

/// The short form of [`trace`].
///
/// # Safety
/// The arguments are HIP's.
#[inline(never)]
unsafe extern "C" fn report(id: u32, data: *mut u8) -> c_int {
    if let Some(tracer) = TRACER.get()
        && let Some(&Some(function)) = tracer.described.get(id as usize)
        && !table::is_hooked()
        && !call::is_inside()
        && call::enter_plain(function)
    {
        // SAFETY: as the caller promises.
        return unsafe { tracer.accept(data, [None, Some(exit)]) };
    }
    SKIP
}

/// Kept apart, so that a call that nobody wants pays for no stack frame.
///
/// # Safety
/// The arguments are HIP's.
#[inline(never)]
unsafe extern "C" fn trace(id: u32, data: *mut u8) -> c_int {
    let Some((tracer, function)) = function(id) else {
        return SKIP;
    };
    if table::is_hooked() || call::is_inside() {
        return SKIP;
    }
    // HIP copies the arguments out only for an enter function, so most calls do without one.
    let phases: Phases = match (routes::interest(function), plan::needs_args(function)) {
        (Interest::None, _) => [Some(enter::<false>), Some(exit)],
        (Interest::Times, false) => {
            observed::enter(function, None);
            [None, Some(exit_observed)]
        }
        _ => [Some(enter::<true>), Some(exit_observed)],
    };
    // SAFETY: as the caller promises.
    unsafe { tracer.accept(data, phases) }
}

impl Tracer {
    /// Has HIP call `phases`.
    ///
    /// # Safety
    /// `data` is that of a call.
    #[inline(always)]
    unsafe fn accept(&self, data: *mut u8, phases: Phases) -> c_int {
        // SAFETY: in this version the data has the correlation id first, and the two functions here.
        unsafe {
            data.cast::<u64>().write(0);
            data.add(self.phases_offset).cast::<Phases>().write(phases);
        }
        TRACE
    }
}

unsafe extern "C" fn enter<const IS_OBSERVED: bool>(id: u32, data: *mut u8) {
    if let Some((_, function)) = function(id) {
        // SAFETY: HIP has filled in this function's arguments, which stay until it returns.
        let args = Some(unsafe { Args::from_callback(data.add(TRACER_ARGS_OFFSET)) });
        if IS_OBSERVED {
            observed::enter(function, args);
        } else {
            call::enter(function, args);
        }
    }
}

unsafe extern "C" fn exit(_: u32, _: *mut u8) {
    call::leave(None);
}

unsafe extern "C" fn exit_observed(_: u32, _: *mut u8) {
    observed::leave();
}
