//! The trace file, shared by all sessions.

use std::fs::File;
use std::io;
use std::sync::{Mutex, MutexGuard, PoisonError};

use wavescope_trace::{Batch, Event, ProcessKey, Writer};

/// After its first failure it holds the error, and writes no more: what is in the file then stays
/// readable.
pub struct Output(Mutex<io::Result<Writer<File>>>);

impl Output {
    pub fn new(file: File) -> io::Result<Self> {
        Ok(Self(Mutex::new(Ok(Writer::new(file)?))))
    }

    fn lock(&self) -> MutexGuard<'_, io::Result<Writer<File>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Empties the batch into the file. False if the file takes no more.
    pub fn write(&self, batch: &mut Batch) -> bool {
        let frames = batch.seal();
        let mut state = self.lock();
        if let Ok(writer) = &mut *state
            && let Err(error) = frames.and_then(|frames| writer.append(&frames))
        {
            *state = Err(error);
        }
        state.is_ok()
    }

    /// Writes an event that concerns the whole run.
    pub fn write_event(&self, event: impl Into<Event>) {
        let mut batch = Batch::new(ProcessKey::RUN);
        batch.push(&event.into());
        self.write(&mut batch);
    }

    /// Whether everything was written.
    pub fn status(&self) -> io::Result<()> {
        match &*self.lock() {
            Ok(_) => Ok(()),
            Err(error) => Err(io::Error::new(error.kind(), error.to_string())),
        }
    }
}
