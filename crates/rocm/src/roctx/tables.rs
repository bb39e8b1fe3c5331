//! The exports of our ROCTx libraries, and the tables that they go through once there is an
//! observer. Until then each is a direct call.

#![allow(non_snake_case, reason = "the names are ROCTx's")]

use std::ffi::{c_char, c_int, c_void};
use std::sync::atomic::Ordering::{Acquire, Relaxed};
use std::sync::atomic::{AtomicBool, AtomicPtr};

use wavescope_probe::guard;
use wavescope_rocm_api::RawTable;

use super::{TABLES, exports};
use crate::observer::{self, HandOver};
use crate::routes::{self, NoHook};

/// As rocprofiler-register writes version 1.0.0.
const VERSION: u64 = 10_000;

/// Defines each table, with its functions in the order of their slots.
macro_rules! tables {
    ($($table:ident { $($name:ident($($arg:ident: $ty:ty),*) $(-> $result:ty)?;)* })*) => {
        $(
            #[repr(C)]
            struct $table {
                size: usize,
                $($name: AtomicPtr<()>,)*
            }

            impl $table {
                fn get() -> &'static Self {
                    static TABLE: $table = $table {
                        size: size_of::<$table>(),
                        $($name: AtomicPtr::new(exports::$name as *mut ()),)*
                    };
                    &TABLE
                }
            }

            $(
                #[unsafe(export_name = concat!("wavescope_", stringify!($name)))]
                unsafe extern "C" fn $name($($arg: $ty),*) $(-> $result)? {
                    type Function = unsafe extern "C" fn($($ty),*) $(-> $result)?;
                    if !are_in_use() {
                        // SAFETY: the arguments are the program's own.
                        return unsafe { (exports::$name as Function)($($arg),*) };
                    }
                    let entry = $table::get().$name.load(Acquire);
                    // SAFETY: as above, and the entry is that function or a wrapper of it.
                    unsafe { std::mem::transmute::<*mut (), Function>(entry)($($arg),*) }
                }
            )*
        )*

        fn addresses() -> [*mut c_void; TABLES.len()] {
            [$(std::ptr::from_ref($table::get()).cast_mut().cast()),*]
        }

        #[test]
        fn the_slots_are_those_of_the_model() {
            let names = TABLES.map(|table| Vec::from_iter(table.functions().iter().map(|function| function.name)));
            assert_eq!(names, [$(vec![$(stringify!($name)),*]),*]);
        }
    };
}

tables! {
    Core {
        roctxMarkA(message: *const c_char);
        roctxRangePushA(message: *const c_char) -> c_int;
        roctxRangePop() -> c_int;
        roctxRangeStartA(message: *const c_char) -> u64;
        roctxRangeStop(id: u64);
        roctxGetThreadId(id: Option<&mut u64>) -> c_int;
    }
    Control {
        roctxProfilerPause(thread: u64) -> c_int;
        roctxProfilerResume(thread: u64) -> c_int;
    }
    Names {
        roctxNameOsThread(name: *const c_char) -> c_int;
        roctxNameHsaAgent(name: *const c_char, agent: u64) -> c_int;
        roctxNameHipDevice(name: *const c_char, index: c_int) -> c_int;
        roctxNameHipStream(name: *const c_char, stream: u64) -> c_int;
    }
}

static HAS_STARTED: AtomicBool = AtomicBool::new(false);
static IS_HANDED_OVER: AtomicBool = AtomicBool::new(false);

/// The first call starts ROCTx, as far as an observer is concerned.
#[inline(always)]
fn are_in_use() -> bool {
    if HAS_STARTED.load(Relaxed) && observer::engaged().is_none() {
        return false;
    }
    IS_HANDED_OVER.load(Relaxed) || hand_over()
}

#[cold]
fn hand_over() -> bool {
    if !HAS_STARTED.swap(true, Relaxed) {
        observer::runtime_starting();
    }
    let is_wanted = observer::engaged().is_some();
    if is_wanted && !IS_HANDED_OVER.swap(true, Relaxed) {
        let tables = addresses();
        for (kind, table) in TABLES.into_iter().zip(tables) {
            // SAFETY: the tables are static, and their entries are atomic and of these kinds.
            guard(|| unsafe { routes::wrap::<NoHook>(&RawTable::new(kind, table)) });
        }
        observer::runtime_hooked(&HandOver {
            library: c"roctx",
            version: VERSION,
            instance: 0,
            tables: &tables,
            is_from_register: false,
        });
    }
    is_wanted
}
