//! Code objects and their kernels, from load to unload.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{LazyLock, Mutex};

use foldhash::HashMap;
use wavescope_probe::{clock, emit, lock};
use wavescope_rocm_api::descriptor;
use wavescope_trace::{
    Address, CodeObject, CodeObjectId, CodeObjectUnload, Symbol, SymbolId, SymbolUnload,
};

use super::loader::{self, LoadedKernel, LoadedObject};
use crate::devices;
use crate::work::blit::Blit;
use crate::work::flights;

/// What a launch needs to know of its kernel.
#[derive(Clone, Copy)]
pub struct KernelInfo {
    pub id: SymbolId,
    pub internal: bool,
    /// Set for the runtime's kernels that copy or fill.
    pub blit: Option<Blit>,
}

/// The address of a kernel's descriptor.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct KernelAddress(pub u64);

#[derive(Clone)]
struct Object {
    id: CodeObjectId,
    kernels: Vec<(KernelAddress, SymbolId)>,
    /// The program may still launch its kernels after that, from its last destructors.
    is_announced_gone: bool,
}

#[derive(Default)]
struct Code {
    /// By the executable's handle.
    executables: HashMap<u64, Vec<Object>>,
    kernels: HashMap<KernelAddress, KernelInfo>,
}

static CODE: LazyLock<Mutex<Code>> = LazyLock::new(Mutex::default);

pub fn kernel_at(address: KernelAddress) -> Option<KernelInfo> {
    lock(&CODE).kernels.get(&address).copied()
}

/// An executable has been frozen. Announces each code object, and after it its kernels.
pub fn loaded(executable: u64) {
    let Some(objects) = loader::describe(executable) else {
        return emit::warning(
            "no-loader",
            "this HSA runtime does not list its code, so kernels have no names",
        );
    };
    for object in objects {
        let (record, symbols) = describe(object);
        let mut code = lock(&CODE);
        for symbol in &symbols {
            let info = KernelInfo {
                id: symbol.id,
                internal: symbol.internal,
                blit: Blit::of(symbol),
            };
            code.kernels.insert(KernelAddress(symbol.address.0), info);
        }
        let kernels = symbols
            .iter()
            .map(|symbol| (KernelAddress(symbol.address.0), symbol.id))
            .collect();
        code.executables
            .entry(executable)
            .or_default()
            .push(Object {
                id: record.id,
                kernels,
                is_announced_gone: false,
            });
        drop(code);
        emit::definition(record);
        symbols.into_iter().for_each(emit::definition);
    }
}

fn describe(object: LoadedObject) -> (CodeObject, Vec<Symbol>) {
    static NEXT_OBJECT: AtomicU32 = AtomicU32::new(1);
    static NEXT_SYMBOL: AtomicU32 = AtomicU32::new(1);
    let (id, device) = (
        CodeObjectId(NEXT_OBJECT.fetch_add(1, Relaxed)),
        devices::of_agent(object.agent),
    );
    let architecture = device.and_then(devices::architecture).unwrap_or_default();
    let symbol = |kernel: LoadedKernel| {
        let registers = kernel
            .descriptor
            .and_then(|bytes| descriptor::decode(&architecture, &bytes));
        Symbol {
            id: SymbolId(NEXT_SYMBOL.fetch_add(1, Relaxed)),
            code_object: Some(id),
            internal: kernel.name.as_bytes().starts_with(b"__amd_rocclr_"),
            name: kernel.name,
            address: Address(kernel.address),
            vector_registers: registers.map(|registers| registers.vector),
            accumulation_registers: registers.map(|registers| registers.accumulation),
            scalar_registers: registers.map(|registers| registers.scalar),
            wave_size: registers.map(|registers| registers.wave_size),
            argument_bytes: kernel.argument_bytes,
            shared_bytes: kernel.shared_bytes,
            scratch_bytes: kernel.scratch_bytes,
        }
    };
    let symbols = object.kernels.into_iter().map(symbol).collect();
    let (uri, address, bytes) = (object.uri, Address(object.address), object.bytes);
    (
        CodeObject {
            id,
            device,
            uri,
            address,
            bytes,
            time: clock::now(),
        },
        symbols,
    )
}

/// An executable is about to be destroyed. Its finished kernels are reported first.
pub fn unloading(executable: u64) {
    flights::collect();
    let mut code = lock(&CODE);
    let objects = code.executables.remove(&executable).unwrap_or_default();
    for (address, _) in objects.iter().flat_map(|object| &object.kernels) {
        code.kernels.remove(address);
    }
    drop(code);
    objects
        .iter()
        .filter(|object| !object.is_announced_gone)
        .for_each(announce_unload);
}

/// Announces the end of all that is still loaded, the latest first.
pub fn announce_all_unloaded() {
    let mut objects = Vec::new();
    for object in lock(&CODE).executables.values_mut().flatten() {
        if !std::mem::replace(&mut object.is_announced_gone, true) {
            objects.push(object.clone());
        }
    }
    objects.sort_unstable_by_key(|object| std::cmp::Reverse(object.id));
    objects.iter().for_each(announce_unload);
}

/// The object goes first, so that a tool can flush while its symbols still have names.
fn announce_unload(object: &Object) {
    emit::definition(CodeObjectUnload {
        id: object.id,
        time: clock::now(),
    });
    object
        .kernels
        .iter()
        .for_each(|&(_, id)| emit::definition(SymbolUnload { id }));
}

pub fn forget() {
    *lock(&CODE) = Code::default();
}
