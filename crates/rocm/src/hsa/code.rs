//! Code objects and their kernels, from load to unload.

use std::ops::Range;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{LazyLock, Mutex};

use foldhash::HashMap;
use wavescope_probe::{clock, emit, lock};
use wavescope_rocm_api::descriptor;
use wavescope_trace::{
    Address, CodeObject, CodeObjectId, CodeObjectUnload, Symbol, SymbolId, SymbolUnload, Text,
};

use super::loader::{self, LoadedKernel, LoadedObject};
use crate::observer::{self, KernelDetails, Placement, Seats};
use crate::work::blit::Blit;
use crate::work::flights;
use crate::{devices, sampling};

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
    addresses: Range<u64>,
    /// Its addresses in memory, less those in its file.
    delta: i64,
    /// Their ids are consecutive.
    kernels: Vec<(KernelAddress, SymbolId)>,
    /// The observers that know of it.
    shown_to: Seats,
    /// The program may still launch its kernels after that, from its last destructors.
    is_announced_gone: bool,
}

#[derive(Default)]
struct Code {
    /// By the executable's handle.
    executables: HashMap<u64, Vec<Object>>,
    kernels: HashMap<KernelAddress, KernelInfo>,
    names: HashMap<SymbolId, Text>,
}

static CODE: LazyLock<Mutex<Code>> = LazyLock::new(Mutex::default);

pub fn kernel_at(address: KernelAddress) -> Option<KernelInfo> {
    lock(&CODE).kernels.get(&address).copied()
}

/// The mangled name of a kernel that is loaded.
pub fn name(symbol: SymbolId) -> Option<Text> {
    lock(&CODE).names.get(&symbol).cloned()
}

/// Where the code objects lay at one moment, in order of address.
pub struct Map(Vec<(Range<u64>, i64, CodeObjectId)>);

pub fn map() -> Map {
    let entry = |object: &Object| (object.addresses.clone(), object.delta, object.id);
    let mut entries: Vec<_> = lock(&CODE)
        .executables
        .values()
        .flatten()
        .map(entry)
        .collect();
    entries.sort_unstable_by_key(|(addresses, ..)| addresses.start);
    Map(entries)
}

impl Map {
    /// The code object that holds an address, and the same place as an address in its file.
    pub fn locate(&self, address: u64) -> Option<(CodeObjectId, u64)> {
        let index = self
            .0
            .partition_point(|(addresses, ..)| addresses.end <= address);
        let (addresses, delta, id) = self.0.get(index)?;
        let in_file = address.wrapping_sub(delta.cast_unsigned());
        addresses.contains(&address).then_some((*id, in_file))
    }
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
        static NEXT_OBJECT: AtomicU32 = AtomicU32::new(1);
        static NEXT_SYMBOL: AtomicU32 = AtomicU32::new(1);
        let id = CodeObjectId(NEXT_OBJECT.fetch_add(1, Relaxed));
        let first_symbol = SymbolId(NEXT_SYMBOL.fetch_add(object.kernels.len() as u32, Relaxed));
        let description = describe(object, id, first_symbol);
        let (record, symbols) = (&description.record, &description.symbols);
        sampling::code_loaded(record, description.placement.storage);
        let mut code = lock(&CODE);
        let shown_to = Seats::engaged();
        for symbol in symbols {
            let info = KernelInfo {
                id: symbol.id,
                internal: symbol.internal,
                blit: Blit::of(symbol),
            };
            code.kernels.insert(KernelAddress(symbol.address.0), info);
            code.names.insert(symbol.id, symbol.name.clone());
        }
        let kernels = symbols
            .iter()
            .map(|symbol| (KernelAddress(symbol.address.0), symbol.id))
            .collect();
        code.executables
            .entry(executable)
            .or_default()
            .push(Object {
                id,
                addresses: record.address.0..record.address.0 + record.bytes,
                delta: description.placement.delta,
                kernels,
                shown_to,
                is_announced_gone: false,
            });
        drop(code);
        emit::definition(record.clone());
        symbols.iter().cloned().for_each(emit::definition);
        description.show(shown_to);
    }
}

/// Announces the executables that were frozen before HSA was hooked.
pub fn adopt_all() {
    let mut executables = loader::executables();
    executables.retain(|executable| !lock(&CODE).executables.contains_key(executable));
    executables.into_iter().for_each(loaded);
}

/// Tells an observer that has just engaged of what is already loaded.
pub fn show_observer(seat: Seats) {
    let mut missed = Vec::new();
    for (&executable, objects) in &mut lock(&CODE).executables {
        for (position, object) in objects.iter_mut().enumerate() {
            if object.shown_to.insert(seat) {
                let first_symbol = object.kernels.first().map_or(SymbolId(0), |&(_, id)| id);
                missed.push((object.id, first_symbol, executable, position));
            }
        }
    }
    missed.sort_unstable_by_key(|&(id, ..)| id);
    for (id, first_symbol, executable, position) in missed {
        if let Some(object) = loader::describe(executable)
            .into_iter()
            .flatten()
            .nth(position)
        {
            describe(object, id, first_symbol).show(seat);
        }
    }
}

struct Description {
    record: CodeObject,
    placement: Placement,
    symbols: Vec<Symbol>,
    details: Vec<KernelDetails>,
}

impl Description {
    fn show(&self, seats: Seats) {
        if let Some(observer) = seats.observer() {
            observer.code_loaded(observer::CodeObject {
                record: &self.record,
                placement: self.placement,
                symbols: &self.symbols,
                details: &self.details,
            });
        }
    }
}

fn describe(object: LoadedObject, id: CodeObjectId, first_symbol: SymbolId) -> Description {
    let device = devices::of_agent(object.agent);
    let architecture = device.and_then(devices::architecture).unwrap_or_default();
    let symbol = |(kernel, number): (LoadedKernel, u32)| {
        let registers = kernel
            .descriptor
            .and_then(|bytes| descriptor::decode(&architecture, &bytes));
        Symbol {
            id: SymbolId(number),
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
    Description {
        record: CodeObject {
            id,
            device,
            uri: object.uri,
            address: Address(object.address),
            bytes: object.bytes,
            time: clock::now(),
        },
        placement: object.placement,
        details: object.kernels.iter().map(LoadedKernel::details).collect(),
        symbols: object
            .kernels
            .into_iter()
            .zip(first_symbol.0..)
            .map(symbol)
            .collect(),
    }
}

/// An executable is about to be destroyed. Its finished kernels and its samples are reported first.
pub fn unloading(executable: u64) {
    flights::collect();
    sampling::flush();
    let mut code = lock(&CODE);
    let objects = code.executables.remove(&executable).unwrap_or_default();
    for (address, id) in objects.iter().flat_map(|object| &object.kernels) {
        code.kernels.remove(address);
        code.names.remove(id);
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
    if let Some(observer) = observer::engaged() {
        observer.code_unloading(object.id);
    }
    sampling::code_unloaded(object.id);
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
