//! HIP's calls, by whichever way this HIP reports them.
//!
//! | HIP | way in |
//! |---|---|
//! | with rocprofiler-register | [`table`] |
//! | 5.5 and later without it | `tracer` |
//! | up to 5.3 | `legacy` |

mod call;
pub mod chain;
mod describe;
mod legacy;
mod library;
mod observed;
mod plan;
pub mod registration;
pub mod table;
mod tracer;

use std::ffi::CStr;
use std::sync::Once;

use wavescope_probe::libraries::{self, Library};
use wavescope_probe::{Topics, emit, image, wants};
use wavescope_rocm_api::ApiFunction;
use wavescope_trace::{DeviceId, Runtime};

pub use call::is_inside;
pub use plan::{is_followed, role};
pub use tracer::choose_ways;

use crate::{devices, entry, functions};

pub const LIBRARY: &str = "libamdhip64";

/// Whatever the way in, this runs once.
static ATTACHED: Once = Once::new();

/// Hooks a loaded HIP that hands over no table.
///
/// HIP starts HSA before it looks for a callback, so doing this while HSA starts catches its very
/// first call. No HIP function but `hipApiName` and the registrations may be called here: HIP is
/// in the middle of its own start-up.
pub fn attach_callbacks() {
    let Some(library) = libraries::find(LIBRARY).into_iter().next() else {
        return;
    };
    if ATTACHED.is_completed() || will_hand_over() {
        return;
    }
    // This may make HIP hand over its table after all, and so has to come first.
    let ids = Ids::of(&library);
    ATTACHED.call_once(|| {
        let way_in = if tracer::attach(&library, &ids) {
            "tracer callback"
        } else if legacy::attach(&library, &ids) {
            "API callbacks"
        } else {
            let message = format!(
                "{} offers no way in that this Wavescope knows, so HIP's calls, streams and graphs \
                 are missing; kernels and copies are recorded from HSA. A newer Wavescope may know it",
                library.path.to_string_lossy()
            );
            return emit::warning("hip-not-hooked", message);
        };
        announce(Some(&library), way_in);
        if wants(Topics::API | Topics::HIP) {
            emit::note("hip-callbacks", "this HIP has no dispatch table, so its calls have no status, and a few are not reported");
        }
        entry::declare_unknown("HIP", ids.unknown, Topics::HIP);
    });
}

/// Whether a HIP up to 5.3 is loaded.
pub fn is_legacy() -> bool {
    libraries::find(LIBRARY).first().is_some_and(|library| {
        // SAFETY: the function is never called.
        unsafe { library.function::<extern "C" fn()>(c"hipRegisterTracerCallback") }.is_none()
    })
}

/// Whether HIP's table is still to come. HIP offers it once, at its first call, and `hipApiName`
/// counts as one. rocprofiler-register would refuse it now, being busy with HSA's.
fn will_hand_over() -> bool {
    let answers = image::gather(|image| image.is_named(LIBRARY).then(|| entry::hands_over(image)));
    entry::has_been_handed_tables() && answers.first() == Some(&true)
}

fn announce(library: Option<&Library>, way_in: &str) {
    let path = library
        .map(|library| library.path.as_bytes().into())
        .unwrap_or_default();
    emit::definition(Runtime {
        name: "hip".into(),
        path,
        way_in: way_in.into(),
    });
    if !call::queues_on_calling_thread() {
        let message = "AMD_DIRECT_DISPATCH=0 makes HIP queue work from threads of its own, so kernels and \
                       copies are not linked to their calls and streams; unset it to have them linked";
        emit::warning("indirect-dispatch", message);
    }
    functions::note_hip();
}

/// The ids by which HIP's callbacks name its functions. They differ between versions.
#[derive(Default)]
struct Ids {
    /// By id, up to the highest that has a name.
    functions: Vec<Option<&'static ApiFunction>>,
    /// How many have names that we do not know.
    unknown: usize,
}

impl Ids {
    /// No id is looked for beyond this.
    const MOST: usize = 1024;

    fn of(library: &Library) -> Self {
        let mut ids = Self::default();
        // SAFETY: this is the function's signature.
        let Some(name_of) = (unsafe {
            library.function::<extern "C" fn(u32) -> *const std::ffi::c_char>(c"hipApiName")
        }) else {
            return ids;
        };
        for id in 0..Self::MOST as u32 {
            // SAFETY: the function answers any id with a static string.
            let name = unsafe { CStr::from_ptr(name_of(id)) }.to_string_lossy();
            if name != "unknown" {
                let function = wavescope_rocm_api::find_traced(&name);
                ids.unknown += usize::from(function.is_none());
                ids.functions.resize(id as usize, None);
                ids.functions.push(function);
            }
        }
        ids
    }
}

/// The device that the program calls `index`.
pub fn device(index: u32) -> Option<DeviceId> {
    ask(library::number_devices);
    devices::of_index(index)
}

/// The device that this thread has chosen.
pub fn current_device() -> Option<DeviceId> {
    ask(library::number_devices);
    ask(library::current_device)?
}

/// Puts a question to HIP from outside any call of the program's, unless that would start HIP or
/// overwrite an error that the program has yet to see.
fn ask<T>(question: impl FnOnce() -> T) -> Option<T> {
    functions::hip_is_present()
        .then(|| call::unseen(|| (library::last_error() == 0).then(question)))?
}
