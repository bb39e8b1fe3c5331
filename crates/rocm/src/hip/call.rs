//! What happens when a thread enters and leaves a HIP function, whichever way we learn of it.
//!
//! A call that HIP makes within another is its own affair, and is ignored. So a thread has one
//! call at most, and the trace is the same by every way in.

use std::cell::Cell;
use std::sync::{Arc, LazyLock};

use wavescope_probe::{OpenCall, Topics, calls, clock, wants};
use wavescope_rocm_api::ApiFunction;
use wavescope_trace::{Address, CorrelationId, Place, Space, Span, Time};

use super::plan::{self, Action, Plan};
use super::{describe, library};
use crate::args::{Args, pointee};
use crate::functions::{self, GPU_WORK};
use crate::memory::{self, Owner, Serial};
use crate::work::graphs::{self, Replay};
use crate::work::origin::{self, Intent, Origin, Purpose, Site, Target};
use crate::work::transfer::{Piece, Pieces, Transfer};
use crate::work::{flights, streams};

/// What the end of a call needs of its beginning, if the call has a plan.
#[derive(Clone, Copy)]
struct Followed {
    plan: &'static Plan,
    args: Args,
    /// The thread's last error before the call, where that is needed to tell its outcome.
    earlier_error: i32,
    /// The allocation that the call is to free.
    freeing: Option<Serial>,
}

wavescope_probe::locals! {
    static IS_INSIDE: Cell<bool> = Cell::new(false);
    static CALL: Cell<Option<OpenCall>> = Cell::new(None);
    static FOLLOWED: Cell<Option<Followed>> = Cell::new(None);
}

#[inline]
pub fn is_inside() -> bool {
    IS_INSIDE.get()
}

#[inline]
pub fn set_inside(is_inside: bool) {
    IS_INSIDE.set(is_inside);
}

/// Whether HIP hands work to HSA during the call that asks for it, as it does unless told not to.
pub fn queues_on_calling_thread() -> bool {
    static IS_DIRECT: LazyLock<bool> = LazyLock::new(|| {
        !std::env::var("AMD_DIRECT_DISPATCH").is_ok_and(|value| value == "0" || value == "false")
    });
    *IS_DIRECT
}

/// Returns whether [`leave`] has to be called. `args` is needed if the function has a plan.
#[inline(always)]
pub fn enter(function: &'static ApiFunction, args: Option<Args>) -> bool {
    let plan = args.and_then(|args| Some((plan::of(function)?, args)));
    enter_with(functions::describe(function), plan)
}

/// The same for a function that has no plan.
#[inline(always)]
pub fn enter_plain(function: &'static wavescope_probe::ApiFunction) -> bool {
    enter_with(function, None)
}

