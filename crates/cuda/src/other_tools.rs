//! CUPTI serves one tool at a time. The program's own tool has the first claim, since the program
//! must run as it does without us: we stay away or step aside, and the trace says so.
//!
//! CUPTI does not tell its subscriber that another has asked. So our library, which is preloaded,
//! exports the functions that a tool begins with, and passes each call on after stepping aside.
//! A tool that asks CUPTI's own handle for them, as JAX's and Proton do, is noticed as it asks.

use std::arch::naked_asm;
use std::ffi::{CStr, OsStr, c_char, c_int, c_void};
use std::mem::MaybeUninit;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Once, OnceLock};

use wavescope_probe::libraries::{self, Library};
use wavescope_probe::{emit, guard, image};

use crate::calls;
use crate::cupti::FILE_PREFIX;
use crate::session::Session;
use crate::settings::{self, CUPTI_VARIABLE, INJECTION_VARIABLE};

const TOPIC: &str = "cupti-taken";
const NOT_SUPPORTED: c_int = 27;

static PROGRAM_USES_CUPTI: AtomicBool = AtomicBool::new(false);

static HAS_NAMED_OTHER_COPY: AtomicBool = AtomicBool::new(false);

/// The copy of CUPTI that we have left to the program.
static LEFT: OnceLock<&Library> = OnceLock::new();

/// Whether the program has begun to use CUPTI.
pub fn came_first() -> bool {
    PROGRAM_USES_CUPTI.load(Relaxed)
}

/// Says that another tool had CUPTI before us. `name` is the one that it gave CUPTI.
pub fn explain_taken(name: Option<String>) -> String {
    let injected = settings::get().next_injection.as_ref();
    let tool =
        name.or(injected.map(|path| format!("{} from {INJECTION_VARIABLE}", path.display())));
    let tool = tool.unwrap_or("the program's own profiler".into());
    format!(
        "CUPTI serves one tool at a time, and {tool} came first and got the data; turn that off \
         to record with Wavescope"
    )
}

/// Starts the library that the user had named for injection.
pub fn start_next_injection() {
    let Some(path) = &settings::get().next_injection else {
        return;
    };
    // The driver, too, passes over a library that it cannot use.
    // SAFETY: this is the type that the driver calls the function by.
    let start = Library::open(path).ok().and_then(|library| unsafe {
        library.function::<extern "C" fn() -> c_int>(c"InitializeInjection")
    });
    start.inspect(|start| _ = start());
}

/// A tool that came too late for [`watch_lookups`] and opened a copy of CUPTI was refused.
pub fn report_other_copies(ours: &Library) {
    if HAS_NAMED_OTHER_COPY.load(Relaxed) {
        return;
    }
    let others = libraries::find(FILE_PREFIX).into_iter();
    for other in others.filter(|other| other != ours) {
        let message = format!(
            "CUPTI serves one tool at a time, and Wavescope got the data; if a profiler in the \
             program needs {}, record with `--trace marker`",
            other.path.to_string_lossy()
        );
        emit::note(TOPIC, message);
    }
}

fn step_aside() {
    // A second thread of the tool waits here until CUPTI is free.
    static STEP_ASIDE: Once = Once::new();
    STEP_ASIDE.call_once(|| {
        PROGRAM_USES_CUPTI.store(true, Relaxed);
        if let Some(session) = Session::active().filter(|session| session.leave()) {
            LEFT.get_or_init(|| &session.cupti.library);
            wavescope_probe::markers::mark(b"CUPTI left to the program");
            emit::warning(
                TOPIC,
                "CUDA's later work and calls are missing: CUPTI serves one tool at a time, and the \
                 program started a profiler of its own (such as torch.profiler), which got the \
                 data from then on; turn that off to record the whole run",
            );
        }
    });
}

/// The driver refuses every copy of CUPTI but the first, so for another there is no use in leaving.
fn make_way_for(entry: Entry) {
    static EXPLAIN: Once = Once::new();
    let ours = Session::active().map(|session| &session.cupti.library);
    let theirs = libraries::find_at(FILE_PREFIX, entry as usize);
    match ours.or(LEFT.get().copied()).zip(theirs) {
        Some((ours, theirs)) if *ours != theirs => EXPLAIN.call_once(|| {
            HAS_NAMED_OTHER_COPY.store(true, Relaxed);
            let [ours, theirs] = [ours, &theirs].map(|copy| copy.path.to_string_lossy());
            let message = format!(
                "the program's own profiler gets no data: the driver serves one copy of CUPTI, and \
                 Wavescope had started {ours}; set {CUPTI_VARIABLE}={theirs} to let it work"
            );
            emit::warning(TOPIC, message);
        }),
        _ => step_aside(),
    }
}

/// None of the functions below takes more than four words, and each returns a status.
type Entry = unsafe extern "C" fn(usize, usize, usize, usize) -> c_int;

