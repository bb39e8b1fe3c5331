//! A line on the terminal that shows how far the reading of traces has come.
//!
//! It appears only when reading takes long, and is gone whenever a pass over the files ends, which
//! is before a command prints anything.

use std::io::{self, IsTerminal};
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use wavescope_analysis::terminal::{counted, escape_path};
use wavescope_analysis::{Error, Source};
use wavescope_trace::{Block, Event, Packed, ProcessKey, ReadReport, Wanted};

use crate::quantity;

/// Work that is done sooner shows nothing, unless `WAVESCOPE_PROGRESS_DELAY` names another time.
const DELAY: Duration = Duration::from_millis(500);
const REDRAW: Duration = Duration::from_millis(100);

/// Makes the sources show their progress, if standard error is a terminal.
pub fn watch(sources: Vec<Box<dyn Source>>) -> Vec<Box<dyn Source>> {
    if !io::stderr().is_terminal() || env::var_os("TERM").is_none_or(|term| term == "dumb") {
        return sources;
    }
    let bytes = |source: &dyn Source| fs::metadata(source.path()).map_or(0, |file| file.len());
    let subject = match &sources[..] {
        [only] => escape_path(only.path().file_name().map_or(only.path(), Path::new)),
        all => counted(all.len() as u64, "file", "files"),
    };
    let delay = env::var("WAVESCOPE_PROGRESS_DELAY").ok();
    let meter = Arc::new(Mutex::new(Meter {
        subject,
        delay: delay
            .and_then(|text| quantity::duration(&text).ok())
            .unwrap_or(DELAY),
        sizes: sources
            .iter()
            .map(|source| Some(bytes(source.as_ref())))
            .collect(),
        reached: vec![None; sources.len()],
        ..Meter::default()
    }));
    let watched = Arc::downgrade(&meter);
    // Without the thread, there is merely no line.
    let _ = thread::Builder::new().spawn(move || {
        while let Some(meter) = watched.upgrade() {
            lock(&meter).draw();
            drop(meter);
            thread::sleep(REDRAW);
        }
    });
    let sources = sources.into_iter().enumerate();
    let watched = sources.map(|(number, source)| {
        let meter = Arc::clone(&meter);
        Box::new(Watched {
            source,
            number,
            meter,
        }) as _
    });
    watched.collect()
}

#[derive(Default)]
struct Meter {
    subject: String,
    delay: Duration,
    /// `None` for a file that will not be read again, as one that a cut leaves out.
    sizes: Vec<Option<u64>>,
    /// How far this pass has come in each file that it has begun.
    reached: Vec<Option<u64>>,
    /// How many files are being read now.
    reading: usize,
    earlier_passes: u32,
    since: Option<Instant>,
    line: Option<ProgressBar>,
}

fn lock(meter: &Mutex<Meter>) -> MutexGuard<'_, Meter> {
    meter.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Meter {
    fn begin(&mut self, file: usize) {
        if self.reached[file].is_some() {
            self.reached.fill(None);
            self.earlier_passes += 1;
        }
        self.reached[file] = Some(0);
        self.reading += 1;
        self.since.get_or_insert_with(Instant::now);
        self.draw();
    }

    fn end(&mut self, file: usize, has_failed: bool) {
        self.reached[file] = self.sizes[file];
        self.reading -= 1;
        let last = self.sizes.iter().rposition(Option::is_some);
        let is_over = self.reading == 0 && last.is_none_or(|last| self.reached[last].is_some());
        if has_failed || is_over {
            self.line = None;
        }
    }

    fn forget(&mut self, file: usize) {
        (self.sizes[file], self.reached[file], self.line) = (None, None, None);
    }

    fn draw(&mut self) {
        let spent = self.since.map_or(Duration::ZERO, |since| since.elapsed());
        if self.reading == 0 || spent < self.delay {
            return;
        }
        let [whole, done] = [&self.sizes, &self.reached].map(|all| all.iter().flatten().sum());
        let pass = match self.earlier_passes {
            0 => String::new(),
            earlier => format!(", pass {}", earlier + 1),
        };
        // A format that has no index does not tell how far it is within a file.
        let template = match done > 0 && whole > 0 {
            true => "{spinner} {msg} {wide_bar} {percent:>3}%",
            false => "{spinner} {wide_msg}",
        };
        let message = format!("reading {}{pass}, {} s", self.subject, spent.as_secs());
        let new = || ProgressBar::new(whole).with_finish(ProgressFinish::AndClear);
        let line = self.line.get_or_insert_with(new);
        if let Ok(style) = ProgressStyle::with_template(template) {
            line.set_style(style);
        }
        line.set_message(message);
        line.update(|state| {
            state.set_len(whole);
            state.set_pos(done);
        });
    }
}

struct Watched {
    source: Box<dyn Source>,
    number: usize,
    meter: Arc<Mutex<Meter>>,
}

impl Watched {
    /// Makes one pass over the file. `read` is given a function to tell of each block it reaches.
    fn measure(
        &mut self,
        read: impl FnOnce(&mut dyn Source, &dyn Fn(&Block)) -> Result<ReadReport, Error>,
    ) -> Result<ReadReport, Error> {
        lock(&self.meter).begin(self.number);
        let reach = |block: &Block| lock(&self.meter).reached[self.number] = Some(block.offset);
        let report = read(&mut *self.source, &reach);
        lock(&self.meter).end(self.number, report.is_err());
        report
    }
}

impl Source for Watched {
    fn path(&self) -> &Path {
        self.source.path()
    }

    fn read(&mut self, visit: &mut dyn FnMut(ProcessKey, &Event)) -> Result<ReadReport, Error> {
        self.read_wanted(&mut |_| Wanted::All, visit)
    }

    fn read_wanted(
        &mut self,
        wanted: &mut dyn FnMut(&Block) -> Wanted,
        visit: &mut dyn FnMut(ProcessKey, &Event),
    ) -> Result<ReadReport, Error> {
        self.measure(|source, reach| {
            let mut wanted = |block: &Block| {
                reach(block);
                wanted(block)
            };
            source.read_wanted(&mut wanted, visit)
        })
    }

    fn read_packed(
        &mut self,
        take: &mut dyn FnMut(Packed),
        visit: &mut dyn FnMut(ProcessKey, &Event),
    ) -> Result<ReadReport, Error> {
        self.measure(|source, reach| {
            let mut take = |frame: Packed| {
                reach(&frame.block());
                take(frame);
            };
            source.read_packed(&mut take, visit)
        })
    }
}

impl Drop for Watched {
    fn drop(&mut self) {
        lock(&self.meter).forget(self.number);
    }
}
