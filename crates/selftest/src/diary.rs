//! What the program saw for itself, with no help from the recorder.

use std::path::Path;
use std::{fs, io};

use serde::{Deserialize, Serialize};

/// The program writes it anew before each step, so it also tells where a run hung or crashed.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
pub struct Diary {
    /// What the program was doing last, such as `starting the runtime`.
    pub step: String,
    /// The runtime's name and version.
    pub runtime: Option<String>,
    /// What compiled the kernels.
    pub compiler: Option<String>,
    /// What this machine lacks for the program to go on, and the remedy.
    pub obstacle: Option<String>,
    /// The GPUs on which it has finished.
    pub visits: Vec<Visit>,
}

/// The work on one GPU. Times are nanoseconds on `CLOCK_BOOTTIME`, as a trace's are.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
pub struct Visit {
    /// The runtime's number for the GPU.
    pub gpu: u32,
    /// As the runtime gives it.
    pub pci_address: String,
    /// How many words of the result were wrong.
    pub wrong_words: usize,
    /// The moments before and after the call that opened the outer range.
    pub opened: [u64; 2],
    /// Those of the call that closed it.
    pub closed: [u64; 2],
    /// None in a run that is counted.
    pub hold: Option<Hold>,
}

/// The life of the kernel that waits for the host.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
pub struct Hold {
    /// It had not been launched yet.
    pub launched: u64,
    /// It had started.
    pub seen: u64,
    /// It was still running.
    pub released: u64,
    /// It had ended.
    pub waited: u64,
}

impl Diary {
    /// An empty one if the program has written none.
    pub fn read(path: &Path) -> Self {
        let text = fs::read(path).unwrap_or_default();
        serde_json::from_slice(&text).unwrap_or_default()
    }

    /// A reader never finds half of it.
    pub(crate) fn write(&self, path: &Path) -> io::Result<()> {
        let draft = path.with_added_extension("new");
        fs::write(&draft, serde_json::to_vec_pretty(self)?)?;
        fs::rename(draft, path)
    }
}
