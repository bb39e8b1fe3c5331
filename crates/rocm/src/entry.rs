//! The functions by which ROCm's libraries find a profiler.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use wavescope_probe::image::Image;
use wavescope_probe::{Topics, emit, guard, libraries, wants};
use wavescope_rocm_api::{RawTable, Table};

use crate::observer::{self, HandOver};
use crate::routes::{self, NoHook};
use crate::{hip, hsa, rccl, roctracer, roctx};

/// Defines the exports that make a `cdylib` a ROCm tool.
///
/// `$start` is a `fn()` that subscribes. It runs once, before any hook, even when another
/// library's constructor starts the GPU before this library's own constructor has run.
#[macro_export]
macro_rules! export_entry_points {
    ($start:path) => {
        const _: () = {
            use ::std::ffi::{c_char, c_int, c_void};
            use $crate::entry;

            #[used]
            #[unsafe(link_section = ".init_array")]
            static CONSTRUCTOR: extern "C" fn() = {
                extern "C" fn construct() {
                    entry::start($start);
                    entry::look_around();
                }
                construct
            };

            /// Makes HSA call `OnLoad` even if the program has replaced `HSA_TOOLS_LIB`.
            #[unsafe(no_mangle)]
            static HSA_AMD_TOOL_PRIORITY: u32 = 0;

            #[unsafe(no_mangle)]
            unsafe extern "C" fn OnLoad(
                table: *mut c_void,
                _: u64,
                _: u64,
                _: *const c_void,
            ) -> bool {
                entry::start($start);
                // SAFETY: HSA passes its root table.
                unsafe { entry::on_load(table) }
            }

            #[unsafe(no_mangle)]
            extern "C" fn OnUnload() {
                entry::on_unload();
            }

            #[unsafe(no_mangle)]
            #[unsafe(naked)]
            extern "C" fn rocprofiler_set_api_table() {
        ::std::arch::naked_asm!("jmp {}", sym hand_off)
            }

            /// The same, for our `librocprofiler-sdk.so.1`.
            #[unsafe(no_mangle)]
            #[unsafe(naked)]
            extern "C" fn wavescope_rocprofiler_set_api_table() {
        ::std::arch::naked_asm!("jmp {}", sym hand_off)
            }

            unsafe extern "C" fn hand_off(
                name: *const c_char,
                version: u64,
                instance: u64,
                tables: *const *mut c_void,
                count: u64,
            ) -> c_int {
                entry::start($start);
                // SAFETY: the register library passes a name, and that many of its tables.
                unsafe { entry::set_api_table(name, version, instance, tables, count) }
            }

            /// The start-up code of every shared object calls this, if it exists, just before
            /// that object's constructors. It is the one notice of a `dlopen` that needs neither
            /// interposing nor an audit library.
            #[unsafe(no_mangle)]
            #[unsafe(naked)]
            extern "C" fn __gmon_start__() {
                extern "C" fn called_from(address: usize) {
                    entry::library_starting($start, address);
                }
        ::std::arch::naked_asm!("mov rdi, [rsp]", "jmp {}", sym called_from)
            }
        };
    };
}

/// Runs `subscribe` the first time.
pub fn start(subscribe: fn()) {
    static ENTERED: AtomicBool = AtomicBool::new(false);
    // The first caller holds the loader's lock, so a second one that comes before it is done can
    // only be `subscribe` itself, loading a library. That one must not wait.
    if !ENTERED.swap(true, Relaxed) {
        guard(subscribe);
    }
}

/// Prepares the libraries that are already loaded.
pub fn look_around() {
    guard(|| {
        roctx::foreign::attach_all();
        roctracer::attach(None);
    });
}

/// The library that holds `address` is about to run its constructors.
pub fn library_starting(subscribe: fn(), address: usize) {
    // A library that does not need libc can start before libc has set up the environment.
    // SAFETY: this reads the pointer alone, which the loader's lock keeps steady at start-up.
    if !unsafe { libc::environ }.is_null() {
        start(subscribe);
        guard(|| {
            roctx::foreign::attach_at(address);
            roctracer::attach(Some(address));
            rccl::check(address);
            hip::registration::attach(Some(address));
            if wants(Topics::ALL) && libraries::find_at(REGISTER_LIBRARY, address).is_some() {
                ask_for_tables();
            }
        });
    }
}

pub(crate) const REGISTER_LIBRARY: &str = "librocprofiler-register";

