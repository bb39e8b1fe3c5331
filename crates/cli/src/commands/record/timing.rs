//! The options that choose when to record.

use std::time::Duration;

use wavescope_channel::clock;
use wavescope_probe::Topics;
use wavescope_probe::windows::{Period, RANGES_VARIABLE, Windows};
use wavescope_trace::{Notice, Severity};

use crate::launch::Launch;
use crate::quantity::{duration, nanoseconds, period};

#[derive(clap::Args)]
#[group(skip)]
#[command(next_help_heading = "When to record")]
pub struct Args {
    /// Start recording this long after the program starts, such as 30s
    #[arg(long, value_name = "TIME", value_parser = duration)]
    delay: Option<Duration>,

    /// Record for this long. The program runs on
    #[arg(long, value_name = "TIME", value_parser = duration)]
    duration: Option<Duration>,

    /// Wait and then record, COUNT times or else without end, as in 10s:100ms; may be repeated
    #[arg(
        long = "window",
        value_name = "WAIT:LENGTH[:COUNT]",
        value_parser = period,
        conflicts_with_all = ["delay", "duration"]
    )]
    windows: Vec<Period>,

    /// Record nothing until the program calls roctxProfilerResume or cudaProfilerStart
    #[arg(long)]
    start_paused: bool,

    /// Record only while a ROCTx or NVTX range of this name is open; may be repeated
    #[arg(long = "range", value_name = "NAME", value_parser = range_name)]
    ranges: Vec<String>,
}

fn range_name(text: &str) -> Result<String, String> {
    match text.is_empty() || text.contains('\n') {
        true => Err("write the whole name of a range, on one line".into()),
        false => Ok(text.into()),
    }
}

impl Args {
    /// Says what they leave out of the run, if anything.
    pub fn notice(&self) -> Option<Notice> {
        let message = match &self.ranges[..] {
            [] if !self.start_paused && self.periods().is_empty() => return None,
            [] => "only chosen parts of the run were recorded".into(),
            names => format!("only what was launched within ranges named {names:?} was recorded"),
        };
        Some(Notice {
            severity: Severity::Note,
            topic: "windows".into(),
            message: message.into(),
        })
    }

    fn periods(&self) -> Vec<Period> {
        let single = self.delay.or(self.duration).map(|_| Period {
            delay: self.delay.map_or(0, nanoseconds),
            length: self.duration.map_or(u64::MAX, nanoseconds),
            repeats: 1,
        });
        self.windows.iter().copied().chain(single).collect()
    }

    /// Call it just before the program starts, which is when the windows count from.
    pub fn inject(&self, launch: &mut Launch) {
        launch
            .unset(Topics::PAUSED_VARIABLE)
            .unset(RANGES_VARIABLE)
            .unset(Windows::VARIABLE);
        if !self.ranges.is_empty() {
            launch.env(RANGES_VARIABLE, self.ranges.join("\n"));
        }
        if self.start_paused {
            launch.env(Topics::PAUSED_VARIABLE, "1");
        }
        let (origin, periods) = (clock::boottime().0, self.periods());
        if !periods.is_empty() {
            launch.env(Windows::VARIABLE, Windows { origin, periods }.to_string());
        }
    }
}
