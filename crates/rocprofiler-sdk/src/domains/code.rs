//! Code objects, their kernels, and the host functions that name those.
//!
//! Each context hears of an object once, however late it starts to listen, and gets back at the
//! unload the data that it left at the load.

use std::collections::BTreeMap;
use std::ffi::{CStr, c_char, c_void};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use std::sync::{Arc, Mutex};

use wavescope_probe::lock;
use wavescope_probe::trace::CodeObjectId;
use wavescope_rocm::observer::{self, Storage};
use wavescope_rocm_api::ApiFunction;

use super::calls::Invocation;
use crate::abi::{CodeObjectOperation as Op, *};
use crate::context::{Context, Contexts};
use crate::kinds::CODE_OBJECT;
use crate::{agents, text};

type ObjectData = CallbackTracingCodeObjectLoadData;
type KernelData = CallbackTracingCodeObjectKernelSymbolRegisterData;
type HostData = CallbackTracingCodeObjectHostKernelSymbolRegisterData;

/// A payload whose pointers lead to text that is never freed.
struct Lasting<T>(T);

// SAFETY: the text is never changed either.
unsafe impl<T> Send for Lasting<T> {}
// SAFETY: as above.
unsafe impl<T> Sync for Lasting<T> {}

struct Object {
    data: Lasting<ObjectData>,
    kernels: Vec<Lasting<(KernelData, Option<Box<HostData>>)>>,
    /// The contexts that have been, or are being, told of it.
    told: AtomicU64,
    /// What each left for the object, and then for each of its kernels.
    user_data: Mutex<Vec<(&'static Context, Vec<UserData>)>>,
}

static OBJECTS: Mutex<BTreeMap<CodeObjectId, Arc<Object>>> = Mutex::new(BTreeMap::new());
/// The contexts that have been told of every object.
static UP_TO_DATE: AtomicU64 = AtomicU64::new(0);
/// The functions that HIP programs have registered, by their kernels' names.
static HOST_FUNCTIONS: Mutex<BTreeMap<&'static [u8], Lasting<HostData>>> =
    Mutex::new(BTreeMap::new());

pub fn follows(function: &ApiFunction) -> bool {
    function.name == "__hipRegisterFunction"
}

/// Notes a host function. HIP loads its kernel later.
pub fn called(call: Invocation) {
    if !follows(call.function) || call.get(3) == 0 {
        return;
    }
    let [modules, host_function, _, name, thread_limit] =
        std::array::from_fn(|position| call.get(position));
    // SAFETY: the compiler passes a kernel's name, and for the rest null or what the type says.
    let (name, [thread_ids, block_ids, block_dims, grid_dims], workgroup_size) = unsafe {
        (
            text::keep(CStr::from_ptr(name as *const c_char)),
            [5, 6, 7, 8].map(|position| {
                (call.get(position) as *const Dim3)
                    .as_ref()
                    .copied()
                    .unwrap_or(Dim3::ZERO)
            }),
            (call.get(9) as *const u32)
                .as_ref()
                .map_or(0, |&size| size.into()),
        )
    };
    let data = HostData {
        size: HostData::SIZE,
        host_function: Address {
            handle: host_function,
        },
        modules: Address { handle: modules },
        device_function: name.as_ptr(),
        thread_limit: thread_limit as u32,
        thread_ids,
        block_ids,
        block_dims,
        grid_dims,
        workgroup_size,
        ..HostData::ZERO
    };
    lock(&HOST_FUNCTIONS).insert(name.to_bytes(), Lasting(data));
}

pub fn loaded(object: observer::CodeObject<'_>) {
    let id = object.record.id;
    let object = Arc::new(Object {
        data: Lasting(describe(&object)),
        kernels: object
            .symbols
            .iter()
            .zip(object.details)
            .map(|(symbol, details)| Lasting(describe_kernel(id, symbol, details)))
            .collect(),
        told: AtomicU64::new(0),
        user_data: Mutex::default(),
    });
    let listening = {
        let mut objects = lock(&OBJECTS);
        objects.insert(id, object.clone());
        let listening = Contexts::listening(&CODE_OBJECT);
        UP_TO_DATE.fetch_and(listening.bits(), AcqRel);
        listening
    };
    catch_up();
    object.announce(listening);
}

/// Tells contexts that have only just begun to listen of all that is loaded.
#[inline]
pub fn catch_up() {
    let listening = Contexts::listening(&CODE_OBJECT);
    if listening.bits() & !UP_TO_DATE.load(Acquire) != 0 {
        let objects: Vec<_> = {
            let objects = lock(&OBJECTS);
            UP_TO_DATE.fetch_or(listening.bits(), AcqRel);
            objects.values().cloned().collect()
        };
        objects.iter().for_each(|object| object.announce(listening));
    }
}

pub fn unloading(id: CodeObjectId) {
    let object = lock(&OBJECTS).remove(&id);
    object.inspect(|object| object.withdraw());
}

/// Unloads all that is left, the latest first.
pub fn unload_all() {
    let objects = std::mem::take(&mut *lock(&OBJECTS));
    objects.values().rev().for_each(|object| object.withdraw());
}

impl Object {
    fn announce(&self, listening: Contexts) {
        let told = self.told.fetch_or(listening.bits(), AcqRel);
        for context in listening.without(told) {
            let mut user_data = vec![UserData::ZERO; 1 + self.kernels.len()];
            self.tell(context, CallbackPhase::LOAD, &mut user_data);
            lock(&self.user_data).push((context, user_data));
        }
    }