/// Whether a library was built to hand its tables to rocprofiler-register.
pub(crate) fn hands_over(library: &Image<'_>) -> bool {
    library.imports(c"rocprofiler_register_library_api_table")
}

/// Tells rocprofiler-register that there is a tool, so that it calls `rocprofiler_set_api_table`.
///
/// The launcher cannot set this variable, since it aborts any process that inherits it without our
/// library: a script may replace `LD_PRELOAD`. Nor can it name our library in
/// `ROCPROFILER_REGISTER_LIBRARY`, which aborts a process that loads a recent SDK of AMD's.
fn ask_for_tables() {
    // SAFETY: both texts end in NUL. Another thread could be reading the environment, as it could
    // when AMD's own SDK sets this variable.
    unsafe {
        libc::setenv(
            c"ROCPROFILER_REGISTER_FORCE_LOAD".as_ptr(),
            c"1".as_ptr(),
            0,
        )
    };
}

/// HSA's `OnLoad`.
///
/// # Safety
/// `table` is null or HSA's root table.
pub unsafe fn on_load(table: *mut c_void) -> bool {
    // After a hand-off, this is a second notice of the same start.
    if !table.is_null() && !hsa::is_attached() {
        observer::runtime_starting();
        // SAFETY: as the caller promises.
        crate::hook(|| unsafe { hsa::attach(table, "OnLoad") });
        observer::runtime_hooked(&HandOver {
            library: c"hsa",
            version: 0,
            instance: 0,
            tables: &[table],
            is_from_register: false,
        });
    }
    true
}

/// HSA's `OnUnload`.
pub fn on_unload() {
    crate::hook(hsa::shutting_down);
}

static IS_HANDED_TABLES: AtomicBool = AtomicBool::new(false);

/// Whether rocprofiler-register has found us.
pub(crate) fn has_been_handed_tables() -> bool {
    IS_HANDED_TABLES.load(Relaxed)
}

/// The hand-off from rocprofiler-register. Any answer but 0 would end the program.
///
/// # Safety
/// `name` is null or ends in NUL. `tables` is null or points at `count` tables of that library.
pub unsafe fn set_api_table(
    name: *const c_char,
    version: u64,
    instance: u64,
    tables: *const *mut c_void,
    count: u64,
) -> c_int {
    if name.is_null() || tables.is_null() || count == 0 {
        return 0;
    }
    // SAFETY: as the caller promises.
    let (name, tables) = unsafe {
        (
            CStr::from_ptr(name),
            std::slice::from_raw_parts(tables, count as usize),
        )
    };
    IS_HANDED_TABLES.store(true, Relaxed);
    observer::runtime_starting();
    // SAFETY: each library's tables come in this order, and live as long as it does.
    crate::hook(|| unsafe {
        let open = |kind, index: usize| {
            RawTable::new(kind, tables.get(index).copied().unwrap_or_default())
        };
        match name.to_bytes() {
            b"hsa" => hsa::attach(tables[0], HAND_OFF),
            b"hip" => hip::table::attach(&open(Table::HipRuntime, 0)),
            b"hip_compiler" => hip::table::attach(&open(Table::HipCompiler, 0)),
            b"rccl" => rccl::attach(&open(Table::Rccl, 0)),
            b"rocdecode" => routes::wrap::<NoHook>(&open(Table::RocDecode, 0)),
            b"rocjpeg" => routes::wrap::<NoHook>(&open(Table::RocJpeg, 0)),
            b"roctx" => {
                for (index, kind) in roctx::TABLES.into_iter().enumerate() {
                    roctx::foreign::attach_table(&open(kind, index));
                }
            }
            _ => {}
        }
    });
    observer::runtime_hooked(&HandOver {
        library: name,
        version,
        instance,
        tables,
        is_from_register: true,
    });
    0
}

/// The name of that way in, for [`Runtime`](wavescope_trace::Runtime) records.
pub const HAND_OFF: &str = "rocprofiler-register";

/// Declares the calls that a table has and we do not know, if `topics` would have had them.
pub(crate) fn declare_unknown(library: &str, count: usize, topics: Topics) {
    if count > 0 && wants(topics) {
        let message = format!(
            "this {library} runtime has {count} functions that are newer than Wavescope, and their \
             calls are not recorded; kernels and copies still are. A newer Wavescope may know them"
        );
        emit::warning("unknown-functions", message);
    }
}
