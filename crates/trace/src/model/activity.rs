//! Records that say what happened.

use super::ids::{
    Address, CorrelationId, DeviceId, FunctionId, GraphId, KernelKey, QueueId, Span, StreamId,
    SymbolId, ThreadId, Time,
};
use crate::fields::choices;
use crate::{Text, records};

choices! {
    /// How far the times of GPU work can be trusted.
    pub enum Timing {
        /// The device measured them.
        Device = 0 => "device",
        /// The device measured them, and they were moved later so as not to precede the launch.
        Shifted = 1 => "shifted",
        /// The host did the work itself, and the times are those of the call.
        Host = 2 => "host",
        /// The work shared its completion signal, and the times may be those of other work.
        Doubtful = 3 => "doubtful",
    }

    /// A sort of memory.
    pub enum Space {
        /// Not known.
        Unknown = 0 => "unknown",
        /// Ordinary host memory.
        Pageable = 1 => "pageable",
        /// Host memory that GPUs can reach directly.
        Pinned = 2 => "pinned",
        /// A GPU's own memory.
        Device = 3 => "device",
        /// Memory that the runtime places and moves.
        Managed = 4 => "managed",
    }

    /// Which way a copy went.
    pub enum Direction {
        /// Not known, or a fill.
        Unknown = 0 => "unknown",
        /// Host to device.
        HostToDevice = 1 => "h2d",
        /// Device to host.
        DeviceToHost = 2 => "d2h",
        /// Within a device, or between two.
        DeviceToDevice = 3 => "d2d",
        /// Host to host.
        HostToHost = 4 => "h2h",
    }
}

