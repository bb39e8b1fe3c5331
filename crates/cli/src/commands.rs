//! The commands. Each is a module with
//!
//! - `Args`, which derives `clap::Args` and whose documentation is the command's help, and
//! - `run(Args) -> anyhow::Result<T>`, where `T` is `()`, an `ExitCode` or a
//!   [`launch::Exit`](crate::launch::Exit).
//!
//! Its examples are in `help/examples.txt`.

use std::process::{ExitCode, Termination};

mod advise;
mod attach;
mod completions;
mod counters;
mod devices;
mod diff;
#[allow(unsafe_code, reason = "it asks the C library for its version")]
mod doctor;
mod export;
mod install;
pub mod record;
mod report;
mod snapshot;
mod sql;
mod summary;
mod vgpu;
mod view;

macro_rules! commands {
    ($($variant:ident => $module:ident,)*) => {
        #[derive(clap::Subcommand)]
        #[allow(clippy::large_enum_variant, reason = "a process has one")]
        pub enum Command {
            $($variant($module::Args),)*
        }

        impl Command {
            pub fn run(self) -> anyhow::Result<ExitCode> {
                match self {
                    $(Self::$variant(args) => $module::run(args).map(Termination::report),)*
                }
            }
        }
    };
}

// In the order of `wavescope --help`.
commands! {
    Record => record,
    Attach => attach,
    Snapshot => snapshot,
    Summary => summary,
    Advise => advise,
    Diff => diff,
    Report => report,
    View => view,
    Sql => sql,
    Export => export,
    Devices => devices,
    Counters => counters,
    Doctor => doctor,
    Vgpu => vgpu,
    Install => install,
    Completions => completions,
}
