//! The faults that one launch shows by itself: its grid, its occupancy and its spills.

use foldhash::HashMap;
use wavescope_trace::{Device, DeviceId, Event, Kernel, Symbol, SymbolId};

use super::host::Stretch;
use super::lane::TINY_KERNEL_NS;
use super::ledger::{Cost, LocalAccounts, Subject};
use super::rules::Rule;
use crate::TracedProcess;
use crate::limits::{self, Limit, Shape};
use crate::names::is_communication;
use crate::terminal::{counted, percent, size};

/// An occupancy above this is seldom what holds a kernel back.
const LOW_OCCUPANCY: f64 = 0.25;

/// More waves than this seldom hide more latency.
const ENOUGH_OCCUPANCY: f64 = 0.5;

/// What part of a kernel's time is taken to depend on its waves or its spills. Only counters could
/// tell.
const ASSUMED_PART: f64 = 0.5;

/// Parts of the names of libraries' kernels. Their authors trade occupancy for registers on
/// purpose, and their users cannot change them.
const TUNED: [&str; 16] = [
    "gemm",
    "gemv",
    "cutlass",
    "nvjet",
    "xmma",
    "cublas",
    "cudnn",
    "cijk_",
    "miopen",
    "flash",
    "fmha",
    "triton_tem",
    "at6native",
    "at::native",
    "_zn2ck",
    "ck::",
];

/// A rule that a launch breaks, the part of its time that this costs, and the particulars.
type Fault = (Rule, f64, String);

/// What the faults of a launch depend on, beside its symbol.
type Launch = (Option<DeviceId>, Shape, u32);

#[derive(Default)]
pub struct KernelFaults {
    accounts: HashMap<(usize, Option<DeviceId>), LocalAccounts>,
    /// The file that is being read.
    file: usize,
    /// The latest launch of each of its kernels.
    latest: HashMap<(usize, SymbolId), (Launch, Vec<Fault>)>,
}

impl KernelFaults {
    pub fn add(&mut self, process: &TracedProcess, event: &Event) {
        let Event::Kernel(kernel) = event else { return };
        let work = &kernel.work;
        let (Some(id), Some(start), Some(length @ TINY_KERNEL_NS..)) =
            (kernel.symbol, work.span.start, work.span.duration())
        else {
            return;
        };
        if std::mem::replace(&mut self.file, process.file) != process.file {
            self.latest.clear();
        }
        let launch = (work.device, Shape::from(kernel), kernel.scratch_bytes);
        let judge = || {
            let device = work.device.and_then(|id| process.devices.get(&id));
            let symbol = process.symbols.get(&id);
            let faults = symbol.map(|symbol| judge(kernel, symbol, device));
            (launch, faults.unwrap_or_default())
        };
        let latest = self
            .latest
            .entry((process.number, id))
            .or_insert_with(judge);
        if latest.0 != launch {
            *latest = judge();
        }
        let start = process.aligned(start);
        let time = Stretch::new(start, start.saturating_add_unsigned(length));
        for (rule, part, detail) in &latest.1 {
            let saving_ns = ((length - TINY_KERNEL_NS) as f64 * part) as u64;
            let mut cost = Cost::once(process, time, saving_ns).running(length, 0);
            (cost.worst.iter_mut()).for_each(|worst| worst.detail = Some(detail.clone()));
            let accounts = self.accounts.entry((process.number, work.device));
            let account = accounts.or_default().entry(*rule).or_default();
            account.book(None, Subject::Kernel(Some(id)), &cost);
        }
    }

    pub fn take(&mut self, process: &TracedProcess, device: Option<DeviceId>) -> LocalAccounts {
        let accounts = self.accounts.remove(&(process.number, device));
        accounts.unwrap_or_default()
    }
}

fn judge(kernel: &Kernel, symbol: &Symbol, device: Option<&Device>) -> Vec<Fault> {
    if symbol.internal || is_communication(symbol.name.as_bytes()) {
        return Vec::new();
    }
    let shape = Shape::from(kernel);
    let mut faults = Vec::from_iter(device.and_then(|device| small_grid(device, shape)));
    let name = symbol.name.to_string_lossy().to_lowercase();
    if !TUNED.iter().any(|part| name.contains(part)) {
        faults.extend(device.and_then(|device| low_occupancy(device, symbol, shape)));
        faults.extend(spills(symbol, kernel.scratch_bytes));
    }
    faults
}

fn small_grid(device: &Device, shape: Shape) -> Option<Fault> {
    let units = u64::from(device.compute_units);
    (1..=units / 2).contains(&shape.blocks).then(|| {
        let blocks = counted(shape.blocks, "block", "blocks");
        let unused = 1.0 - shape.blocks as f64 / units as f64;
        let detail = format!("{blocks} for {units} compute units");
        (Rule::SmallGrid, unused, detail)
    })
}

fn low_occupancy(device: &Device, symbol: &Symbol, shape: Shape) -> Option<Fault> {
    // More room is no use to a grid that fits already.
    let occupancy = limits::occupancy(device, symbol, shape)
        .filter(|it| it.theoretical <= LOW_OCCUPANCY && it.fill > 1.0)?;
    let limit = match occupancy.limited_by {
        Limit::Registers => {
            let accumulation = symbol.accumulation_registers.unwrap_or(0);
            let registers = symbol.vector_registers?.saturating_add(accumulation);
            format!("{registers} registers a thread")
        }
        Limit::SharedMemory => {
            format!(
                "{} of shared memory a block",
                size(shape.shared_bytes.into())
            )
        }
        _ => format!("blocks of {} threads", shape.threads),
    };
    let lacking = 1.0 - occupancy.theoretical / ENOUGH_OCCUPANCY;
    let detail = format!("held to {} by {limit}", percent(occupancy.theoretical));
    Some((Rule::LowOccupancy, lacking * ASSUMED_PART, detail))
}

fn spills(symbol: &Symbol, scratch_bytes: u32) -> Option<Fault> {
    (scratch_bytes > 0).then(|| {
        let mut detail = format!("{} of scratch memory a thread", size(scratch_bytes.into()));
        if let Some(registers) = symbol.vector_registers {
            detail += &format!(", beside {registers} registers");
        }
        let in_registers = 4.0 * f64::from(symbol.vector_registers.unwrap_or(64));
        let in_memory = f64::from(scratch_bytes) / (f64::from(scratch_bytes) + in_registers);
        (Rule::RegisterSpills, in_memory * ASSUMED_PART, detail)
    })
}
