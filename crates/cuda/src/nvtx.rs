//! NVTX markers. Each library that uses NVTX hands us tables of function pointers to fill in,
//! so its calls come straight here, with no CUPTI between and also before CUDA starts.

use std::borrow::Cow;
use std::cell::Cell;
use std::ffi::{CStr, c_char, c_int, c_void};
use std::ptr;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use std::sync::atomic::{AtomicBool, AtomicPtr};

use libc::wchar_t;
use wavescope_probe::{MarkerAction, MarkerDomain, emit, guard, markers};
use wavescope_trace::Subject;

use crate::streams;

/// What a push or a pop returns when it has no depth to give.
const FAILED: c_int = -1;

/// How many named domains one thread can have ranges open in.
const OPEN_DOMAINS: usize = 32;

/// An argument that carries a name.
trait Name: Copy {
    /// # Safety
    /// The value is as NVTX's interface requires, and what it points to outlives the result.
    unsafe fn bytes<'a>(self) -> Cow<'a, [u8]>;
}

type Narrow = *const c_char;
type Wide = *const wchar_t;
type Extended = *const Attributes;

impl Name for Narrow {
    #[inline(always)]
    unsafe fn bytes<'a>(self) -> Cow<'a, [u8]> {
        // SAFETY: the caller vouches for a string that is not null.
        let name = (!self.is_null()).then(|| unsafe { CStr::from_ptr(self) });
        name.unwrap_or_default().to_bytes().into()
    }
}

impl Name for Wide {
    unsafe fn bytes<'a>(self) -> Cow<'a, [u8]> {
        if self.is_null() {
            return Cow::default();
        }
        // SAFETY: the caller vouches for the string.
        let units = unsafe { std::slice::from_raw_parts(self, libc::wcslen(self)) };
        let decode = |&unit| char::from_u32(unit as u32).unwrap_or(char::REPLACEMENT_CHARACTER);
        let name: String = units.iter().map(decode).collect();
        name.into_bytes().into()
    }
}

#[repr(C)]
struct Attributes {
    _version: u16,
    size: u16,
    _category_colour_and_payload: [u32; 7],
    message_type: i32,
    message: *const c_void,
}

const _: () = assert!(size_of::<Attributes>() == 48);

impl Name for Extended {
    #[inline(always)]
    unsafe fn bytes<'a>(self) -> Cow<'a, [u8]> {
        // SAFETY: the struct has the size that it states, and `message_type` says what `message`
        // is. The handles of registered strings are those that `register` gave out.
        unsafe {
            if self.is_null() || usize::from((*self).size) < size_of::<Attributes>() {
                return Cow::default();
            }
            let message = (*self).message;
            match (*self).message_type {
                1 => Narrow::bytes(message.cast()),
                2 => Wide::bytes(message.cast()),
                3 => message
                    .cast::<Vec<u8>>()
                    .as_ref()
                    .map(Cow::from)
                    .unwrap_or_default(),
                _ => Cow::default(),
            }
        }
    }
}

/// A link in the list of all domains, which only grows. It has no lock for a fork to catch held.
struct Domain {
    marker: MarkerDomain,
    older: Handle,
}

/// `None` is the default domain.
type Handle = Option<&'static Domain>;

static NEWEST_DOMAIN: AtomicPtr<Domain> = AtomicPtr::new(ptr::null_mut());

wavescope_probe::locals! {
    /// The id of a domain, and how many ranges this thread has open in it. Free while that is 0.
    static DEPTHS: [Cell<(u16, u32)>; OPEN_DOMAINS] = [const { Cell::new((0, 0)) }; OPEN_DOMAINS];
}

/// Runs `work` on the bytes of `name`.
///
/// # Safety
/// See [`Name::bytes`].
#[inline(always)]
unsafe fn named<T>(name: impl Name, work: impl FnOnce(&[u8]) -> T) -> Option<T> {
    // SAFETY: passed on to the caller.
    guard(|| work(&unsafe { name.bytes() }))
}

#[inline(always)]
fn report(action: MarkerAction, domain: Handle, key: u64, name: &[u8]) {
    markers::report(action, domain.map(|domain| &domain.marker), key, name);
}