#[inline(always)]
fn enter_with(
    function: &'static wavescope_probe::ApiFunction,
    plan: Option<(&'static Plan, Args)>,
) -> bool {
    set_inside(true);
    let entered = crate::hook(
        #[inline(always)]
        || {
            let call = calls::enter(function);
            CALL.set(Some(call));
            call.correlation
        },
    );
    if let Some((correlation, (plan, args))) = entered.zip(plan) {
        crate::hook(|| FOLLOWED.set(Some(begin(correlation, plan, args))));
    }
    set_inside(entered.is_some());
    entered.is_some()
}

/// `status` is `None` where HIP does not tell it.
#[inline(always)]
pub fn leave(status: Option<i32>) {
    finish(status);
    set_inside(false);
}

/// Reports the end of the call, and leaves the thread inside it.
#[inline(always)]
pub fn finish(status: Option<i32>) {
    if let Some(call) = CALL.replace(None) {
        crate::hook(
            #[inline(always)]
            || {
                let now = clock::now();
                if FOLLOWED.with(|followed| followed.get().is_some()) {
                    end(&call, now, status);
                }
                call.leave(now, status);
            },
        );
    }
}

#[inline(never)]
fn begin(correlation: CorrelationId, plan: &'static Plan, args: Args) -> Followed {
    let mut followed = Followed {
        plan,
        args,
        earlier_error: 0,
        freeing: None,
    };
    if wants(GPU_WORK) {
        library::number_devices();
    }
    let target = describe::target(plan, args);
    let pieces = |pieces| Purpose::Pieces(Arc::new(pieces));
    let transfer = |piece: &dyn Fn() -> Option<Piece>| {
        if !wants(Topics::COPY) || !queues_on_calling_thread() {
            return Purpose::Other;
        }
        match piece() {
            Some(piece) if piece.bytes == Some(0) => Purpose::Other,
            Some(piece) => Purpose::Transfer(Transfer::new(piece)),
            None => pieces(Pieces::of_one()),
        }
    };
    let purpose = match &plan.action {
        Action::LaunchGraph(graph) => args.get(graph).map_or(Purpose::Other, |graph| {
            Purpose::Replay(Arc::new(Replay::begin(graph)))
        }),
        Action::Transfer {
            source,
            destination,
            size,
        } => transfer(&|| describe::transfer(*source, *destination, size, args)),
        Action::Copy3D(param) => transfer(&|| describe::copy_3d(param, args)),
        Action::Pieces { is_one: true } => transfer(&|| None),
        Action::Pieces { is_one: false } => pieces(Pieces::of_many()),
        Action::Allocate { .. } => Purpose::Allocation { is_described: true },
        Action::AllocateOpaque => Purpose::Allocation {
            is_described: false,
        },
        action => {
            followed.freeing = release(action, args, &target);
            Purpose::Other
        }
    };
    if !super::table::is_hooked() && has_outcome(&plan.action) && library::errors_are_sticky() {
        followed.earlier_error = library::last_error();
    }
    origin::replace_intent(Some(Intent {
        correlation,
        target,
        purpose,
    }));
    followed
}

/// Forgets what the call is about to destroy: afterwards another thread may get the same handle.
fn release(action: &Action, args: Args, target: &Target) -> Option<Serial> {
    match (action, target) {
        (Action::Free(address), _) => return memory::serial(args.get(address)?),
        (Action::Unregister(address), _) => memory::unregistered(args.get(address)?),
        (Action::DestroyGraph(graph), _) => graphs::destroyed(args.get(graph)?),
        (Action::DestroyStream, Target::Stream(stream)) => streams::destroyed(*stream),
        (Action::Configure, Target::Stream(stream)) => describe::CONFIGURED_STREAM.set(*stream),
        _ => {}
    }
    None
}

/// Whether what is reported depends on the call's success.
fn has_outcome(action: &Action) -> bool {
    use Action::{Allocate, Copy3D, Free, Pieces, Register, Transfer};
    matches!(
        action,
        Transfer { .. } | Copy3D(_) | Pieces { .. } | Allocate { .. } | Free(_) | Register(..)
    )
}

#[inline(never)]
fn end(call: &OpenCall, now: Time, status: Option<i32>) {
    let Some(Followed {
        plan,
        args,
        earlier_error,
        freeing,
    }) = FOLLOWED.replace(None)
    else {
        return;
    };
    let intent = (has_outcome(&plan.action).then(origin::current_intent)).flatten();
    // Whether the call did its work, rather than fail or add a node to a graph.
    let took_effect = || {
        let succeeded = status.map_or_else(
            || [0, earlier_error].contains(&library::last_error()),
            |status| status == 0,
        );
        succeeded
            && !matches!(intent, Some(Intent { target: Target::Stream(stream), .. }) if library::is_capturing(stream))
    };
    let by_host = |transfer: &Transfer| {
        let device = transfer.device().or_else(library::current_device);
        let mut work = Origin::here().work(
            Site {
                device,
                queue: None,
            },
            true,
        );
        work.queued = Some(call.start);
        transfer.or_by_host(work, Span::new(call.start, now));
    };
    match (&plan.action, intent.as_ref().map(|intent| &intent.purpose)) {
        (_, Some(Purpose::Transfer(transfer))) if !transfer.has_parts() && took_effect() => {
            by_host(transfer)
        }
        (Action::Allocate { .. }, _) if took_effect() => drop(allocated(&plan.action, args, now)),
        (Action::Free(address), _) => {
            // Unless the memory went back to a pool, HSA's own free has reported it already.
            let key = args
                .get(address)
                .filter(|&key| freeing.is_some() && memory::serial(key) == freeing);
            if let Some((key, serial)) = key.zip(freeing).filter(|_| took_effect()) {
                memory::freed(key, serial, now);
            }
        }
        (Action::Register(address, bytes), _) if took_effect() => {
            args.get(address)
                .zip(args.get(bytes))
                .inspect(|&(address, bytes)| memory::registered(address, bytes));
        }
        _ => {}
    }
    drop((intent, origin::replace_intent(None)));
    if plan.may_wait {
        flights::collect();
    }
}

fn allocated(action: &Action, args: Args, now: Time) -> Option<()> {
    let Action::Allocate {
        out,
        size,
        pitch,
        is_managed,
    } = action
    else {
        return None;
    };
    // SAFETY: HIP has just stored the address and the pitch there.
    let stored = |param, offset: u64| unsafe {
        pointee::<u64>(args.get(param).filter(|&at| at != 0)? + offset)
    };
    let address = stored(out, 0).filter(|&address| address != 0)?;
    let bytes = describe::bytes(
        size,
        args,
        pitch.and_then(|(param, offset)| stored(param, offset)),
    )?;
    let place = match is_managed {
        true => Place {
            space: Space::Managed,
            device: None,
            address: Some(Address(address)),
        },
        false => memory::locate_new(address, library::current_device),
    };
    memory::allocated(address, place, bytes, Owner::Program, now);
    Some(())
}

/// Runs `ours` without tracing the HIP calls that it makes.
pub fn unseen<T>(ours: impl FnOnce() -> T) -> T {
    let was_inside = IS_INSIDE.replace(true);
    let result = ours();
    set_inside(was_inside);
    result
}
