//! The temporary file.

use std::io::{self, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};

use tempfile::SpooledTempFile;

/// A spool needs no file until it holds this much.
const SPOOL_MEMORY_BYTES: usize = 8 << 20;

/// Temporary storage that any number of [`Sorter`](super::Sorter)s share, on any threads, at the cost of one
/// file descriptor.
#[derive(Clone, Debug)]
pub struct Spool {
    file: Arc<Mutex<SpooledTempFile>>,
    pub(super) discards: bool,
}

impl Default for Spool {
    fn default() -> Self {
        Self {
            file: Arc::new(Mutex::new(SpooledTempFile::new(SPOOL_MEMORY_BYTES))),
            discards: false,
        }
    }
}

impl Spool {
    /// One whose sorters give nothing back, for those who need only what is summed on the way.
    pub(crate) fn discarding() -> Self {
        Self {
            discards: true,
            ..Self::default()
        }
    }

    pub(super) fn append(&self, bytes: &[u8]) -> io::Result<Range<u64>> {
        let mut file = self.file.lock().unwrap_or_else(PoisonError::into_inner);
        let start = file.seek(SeekFrom::End(0))?;
        file.write_all(bytes)?;
        Ok(start..start + bytes.len() as u64)
    }

    /// Appends up to `most` bytes from the start of `run`, and leaves `run` as what follows them.
    pub(super) fn read(
        &self,
        run: &mut Range<u64>,
        most: usize,
        bytes: &mut Vec<u8>,
    ) -> io::Result<()> {
        let (known, more) = (bytes.len(), (run.end - run.start).min(most as u64));
        let mut file = self.file.lock().unwrap_or_else(PoisonError::into_inner);
        file.seek(SeekFrom::Start(run.start))?;
        run.start += more;
        bytes.resize(known + more as usize, 0);
        file.read_exact(&mut bytes[known..])
    }
}
