//! What happens around each call of an HSA function.

use std::sync::LazyLock;

use wavescope_probe::{clock, wants};
use wavescope_rocm_api::{ApiFunction, FUNCTIONS, Hook};
use wavescope_trace::{Address, Place, Role};

use super::runtime::{self, QueueHandle, SUCCESS, Signal};
use super::{code, copies, queues};
use crate::args::{Args, pointee};
use crate::functions::{self, GPU_WORK, TracedCall};
use crate::work::{flights, origin};
use crate::{counters, devices, hip, hook, memory, sampling};

/// Why a function is followed, whether or not its calls are recorded.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Effect {
    Start,
    ShutDown,
    Freeze,
    DestroyExecutable,
    AddSlots,
    SwapSlots,
    StoreSlots,
    ChangeSignal,
    DestroySignal,
    Wait,
    Copy(copies::Form),
    Allocate,
    /// Physical memory, known by a handle and mapped later.
    AllocateHandle,
    Free,
}

fn effect(name: &str) -> Option<Effect> {
    const CHANGES: [&str; 9] = [
        "store", "silent", "exchange", "cas", "add", "subtract", "and", "or", "xor",
    ];
    let changes_signal = |rest: &str| {
        rest.split('_')
            .next()
            .is_some_and(|verb| CHANGES.contains(&verb))
    };
    Some(match name.strip_prefix("hsa_")? {
        "init" => Effect::Start,
        "shut_down" => Effect::ShutDown,
        "executable_freeze" => Effect::Freeze,
        "executable_destroy" => Effect::DestroyExecutable,
        "signal_destroy" => Effect::DestroySignal,
        "amd_memory_async_copy" | "amd_memory_async_copy_on_engine" => {
            Effect::Copy(copies::Form::Linear)
        }
        "amd_memory_async_copy_rect" => Effect::Copy(copies::Form::Rectangle),
        "memory_copy" => Effect::Copy(copies::Form::Blocking),
        "amd_memory_fill" => Effect::Copy(copies::Form::Fill),
        "memory_allocate" | "amd_memory_pool_allocate" => Effect::Allocate,
        "amd_vmem_handle_create" => Effect::AllocateHandle,
        "memory_free" | "amd_memory_pool_free" | "amd_vmem_handle_release" => Effect::Free,
        name if name.starts_with("queue_add_write_index") => Effect::AddSlots,
        name if name.starts_with("queue_cas_write_index") => Effect::SwapSlots,
        name if name.starts_with("queue_store_write_index") => Effect::StoreSlots,
        name if name.contains("signal_") && name.contains("_wait_") => Effect::Wait,
        name if name.strip_prefix("signal_").is_some_and(changes_signal) => Effect::ChangeSignal,
        _ => return None,
    })
}

static EFFECTS: LazyLock<Vec<Option<Effect>>> = LazyLock::new(|| {
    FUNCTIONS
        .iter()
        .map(|function| effect(function.name))
        .collect()
});

/// HSA has no call that launches. Taking a slot in a queue is the nearest thing.
pub fn role(name: &str) -> Role {
    match effect(name) {
        Some(Effect::AddSlots | Effect::SwapSlots | Effect::StoreSlots) => Role::Launch,
        Some(Effect::Copy(_)) => Role::Copy,
        Some(Effect::Allocate | Effect::AllocateHandle | Effect::Free) => Role::Allocate,
        Some(Effect::Wait) => Role::Wait,
        _ => Role::Other,
    }
}

/// Whether the function has to be hooked even if nobody wants its calls.
pub fn is_followed(function: &ApiFunction) -> bool {
    match EFFECTS[usize::from(function.index)] {
        None => false,
        Some(Effect::AddSlots | Effect::SwapSlots | Effect::StoreSlots | Effect::Copy(_)) => {
            wants(GPU_WORK)
        }
        // These keep track of things that outlast a change of topics.
        Some(_) => true,
    }
}

pub struct HsaHook;

impl Hook for HsaHook {
    fn around(function: &'static ApiFunction, args: *const u8, call: &mut dyn FnMut() -> u64) {
        let mut traced = TracedCall::default();
        traced.enter(function);
        let result = match EFFECTS[usize::from(function.index)] {
            // SAFETY: the wrapper passes this function's argument block.
            Some(effect) => follow(effect, function, unsafe { Args::from_wrapper(args) }, call),
            None => call(),
        };
        traced.leave(functions::status(function, result));
    }
}

/// Makes the call, and takes note of what it does.
#[inline(never)]
fn follow(
    effect: Effect,
    function: &ApiFunction,
    args: Args,
    call: &mut dyn FnMut() -> u64,
) -> u64 {
    let [first, second, third] = args.first(function);
    match effect {
        Effect::ShutDown => return shut_down(call),
        Effect::Copy(form) => return copies::follow(form, args.first(function), call),
        Effect::DestroyExecutable => hook(|| code::unloading(first)),
        Effect::StoreSlots => hook(|| queues::reserving_up_to(QueueHandle(first), second)),
        Effect::ChangeSignal => hook(|| flights::signal_changing(Signal(first), false)),
        Effect::DestroySignal => hook(|| flights::signal_changing(Signal(first), true)),
        // Before the call, after which another thread may be given the same address.
        Effect::Free => hook(|| {
            memory::serial(first)
                .into_iter()
                .for_each(|serial| memory::freed(first, serial, clock::now()))
        }),
        _ => None,
    };
    let result = call();
    let succeeded = result as u32 == SUCCESS;
    match effect {
        // HIP may have been loaded since HSA first started.
        Effect::Start => hook(hip::attach_callbacks),
        Effect::Freeze if succeeded => hook(|| code::loaded(first)),
        Effect::AddSlots => {
            hook(|| queues::reserved(QueueHandle(first), result..result.wrapping_add(second)))
        }
        Effect::SwapSlots if result == second => {
            hook(|| queues::reserved(QueueHandle(first), second..third))
        }
        Effect::Wait if !origin::is_in_hip_call() => hook(flights::collect),
        Effect::Allocate | Effect::AllocateHandle if succeeded => hook(|| {
            // SAFETY: HSA has just stored the address or the handle through the last argument.
            let key = function
                .params
                .last()
                .and_then(|out| unsafe { pointee(args.get(out)?) });
            if let Some((key, owner)) = key.zip(origin::owner_of_allocations()) {
                let (space, device) = devices::of_pool(first);
                let address = (effect == Effect::Allocate).then_some(Address(key));
                let place = Place {
                    space,
                    device,
                    address,
                };
                memory::allocated(key, place, second, owner, clock::now());
            }
        }),
        _ => None,
    };
    result
}

/// Only the last `hsa_shut_down` ends HSA, and which one that is shows only afterwards.
fn shut_down(call: &mut dyn FnMut() -> u64) -> u64 {
    let pause = hook(|| {
        let pause = flights::pause_polling();
        flights::prepare_for_shutdown();
        (pause, counters::stop_sampling(), counters::pause())
    });
    let was_sampling = hook(sampling::suspend);
    let result = call();
    hook(|| {
        if !runtime::is_running() {
            return super::detach();
        }
        if matches!(pause, Some((_, true, _))) {
            counters::queue_created();
        }
        if was_sampling == Some(true) {
            sampling::resume();
        }
    });
    drop(pause);
    result
}
