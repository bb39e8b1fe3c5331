//! The functions behind `libroctracer64.so.4`.
//!
//! A pointer that C may pass as null arrives as an `Option`. A pool's handle is only ever compared.

use std::cell::Cell;
use std::ffi::{CStr, c_char, c_void};
use std::ptr::null;
use std::sync::atomic::Ordering::Relaxed;

use wavescope_probe::fork::ForkMutex;
use wavescope_probe::{clock, guard};
use wavescope_rocm::observer;

use super::names::{self, Hip};
use super::pool::{Pool, Properties, Record};
use super::{CALLBACKS, Callback, CallbackFunction, Domain, IS_STOPPED, POOLS, Table, calls};
use crate::tool::{self, Failure, Result, ToolData};
use crate::{events, hooks};

const ERROR: i32 = -1;
const INVALID_DOMAIN: i32 = -2;
const INVALID_ARGUMENT: i32 = -3;
const NO_DEFAULT_POOL: i32 = -4;
const SECOND_DEFAULT_POOL: i32 = -5;
const NO_MEMORY: i32 = -6;
const UNBALANCED: i32 = -7;

/// That of a [`Pool`], or 0 for the default one.
type Handle = usize;

/// `roctracer_ext_properties_t`: what to call on a start and on a stop.
type Switches = [Option<extern "C" fn()>; 2];

struct Open {
    pools: Vec<&'static Pool>,
    default: Handle,
}

const NO_POOLS: Open = Open {
    pools: Vec::new(),
    default: 0,
};

static OPEN: ForkMutex<Open> = ForkMutex::new(NO_POOLS, |_| NO_POOLS);
static SWITCHES: ForkMutex<Switches> = ForkMutex::new([None; 2], |switches| *switches);

thread_local! {
    static LAST_ERROR: Cell<&'static CStr> = const { Cell::new(c"") };
}

fn answer(work: impl FnOnce() -> Result) -> i32 {
    tool::answer(&LAST_ERROR, ERROR, work)
}

fn given<T>(value: Option<T>, name: &str) -> Result<T> {
    value.ok_or_else(|| Failure(INVALID_ARGUMENT, format!("{name} is null")))
}

fn domain_of(number: u32) -> Result<Domain> {
    let found = Domain::ALL
        .into_iter()
        .find(|&domain| domain as u32 == number);
    found.ok_or_else(|| Failure(INVALID_DOMAIN, format!("there is no domain {number}")))
}

/// `None` if the default pool is meant, and there is none.
fn find_pool(handle: Handle) -> Result<Option<&'static Pool>> {
    let open = OPEN.lock();
    let handle = if handle == 0 { open.default } else { handle };
    match open.pools.iter().find(|pool| pool.handle() == handle) {
        None if handle != 0 => Err(Failure(INVALID_ARGUMENT, "that pool is not open".into())),
        found => Ok(found.copied()),
    }
}

fn pool_to_fill(handle: Handle) -> Result<Option<&'static Pool>> {
    let message = "there is no default pool; call roctracer_open_pool first";
    find_pool(handle)?
        .map(Some)
        .ok_or_else(|| Failure(NO_DEFAULT_POOL, message.into()))
}

/// With no operation, it concerns all of the domain's, and with no domain, all domains.
fn set<T: Sync>(
    table: &Table<T>,
    domain: Option<u32>,
    operation: Option<u32>,
    to: Option<&'static T>,
) -> Result {
    let domains = match domain {
        Some(number) => vec![domain_of(number)?],
        None => Domain::ALL.into(),
    };
    for domain in domains {
        let operations = match operation {
            None => 0..domain.operations(),
            Some(one) if one < domain.operations() => one..one + 1,
            Some(one) => {
                return Err(Failure(
                    INVALID_ARGUMENT,
                    format!("domain {} has no operation {one}", domain as u32),
                ));
            }
        };
        operations.for_each(|operation| table.set(domain, operation, to));
    }
    match to {
        Some(_) => hooks::catch_up(),
        None => hooks::refresh(),
    }
    Ok(())
}

fn callback(
    function: Option<CallbackFunction>,
    argument: ToolData,
) -> Result<Option<&'static Callback>> {
    Ok(Some(
        Callback(given(function, "the callback")?, argument).keep(),
    ))
}

