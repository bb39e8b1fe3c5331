//! A fuzz target for every parser, all in one program. `cargo xtask fuzz` builds and runs it.
//!
//! It runs in a folder named after the target, which has `corpus/` and `found/` in it.

#![no_main]

mod channel;
mod code;
mod counters;
mod cupti;
mod file;
mod import;
mod queues;
mod reports;
mod settings;
mod system;

// Parsers that are private to crates which take minutes to build.
#[allow(dead_code)]
#[path = "../../crates/cli/src/commands/doctor/binary.rs"]
mod binary;
#[path = "../../crates/rocm-api/src/descriptor.rs"]
mod descriptor;
#[allow(dead_code)]
#[path = "../../crates/cli/src/error.rs"]
mod error;
#[allow(dead_code)]
#[path = "../../crates/cli/src/amd/flags.rs"]
mod flags;
#[allow(dead_code)]
#[path = "../../crates/cli/src/amd/input.rs"]
mod input;
#[allow(dead_code)]
#[path = "../../crates/cli/src/job.rs"]
mod job;
#[path = "../../crates/cli/src/amd/placeholders.rs"]
mod placeholders;
#[path = "../../crates/cli/src/launch/progress.rs"]
mod progress;
#[allow(dead_code)]
#[path = "../../crates/cli/src/quantity.rs"]
mod quantity;
#[path = "../../crates/cli/src/commands/view/request.rs"]
mod request;
#[path = "../../crates/cli/src/amd/v3_flags.rs"]
mod v3_flags;

use std::fs;
use std::panic::{self, AssertUnwindSafe};
use std::path::Path;
use std::sync::{Mutex, OnceLock};

/// What runs one input, and what makes the first inputs.
type Target = (fn(&[u8]), fn() -> Vec<Vec<u8>>);

fn target(name: &str) -> Target {
    match name {
        "channel" => (channel::run, channel::seeds),
        "code" => (code::run, code::seeds),
        "counters" => (counters::run, counters::seeds),
        "databases" => (import::run, import::databases),
        "file" => (file::run, file::seeds),
        "import" => (import::run, import::texts),
        "queues" => (queues::run, queues::seeds),
        "reports" => (reports::run, reports::seeds),
        "settings" => (settings::run, settings::seeds),
        "system" => (system::run, system::seeds),
        _ => panic!("no target is named {name}"),
    }
}

static RUN: OnceLock<fn(&[u8])> = OnceLock::new();

/// The place and the message of the first panic that the current input caused, in any thread.
static PANIC: Mutex<Option<(String, String)>> = Mutex::new(None);

fn start() {
    let folder = std::env::current_dir().unwrap();
    let (run, seeds) = target(&folder.file_name().unwrap().to_string_lossy());
    RUN.get_or_init(|| run);
    for (number, seed) in seeds().iter().enumerate() {
        fs::write(format!("corpus/seed-{number}"), seed).unwrap();
    }
    panic::set_hook(Box::new(|info| {
        let place = info.location().map(ToString::to_string).unwrap_or_default();
        let place = place.rsplit("crates/").next().unwrap_or_default();
        let found = (place.replace(['/', ':'], "-"), info.to_string());
        PANIC.lock().unwrap().get_or_insert(found);
    }));
}

libfuzzer_sys::fuzz_target!(init: start(), |bytes: &[u8]| {
    // A panic does not end the run. The first input to panic at each place is kept.
    let _ = panic::catch_unwind(AssertUnwindSafe(|| RUN.wait()(bytes)));
    if let Some((place, message)) = PANIC.lock().unwrap().take() {
        let path = Path::new("found").join(place);
        if !path.exists() {
            eprintln!("{message}");
            fs::write(path, bytes).unwrap();
        }
    }
});

/// A file of the repository.
fn fixture(path: &str) -> Vec<u8> {
    fs::read(Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(path)).unwrap()
}

/// A seed for a target whose first byte chooses what to do with the rest.
fn choosing(choice: u8, rest: impl AsRef<[u8]>) -> Vec<u8> {
    [&[choice], rest.as_ref()].concat()
}

/// Lends `read` a file that holds `bytes`.
fn with_file<T>(bytes: &[u8], read: impl FnOnce(&Path) -> T) -> T {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, bytes).unwrap();
    read(file.path())
}
