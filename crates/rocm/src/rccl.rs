//! RCCL's calls, and what each collective moves.

use std::cell::Cell;
use std::ffi::c_int;

use wavescope_probe::{Topics, calls, clock, emit, guard, image, thread, wants};
use wavescope_rocm_api::{self as api, ApiFunction, Hook, RawTable};
use wavescope_trace::{Address, Collective, Runtime, Text};

use crate::args::{Args, pointee};
use crate::functions::{self, TracedCall};
use crate::{entry, routes};

const LIBRARY: &str = "librccl";

/// By `ncclDataType_t`: a name, and a size.
const ELEMENTS: [(&str, u64); 12] = [
    ("int8", 1),
    ("uint8", 1),
    ("int32", 4),
    ("uint32", 4),
    ("int64", 8),
    ("uint64", 8),
    ("float16", 2),
    ("float32", 4),
    ("float64", 8),
    ("bfloat16", 2),
    ("float8_e4m3", 1),
    ("float8_e5m2", 1),
];

/// By `ncclRedOp_t`. Later numbers are those that the program has made.
const REDUCTIONS: [&str; 5] = ["sum", "product", "max", "min", "average"];

thread_local! {
    /// RCCL makes some collectives of sends and receives, which come through its table too.
    static IS_IN_COLLECTIVE: Cell<bool> = const { Cell::new(false) };
}

/// # Safety
/// The table's entries are RCCL's functions.
pub unsafe fn attach(table: &RawTable) {
    // SAFETY: as the caller promises.
    unsafe { routes::wrap::<TableHook>(table) };
    if wants(Topics::RCCL) {
        let mut paths = wavescope_probe::libraries::paths(LIBRARY).into_iter();
        emit::definition(Runtime {
            name: "rccl".into(),
            path: paths.next().unwrap_or_default().as_bytes().into(),
            way_in: entry::HAND_OFF.into(),
        });
    }
    entry::declare_unknown("RCCL", table.unknown_entries(), Topics::RCCL);
}

/// Declares the loss if the library that holds `address` is an RCCL that hands over no table.
pub fn check(address: usize) {
    if !wants(Topics::RCCL) {
        return;
    }
    let closed = image::gather(|image| {
        let is_closed = image.is_named(LIBRARY)
            && image.holds(address)
            && image.definition(c"ncclAllReduce").is_some()
            && !entry::hands_over(image);
        is_closed.then(|| image.path.to_string_lossy().into_owned())
    });
    for path in closed {
        let message = format!(
            "{path} was built without rocprofiler-register, so RCCL's calls and collectives are \
             missing; its kernels are recorded. Use AMD's own build of RCCL to have them"
        );
        emit::warning("rccl-not-hooked", message);
    }
}

struct TableHook;

/// Is dropped also when an exception unwinds through the call.
struct Outermost;

impl Drop for Outermost {
    fn drop(&mut self) {
        IS_IN_COLLECTIVE.set(false);
    }
}

impl Hook for TableHook {
    fn around(function: &'static ApiFunction, args: *const u8, call: &mut dyn FnMut() -> u64) {
        let mut traced = TracedCall::default();
        traced.enter(function);
        let moves_data = function.param("datatype").is_some() && function.param("stream").is_some();
        let outermost = (moves_data && !IS_IN_COLLECTIVE.replace(true)).then(|| Outermost);
        // SAFETY: the wrapper passes this function's argument block.
        let args = unsafe { Args::from_wrapper(args) };
        // Before the call where that is possible, so that the trace of a hang names the collective.
        let is_uneven = function.param("sendcounts").is_some();
        if outermost.is_some() && !is_uneven {
            let names = ["count", "sendcount", "recvcount"];
            let count = names.into_iter().find_map(|name| get(function, args, name));
            guard(|| report(function, args, count));
        }
        let status = functions::status(function, call());
        if outermost.is_some() && is_uneven {
            let count = || (status == Some(0)).then(|| sum_of_counts(function, args))?;
            guard(|| report(function, args, count()));
        }
        traced.leave(status);
    }
}

fn get(function: &ApiFunction, args: Args, name: &str) -> Option<u64> {
    args.get(function.param(name)?)
}

/// What a successful `ncclAllToAllv` sends to all ranks together.
fn sum_of_counts(function: &ApiFunction, args: Args) -> Option<u64> {
    type CommCount = extern "C" fn(u64, &mut c_int) -> c_int;
    let address = api::find("ncclCommCount").and_then(api::original)?;
    // SAFETY: this is the function's signature.
    let count_ranks = unsafe { std::mem::transmute::<usize, CommCount>(address) };
    let (counts, mut ranks) = (get(function, args, "sendcounts")?, 0);
    (count_ranks(get(function, args, "comm")?, &mut ranks) == 0).then_some(())?;
    (0..u64::try_from(ranks).ok()?).try_fold(0u64, |sum, rank| {
        // SAFETY: RCCL has just read a count for each rank.
        sum.checked_add(unsafe { pointee(counts + 8 * rank) }?)
    })
}

fn report(function: &ApiFunction, args: Args, count: Option<u64>) {
    let get = |name| get(function, args, name);
    let element = get("datatype").and_then(|number| ELEMENTS.get(number as usize));
    let reduction = get("op").map(|number| *REDUCTIONS.get(number as usize).unwrap_or(&"custom"));
    let collective = Collective {
        thread: thread::id(),
        correlation: calls::current(),
        time: clock::now(),
        operation: function.name.trim_start_matches("nccl").into(),
        element: element.map_or_else(Text::default, |&(name, _)| name.into()),
        count,
        bytes: count
            .zip(element)
            .and_then(|(count, (_, size))| count.checked_mul(*size)),
        reduction: reduction.unwrap_or_default().into(),
        peer: get("peer").or(get("root")).map(|rank| rank as i32),
        communicator: Address(get("comm").unwrap_or(0)),
    };
    emit::activity(Topics::RCCL, collective);
}
