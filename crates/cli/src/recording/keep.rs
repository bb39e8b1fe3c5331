//! The options for what is kept in memory: the buffers, and the past of a flight recorder.

use std::time::Duration;

use wavescope_channel::{DEFAULT_POOL_BYTES, MAX_POOL_BYTES, MIN_POOL_BYTES};
use wavescope_collector::Keep;

use crate::quantity::{duration, size};

/// The bound on a flight recorder that is given only a time.
const USUAL_BYTES: usize = 256 << 20;

#[derive(clap::Args)]
#[group(skip)]
#[command(next_help_heading = "What is kept in memory")]
pub struct Args {
    /// Keep only the recent past, such as 30s or 100MB, and write it at the end
    ///
    /// This is a flight recorder. The past is kept in memory, 256 MiB at most unless a size is
    /// given too, and written however the program ends. `wavescope snapshot` gets it at any time.
    #[arg(long, value_name = "TIME|SIZE", value_parser = limit)]
    last: Vec<Limit>,

    /// The memory through which each process sends its records, up to 64MiB [default: 16MiB]
    ///
    /// Up to 768 living threads hold 16 KiB of it each. While it is full the program waits,
    /// and after two seconds drops records and counts them.
    #[arg(long, value_name = "SIZE", value_parser = buffer)]
    buffer: Option<usize>,
}

fn buffer(text: &str) -> Result<usize, String> {
    let bytes = size(text).filter(|bytes| (MIN_POOL_BYTES..=MAX_POOL_BYTES).contains(bytes));
    let (least, most) = (MIN_POOL_BYTES >> 10, MAX_POOL_BYTES >> 20);
    bytes.ok_or_else(|| format!("write a size with its unit, from {least}KiB to {most}MiB"))
}

#[derive(Clone, Copy)]
enum Limit {
    Time(Duration),
    Size(usize),
}

fn limit(text: &str) -> Result<Limit, String> {
    match (duration(text), size(text)) {
        (_, Some(bytes @ 1..)) => Ok(Limit::Size(bytes)),
        // `100M` could be minutes or megabytes.
        (Ok(time), _) if !time.is_zero() && !text.trim().ends_with('M') => Ok(Limit::Time(time)),
        _ => Err("write a time or a size above zero, such as 30s, 10min, 100MB or 1GiB".into()),
    }
}

impl Args {
    pub fn buffer(&self) -> usize {
        self.buffer.unwrap_or(DEFAULT_POOL_BYTES)
    }

    pub fn keep(&self) -> Option<Keep> {
        let mut keep = Keep {
            time: Duration::MAX,
            bytes: USUAL_BYTES,
        };
        for &limit in &self.last {
            match limit {
                Limit::Time(time) => keep.time = time,
                Limit::Size(bytes) => keep.bytes = bytes,
            }
        }
        (!self.last.is_empty()).then_some(keep)
    }
}
