//! The devices, as the CUDA driver describes them.

use std::ffi::{CStr, c_char, c_int};
use std::fmt::Write;
use std::path::Path;
use std::ptr;

use wavescope_probe::libraries::Library;
use wavescope_trace::{Device, DeviceId, Text};

use crate::library::functions;

/// The driver's library.
pub const LIBRARY: &str = "libcuda.so.1";

const NO_DEVICE: i32 = 100;

const WARP_SIZE: c_int = 10;
const MEMORY_CLOCK_KHZ: c_int = 36;
const MEMORY_BITS: c_int = 37;
const CLOCK_KHZ: c_int = 13;
const MULTIPROCESSORS: c_int = 16;
const THREADS_PER_MULTIPROCESSOR: c_int = 39;
const CAPABILITY_MAJOR: c_int = 75;
const CAPABILITY_MINOR: c_int = 76;

functions! {
    struct Functions {
        init = c"cuInit"(u32);
        version = c"cuDriverGetVersion"(&mut c_int);
        error_name = c"cuGetErrorName"(i32, &mut *const c_char);
        count = c"cuDeviceGetCount"(&mut c_int);
        device = c"cuDeviceGet"(&mut c_int, c_int);
        name = c"cuDeviceGetName"(*mut u8, c_int, c_int);
        pci_address = c"cuDeviceGetPCIBusId"(*mut u8, c_int, c_int);
        uuid = c"cuDeviceGetUuid_v2"(&mut [u8; 16], c_int);
        memory = c"cuDeviceTotalMem_v2"(&mut u64, c_int);
        attribute = c"cuDeviceGetAttribute"(&mut c_int, c_int, c_int);
    }
}

/// A further table of the driver's functions, if it has them all.
pub(crate) fn load<T>(table: fn(&Library) -> Result<T, String>) -> Option<T> {
    table(&Library::open(Path::new(LIBRARY)).ok()?).ok()
}

/// The CUDA driver's library.
pub struct Driver {
    library: Library,
    functions: Functions,
}

impl Driver {
    /// Opens the library, or says why it cannot be used.
    pub fn open() -> Result<Self, String> {
        let library = Library::open(Path::new(LIBRARY))?;
        let functions = Functions::load(&library)?;
        Ok(Self { library, functions })
    }

    /// Its file.
    pub fn path(&self) -> &CStr {
        &self.library.path
    }

    /// The newest CUDA that it runs, as major and minor version.
    pub fn cuda_version(&self) -> (u32, u32) {
        let mut version = 0;
        // SAFETY: the call only writes the number.
        unsafe { (self.functions.version)(&mut version) };
        (version as u32 / 1000, version as u32 % 1000 / 10)
    }

    /// Starts CUDA, or gives the name of the error. To find no device is no error.
    pub fn start(&self) -> Result<(), String> {
        // SAFETY: the call takes no pointer.
        let status = unsafe { (self.functions.init)(0) };
        if [0, NO_DEVICE].contains(&status) {
            return Ok(());
        }
        let mut name = ptr::null();
        // SAFETY: the call gives a string that lives as long as the library, or null.
        let name = unsafe {
            (self.functions.error_name)(status, &mut name);
            name.as_ref().map(|name| CStr::from_ptr(name))
        };
        Err(name.map_or(format!("error {status}"), |name| {
            name.to_string_lossy().into()
        }))
    }

    /// The devices that this process sees, once CUDA has started. Ids are CUDA's own numbers.
    pub fn devices(&self) -> Vec<Device> {
        let mut count = 0;
        // SAFETY: the call only writes the number.
        unsafe { (self.functions.count)(&mut count) };
        (0..count).map(|index| self.describe(index)).collect()
    }

    pub(crate) fn describe(&self, index: c_int) -> Device {
        let functions = &self.functions;
        let (mut device, mut uuid, mut memory_bytes) = (0, [0; 16], 0);
        // SAFETY: each call only writes through its reference.
        unsafe {
            (functions.device)(&mut device, index);
            (functions.uuid)(&mut uuid, device);
            (functions.memory)(&mut memory_bytes, device);
        }
        let number = |attribute| {
            let mut value = 0;
            // SAFETY: as above.
            unsafe { (functions.attribute)(&mut value, attribute, device) };
            value as u32
        };
        let text = |get: unsafe extern "C" fn(*mut u8, c_int, c_int) -> i32| {
            let mut bytes = [0; 256];
            // SAFETY: the call is told the buffer's length.
            unsafe { get(bytes.as_mut_ptr(), bytes.len() as c_int - 1, device) };
            let text = CStr::from_bytes_until_nul(&bytes).unwrap_or_default();
            text.to_string_lossy().into_owned()
        };
        let (major, minor) = (number(CAPABILITY_MAJOR), number(CAPABILITY_MINOR));
        Device {
            id: DeviceId(index as u32),
            index: Some(index as u32),
            vendor: "NVIDIA".into(),
            name: text(functions.name).into(),
            architecture: format!("sm_{major}{minor}").into(),
            pci_address: text(functions.pci_address).to_lowercase().into(),
            uuid: uuid_text(uuid),
            is_virtual: false,
            compute_units: number(MULTIPROCESSORS),
            wave_size: number(WARP_SIZE),
            waves_per_unit: number(THREADS_PER_MULTIPROCESSOR) / number(WARP_SIZE).max(1),
            clock_mhz: number(CLOCK_KHZ) / 1000,
            memory_bytes,
            memory_bytes_per_second: u64::from(number(MEMORY_CLOCK_KHZ))
                * 2000
                * u64::from(number(MEMORY_BITS) / 8),
        }
    }
}

/// As `nvidia-smi` prints it.
fn uuid_text(uuid: [u8; 16]) -> Text {
    if uuid == [0; 16] {
        return Text::default();
    }
    let mut text = String::from("GPU");
    for (index, byte) in uuid.iter().enumerate() {
        let starts_group = [0, 4, 6, 8, 10].contains(&index);
        let _ = write!(text, "{}{byte:02x}", if starts_group { "-" } else { "" });
    }
    text.into()
}