fn open_pool(properties: Option<&Properties>, out: Option<&mut Handle>) -> Result {
    let properties = *given(properties, "properties")?;
    given(properties.deliver, "buffer_callback_fun")?;
    if out.is_none() && OPEN.lock().default != 0 {
        return Err(Failure(
            SECOND_DEFAULT_POOL,
            "there is a default pool already; close it first".into(),
        ));
    }
    let pool = Pool::open(properties)
        .ok_or_else(|| Failure(NO_MEMORY, "alloc_fun gave no memory".into()))?;
    let mut open = OPEN.lock();
    *out.unwrap_or(&mut open.default) = pool.handle();
    open.pools.push(pool);
    Ok(())
}

fn flush(handle: Handle) -> Result {
    if let Some(pool) = find_pool(handle)? {
        observer::collect();
        pool.flush();
    }
    Ok(())
}

/// What still reports to the pool stops doing so.
fn close_pool(handle: Handle) -> Result {
    if let Some(pool) = find_pool(handle)? {
        observer::collect();
        let mut open = OPEN.lock();
        open.pools.retain(|other| other.handle() != pool.handle());
        if open.default == pool.handle() {
            open.default = 0;
        }
        drop(open);
        POOLS.remove(pool);
        hooks::refresh();
        pool.close();
    }
    Ok(())
}

fn name_of(domain: Domain, operation: u32, kind: u32) -> Option<&'static CStr> {
    let index = operation as usize;
    match domain {
        Domain::HsaApi => names::hsa_functions()
            .get(index)
            .map(|function| tool::lasting(function.name)),
        Domain::HsaOps => names::HSA_OPS.get(index).copied(),
        Domain::HipOps => Some(names::of_kind(kind)),
        Domain::HipApi => Hip::ask()?.names.get(index).copied(),
        Domain::External => Some(c"EXT_API"),
        Domain::Roctx => names::ROCTX.get(index).copied(),
        Domain::HsaEvents => events::NAMES.get(index).copied(),
    }
}

fn code_of(domain: Domain, name: &CStr) -> Result<u32> {
    if domain == Domain::HipApi && Hip::ask().is_none() {
        return Err(Failure(
            ERROR,
            "the ids of HIP's functions depend on its version; load HIP first".into(),
        ));
    }
    let is_meant = |&id: &u32| name != c"unknown" && name_of(domain, id, 0) == Some(name);
    let found = (0..domain.operations()).find(is_meant);
    found.ok_or_else(|| {
        Failure(
            INVALID_ARGUMENT,
            format!("domain {} has no {name:?}", domain as u32),
        )
    })
}

fn switch(to_stopped: bool) {
    if IS_STOPPED.swap(to_stopped, Relaxed) != to_stopped {
        guard(hooks::refresh);
        let notify = SWITCHES.lock()[usize::from(to_stopped)];
        notify.inspect(|notify| tool::call(|| notify()));
    }
}

/// Defines exports whose result is a status.
macro_rules! exports {
    ($(fn $name:ident($($arg:ident: $type:ty),*) $body:block)*) => {$(
        #[unsafe(export_name = concat!("wavescope_roctracer_", stringify!($name)))]
        unsafe extern "C" fn $name($($arg: $type),*) -> i32 {
            answer(|| $body)
        }
    )*};
}

mod with_status {
    use super::*;

