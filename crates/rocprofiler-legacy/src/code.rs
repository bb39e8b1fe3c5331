//! The code that is loaded: its kernels' names, and the events for its coming and going.

use std::collections::BTreeMap;
use std::ffi::{CStr, CString};
use std::sync::Mutex;

use wavescope_probe::lock;
use wavescope_probe::trace::{CodeObjectId, SymbolId};
use wavescope_rocm::observer::{CodeObject, Placement, Storage};

use crate::events::{self, Event, Loaded, Symbol};
use crate::hsa;
use crate::tool::{self, ToolData};

#[derive(Clone, Copy)]
pub struct Kernel {
    /// As HSA has it, with `.kd`.
    pub symbol: &'static CStr,
    /// As HIP has it, without.
    pub name: &'static CStr,
    address: u64,
    /// Its descriptor, where the host can read it.
    pub descriptor: ToolData,
}

struct Object {
    uri: CString,
    address: u64,
    bytes: u64,
    placement: Placement,
    kernels: Vec<(SymbolId, Kernel)>,
}

static OBJECTS: Mutex<BTreeMap<CodeObjectId, Object>> = Mutex::new(BTreeMap::new());
static KERNELS: Mutex<BTreeMap<SymbolId, Kernel>> = Mutex::new(BTreeMap::new());

pub fn kernel(symbol: Option<SymbolId>) -> Option<Kernel> {
    lock(&KERNELS).get(&symbol?).copied()
}

pub fn loaded(loaded: CodeObject<'_>) {
    // A code object is one block for the host as it is for the GPU.
    let base = loaded.record.address.0;
    let host = hsa::host_address(base).cast_mut();
    let kernels = loaded.symbols.iter().map(|symbol| {
        let (name, address) = (symbol.name.as_bytes(), symbol.address.0);
        let offset = if host.is_null() {
            0
        } else {
            address.wrapping_sub(base)
        };
        let kernel = Kernel {
            symbol: tool::lasting([name, b".kd"].concat()),
            name: tool::lasting(name),
            address,
            descriptor: ToolData(host.wrapping_byte_add(offset as usize)),
        };
        (symbol.id, kernel)
    });
    let object = Object {
        uri: tool::c_string(loaded.record.uri.as_bytes()),
        address: base,
        bytes: loaded.record.bytes,
        placement: loaded.placement,
        kernels: kernels.collect(),
    };
    lock(&KERNELS).extend(object.kernels.iter().copied());
    object.announce(false);
    lock(&OBJECTS).insert(loaded.record.id, object);
}

pub fn unloading(id: CodeObjectId) {
    let Some(object) = lock(&OBJECTS).remove(&id) else {
        return;
    };
    object.announce(true);
    let mut kernels = lock(&KERNELS);
    for (id, _) in &object.kernels {
        kernels.remove(id);
    }
}

impl Object {
    fn announce(&self, unload: bool) {
        let (storage_type, storage_file, memory_base, memory_size) = match self.placement.storage {
            Storage::Unknown => (0, -1, 0, 0),
            Storage::File { descriptor } => (1, descriptor, 0, 0),
            Storage::Memory { address, bytes } => (2, -1, address, bytes),
        };
        events::report(Event::CodeObject(Loaded {
            storage_type,
            storage_file,
            memory_base,
            memory_size,
            load_base: self.address,
            load_size: self.bytes,
            load_delta: self.placement.delta,
            uri_length: self.uri.count_bytes() as u32,
            uri: self.uri.as_ptr(),
            unload: unload.into(),
        }));
        for (_, kernel) in &self.kernels {
            events::report(Event::Symbol(Symbol {
                object: kernel.address,
                name: kernel.symbol.as_ptr(),
                name_length: kernel.symbol.count_bytes() as u32,
                unload: unload.into(),
            }));
        }
    }
}