/// Declares functions for NVTX's tables. The last argument is a name, and the body gets its bytes.
macro_rules! handlers {
    ($(fn $handler:ident($($argument:ident: $type:ty),*; $name:ident) -> $result:ty $body:block)*) => {$(
        unsafe extern "C" fn $handler<N: Name>($($argument: $type,)* $name: N) -> $result {
            // SAFETY: NVTX passes on the program's argument.
            let result = unsafe { named($name, #[inline(always)] |$name| $body) };
            result.unwrap_or_default()
        }
    )*};
}

handlers! {
    fn mark(; name) -> () {
        markers::mark(name)
    }

    fn start(; name) -> u64 {
        markers::start(name)
    }

    fn push(; name) -> c_int {
        markers::push(name) as c_int
    }

    fn mark_in(domain: Handle; name) -> () {
        report(MarkerAction::Mark, domain, 0, name)
    }

    fn start_in(domain: Handle; name) -> u64 {
        let id = markers::new_range_id();
        report(MarkerAction::Start, domain, id, name);
        id
    }

    fn push_in(domain: Handle; name) -> c_int {
        let depth = domain.map_or_else(|| Some(markers::push(name)), |domain| domain.push(name));
        depth.map_or(FAILED, |depth| depth as c_int)
    }

    fn register(_domain: Handle; name) -> Option<&'static Vec<u8>> {
        Some(&*Box::leak(Box::new(name.to_vec())))
    }

    fn create_domain(; name) -> Handle {
        Domain::named(name)
    }

    fn name_thread(thread: u32; name) -> () {
        emit::label(Subject::Thread, thread, name)
    }

    fn name_device(device: u32; name) -> () {
        emit::label(Subject::Device, device, name)
    }

    fn name_stream(handle: usize; name) -> () {
        if let Some(id) = streams::find(handle) {
            emit::label(Subject::Stream, id.0, name);
        }
    }
}

extern "C" fn stop(id: u64) {
    guard(|| markers::stop(id));
}

extern "C" fn stop_in(_: Handle, id: u64) {
    stop(id);
}

extern "C" fn pop() -> c_int {
    guard(markers::pop)
        .flatten()
        .map_or(FAILED, |depth| depth as c_int)
}

extern "C" fn pop_in(domain: Handle) -> c_int {
    let Some(domain) = domain else {
        return pop();
    };
    guard(|| domain.pop())
        .flatten()
        .map_or(FAILED, |depth| depth as c_int)
}

impl Domain {
    /// One name is one domain, whichever library asks. Past 65,535 they join the default one.
    fn named(name: &[u8]) -> Handle {
        loop {
            let head = NEWEST_DOMAIN.load(Acquire);
            // SAFETY: the list holds only leaked boxes.
            let older: Handle = unsafe { head.as_ref() };
            let mut all = std::iter::successors(older, |domain| domain.older);
            if let Some(known) = all.find(|domain| *domain.marker.name == *name) {
                return Some(known);
            }
            let marker = MarkerDomain {
                id: older.map_or(0, |domain| domain.marker.id).checked_add(1)?,
                name: name.into(),
            };
            let new = Box::into_raw(Box::new(Self { marker, older }));
            let _ = NEWEST_DOMAIN.compare_exchange(head, new, AcqRel, Acquire);
        }
    }

    /// Changes this thread's depth in the domain, and gives the old one.
    fn step(&self, change: impl FnOnce(u32) -> Option<u32>) -> Option<u32> {
        DEPTHS.with(|slots| {
            let slot = slots.iter().find(|slot| slot.get().0 == self.marker.id);
            let slot = slot.or_else(|| slots.iter().find(|slot| slot.get().1 == 0))?;
            let depth = slot.get().1;
            slot.set((self.marker.id, change(depth)?));
            Some(depth)
        })
    }

    fn push(&'static self, name: &[u8]) -> Option<u32> {
        static HAS_WARNED: AtomicBool = AtomicBool::new(false);
        let depth = self.step(|depth| depth.checked_add(1));
        match depth {
            Some(depth) => report(MarkerAction::Push, Some(self), depth.into(), name),
            None if HAS_WARNED.swap(true, Relaxed) => {}
            None => emit::warning(
                "nvtx-domains",
                format!(
                    "some NVTX ranges are missing: a thread had ranges open in more than \
                     {OPEN_DOMAINS} domains at once; use fewer domains"
                ),
            ),
        }
        depth
    }

    fn pop(&'static self) -> Option<u32> {
        let depth = self.step(|depth| depth.checked_sub(1))? - 1;
        report(MarkerAction::Pop, Some(self), depth.into(), b"");
        Some(depth)
    }
}

/// NVTX's module, the index in that module's table, and our function. NVTX makes the rest no-ops.
fn handlers() -> impl IntoIterator<Item = (u32, u32, *const ())> {
    const CORE: u32 = 1;
    const DRIVER: u32 = 2;
    const RUNTIME: u32 = 4;
    const DOMAINS: u32 = 5;
    [
        (CORE, 1, mark::<Extended> as *const ()),
        (CORE, 2, mark::<Narrow> as _),
        (CORE, 3, mark::<Wide> as _),
        (CORE, 4, start::<Extended> as _),
        (CORE, 5, start::<Narrow> as _),
        (CORE, 6, start::<Wide> as _),
        (CORE, 7, stop as _),
        (CORE, 8, push::<Extended> as _),
        (CORE, 9, push::<Narrow> as _),
        (CORE, 10, push::<Wide> as _),
        (CORE, 11, pop as _),
        (CORE, 14, name_thread::<Narrow> as _),
        (CORE, 15, name_thread::<Wide> as _),
        (DRIVER, 1, name_device::<Narrow> as _),
        (DRIVER, 2, name_device::<Wide> as _),
        (DRIVER, 5, name_stream::<Narrow> as _),
        (DRIVER, 6, name_stream::<Wide> as _),
        (RUNTIME, 1, name_device::<Narrow> as _),
        (RUNTIME, 2, name_device::<Wide> as _),
        (RUNTIME, 3, name_stream::<Narrow> as _),
        (RUNTIME, 4, name_stream::<Wide> as _),
        (DOMAINS, 1, mark_in::<Extended> as _),
        (DOMAINS, 2, start_in::<Extended> as _),
        (DOMAINS, 3, stop_in as _),
        (DOMAINS, 4, push_in::<Extended> as _),
        (DOMAINS, 5, pop_in as _),
        (DOMAINS, 10, register::<Narrow> as _),
        (DOMAINS, 11, register::<Wide> as _),
        (DOMAINS, 12, create_domain::<Narrow> as _),
        (DOMAINS, 13, create_domain::<Wide> as _),
    ]
}

/// A module's table holds, from index 1, the addresses of the pointers that NVTX calls through.
type Table = *const *mut *const ();

#[repr(C)]
struct Callbacks {
    size: usize,
    table: unsafe extern "C" fn(module: u32, table: &mut Table, last: &mut u32) -> c_int,
}

/// NVTX calls this at a library's first marker, if `NVTX_INJECTION64_PATH` names our library.
#[unsafe(no_mangle)]
unsafe extern "C" fn InitializeInjectionNvtx2(
    export: unsafe extern "C" fn(id: u32) -> Option<&'static Callbacks>,
) -> c_int {
    const CALLBACKS: u32 = 1;
    // SAFETY: NVTX gives that struct for this id, or null.
    let callbacks = unsafe { export(CALLBACKS) };
    let Some(callbacks) = callbacks.filter(|given| given.size >= size_of::<Callbacks>()) else {
        return 0;
    };
    for (module, index, handler) in handlers() {
        let (mut table, mut last) = (ptr::null(), 0);
        // SAFETY: the table reaches to `last`, and each handler has the type of its entry.
        unsafe {
            if (callbacks.table)(module, &mut table, &mut last) != 0
                && index <= last
                && let Some(entry) = table.add(index as usize).read().as_mut()
            {
                *entry = handler;
            }
        }
    }
    1
}
