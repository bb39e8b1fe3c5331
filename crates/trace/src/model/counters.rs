//! Records of hardware counters and of samples of the program counter.

use super::ids::{CodeObjectId, CounterId, DeviceId, KernelKey, SiteId, Span, SymbolId, Time};
use crate::fields::{Fields, Sink, Source};
use crate::{Text, records};

/// A counter's value, or none if it is not available. An unavailable counter is never zero.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Value(Option<f64>);

/// It never holds NaN.
impl Eq for Value {}

impl Value {
    /// What is not a finite number is not available.
    pub fn new(value: Option<f64>) -> Self {
        Self(value.filter(|value| value.is_finite()))
    }

    /// The number, if there is one.
    pub fn get(self) -> Option<f64> {
        self.0
    }
}

/// Two numbers: 0 and 0 if there is none, 1 and a whole number, or 2 and the bits of a double.
impl Fields for Value {
    fn write(&self, sink: &mut impl Sink) {
        let (form, number) = match self.0 {
            None => (0, 0),
            Some(value) if value as u64 as f64 == value => (1, value as u64),
            Some(value) => (2, value.to_bits()),
        };
        sink.number(form);
        sink.number(number);
    }

    fn read(source: &mut impl Source) -> Self {
        Self::new(match (source.number(), source.number()) {
            (1, whole) => Some(whole as f64),
            (2, bits) => Some(f64::from_bits(bits)),
            _ => None,
        })
    }
}

records! {
    /// What was asked for. It concerns the whole run.
    pub struct CounterPlan {
        /// The counters for each kernel: a line of names, with spaces between them, for each pass.
        pub per_kernel: Text,
        /// The options that chose the launches; empty for all.
        pub selection: Text,
        /// The counters for whole devices, with spaces between them.
        pub per_device: Text,
        /// Whether the program counter was to be sampled.
        pub pc_sampling: bool,
    }

    /// A counter that readings refer to.
    pub struct Counter {
        /// What they refer to it by.
        pub id: CounterId,
        /// What it was asked for by.
        pub name: Text,
        /// Such as `bytes` or `%`; empty if not known.
        pub unit: Text,
    }

    /// What a counter counted during one kernel, or on a whole device during some time.
    pub struct Reading {
        /// Which counter.
        pub counter: CounterId,
        /// On which device.
        pub device: Option<DeviceId>,
        /// The launch that has this [`key`](super::Kernel::key); `None` for a whole device.
        pub kernel: Option<KernelKey>,
        /// That launch's kernel.
        pub symbol: Option<SymbolId>,
        /// The time that a whole device's reading covers. Empty for a kernel's.
        pub span: Span,
        /// The sum over all of the counter's instances.
        pub value: Value,
    }

    /// An instruction at which waves were found. Comes before its samples.
    pub struct Site {
        /// What they refer to it by.
        pub id: SiteId,
        /// The code object that holds it.
        pub code_object: Option<CodeObjectId>,
        /// The mangled name of the function that holds it; empty if not known.
        pub function: Text,
        /// Its offset in that function, or else its address in the code object's file.
        pub offset: u64,
        /// Its source file; empty without debug information.
        pub file: Text,
        /// Its line there.
        pub line: Option<u32>,
    }

    /// Waves that were found at one instruction.
    pub struct Samples {
        /// Where.
        pub site: SiteId,
        /// On which device.
        pub device: Option<DeviceId>,
        /// When, if the device tells.
        pub time: Option<Time>,
        /// What they were waiting for, in the vendor's words; empty if the device does not tell.
        pub stall: Text,
        /// How many.
        pub count: u64,
    }

    /// The next piece of a code object's file, from which the collector completes each [`Site`] that
    /// has no function. It is never stored, since people share traces.
    pub struct CodeImage {
        /// Whose it is.
        pub code_object: CodeObjectId,
        /// At most 1 MiB.
        pub bytes: Text,
    }
}
