//! The plan, carried out on one GPU.

use std::ffi::{CString, c_char};
use std::path::Path;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::time::Duration;
use std::{slice, thread};

use anyhow::{Context, Result};
use rustix::time::{ClockId, clock_gettime};
use wavescope_probe::libraries::Library;
use wavescope_trace::Direction;

use super::functions::status;
use super::runtime::{Function, Runtime, Stream};
use crate::plan::{self, Action, BYTES, Kernel, RANGES, STREAMS, WORDS};
use crate::{Hold, Visit};

/// What the actions work with.
struct Bench<'a> {
    runtime: &'a Runtime,
    /// In the order of [`Kernel::ALL`].
    functions: Vec<Function>,
    streams: [Stream; STREAMS],
    /// Ordinary memory of the host's, of [`BYTES`]. A copy may be reading it when a call fails, so
    /// like the others it is never freed.
    input: *mut u32,
    /// The GPU's, of [`BYTES`].
    words: *mut u32,
    /// The GPU's, of twice that.
    result: *mut u32,
    /// Pinned, and as large as the result.
    output: *mut u32,
    flags: &'static [AtomicU32; 2],
}

pub fn carry_out(runtime: &Runtime, gpu: u32, code: &[u8], is_counted: bool) -> Result<Visit> {
    let functions = runtime.load(code, &Kernel::ALL.map(Kernel::name))?;
    let streams = [runtime.stream()?, runtime.stream()?];
    let output = runtime.allocate_shared(2 * BYTES)?;
    // SAFETY: the memory is zeroed, aligned and never freed, and a kernel uses it atomically too.
    let flags = unsafe { &*runtime.allocate_shared(8)?.cast::<[AtomicU32; 2]>() };
    let markers = Markers::open();
    let [allocating, launching, waiting] = RANGES;

    let opened = markers.push(&plan::outer_range(gpu));
    let (words, result) = markers.within(allocating, || {
        Ok((runtime.allocate(BYTES)?, runtime.allocate(2 * BYTES)?))
    })?;
    let bench = Bench {
        runtime,
        functions,
        streams,
        input: plan::input().leak().as_mut_ptr(),
        words,
        result,
        output,
        flags,
    };
    let is_over = AtomicBool::new(false);
    // On a thread of its own, since a runtime may be set to wait for each kernel that it launches.
    let (times, held) = thread::scope(|scope| {
        let holder = scope.spawn(|| hold(flags, &is_over));
        let times = markers.within(launching, || bench.launch_all(is_counted));
        let times = times.and_then(|launched| {
            let wait = || streams.iter().try_for_each(|&stream| runtime.wait(stream));
            markers.within(waiting, wait).map(|()| (launched, now()))
        });
        is_over.store(true, SeqCst);
        (times, holder.join().ok().flatten())
    });
    let (launched, waited) = times?;
    let closed = markers.pop();

    // SAFETY: the memory is that long, and the copy into it has been waited for.
    let output = unsafe { slice::from_raw_parts(output, 2 * WORDS) };
    let pairs = output.iter().zip(plan::output());
    let hold = launched.map(|launched| {
        let (seen, released) = held.context("the host never saw the kernel that waits for it")?;
        anyhow::Ok(Hold {
            launched,
            seen,
            released,
            waited,
        })
    });
    Ok(Visit {
        gpu,
        pci_address: runtime.pci_address(gpu)?,
        wrong_words: pairs.filter(|&(&found, right)| found != right).count(),
        opened,
        closed,
        hold: hold.transpose()?,
    })
}

impl Bench<'_> {
    /// Gives the moment before [`Kernel::Hold`] was launched, if it was.
    fn launch_all(&self, is_counted: bool) -> Result<Option<u64>> {
        let mut launched = None;
        for (stream, action) in plan::actions(is_counted) {
            if matches!(action, Action::Launch(Kernel::Hold, ..)) {
                launched = Some(now());
            }
            self.ask_for(action, self.streams[stream])?;
        }
        Ok(launched)
    }

    fn ask_for(&self, action: Action, stream: Stream) -> Result<()> {
        match action {
            Action::Launch(kernel, grid, number) => {
                let memory = match kernel {
                    Kernel::Hold => self.flags.as_ptr().cast_mut().cast(),
                    _ => self.words,
                };
                let function = self.functions[kernel as usize];
                // SAFETY: the plan gives a step fewer threads than words; no other kernel uses them.
                unsafe {
                    self.runtime
                        .launch(function, grid, (memory, number), stream)
                }
            }
            Action::Copy(direction, bytes) => {
                let ends = match direction {
                    Direction::HostToDevice => [self.input, self.words],
                    Direction::DeviceToHost => [self.result, self.output],
                    _ => [self.words, self.result],
                };
                // SAFETY: the plan copies as much as the source holds, which is no more than fits.
                unsafe { self.runtime.copy(ends, bytes, direction, stream) }
            }
            // SAFETY: the plan fills just the result.
            Action::Fill(bytes) => unsafe {
                self.runtime.fill(self.result, plan::FILLER, bytes, stream)
            },
        }
    }
}

/// Keeps [`Kernel::Hold`] running for a while. Gives when it was seen to run, and when it was let go.
fn hold([has_started, may_end]: &[AtomicU32; 2], is_over: &AtomicBool) -> Option<(u64, u64)> {
    while has_started.load(SeqCst) == 0 && !is_over.load(SeqCst) {
        thread::sleep(Duration::from_micros(50));
    }
    let times = (has_started.load(SeqCst) != 0).then(|| {
        let seen = now();
        thread::sleep(plan::HOLD);
        (seen, now())
    });
    may_end.store(1, SeqCst);
    times
}

/// The system's own reading, against which the recorder's clock is checked.
fn now() -> u64 {
    let time = clock_gettime(ClockId::Boottime);
    (time.tv_sec * 1_000_000_000 + time.tv_nsec).cast_unsigned()
}

/// ROCTx, which `record` supplies on any GPU. A run that is not recorded may have none.
struct Markers(Option<Library>);

impl Markers {
    fn open() -> Self {
        Self(Library::open(Path::new("libroctx64.so.4")).ok())
    }

    /// Gives the moments before and after the call.
    fn push(&self, name: &str) -> [u64; 2] {
        let name = CString::new(name).unwrap_or_default();
        // SAFETY: as in roctx.h. The name ends in NUL.
        self.time(|roctx| unsafe {
            status!(roctx, c"roctxRangePushA", name.as_ptr() => *const c_char)
        })
    }

    fn pop(&self) -> [u64; 2] {
        // SAFETY: as in roctx.h.
        self.time(|roctx| unsafe { status!(roctx, c"roctxRangePop") })
    }

    /// A call that fails leaves no range, which the checks notice.
    fn time(&self, call: impl FnOnce(&Library) -> Result<i32>) -> [u64; 2] {
        let before = now();
        let _ = self.0.as_ref().map(call);
        [before, now()]
    }

    fn within<T>(&self, name: &str, work: impl FnOnce() -> Result<T>) -> Result<T> {
        self.push(name);
        let result = work();
        self.pop();
        result
    }
}
