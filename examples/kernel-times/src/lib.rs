//! Prints how often each kernel ran, and for how long. It works on AMD and NVIDIA GPUs alike.
//!
//! ```sh
//! cargo build --release -p kernel-times
//! wavescope record --tool target/release/libkernel_times.so -- ./app
//! ```

#![forbid(unsafe_code)]

use std::collections::BTreeMap;
use std::sync::Mutex;

use wavescope_tool::{Kernel, Symbol, Text, Tool, Topics};

/// By name: how many launches, and how many nanoseconds.
#[derive(Default)]
struct KernelTimes(Mutex<BTreeMap<Text, (u64, u64)>>);

impl Tool for KernelTimes {
    const TOPICS: Topics = Topics::KERNEL;

    fn kernel(&self, kernel: &Kernel, symbol: Option<&Symbol>) {
        if let Some(symbol) = symbol.filter(|symbol| !symbol.internal) {
            let mut kernels = self.0.lock().unwrap();
            let (count, total) = kernels.entry(symbol.name.clone()).or_default();
            *count += 1;
            *total += kernel.work.span.duration().unwrap_or(0);
        }
    }

    fn finish(&self) {
        for (name, (count, total)) in &*self.0.lock().unwrap() {
            eprintln!("{count:8} launches {total:14} ns  {name}");
        }
    }
}

wavescope_tool::export!(KernelTimes);
