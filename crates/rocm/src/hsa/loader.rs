//! What HSA's loader knows of an executable: its code objects and their kernels.

use std::ffi::c_void;

use wavescope_trace::Text;

use super::runtime::{Agent, Status, Visit, VisitIn, ask, gather, gather_in, list, real};
use crate::observer::{KernelDetails, Placement, Storage};

pub struct LoadedObject {
    pub agent: Agent,
    pub uri: Text,
    pub address: u64,
    pub bytes: u64,
    pub placement: Placement,
    /// In order of address.
    pub kernels: Vec<LoadedKernel>,
}

pub struct LoadedKernel {
    pub name: Text,
    /// The address of its descriptor, by which packets name it.
    pub address: u64,
    pub descriptor: Option<[u8; 64]>,
    pub argument_bytes: Option<u32>,
    argument_alignment: u32,
    pub shared_bytes: u32,
    pub scratch_bytes: u32,
}

impl LoadedKernel {
    pub fn details(&self) -> KernelDetails {
        /// The descriptor's word that leads to the code.
        const ENTRY: usize = 2;
        KernelDetails {
            argument_alignment: self.argument_alignment,
            entry_offset: self
                .descriptor
                .map_or(0, |bytes| i64::from_le_bytes(bytes.as_chunks().0[ENTRY])),
        }
    }
}

/// Version 1.03 of the loader extension's table. An older runtime leaves the end of it empty.
#[derive(Default)]
#[repr(C)]
struct Extension {
    host_address: Option<unsafe extern "C" fn(u64, *mut c_void) -> Status>,
    unused: [usize; 2],
    iterate_objects: Option<unsafe extern "C" fn(u64, VisitIn, *mut c_void) -> Status>,
    object_info: Option<unsafe extern "C" fn(u64, u32, *mut c_void) -> Status>,
    create_reader: usize,
    iterate_executables: Option<unsafe extern "C" fn(Visit, *mut c_void) -> Status>,
}

/// The handles of all executables.
pub fn executables() -> Vec<u64> {
    let iterate = Extension::get().and_then(|extension| extension.iterate_executables);
    iterate.map_or(Vec::new(), |iterate| {
        // SAFETY: the callback and its data belong together.
        list(|data| unsafe { iterate(gather, data) })
    })
}

/// Describes a frozen executable; `None` if the runtime has no loader extension.
pub fn describe(executable: u64) -> Option<Vec<LoadedObject>> {
    let extension = Extension::get()?;
    let iterate = extension.iterate_objects?;
    // SAFETY: the executable exists, and the callback and its data belong together.
    let (handles, symbols) = unsafe {
        let symbols =
            list(|data| real::hsa_executable_iterate_symbols(executable, gather_in, data));
        (list(|data| iterate(executable, gather_in, data)), symbols)
    };
    let mut kernels: Vec<_> = symbols.into_iter().filter_map(kernel).collect();
    kernels.sort_unstable_by_key(|kernel| kernel.address);

    let mut objects: Vec<_> = handles
        .into_iter()
        .filter_map(|handle| extension.object(handle))
        .collect();
    for object in &mut objects {
        let [start, end] = [object.address, object.address + object.bytes]
            .map(|bound| kernels.partition_point(|kernel| kernel.address < bound));
        object.kernels = kernels.drain(start..end).collect();
        extension.read_descriptors(object);
    }
    Some(objects)
}

impl Extension {
    fn get() -> Option<Self> {
        const LOADER: u16 = 0x201;
        // SAFETY: HSA writes no more than the size that it is given.
        ask(Self::default(), |table| unsafe {
            real::hsa_system_get_major_extension_table(LOADER, 1, size_of::<Self>(), table)
        })
    }