    fn withdraw(&self) {
        let told = std::mem::take(&mut *lock(&self.user_data));
        for (context, mut user_data) in told.into_iter().filter(|(context, _)| context.is_active())
        {
            self.tell(context, CallbackPhase::UNLOAD, &mut user_data);
        }
    }

    /// The object comes first at an unload too, so that a tool can flush while kernels have names.
    fn tell(&self, context: &Context, phase: CallbackPhase, user_data: &mut [UserData]) {
        let record = CallbackTracingRecord {
            context_id: context.id,
            thread_id: wavescope_probe::thread::id().0.into(),
            kind: CODE_OBJECT.callback,
            phase,
            ..CallbackTracingRecord::ZERO
        };
        let tell = |op: Op, payload: *mut c_void, user_data: &mut UserData| {
            context.call_back(
                CallbackTracingRecord {
                    operation: op.0,
                    payload,
                    ..record
                },
                user_data,
            );
        };
        tell(
            Op::LOAD,
            std::ptr::from_mut(&mut self.data.0.clone()).cast(),
            &mut user_data[0],
        );
        for (Lasting((kernel, host)), user_data) in self.kernels.iter().zip(&mut user_data[1..]) {
            tell(
                Op::DEVICE_KERNEL_SYMBOL_REGISTER,
                std::ptr::from_mut(&mut kernel.clone()).cast(),
                user_data,
            );
            if let Some(mut host) = host
                .as_deref()
                .copied()
                .filter(|_| phase == CallbackPhase::LOAD)
            {
                tell(
                    Op::HOST_KERNEL_SYMBOL_REGISTER,
                    (&raw mut host).cast(),
                    &mut UserData::ZERO.clone(),
                );
            }
        }
    }
}

fn describe(object: &observer::CodeObject<'_>) -> ObjectData {
    let (storage_type, memory_base, memory_size) = match object.placement.storage {
        Storage::Unknown => (CodeObjectStorageType::NONE, 0, 0),
        // The descriptor shares its place with the address.
        Storage::File { descriptor } => {
            (CodeObjectStorageType::FILE, (descriptor as u32).into(), 0)
        }
        Storage::Memory { address, bytes } => (CodeObjectStorageType::MEMORY, address, bytes),
    };
    ObjectData {
        size: ObjectData::SIZE,
        code_object_id: object.record.id.0.into(),
        agent_id: agents::of_node(object.placement.node),
        hsa_agent: object.placement.hsa_agent,
        uri: text::lasting(object.record.uri.as_bytes()).as_ptr(),
        load_base: object.record.address.0,
        load_size: object.record.bytes,
        load_delta: object.placement.delta,
        storage_type,
        memory_base,
        memory_size,
    }
}

fn describe_kernel(
    object: CodeObjectId,
    symbol: &wavescope_probe::trace::Symbol,
    details: &observer::KernelDetails,
) -> (KernelData, Option<Box<HostData>>) {
    static NEXT_HOST: AtomicU64 = AtomicU64::new(1);
    let (kernel_id, code_object_id) = (symbol.id.0.into(), object.0.into());
    let kernel = KernelData {
        size: KernelData::SIZE,
        kernel_id,
        code_object_id,
        // Tools get the name of the kernel's descriptor, as HSA has it.
        kernel_name: text::lasting([symbol.name.as_bytes(), b".kd"].concat()).as_ptr(),
        kernel_object: symbol.address.0,
        kernarg_segment_size: symbol.argument_bytes.unwrap_or(0),
        kernarg_segment_alignment: details.argument_alignment,
        group_segment_size: symbol.shared_bytes,
        private_segment_size: symbol.scratch_bytes,
        sgpr_count: symbol.scalar_registers.unwrap_or(0),
        arch_vgpr_count: symbol.vector_registers.unwrap_or(0),
        accum_vgpr_count: symbol.accumulation_registers.unwrap_or(0),
        kernel_code_entry_byte_offset: details.entry_offset,
        kernel_address: Address {
            handle: symbol.address.0.wrapping_add_signed(details.entry_offset),
        },
    };
    let host = lock(&HOST_FUNCTIONS)
        .get(symbol.name.as_bytes())
        .map(|host| host.0);
    (
        kernel,
        host.map(|host| {
            Box::new(HostData {
                host_function_id: NEXT_HOST.fetch_add(1, Relaxed),
                kernel_id,
                code_object_id,
                ..host
            })
        }),
    )
}
