//! How much local memory each kernel uses. CUPTI's records have a field for it, which holds zero
//! whatever the kernel, so the driver is asked at each kernel's first launch.

use std::ffi::c_int;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{LazyLock, Mutex};

use foldhash::{HashMap, HashSet};
use wavescope_probe::lock;

use crate::call_data::Kernel;
use crate::library::functions;
use crate::{calls, driver};

const LOCAL_BYTES: c_int = 3;
const REGISTERS: c_int = 4;

functions! {
    struct Functions {
        of_function = c"cuFuncGetAttribute"(&mut c_int, c_int, usize);
        of_kernel = c"cuKernelGetAttribute"(&mut c_int, c_int, usize, c_int);
        device = c"cuCtxGetDevice"(&mut c_int);
    }
}

static FUNCTIONS: LazyLock<Option<Functions>> = LazyLock::new(|| driver::load(Functions::load));

/// The kernels that have been asked about, by their identities.
static ASKED: LazyLock<Mutex<HashSet<[usize; 2]>>> = LazyLock::new(Mutex::default);

/// Digests of some of those, which spare a launch the lock.
static RECENT: [AtomicUsize; 1 << SLOT_BITS] = [const { AtomicUsize::new(0) }; _];
const SLOT_BITS: u32 = 12;

/// The registers and the local bytes of the kernels of each name. Compilers at run time make
/// several of one name.
type Variants = HashMap<Vec<u8>, Vec<[u32; 2]>>;

static KERNELS: LazyLock<Mutex<Variants>> = LazyLock::new(Mutex::default);

#[inline]
pub fn note_launch(kernel: &Kernel) {
    const MIXER: usize = 0x9e37_79b9_7f4a_7c15;
    let Some(identity @ [handle, name]) = kernel.identity() else {
        return;
    };
    let digest = (handle.wrapping_mul(MIXER) ^ name).wrapping_mul(MIXER);
    let slot = &RECENT[digest >> (usize::BITS - SLOT_BITS)];
    if slot.load(Relaxed) != digest {
        learn(kernel, identity);
        slot.store(digest, Relaxed);
    }
}

#[cold]
fn learn(kernel: &Kernel, identity @ [handle, _]: [usize; 2]) {
    let is_new = lock(&ASKED).insert(identity);
    if is_new && let Some(variant) = calls::untraced(|| ask(handle)) {
        let mut kernels = lock(&KERNELS);
        let variants = kernels.entry(kernel.name().into()).or_default();
        variants.retain(|known| known[0] != variant[0]);
        variants.push(variant);
    }
}

/// A new CUPTI may keep the names elsewhere.
pub fn forget_handles() {
    lock(&ASKED).clear();
}

/// The handle is a function of one context, or a kernel of any.
fn ask(handle: usize) -> Option<[u32; 2]> {
    let functions = FUNCTIONS.as_ref()?;
    let attribute = |attribute| {
        let (mut value, mut device) = (0, 0);
        // SAFETY: the program is about to launch this handle, and the calls only write the numbers.
        let is_known = unsafe {
            (functions.of_function)(&mut value, attribute, handle) == 0
                || (functions.device)(&mut device) == 0
                    && (functions.of_kernel)(&mut value, attribute, handle, device) == 0
        };
        is_known.then_some(value as u32)
    };
    Some([attribute(REGISTERS)?, attribute(LOCAL_BYTES)?])
}

/// The local bytes for each thread of a kernel that has been launched. A record's `registers` may
/// be rounded up.
pub fn bytes(name: &[u8], registers: u32) -> Option<u32> {
    let kernels = lock(&KERNELS);
    let variants = kernels.get(name)?.iter();
    let nearest = variants.min_by_key(|variant| variant[0].abs_diff(registers));
    nearest.map(|variant| variant[1])
}