macro_rules! entries {
    ($($name:ident),*) => {
        const ENTRIES: &[&str] = &[$(stringify!($name)),*];
        $(
        #[unsafe(no_mangle)]
        #[unsafe(naked)]
        extern "C" fn $name() {
            naked_asm!(
                "mov r8, [rsp]",
                "lea r9, [rip + 2f]",
                "jmp {pass_on}",
                concat!("2: .asciz \"", stringify!($name), "\""),
                pass_on = sym pass_on,
            )
        }
        )*
    };
}

entries!(
    cuptiSubscribe,
    cuptiSubscribe_v2,
    cuptiActivityRegisterCallbacks,
    cuptiActivityEnable
);

/// Makes the objects that are loaded by now tell us when they look up one of CUPTI's functions.
pub fn watch_lookups(cupti: &Library) {
    let loaded = libraries::paths("");
    // This waits for the loader, which may have been relocating some of those.
    let _ = Library::open(Path::new(OsStr::from_bytes(cupti.path.to_bytes())));
    let watcher = watched_dlsym as *const () as usize;
    image::gather(|image| {
        let is_program = !image.holds(watcher) && !image.is_named(FILE_PREFIX);
        (is_program && loaded.iter().any(|path| **path == *image.path))
            // SAFETY: the object has been relocated, and the watcher ends in `dlsym`.
            .then(|| unsafe { image.redirect(c"dlsym", watcher) })
    });
}

/// It ends with a jump, since what `dlsym` finds depends on who called it.
#[unsafe(naked)]
extern "C" fn watched_dlsym() {
    naked_asm!(
        "push rsi",
        "call {notice}",
        "pop rsi",
        "mov rdi, rax",
        "jmp [rip + {dlsym}@GOTPCREL]",
        notice = sym notice_lookup,
        dlsym = sym libc::dlsym,
    )
}

/// Gives the handle in which to look for `name`.
unsafe extern "C" fn notice_lookup(handle: *mut c_void, name: *const c_char) -> *mut c_void {
    // SAFETY: `dlsym` requires a string.
    let name = unsafe { CStr::from_ptr(name) }.to_bytes();
    if !name.starts_with(b"cupti") || calls::is_untraced() {
        return handle;
    }
    // A global lookup finds our own entry, which decides when it is called.
    if handle != libc::RTLD_DEFAULT && ENTRIES.iter().any(|entry| entry.as_bytes() == name) {
        guard(step_aside);
    }
    // The driver serves only the first copy of CUPTI to have started, even after `cuptiFinalize`.
    // So a tool that has opened another, as Proton does, is given the one that we have left.
    let is_library = ![libc::RTLD_DEFAULT, libc::RTLD_NEXT].contains(&handle);
    let left = LEFT.get().filter(|_| is_library);
    left.map_or(handle, |library| library.handle())
}

unsafe extern "C" fn pass_on(
    a: usize,
    b: usize,
    c: usize,
    d: usize,
    caller: *const c_void,
    name: *const c_char,
) -> c_int {
    // SAFETY: the entries above pass their own names.
    let name = unsafe { CStr::from_ptr(name) };
    let Some(original) = guard(|| original(name, caller)).flatten() else {
        return NOT_SUPPORTED;
    };
    if !calls::is_untraced() {
        guard(|| make_way_for(original));
    }
    // SAFETY: the arguments are the program's own, in the registers where it put them.
    unsafe { original(a, b, c, d) }
}

/// What the loader would have bound the caller to without us: a global definition, or else one
/// among the libraries that were loaded with it.
fn original(name: &CStr, caller: *const c_void) -> Option<Entry> {
    // SAFETY: the name ends in NUL, and what it names is an `Entry`. `dlerror` clears a failure.
    let global = unsafe {
        let address = libc::dlsym(libc::RTLD_NEXT, name.as_ptr());
        libc::dlerror();
        std::mem::transmute::<*mut c_void, Option<Entry>>(address)
    };
    global.or_else(|| {
        let ours = file_of(pass_on as *const c_void);
        let local = file_of(caller).and_then(|file| Library::open(file).ok());
        let libraries = local.into_iter().chain(libraries::find(FILE_PREFIX));
        // SAFETY: as above.
        let mut entries =
            libraries.filter_map(|library| unsafe { library.function::<Entry>(name) });
        entries.find(|&entry| file_of(entry as *const c_void) != ours)
    })
}

/// The loaded file that holds `address`. The name lives as long as the file stays loaded.
fn file_of<'a>(address: *const c_void) -> Option<&'a Path> {
    let mut info = MaybeUninit::<libc::Dl_info>::zeroed();
    // SAFETY: the call fills `info`, for which zeroes are valid too. Its name ends in NUL.
    let name = unsafe {
        libc::dladdr(address, info.as_mut_ptr());
        CStr::from_ptr(info.assume_init().dli_fname.as_ref()?)
    };
    Some(Path::new(OsStr::from_bytes(name.to_bytes())))
}
