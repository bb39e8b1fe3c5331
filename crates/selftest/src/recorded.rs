//! A trace of the program, which is small enough to hold whole.

use std::mem;
use std::path::Path;

use wavescope_analysis::{Catalog, Caveat, Error, TracedProcess};
use wavescope_trace::{Device, Event};

/// What was recorded of the program.
#[derive(Debug, Default)]
pub struct Recorded {
    /// Its devices, functions, symbols and so on.
    pub process: TracedProcess,
    /// What it did.
    pub activity: Vec<Event>,
    /// What every report on the trace would declare.
    pub caveats: Vec<Caveat>,
    /// What the host's times were read from.
    pub clock: Option<String>,
}

impl Recorded {
    /// Reads the trace as the reports do.
    pub fn read(path: &Path) -> Result<Self, Error> {
        let mut activity = Vec::new();
        let mut catalog = Catalog::read(&mut wavescope_formats::open(&[path])?, |_, event| {
            activity.push(event.clone());
            Ok(())
        })?;
        let caveats = catalog.caveats();
        let run = catalog.files.iter().find_map(|file| file.run.as_ref());
        let mut processes = catalog.processes.iter_mut();
        let process = processes.find(|process| process.record.is_some());
        Ok(Self {
            process: process.map(mem::take).unwrap_or_default(),
            activity,
            caveats,
            clock: run.map(|run| run.clock.to_string()),
        })
    }

    /// The GPU that the program knows by this number.
    pub fn device(&self, gpu: u32) -> Option<&Device> {
        (self.process.devices.values()).find(|device| device.index == Some(gpu))
    }
}
