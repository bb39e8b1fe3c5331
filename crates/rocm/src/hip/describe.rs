//! Reads from a call's arguments what its [`Plan`] says is there.

use std::cell::Cell;
use std::sync::{Arc, Mutex};

use wavescope_rocm_api::Param;
use wavescope_trace::{Place, Space};

use super::plan::{End, Plan, Size, StreamSource};
use crate::args::{Args, pointee};
use crate::memory;
use crate::work::origin::Target;
use crate::work::streams::StreamHandle;
use crate::work::transfer::Piece;

/// The size of `hipLaunchParams` and of `hipFunctionLaunchParams`.
const LAUNCH_PARAMS_BYTES: u64 = 56;

/// No machine has more devices, so HIP refuses a longer list without reading it.
const MAX_LAUNCHES: u64 = 1024;

thread_local! {
    pub static CONFIGURED_STREAM: Cell<StreamHandle> = const { Cell::new(StreamHandle::DEFAULT) };
}

pub fn target(plan: &Plan, args: Args) -> Target {
    let resolve = |handle| match StreamHandle(handle) {
        StreamHandle::DEFAULT if plan.is_per_thread => StreamHandle::PER_THREAD,
        handle => handle,
    };
    let field = |base: u64, offset| {
        (base != 0)
            // SAFETY: HIP reads the same struct, unless the pointer is null.
            .then(|| unsafe { pointee(base + offset) })
            .flatten()
    };
    let handle = match plan.stream {
        StreamSource::Default => Some(0),
        StreamSource::Argument(param) => args.get(param),
        StreamSource::Field(param, offset) => args.get(param).and_then(|base| field(base, offset)),
        StreamSource::Configured => Some(CONFIGURED_STREAM.get().0),
        StreamSource::List(list, length, offset) => {
            let (base, length) = (
                args.get(list).unwrap_or(0),
                args.get(length).filter(|&n| n <= MAX_LAUNCHES),
            );
            let handles = (0..length.unwrap_or(0))
                .filter_map(|index| field(base, index * LAUNCH_PARAMS_BYTES + offset));
            return Target::Streams(Arc::new(Mutex::new(handles.map(resolve).collect())));
        }
    };
    handle.map_or(Target::Unknown, |handle| Target::Stream(resolve(handle)))
}

/// `width` takes the place of the first factor, if it is given.
pub fn bytes(size: &Size, args: Args, width: Option<u64>) -> Option<u64> {
    let factors = size
        .factors
        .iter()
        .flat_map(|&(param, words)| (0..words).map(move |word| args.part(param, word)));
    let mut factors = factors
        .enumerate()
        .map(|(index, factor)| width.filter(|_| index == 0).or(factor));
    factors.try_fold(size.unit, |product, factor| product.checked_mul(factor?))
}

const SOMEWHERE_ON_DEVICE: Place = Place {
    space: Space::Device,
    device: None,
    address: None,
};

/// `None` if this way in does not show all the arguments.
pub fn transfer(source: Option<End>, destination: End, size: &Size, args: Args) -> Option<Piece> {
    let place = |end| match end {
        End::Pointer(param) => args.get(param).map(memory::locate),
        End::Opaque => Some(SOMEWHERE_ON_DEVICE),
    };
    let source = match source {
        Some(source) => Some(place(source)?),
        None => None,
    };
    Some(Piece {
        source,
        destination: place(destination)?,
        bytes: Some(bytes(size, args, None)?),
    })
}

/// `None` if an array takes part, since widths then count its elements.
pub fn copy_3d(param: &Param, args: Args) -> Option<Piece> {
    #[derive(Clone, Copy)]
    #[repr(C)]
    struct Side {
        array: u64,
        position: [u64; 3],
        base: u64,
        pitch: u64,
        width: u64,
        height: u64,
    }

    #[derive(Clone, Copy)]
    #[repr(C)]
    struct Parameters {
        sides: [Side; 2],
        extent: [u64; 3],
    }

    // SAFETY: this is the beginning of `hipMemcpy3DParms`, which HIP is about to read.
    let Parameters { sides, extent } = unsafe { pointee(args.get(param)?) }?;
    let [source, destination] = sides.map(
        |Side {
             array,
             position: [x, y, z],
             base,
             pitch,
             height,
             ..
         }| {
            let rows = z.checked_mul(height)?.checked_add(y)?;
            base.checked_add(rows.checked_mul(pitch)?)?
                .checked_add(x)
                .filter(|_| array == 0)
        },
    );
    Some(Piece::copy(
        source?,
        destination?,
        extent.into_iter().try_fold(1, u64::checked_mul),
    ))
}