records! {
    /// A call of a runtime's function.
    pub struct Call {
        /// The calling thread.
        pub thread: ThreadId,
        /// What was called.
        pub function: FunctionId,
        /// Shared with the GPU work that it caused.
        pub correlation: CorrelationId,
        /// Has no end if the call never returned.
        pub span: Span,
        /// The status that it returned, if it returns one and the runtime tells.
        pub status: Option<i32>,
    }

    /// A stretch of time that the program named.
    pub struct Range {
        /// The thread that opened it.
        pub thread: ThreadId,
        /// Its name.
        pub name: Text,
        /// Has no end if the range was never closed.
        pub span: Span,
        /// How many pushed ranges enclose it on its thread, within its domain. `None` for a
        /// start/stop range, which need not nest and may end on another thread.
        pub depth: Option<u32>,
        /// The marker domain; empty for the default one.
        pub domain: Text,
    }

    /// A moment that the program named.
    pub struct Mark {
        /// The marking thread.
        pub thread: ThreadId,
        /// Its name.
        pub name: Text,
        /// When.
        pub time: Time,
        /// The marker domain; empty for the default one.
        pub domain: Text,
    }

    /// What all GPU work has in common: who asked for it, where it ran, and when.
    pub struct Work {
        /// The thread that launched it, if known.
        pub thread: Option<ThreadId>,
        /// The call that launched it, if any did.
        pub correlation: Option<CorrelationId>,
        /// When it was handed to the runtime, if known.
        pub queued: Option<Time>,
        /// When it ran. Empty if it never finished.
        pub span: Span,
        /// How `span` was found.
        pub timing: Timing,
        /// The device that did it.
        pub device: Option<DeviceId>,
        /// The stream that it was launched on.
        pub stream: Option<StreamId>,
        /// The hardware queue that carried it.
        pub queue: Option<QueueId>,
        /// The graph that it is part of.
        pub graph: Option<GraphId>,
        /// Which launch of that graph, from 0.
        pub replay: Option<u32>,
        /// Which operation of that graph. The same in every replay.
        pub node: Option<u32>,
    }

    /// One run of a kernel.
    pub struct Kernel {
        /// Its origin and times.
        pub work: Work,
        /// Which kernel; `None` for code that no loaded code object names.
        pub symbol: Option<SymbolId>,
        /// Blocks (workgroups) in x, y and z, a partial last one included.
        pub blocks: [u32; 3],
        /// Threads in a block, in x, y and z.
        pub threads: [u32; 3],
        /// Shared memory (LDS) for each block, static and dynamic.
        pub shared_bytes: u32,
        /// Scratch (local) memory for each thread.
        pub scratch_bytes: u32,
        /// Whether its blocks were launched to run together.
        pub cooperative: bool,
        /// Set if counters were read for it.
        pub key: Option<KernelKey>,
    }

    /// Where some memory is.
    #[derive(Copy)]
    pub struct Place {
        /// Its sort.
        pub space: Space,
        /// The GPU that holds it, for [`Space::Device`].
        pub device: Option<DeviceId>,
        /// Its first byte; `None` for an opaque array.
        pub address: Option<Address>,
    }

    /// One copy or fill as the program asked for it, however the runtime split it up.
    pub struct Transfer {
        /// Its origin and times.
        pub work: Work,
        /// A fill has no `source` and no `direction`.
        pub is_fill: bool,
        /// Which way a copy went.
        pub direction: Direction,
        /// How much, if known.
        pub bytes: Option<u64>,
        /// From where.
        pub source: Place,
        /// To where.
        pub destination: Place,
    }

    /// An allocation or a free.
    pub struct Memory {
        /// The calling thread.
        pub thread: ThreadId,
        /// The call that did it, if any did.
        pub correlation: Option<CorrelationId>,
        /// When.
        pub time: Time,
        /// A free repeats the place and size of its allocation.
        pub is_free: bool,
        /// Where.
        pub place: Place,
        /// How much.
        pub bytes: u64,
        /// Whether the runtime made it for its own use.
        pub internal: bool,
    }

    /// One rank's part in a collective, or in a send or a receive.
    pub struct Collective {
        /// The calling thread.
        pub thread: ThreadId,
        /// The call that asked for it.
        pub correlation: Option<CorrelationId>,
        /// When.
        pub time: Time,
        /// Such as `AllReduce` or `Send`.
        pub operation: Text,
        /// The elements' type, such as `float32`; empty if it is not known.
        pub element: Text,
        /// How many elements the call names. For a gather, a scatter or an all-to-all, that is one
        /// rank's share; for `AllToAllv`, all that this rank sends.
        pub count: Option<u64>,
        /// The size of those elements.
        pub bytes: Option<u64>,
        /// `sum`, `product`, `max`, `min`, `average` or `custom`; empty if nothing is reduced.
        pub reduction: Text,
        /// The root's rank, or the other end of a send or a receive.
        pub peer: Option<i32>,
        /// The communicator's handle.
        pub communicator: Address,
    }
}

impl Work {
    /// Sets when it ran. The runtime's translation of the device's clock can err by more than a
    /// launch takes, so work that would precede its launch is [shifted](Timing::Shifted).
    #[inline]
    pub fn finish(&mut self, span: Span, timing: Timing) {
        (self.span, self.timing) = (span, timing);
        if let (Some(queued), Some(start), Some(length)) =
            (self.queued, span.start, span.duration())
            && start < queued
            && timing != Timing::Host
        {
            self.span = Span::new(queued, Time(queued.0.saturating_add(length)));
            self.timing = timing.max(Timing::Shifted);
        }
    }
}

impl Direction {
    /// The direction of a copy between two sorts of memory. Managed memory counts as a device's.
    pub fn between(source: Space, destination: Space) -> Self {
        use Space::{Device, Managed, Pageable, Pinned, Unknown};
        match (source, destination) {
            (Unknown, _) | (_, Unknown) => Self::Unknown,
            (Pageable | Pinned, Pageable | Pinned) => Self::HostToHost,
            (Pageable | Pinned, Device | Managed) => Self::HostToDevice,
            (Device | Managed, Pageable | Pinned) => Self::DeviceToHost,
            (Device | Managed, Device | Managed) => Self::DeviceToDevice,
        }
    }
}
