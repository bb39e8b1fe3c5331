//! The functions that take the place of a table's entries.
//!
//! They do not depend on the hook's type, so they are compiled once, here, and not again with every
//! crate that hooks. Each is a few instructions; functions of one signature share the rest.

use std::mem::{self, MaybeUninit};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use crate::values::Returned;
use crate::{ApiFunction, COUNT, FUNCTIONS, RawTable};

/// What happens around each call of an enabled function.
pub trait Hook {
    /// `args` points at the argument block (see [`crate::Param::offset`]). `call` runs the real
    /// function and returns the first eight bytes of its result, padded with zeros.
    ///
    /// The real function runs exactly once whatever the hook does: afterwards, if `call` was not
    /// used. A C++ exception that it throws unwinds through the hook.
    fn around(function: &'static ApiFunction, args: *const u8, call: &mut dyn FnMut() -> u64);
}

type Around = fn(&'static ApiFunction, *const u8, &mut dyn FnMut() -> u64);

struct State {
    enabled: AtomicBool,
    /// The entry that the wrapper displaced.
    original: AtomicUsize,
    /// An [`Around`].
    hook: AtomicUsize,
}

static STATES: [State; COUNT] = [const {
    State {
        enabled: AtomicBool::new(false),
        original: AtomicUsize::new(0),
        hook: AtomicUsize::new(0),
    }
}; COUNT];

fn state(function: &ApiFunction) -> &'static State {
    &STATES[usize::from(function.index)]
}

/// Chooses whether calls of `function` reach the hook. None do at first.
pub fn set_enabled(function: &ApiFunction, enabled: bool) {
    state(function).enabled.store(enabled, Ordering::Relaxed);
}

/// Whether calls of `function` reach the hook.
#[inline]
pub fn is_enabled(function: &ApiFunction) -> bool {
    state(function).enabled.load(Ordering::Relaxed)
}

/// The entry that [`wrap`] displaced. Calling it bypasses the hook.
pub fn original(function: &ApiFunction) -> Option<usize> {
    Some(state(function).original.load(Ordering::Acquire)).filter(|&address| address != 0)
}

/// Saves each non-null entry as the function's original, and puts a wrapper in its place.
///
/// A function has one original for as long as that stays loaded. So an entry is left alone if it
/// holds anything else: our wrapper, another tool's wrapper that may call ours, or the function of
/// a second copy of the library. Returns how many entries held such foreign functions. A table that
/// the library has reset, as HSA does when it starts again, is wrapped afresh.
///
/// # Safety
/// Every non-null entry is a function with the signature that the model gives it.
pub unsafe fn wrap<H: Hook>(table: &RawTable) -> usize {
    wrap_with(table, H::around)
}

fn wrap_with(table: &RawTable, hook: Around) -> usize {
    let mut foreign = 0;
    for function in table.table().functions() {
        let wrapper = function.wrapper.0 as usize;
        let Some(entry) = table.entry(function).filter(|&entry| entry != wrapper) else {
            continue;
        };
        if original(function).is_some_and(|saved| saved != entry && is_loaded(saved)) {
            foreign += 1;
            continue;
        }
        state(function).hook.store(hook as usize, Ordering::Release);
        state(function).original.store(entry, Ordering::Release);
        table.replace(function, wrapper);
    }
    foreign
}

fn is_loaded(address: usize) -> bool {
    let mut info = MaybeUninit::uninit();
    // SAFETY: `dladdr` takes any address, and only writes to `info`.
    unsafe { libc::dladdr(address as *const _, info.as_mut_ptr()) != 0 }
}

/// Defines the wrapper of function `INDEX` for each number of parameters.
macro_rules! wrappers {
    ($($name:ident($($arg:ident: $ty:ident),*);)*) => {$(
        pub(crate) unsafe extern "C-unwind" fn $name<const INDEX: usize, R: Returned, $($ty: Copy),*>(
            $($arg: $ty),*
        ) -> R {
            #[repr(C)]
            struct Block<$($ty),*> { $($arg: $ty,)* }

            #[inline(always)]
            unsafe fn forward<R, $($ty),*>($($arg: $ty,)* index: usize) -> R {
                let address = STATES[index].original.load(Ordering::Acquire);
                // SAFETY: `wrap` stored a function of this signature before it published the
                // wrapper, and the arguments are the caller's own.
                unsafe {
                    mem::transmute::<usize, unsafe extern "C-unwind" fn($($ty),*) -> R>(address)($($arg),*)
                }
            }

            // The index comes last, so that the arguments stay in the registers they arrived in.
            #[inline(never)]
            unsafe extern "C-unwind" fn hooked<R: Returned, $($ty: Copy),*>(
                $($arg: $ty,)* index: usize
            ) -> R {
                let block = Block { $($arg,)* };
                let mut result = None;
                // SAFETY: as for the wrapper that was called.
                let real = || unsafe { forward::<R, $($ty),*>($(block.$arg,)* index) };
                run_hook(index, (&raw const block).cast(), &mut || result.get_or_insert_with(real).bits());
                result.unwrap_or_else(real)
            }

            // SAFETY: only a table that `wrap` has rewritten leads here.
            unsafe {
                if STATES[INDEX].enabled.load(Ordering::Relaxed) {
                    hooked($($arg,)* INDEX)
                } else {
                    forward($($arg,)* INDEX)
                }
            }
        }
    )*};
}

#[inline(always)]
fn run_hook(index: usize, args: *const u8, call: &mut dyn FnMut() -> u64) {
    // SAFETY: `wrap` stored an `Around` before it published the wrapper.
    let hook =
        unsafe { mem::transmute::<usize, Around>(STATES[index].hook.load(Ordering::Acquire)) };
    hook(&FUNCTIONS[index], args, call);
}

// The signatures are the libraries' own, however long.
#[allow(clippy::too_many_arguments)]
mod arities {
    use super::*;

    wrappers! {
        wrapper0();
        wrapper1(a: A);
        wrapper2(a: A, b: B);
        wrapper3(a: A, b: B, c: C);
        wrapper4(a: A, b: B, c: C, d: D);
        wrapper5(a: A, b: B, c: C, d: D, e: E);
        wrapper6(a: A, b: B, c: C, d: D, e: E, f: F);
        wrapper7(a: A, b: B, c: C, d: D, e: E, f: F, g: G);
        wrapper8(a: A, b: B, c: C, d: D, e: E, f: F, g: G, h: H);
        wrapper9(a: A, b: B, c: C, d: D, e: E, f: F, g: G, h: H, i: I);
        wrapper10(a: A, b: B, c: C, d: D, e: E, f: F, g: G, h: H, i: I, j: J);
        wrapper11(a: A, b: B, c: C, d: D, e: E, f: F, g: G, h: H, i: I, j: J, k: K);
        wrapper13(a: A, b: B, c: C, d: D, e: E, f: F, g: G, h: H, i: I, j: J, k: K, l: L, m: M);
        wrapper14(a: A, b: B, c: C, d: D, e: E, f: F, g: G, h: H, i: I, j: J, k: K, l: L, m: M, n: N);
    }
}

pub(crate) use arities::*;
