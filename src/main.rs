//! The `wavescope` executable: the command line, and the libraries that `build.rs` embeds.

use std::process::ExitCode;

static PAYLOAD: wavescope_cli::Payload = include!(concat!(env!("OUT_DIR"), "/payload.rs"));

fn main() -> ExitCode {
    wavescope_cli::main(&PAYLOAD)
}
