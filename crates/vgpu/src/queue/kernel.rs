//! A kernel in progress, whose workgroups any thread may start or resume.
//!
//! Workgroups start in order, and normally each runs to its end before its thread starts another.
//! But one may wait for another that has not started yet. So when those under way get nowhere, one
//! more is let in, up to as many as the modelled hardware holds at once.

use std::collections::VecDeque;
use std::io::Write;
use std::path::Path;
use std::sync::Mutex;
use std::time::Instant;

use wavescope_vgpu_isa::{Cause, Dispatch, Fault, Launch, Observer, Progress, Workgroup};

use super::{Activity, Failure, FailureKind, Worker};
use crate::counters::Busy;
use crate::device::{Bus, Device};
use crate::symbols::kernel_name;

/// The instructions that a workgroup executes before its thread looks up.
const BUDGET: u64 = 10_000;
/// The waves that a compute unit holds.
const WAVES_PER_UNIT: u64 = 32;
/// The fewest budgets spent, with no workgroup finishing, that may mean a spin loop.
const PATIENCE: u64 = 64;
/// Where the `fault` setting says that a kernel went wrong. Nothing is ever mapped this low.
const INJECTED_FAULT_ADDRESS: u64 = 0xd000;

#[derive(Default)]
struct Workgroups {
    started: u64,
    finished: u64,
    /// Those that are under way, but on no thread.
    parked: VecDeque<Workgroup>,
    /// Whether to start another though some are parked.
    admit: bool,
    /// Budgets spent since one last finished or was let in.
    fruitless: u64,
}

pub(super) struct Kernel {
    dispatch: Dispatch,
    descriptor: u64,
    total: u64,
    most_resident: u64,
    hangs: bool,
    /// What its samples carry: its queue, and its packet's place there.
    correlation: u64,
    _busy: Busy,
    workgroups: Mutex<Workgroups>,
}

impl Kernel {
    pub fn new(bus: &Bus, launch: Launch, correlation: u64) -> Result<Self, Failure> {
        let (config, descriptor) = (bus.config, launch.kernel_object);
        let wanted =
            config.dispatch_log.is_some() || config.hang.is_some() || config.fault.is_some();
        let name = wanted.then(|| kernel_name(bus, descriptor)).flatten();
        let chosen = |text: &Option<String>| {
            name.as_ref()
                .zip(text.as_ref())
                .is_some_and(|(name, text)| name.contains(text))
        };
        if let Some(path) = &config.dispatch_log {
            log(bus, path, name.as_deref());
        }
        if chosen(&config.fault) {
            let cause = Cause::BadAddress {
                address: INJECTED_FAULT_ADDRESS,
                write: false,
            };
            return Err(failure(
                bus,
                descriptor,
                &Fault {
                    cause,
                    pc: descriptor,
                    offset: 0,
                },
            ));
        }
        let dispatch = Dispatch::new(launch, bus.device.code.clone(), bus);
        let dispatch = dispatch.map_err(|fault| failure(bus, descriptor, &fault))?;
        let items: u64 = launch.workgroup.map(u64::from).iter().product();
        Ok(Self {
            descriptor,
            total: dispatch.workgroups(),
            most_resident: u64::from(launch.compute_units)
                * (WAVES_PER_UNIT / items.div_ceil(64).max(1)),
            hangs: chosen(&config.hang),
            correlation,
            _busy: bus.device.counters.begin_kernel(),
            dispatch,
            workgroups: Mutex::default(),
        })
    }

    pub fn finished(&self) -> bool {
        !self.hangs && self.workgroups.lock().unwrap().finished == self.total
    }

    /// Runs a workgroup for one budget, and reports to the counters and the sampler if they are on.
    fn advance(
        &self,
        bus: &Bus,
        workgroup: &mut Workgroup,
        observer: &mut Observer,
    ) -> Result<Progress, Failure> {
        let Device {
            counters, sampler, ..
        } = bus.device;
        observer.period = sampler.period();
        let is_watched = observer.period != 0 || counters.are_on();
        let watcher = is_watched.then_some(&mut *observer);
        let progress = workgroup.run(&self.dispatch, bus, BUDGET, watcher);
        if is_watched {
            counters.add(workgroup.location(), &std::mem::take(&mut observer.counts));
            for sample in observer.samples.drain(..) {
                sampler.store(bus, workgroup, sample, self.correlation)?;
            }
        }
        progress.map_err(|fault| failure(bus, self.descriptor, &fault))
    }

    /// Runs workgroups until the deadline, or until none is left that can go on.
    pub fn run(
        &self,
        bus: &Bus,
        worker: &mut Worker,
        deadline: Instant,
    ) -> Result<Activity, Failure> {
        if self.hangs {
            return Ok(Activity::Idle);
        }
        let mut activity = Activity::Waiting;
        // How many resumed workgroups in a row have gone back to waiting.
        let mut stalls = 0;
        let mut all = self.workgroups.lock().unwrap();
        loop {
            let room = all.started < self.total && all.started - all.finished < self.most_resident;
            let fresh = room && (std::mem::take(&mut all.admit) || all.parked.is_empty());
            let index = all.started;
            let mut workgroup = if fresh {
                all.started += 1;
                worker.spare.take().unwrap_or_default()
            } else if stalls < all.parked.len()
                && let Some(workgroup) = all.parked.pop_front()
            {
                workgroup
            } else {
                return Ok(activity);
            };
            drop(all);

            if fresh {
                workgroup.start(&self.dispatch, index);
            }
            let progress = self.advance(bus, &mut workgroup, &mut worker.observer)?;
            let late = Instant::now() >= deadline;

            all = self.workgroups.lock().unwrap();
            if progress == Progress::Waiting && !fresh {
                stalls += 1;
                all.admit = true;
            } else {
                (stalls, activity) = (0, Activity::Progressed);
            }
            if progress == Progress::Finished {
                all.finished += 1;
                all.fruitless = 0;
                worker.spare = Some(workgroup);
            } else {
                all.parked.push_back(workgroup);
                all.fruitless += 1;
                if all.fruitless > PATIENCE.max(all.started - all.finished) {
                    (all.admit, all.fruitless) = (true, 0);
                }
            }
            if late {
                return Ok(Activity::Busy);
            }
        }
    }
}

fn failure(bus: &Bus, descriptor: u64, fault: &Fault) -> Failure {
    let name = kernel_name(bus, descriptor).unwrap_or_else(|| format!("{descriptor:#x}"));
    Failure {
        kind: match fault.cause {
            Cause::BadAddress { address, .. } | Cause::StackOverflow { address, .. } => {
                FailureKind::BadAddress(address)
            }
            Cause::Unsupported(_) => FailureKind::IllegalInstruction,
            Cause::Trap(_) => FailureKind::Trap,
            Cause::InvalidDispatch(_) => FailureKind::BadPacket,
        },
        message: format!("kernel {}: {fault}", name.escape_debug()),
    }
}

/// Appends a line to the dispatch log, with one write, so that it outlasts a crash and processes
/// can share the file. The file is opened each time, since programs close descriptors.
fn log(bus: &Bus, path: &Path, name: Option<&str>) {
    let (pid, device) = (std::process::id(), bus.device.node.index);
    let line = format!("{pid}\t{device}\t{}\n", name.unwrap_or("-").escape_debug());
    let file = std::fs::File::options()
        .create(true)
        .append(true)
        .open(path);
    if let Err(error) = file.and_then(|mut file| file.write_all(line.as_bytes())) {
        let _ = writeln!(
            std::io::stderr(),
            "virtual GPU: a line is missing from {path:?}: {error}"
        );
    }
}
