//! Running the program once for each pass of counters.
//!
//! A process launches one program, so for the next pass this one replaces itself with the same
//! command line, and a variable that says where it had got to.

use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow};
use rustix::fs::{FileType, SeekFrom, seek};
use wavescope_counters::Request;

use super::join;
use crate::error::{self, Remedy};
use crate::recording::output::{Output, OutputArgs};
use crate::{job, launch};

/// The pass, where standard input stood at first, and the trace, with colons between them.
pub const VARIABLE: &str = "WAVESCOPE_NEXT_PASS";

pub struct Pass {
    /// From 1.
    pub number: usize,
    pub request: Request,
    /// The trace that it adds to, unless it is the first.
    pub trace: Option<PathBuf>,
    /// The last pass that this command is to run.
    last: usize,
    input_offset: u64,
}

impl Pass {
    /// `only` is the argument of `--pass`, and `output` the trace that it would add to.
    pub fn choose(mut all: Vec<Request>, only: Option<u16>, output: &Path) -> Result<Self> {
        let count = all.len();
        let resumed = std::env::var_os(VARIABLE);
        let resumed = resumed.as_deref().and_then(launch::progress::decode);
        let (number, input_offset, trace) = match (resumed, only.map(usize::from)) {
            (Some(([number, offset], trace)), _) => (number as usize, offset, Some(trace.into())),
            (None, Some(number @ 2..)) => (number, 0, Some(output.into())),
            (None, _) => (1, rustix::fs::tell(std::io::stdin()).unwrap_or(0), None),
        };
        if !(1..=count).contains(&number) {
            return Err(anyhow!("these counters have no pass {number}"))
                .remedy(format!("give --pass a number from 1 to {count}"));
        }
        let last = only.map_or(count, usize::from);
        if last > number && job::rank().is_some() {
            return Err(anyhow!(
                "these counters need {count} passes, and a rank that ran again would hang its job"
            ))
            .remedy(format!(
                "run the job {count} times with the same -o, adding --pass 1 to --pass {count}"
            ));
        }
        if number == 1 && last > 1 {
            announce(count);
        }
        let request = all.swap_remove(number - 1);
        if count > 1 {
            let names = request.per_kernel.join(", ");
            error::say(format!("pass {number} of {count}: {names}"));
        }
        Ok(Self {
            number,
            request,
            trace,
            last,
            input_offset,
        })
    }

    pub fn is_last(&self) -> bool {
        self.number == self.last
    }

    /// Creates the trace, or for a later pass a file beside it.
    pub fn create_output(&self, args: &OutputArgs) -> Result<(Output, File)> {
        let extension = format!("pass{}", self.number);
        let (output, file) = match &self.trace {
            Some(trace) => Output::create(trace.with_added_extension(extension), true)?,
            None => args.create("run")?,
        };
        if !self.is_last() && !output.is_plain_file() {
            let cause = anyhow!("later passes cannot be added to a pipe or a device");
            return Err(cause).remedy("give -o the name of a file");
        }
        Ok((output, file))
    }

    /// Moves what a later pass wrote to its `output` into the `trace` of the `first`.
    pub fn add(&self, output: &Output, first: join::Run, trace: &Path) {
        match first.join(trace, output.path(), self.number) {
            Ok(()) => output.discard(),
            Err(cause) => error::warn(format_args!(
                "this pass stays in {}, since it could not be added to the trace: {cause}",
                output.path().display()
            )),
        }
    }

    /// Gives up a later pass that did not run to its end.
    pub fn leave_out(&self, output: &Output) {
        output.discard();
        error::warn(format_args!(
            "pass {0} was cut short, and is left out; --pass {0} runs it again",
            self.number
        ));
    }

    /// Becomes the next pass. Returns, with a warning, only if that cannot or should not run.
    pub fn go_on(&self, trace: &Path, has_succeeded: bool) {
        let cause = match has_succeeded {
            true => self.start_next(trace).to_string(),
            false => "the program failed or was stopped".into(),
        };
        error::warn(format_args!(
            "the passes after pass {} were not run: {cause}; --pass runs any one of them",
            self.number
        ));
    }

    /// Returns only if it fails.
    fn start_next(&self, trace: &Path) -> std::io::Error {
        // Only a file can be read again, as `announce` has said.
        let _ = seek(std::io::stdin(), SeekFrom::Start(self.input_offset));
        let numbers = [self.number as u64 + 1, self.input_offset];
        let state = launch::progress::encode(numbers, trace.as_os_str());
        launch::restart(&[(VARIABLE, Some(state))])
    }
}

fn announce(count: usize) {
    let input = rustix::fs::fstat(std::io::stdin());
    let is_piped = input.is_ok_and(|stat| FileType::from_raw_mode(stat.st_mode) == FileType::Fifo);
    let caution = match is_piped {
        true => "; only the first run can read what is piped to it",
        false => "",
    };
    error::say(format!(
        "these counters need {count} passes, so the program will run {count} times{caution}"
    ));
}
