//! Copies and fills that go through HSA's own functions.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use wavescope_probe::{Topics, clock, wants};
use wavescope_rocm_api::RawTable;
use wavescope_trace::{Span, Timing};

use super::runtime::{self, Agent, PointerKind, SUCCESS, Signal, Status, real};
use crate::args::pointee;
use crate::observer::{self, AsyncCopy};
use crate::work::flights::{self, Flight};
use crate::work::origin::{Origin, Site};
use crate::work::transfer::{Piece, Transfer};
use crate::{devices, functions, hook};

/// The shapes of argument list.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    Linear,
    Rectangle,
    Blocking,
    Fill,
}

/// Whether we have asked HSA to time its copies.
static IS_TIMING: AtomicBool = AtomicBool::new(false);

pub fn replace_functions(table: &RawTable) {
    /// HIP turns the timing on and off around its own measurements.
    unsafe extern "C" fn enable_timing(enable: bool) -> Status {
        // SAFETY: the function takes no pointers.
        unsafe { real::hsa_amd_profiling_async_copy_enable(enable || IS_TIMING.load(Relaxed)) }
    }

    let mut functions = table.table().functions().iter();
    if let Some(function) =
        functions.find(|function| function.name == "hsa_amd_profiling_async_copy_enable")
    {
        table.replace(function, enable_timing as *const () as usize);
    }
}

pub fn forget() {
    IS_TIMING.store(false, Relaxed);
}

/// Makes the call, and reports what it copies.
pub fn follow(form: Form, args: [u64; 10], call: &mut dyn FnMut() -> u64) -> u64 {
    if !wants(Topics::COPY) {
        return call();
    }
    match form {
        Form::Linear => {
            let [destination, to, source, from, bytes, _, _, signal, ..] = args;
            let extent = Extent {
                source,
                destination,
                bytes: Some(bytes),
            };
            queued(&[from, to], Signal(signal), extent, call)
        }
        Form::Rectangle => {
            let [destination, to, source, from, range, agent, _, _, _, signal] = args;
            // SAFETY: HSA is about to read the same, unless they are null.
            let (source, destination, range) = unsafe {
                (
                    corner(source, from),
                    corner(destination, to),
                    pointee::<[u32; 3]>(range),
                )
            };
            let extent = Extent {
                source: source.unwrap_or(0),
                destination: destination.unwrap_or(0),
                bytes: range.and_then(|range| {
                    range
                        .into_iter()
                        .map(u64::from)
                        .try_fold(1, u64::checked_mul)
                }),
            };
            queued(&[agent], Signal(signal), extent, call)
        }
        Form::Blocking => blocking(call, || Piece::copy(args[1], args[0], Some(args[2]))),
        Form::Fill => blocking(call, || Piece::fill(args[0], args[2].checked_mul(4))),
    }
}

/// The first byte of a rectangle.
///
/// # Safety
/// The arguments are null, or point at an `hsa_pitched_ptr_t` and an `hsa_dim3_t`.
unsafe fn corner(pitched: u64, offset: u64) -> Option<u64> {
    // SAFETY: as the caller promises.
    let ([base, pitch, slice], offset) =
        unsafe { (pointee::<[u64; 3]>(pitched)?, pointee::<[u32; 3]>(offset)?) };
    let [x, y, z] = offset.map(u64::from);
    let offsets = [x, y.checked_mul(pitch)?, z.checked_mul(slice)?];
    offsets.into_iter().try_fold(base, u64::checked_add)
}

/// What a queued copy moves.
#[derive(Clone, Copy)]
struct Extent {
    source: u64,
    destination: u64,
    bytes: Option<u64>,
}

impl Extent {
    /// HIP may name one GPU for both ends, so each end is placed by its memory.
    fn for_observer(self) -> AsyncCopy {
        let node = |address| match runtime::pointer(address) {
            PointerKind::Owned(agent) => agent.node(),
            _ => runtime::agents()
                .into_iter()
                .find(|agent| !agent.is_gpu())?
                .node(),
        };
        AsyncCopy {
            source: self.source,
            source_node: node(self.source),
            destination: self.destination,
            destination_node: node(self.destination),
            bytes: self.bytes.unwrap_or(0),
        }
    }
}

/// A copy that a device does later. Its signal stays the program's, and we read its times there.
fn queued(agents: &[u64], signal: Signal, extent: Extent, call: &mut dyn FnMut() -> u64) -> u64 {
    let watcher = hook(|| observer::engaged()?.copying(extent.for_observer())).flatten();
    let watch = hook(|| {
        if !IS_TIMING.load(Relaxed) {
            // SAFETY: the function takes no pointers.
            unsafe { real::hsa_amd_profiling_async_copy_enable(true) };
            IS_TIMING.store(true, Relaxed);
        }
        // SAFETY: the program gives HSA a signal that exists.
        (signal != Signal::NONE).then(|| (Origin::here(), unsafe { flights::begin_copy(signal) }))
    });
    let result = call();
    if let Some((origin, watch)) = watch.flatten() {
        hook(|| {
            let device = agents
                .iter()
                .find_map(|&agent| devices::of_agent(Agent(agent)));
            let mut work = origin.work(
                Site {
                    device,
                    queue: None,
                },
                true,
            );
            let piece = || Piece::copy(extent.source, extent.destination, extent.bytes);
            let flight = (result as u32 == SUCCESS).then(|| Flight {
                agent: None,
                queued: origin.time,
                kernel: None,
                transfer: origin.transfer(&mut work, piece),
                watcher,
            });
            watch.follow(flight.filter(|flight| !flight.is_empty()));
        });
    }
    result
}

/// A copy or fill that is over when the call returns. HIP makes them only for its own needs.
fn blocking(call: &mut dyn FnMut() -> u64, piece: impl FnOnce() -> Piece) -> u64 {
    let origin = hook(Origin::here).filter(|_| !functions::hip_is_present());
    let result = call();
    if let Some(origin) = origin.filter(|_| result as u32 == SUCCESS) {
        hook(|| {
            let (span, piece) = (Span::new(origin.time, clock::now()), piece());
            if piece.bytes != Some(0) {
                let work = origin.work(
                    Site {
                        device: piece.device(),
                        queue: None,
                    },
                    true,
                );
                Transfer::start_part(&Transfer::new(piece), &work)
                    .announced()
                    .finish(span, Timing::Host);
            }
        });
    }
    result
}