    exports! {
        fn enable_op_callback(domain: u32, operation: u32, function: Option<CallbackFunction>, argument: ToolData) {
            set(&CALLBACKS, Some(domain), Some(operation), callback(function, argument)?)
        }
        fn enable_domain_callback(domain: u32, function: Option<CallbackFunction>, argument: ToolData) {
            set(&CALLBACKS, Some(domain), None, callback(function, argument)?)
        }
        fn enable_callback(function: Option<CallbackFunction>, argument: ToolData) {
            set(&CALLBACKS, None, None, callback(function, argument)?)
        }
        fn disable_op_callback(domain: u32, operation: u32) { set(&CALLBACKS, Some(domain), Some(operation), None) }
        fn disable_domain_callback(domain: u32) { set(&CALLBACKS, Some(domain), None, None) }
        fn disable_callback() { set(&CALLBACKS, None, None, None) }

        fn enable_op_activity_expl(domain: u32, operation: u32, pool: Handle) {
            set(&POOLS, Some(domain), Some(operation), pool_to_fill(pool)?)
        }
        fn enable_op_activity(domain: u32, operation: u32) { set(&POOLS, Some(domain), Some(operation), pool_to_fill(0)?) }
        fn enable_domain_activity_expl(domain: u32, pool: Handle) { set(&POOLS, Some(domain), None, pool_to_fill(pool)?) }
        fn enable_domain_activity(domain: u32) { set(&POOLS, Some(domain), None, pool_to_fill(0)?) }
        fn enable_activity_expl(pool: Handle) { set(&POOLS, None, None, pool_to_fill(pool)?) }
        fn enable_activity() { set(&POOLS, None, None, pool_to_fill(0)?) }
        fn disable_op_activity(domain: u32, operation: u32) { set(&POOLS, Some(domain), Some(operation), None) }
        fn disable_domain_activity(domain: u32) { set(&POOLS, Some(domain), None, None) }
        fn disable_activity() { set(&POOLS, None, None, None) }

        fn open_pool_expl(properties: Option<&Properties>, out: Option<&mut Handle>) { super::open_pool(properties, out) }
        fn open_pool(properties: Option<&Properties>) { super::open_pool(properties, None) }
        fn close_pool_expl(pool: Handle) { super::close_pool(pool) }
        fn close_pool() { super::close_pool(0) }
        fn flush_activity_expl(pool: Handle) { flush(pool) }
        fn flush_activity() { flush(0) }
        fn next_record(record: *const Record, next: Option<&mut *const Record>) {
            given(next, "next").map(|next| *next = record.wrapping_add(1))
        }

        fn activity_push_external_correlation_id(id: u64) {
            calls::push_external_id(id);
            Ok(())
        }
        fn activity_pop_external_correlation_id(out: Option<&mut u64>) {
            let id = calls::pop_external_id();
            *out.unwrap_or(&mut 0) = id.unwrap_or(0);
            id.map(drop).ok_or_else(|| Failure(UNBALANCED, "this thread has pushed no external id".into()))
        }

        fn get_timestamp(out: Option<&mut u64>) { given(out, "timestamp").map(|out| *out = clock::boottime().0) }
        fn op_code(domain: u32, name: *const c_char, operation: Option<&mut u32>, kind: Option<&mut u32>) {
            // SAFETY: the name ends in NUL.
            let name = unsafe { CStr::from_ptr(given((!name.is_null()).then_some(name), "the name")?) };
            *given(operation, "op")? = code_of(domain_of(domain)?, name)?;
            *kind.unwrap_or(&mut 0) = 0;
            Ok(())
        }
        fn set_properties(domain: u32, properties: *const c_void) {
            if domain_of(domain)? == Domain::External {
                // SAFETY: these are that domain's properties.
                *SWITCHES.lock() = *given(unsafe { properties.cast::<Switches>().as_ref() }, "properties")?;
            }
            hooks::refresh();
            Ok(())
        }
    }
}

#[unsafe(no_mangle)]
extern "C" fn wavescope_roctracer_op_string(
    domain: u32,
    operation: u32,
    kind: u32,
) -> *const c_char {
    let name = guard(|| name_of(domain_of(domain).ok()?, operation, kind)).flatten();
    name.map_or(null(), CStr::as_ptr)
}

/// The caller may free the result.
#[unsafe(no_mangle)]
extern "C" fn wavescope_roctracer_error_string() -> *const c_char {
    // SAFETY: the text ends in NUL.
    unsafe { libc::strdup(LAST_ERROR.get().as_ptr()) }
}

#[unsafe(no_mangle)]
extern "C" fn wavescope_roctracer_default_pool_expl(pool: Handle) -> Handle {
    let default = &mut OPEN.lock().default;
    if pool == 0 {
        *default
    } else {
        std::mem::replace(default, pool)
    }
}

#[unsafe(no_mangle)]
extern "C" fn wavescope_roctracer_default_pool() -> Handle {
    OPEN.lock().default
}

#[unsafe(no_mangle)]
extern "C" fn wavescope_roctracer_start() {
    switch(false);
}

#[unsafe(no_mangle)]
extern "C" fn wavescope_roctracer_stop() {
    switch(true);
}

#[unsafe(no_mangle)]
extern "C" fn wavescope_roctracer_version_major() -> u32 {
    4
}

#[unsafe(no_mangle)]
extern "C" fn wavescope_roctracer_version_minor() -> u32 {
    1
}

// Programs built for roctracer 4.0 call these four, which since 4.1 are defined to do nothing.

#[unsafe(no_mangle)]
extern "C" fn wavescope_roctracer_load() -> i32 {
    1
}

#[unsafe(no_mangle)]
extern "C" fn wavescope_roctracer_unload() {}

#[unsafe(no_mangle)]
extern "C" fn wavescope_roctracer_flush_buf() {}

#[unsafe(no_mangle)]
extern "C" fn wavescope_roctracer_mark(_: *const c_char) {}
