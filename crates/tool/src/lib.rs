//! Write a tool in safe Rust that follows a program's work on AMD and NVIDIA GPUs.
//!
//! A tool is a `cdylib` that implements [`Tool`] and names it in [`export!`]. It runs inside the
//! program, and is given the same records that a trace holds, each as soon as it is complete.
//!
//! ```
//! use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
//! use wavescope_tool::{Tool, Topics, Transfer};
//!
//! #[derive(Default)]
//! struct Traffic(AtomicU64);
//!
//! impl Tool for Traffic {
//!     const TOPICS: Topics = Topics::COPY;
//!
//!     fn transfer(&self, transfer: &Transfer) {
//!         self.0.fetch_add(transfer.bytes.unwrap_or(0), Relaxed);
//!     }
//!
//!     fn finish(&self) {
//!         eprintln!("{} bytes copied or filled", self.0.load(Relaxed));
//!     }
//! }
//!
//! wavescope_tool::export!(Traffic);
//! ```
//!
//! Run it with `wavescope record --tool libtraffic.so -- PROGRAM`. The library holds no hooks of its
//! own, so any number of tools work beside each other and beside the recorder. It keeps working
//! with later releases of Wavescope, and need not be built by the same compiler.

#![warn(missing_docs)]

#[doc(hidden)]
pub mod abi;
#[doc(hidden)]
pub mod runner;

pub use wavescope_probe::Topics;
pub use wavescope_trace::{
    Address, Call, CodeObjectId, Collective, CorrelationId, Device, DeviceId, Direction, Event,
    Function, FunctionId, GraphId, Kernel, Mark, Memory, Notice, Place, QueueId, Range, Role,
    Severity, Space, Span, StreamId, Symbol, SymbolId, Text, ThreadId, Time, Timing, Transfer,
    Work,
};

/// What a tool does with each record. Every method may be left out.
///
/// The tool is made with [`Default`] when its process first has something to report, so the shells
/// and helpers of a job never start it. Methods are called on the program's threads and on
/// Wavescope's, at the same time, and with none of Wavescope's locks held. Times are nanoseconds
/// on `CLOCK_BOOTTIME`.
///
/// A panic ends this tool alone. The program, the recording and other tools go on.
#[allow(unused_variables, reason = "the names document the methods")]
pub trait Tool: Default + Send + Sync + 'static {
    /// The activity to report. What no tool and no recording asks for is not traced.
    const TOPICS: Topics;

    /// A kernel has run. `symbol` has its mangled name and its registers, if the runtime tells.
    /// Needs [`Topics::KERNEL`].
    fn kernel(&self, kernel: &Kernel, symbol: Option<&Symbol>) {}

    /// A copy or a fill has run. Needs [`Topics::COPY`].
    fn transfer(&self, transfer: &Transfer) {}

    /// Memory was allocated or freed. Needs [`Topics::MEMORY`].
    fn memory(&self, memory: &Memory) {}

    /// This thread's call of a runtime is returning. Its `correlation` is that of the work that it
    /// caused. Needs [`Topics::API`], or the topic of the function's interface.
    fn call(&self, call: &Call, function: &Function) {}

    /// This thread is asking RCCL for communication. Needs [`Topics::RCCL`].
    fn collective(&self, collective: &Collective) {}

    /// This thread has closed a ROCTx or NVTX range. Needs [`Topics::MARKER`].
    fn range(&self, range: &Range) {}

    /// This thread has set a mark. Needs [`Topics::MARKER`].
    fn mark(&self, mark: &Mark) {}

    /// A device, stream, code object, symbol or name has come, changed or gone. These arrive
    /// whatever the topics, and before any activity that refers to them.
    fn definition(&self, event: &Event) {}

    /// Data is missing or doubtful. Unless this is overridden, warnings go to standard error.
    fn notice(&self, notice: &Notice) {
        if notice.severity == Severity::Warning {
            runner::complain::<Self>(&notice.message);
        }
    }

    /// The process is exiting, and its finished GPU work has been reported. This is called once,
    /// and not at all if the process is killed. A forked child gets a copy of the tool as it was,
    /// and finishes it only if the child reported something itself.
    fn finish(&self) {}
}

/// Makes the library a tool. Use it once, with a type that implements [`Tool`].
#[macro_export]
macro_rules! export {
    ($tool:ty) => {
        const _: () = {
            use $crate::{abi, runner::Runner};

            static RUNNER: Runner<$tool> = Runner::new();

            extern "C" fn receive(record: abi::Record<'_>) {
                RUNNER.receive(record);
            }

            extern "C" fn finish() {
                RUNNER.finish();
            }

            #[unsafe(no_mangle)]
            extern "C" fn wavescope_tool_v1() -> abi::Interface {
                abi::Interface::new(<$tool as $crate::Tool>::TOPICS, receive, finish)
            }
        };
    };
}
