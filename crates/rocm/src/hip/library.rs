//! Our own questions to HIP.
//!
//! They are asked within a traced call, or [unseen](super::call::unseen), so they are not traced
//! themselves. Before HIP 7 every call overwrites the thread's last error; so each is asked either
//! just before the program's call does that anyway, or when there is no error to overwrite.

use std::ffi::{CStr, c_char, c_int};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicI32, Ordering::Relaxed};

use wavescope_probe::libraries::{self, Library};
use wavescope_rocm_api as api;
use wavescope_trace::DeviceId;

use crate::devices;
use crate::work::streams::StreamHandle;

struct Hip {
    version: extern "C" fn(&mut c_int) -> c_int,
    device_count: extern "C" fn(&mut c_int) -> c_int,
    current_device: extern "C" fn(&mut c_int) -> c_int,
    pci_address: unsafe extern "C" fn(*mut c_char, c_int, c_int) -> c_int,
    peek_at_last_error: extern "C" fn() -> c_int,
    is_capturing: extern "C" fn(u64, &mut c_int) -> c_int,
}

/// Where there is a table, this goes past it, and so past any other tool that has wrapped it.
///
/// # Safety
/// `F` is the function's pointer type.
unsafe fn function<F: Copy>(library: &Library, name: &CStr) -> Option<F> {
    let original = api::find(name.to_str().ok()?).and_then(api::original);
    // SAFETY: as the caller promises.
    unsafe {
        original
            .map(|address| std::mem::transmute_copy(&address))
            .or_else(|| library.function(name))
    }
}

fn hip() -> Option<&'static Hip> {
    static HIP: OnceLock<Option<Hip>> = OnceLock::new();
    let find = || {
        let library = libraries::find(super::LIBRARY).into_iter().next()?;
        // SAFETY: these are the functions' signatures. HIP checks the handles that it is given.
        unsafe {
            Some(Hip {
                device_count: function(&library, c"hipGetDeviceCount")?,
                current_device: function(&library, c"hipGetDevice")?,
                pci_address: function(&library, c"hipDeviceGetPCIBusId")?,
                peek_at_last_error: function(&library, c"hipPeekAtLastError")?,
                is_capturing: function(&library, c"hipStreamIsCapturing")?,
                version: function(&library, c"hipRuntimeGetVersion")?,
            })
        }
    };
    // The search takes the loader's lock, so no thread may wait here for another that searches.
    HIP.get()
        .unwrap_or_else(|| {
            let found = find();
            HIP.get_or_init(|| found)
        })
        .as_ref()
}

/// Learns the numbers that HIP gives the devices, the first time.
#[inline]
pub fn number_devices() {
    static IS_DONE: AtomicBool = AtomicBool::new(false);
    if !IS_DONE.load(Relaxed) {
        if let Some(addresses) = pci_addresses() {
            devices::renumber(&addresses);
        }
        IS_DONE.store(true, Relaxed);
    }
}

#[cold]
fn pci_addresses() -> Option<Vec<String>> {
    let (hip, mut count) = (hip()?, 0);
    (hip.device_count)(&mut count);
    let address = |index| {
        let mut text = [0u8; 32];
        // SAFETY: HIP writes no more than the length that it is given.
        unsafe { (hip.pci_address)(text.as_mut_ptr().cast(), text.len() as c_int - 1, index) };
        CStr::from_bytes_until_nul(&text)
            .unwrap_or_default()
            .to_string_lossy()
            .into_owned()
    };
    Some((0..count).map(address).collect())
}

/// The device that this thread has chosen.
pub fn current_device() -> Option<DeviceId> {
    let mut index = -1;
    (hip()?.current_device)(&mut index);
    devices::of_index(index.try_into().ok()?)
}

/// Whether a call that succeeds leaves an earlier error in place.
pub fn errors_are_sticky() -> bool {
    static VERSION: AtomicI32 = AtomicI32::new(0);
    let mut version = VERSION.load(Relaxed);
    if let Some(hip) = hip().filter(|_| version == 0) {
        (hip.version)(&mut version);
        VERSION.store(version, Relaxed);
    }
    version >= 70_000_000
}

/// The thread's last error, which this leaves as it is.
pub fn last_error() -> i32 {
    hip().map_or(0, |hip| (hip.peek_at_last_error)())
}

/// Whether work for this stream goes into a graph. The default stream's never does.
pub fn is_capturing(stream: StreamHandle) -> bool {
    let mut status = 0;
    !stream.is_default()
        && hip().is_some_and(|hip| (hip.is_capturing)(stream.0, &mut status) == 0)
        && status != 0
}