    fn object(&self, handle: u64) -> Option<LoadedObject> {
        const AGENT: u32 = 3;
        const STORAGE: u32 = 4;
        const MEMORY_BASE: u32 = 5;
        const MEMORY_SIZE: u32 = 6;
        const FILE: u32 = 7;
        const DELTA: u32 = 8;
        const BASE: u32 = 9;
        const SIZE: u32 = 10;
        const URI_LENGTH: u32 = 11;
        const URI: u32 = 12;
        let info = self.object_info?;
        // SAFETY: each of the attributes is read with room for it.
        let get = |attribute, value| unsafe { info(handle, attribute, value) };
        let number = |attribute| ask(0u64, |value| get(attribute, value));
        let or_zero = |attribute| number(attribute).unwrap_or(0);
        let agent = Agent(or_zero(AGENT));
        let storage = match or_zero(STORAGE) {
            1 => Storage::File {
                descriptor: or_zero(FILE) as i32,
            },
            2 => Storage::Memory {
                address: or_zero(MEMORY_BASE),
                bytes: or_zero(MEMORY_SIZE),
            },
            _ => Storage::Unknown,
        };
        Some(LoadedObject {
            agent,
            placement: Placement {
                hsa_agent: agent.0,
                node: agent.node(),
                delta: or_zero(DELTA) as i64,
                storage,
            },
            uri: text(or_zero(URI_LENGTH), |value| get(URI, value))[..].into(),
            address: number(BASE)?,
            bytes: number(SIZE)?,
            kernels: Vec::new(),
        })
    }

    /// The device's copy of the code may be out of the host's reach, so this reads the loader's.
    /// Finding that is a search through all executables, so it is done once for the object.
    fn read_descriptors(&self, object: &mut LoadedObject) -> Option<()> {
        let (query, first) = (self.host_address?, object.kernels.first()?.address);
        // SAFETY: there is room for an address.
        let host = ask(0u64, |value| unsafe { query(first, value) })?;
        let end = object.address + object.bytes;
        for kernel in object
            .kernels
            .iter_mut()
            .filter(|kernel| kernel.address + 64 <= end)
        {
            // SAFETY: an object is one segment, whose host copy lives until it is destroyed.
            kernel.descriptor = unsafe { crate::args::pointee(host + (kernel.address - first)) };
        }
        Some(())
    }
}

/// `None` for a variable or a function.
fn kernel(symbol: u64) -> Option<LoadedKernel> {
    const KIND: u32 = 0;
    const NAME_LENGTH: u32 = 1;
    const NAME: u32 = 2;
    const ARGUMENT_BYTES: u32 = 11;
    const ARGUMENT_ALIGNMENT: u32 = 12;
    const SHARED_BYTES: u32 = 13;
    const SCRATCH_BYTES: u32 = 14;
    const DESCRIPTOR_ADDRESS: u32 = 22;
    const KIND_KERNEL: u64 = 1;
    // SAFETY: each of the attributes is read with room for it.
    let get = |attribute, value| unsafe {
        real::hsa_executable_symbol_get_info(symbol, attribute, value)
    };
    let number = |attribute| ask(0u64, |value| get(attribute, value));
    number(KIND).filter(|&kind| kind == KIND_KERNEL)?;
    let name = text(number(NAME_LENGTH)?, |value| get(NAME, value));
    Some(LoadedKernel {
        name: name.strip_suffix(b".kd").unwrap_or(&name).into(),
        address: number(DESCRIPTOR_ADDRESS)?,
        descriptor: None,
        argument_bytes: number(ARGUMENT_BYTES).map(|bytes| bytes as u32),
        argument_alignment: number(ARGUMENT_ALIGNMENT).unwrap_or(0) as u32,
        shared_bytes: number(SHARED_BYTES)? as u32,
        scratch_bytes: number(SCRATCH_BYTES)? as u32,
    })
}

/// A text of known length. Versions differ on whether they add a NUL, and whether they count it.
fn text(length: u64, get: impl FnOnce(*mut c_void) -> Status) -> Vec<u8> {
    let mut bytes = vec![0u8; length as usize + 1];
    get(bytes.as_mut_ptr().cast());
    bytes.truncate(
        bytes
            .iter()
            .position(|&byte| byte == 0)
            .unwrap_or(length as usize),
    );
    bytes
}
