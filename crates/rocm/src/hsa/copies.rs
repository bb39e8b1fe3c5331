//! Copies and fills that go through HSA's own functions.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use wavescope_probe::{Topics, clock, wants};
use wavescope_rocm_api::RawTable;
use wavescope_trace::{Span, Timing};

use super::runtime::{Agent, SUCCESS, Signal, Status, real};
use crate::args::pointee;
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
            queued(&[from, to], Signal(signal), call, || {
                Piece::copy(source, destination, Some(bytes))
            })
        }
        Form::Rectangle => {
            let [destination, to, source, from, range, agent, _, _, _, signal] = args;
            queued(&[agent], Signal(signal), call, || {
                // SAFETY: HSA has accepted these pointers, and the call has not returned.
                let (source, destination, range) = unsafe {
                    (
                        corner(source, from),
                        corner(destination, to),
                        pointee::<[u32; 3]>(range),
                    )
                };
                let bytes = range.map(|range| range.into_iter().map(u64::from).product());
                Piece::copy(source.unwrap_or(0), destination.unwrap_or(0), bytes)
            })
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
    Some(base + x + y * pitch + z * slice)
}

/// A copy that a device does later. Its signal stays the program's, and we read its times there.
fn queued(
    agents: &[u64],
    signal: Signal,
    call: &mut dyn FnMut() -> u64,
    piece: impl FnOnce() -> Piece,
) -> u64 {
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
            let transfer = (result as u32 == SUCCESS)
                .then(|| origin.transfer(&mut work, piece))
                .flatten();
            watch.follow(transfer.map(|transfer| Flight {
                agent: None,
                queued: origin.time,
                kernel: None,
                transfer: Some(transfer),
            }));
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
