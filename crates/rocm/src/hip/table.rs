//! The way in through the dispatch table that rocprofiler-register hands over.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use wavescope_probe::{Topics, libraries};
use wavescope_rocm_api::{ApiFunction, Hook, RawTable, Table};

use super::call;
use crate::args::Args;
use crate::{entry, functions, routes};

/// Set once the table is hooked. A callback that was registered earlier then stays silent.
static IS_HOOKED: AtomicBool = AtomicBool::new(false);

#[inline]
pub fn is_hooked() -> bool {
    IS_HOOKED.load(Relaxed)
}

/// # Safety
/// The table's entries are HIP's functions.
pub unsafe fn attach(table: &RawTable) {
    // SAFETY: as the caller promises.
    unsafe { routes::wrap::<TableHook>(table) };
    if table.table() == Table::HipRuntime && !IS_HOOKED.swap(true, Relaxed) {
        super::ATTACHED.call_once(|| ());
        super::announce(libraries::find(super::LIBRARY).first(), entry::HAND_OFF);
        entry::declare_unknown("HIP", table.unknown_entries(), Topics::HIP | Topics::API);
    }
}

struct TableHook;

/// Leaves the call also when an exception unwinds through it.
struct Entered(Option<i32>);

impl Drop for Entered {
    #[inline]
    fn drop(&mut self) {
        call::leave(self.0);
    }
}

impl Hook for TableHook {
    fn around(function: &'static ApiFunction, args: *const u8, call: &mut dyn FnMut() -> u64) {
        // SAFETY: the wrapper passes this function's argument block, which outlives the call.
        if !call::is_inside() && call::enter(function, Some(unsafe { Args::from_wrapper(args) })) {
            let mut entered = Entered(None);
            entered.0 = functions::status(function, call());
        }
    }
}
