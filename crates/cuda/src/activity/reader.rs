//! The thread that reads CUPTI's buffers.
//!
//! Every round it asks for the buffers back. CUPTI keeps one for as long as any work in it runs,
//! and to take it by force would cost that work its times. So such a buffer is read in place, from
//! a copy: finished work survives a kill, and the trace names the kernel that hangs.

use std::ffi::CStr;
use std::sync::Mutex;
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};
use std::{io, ptr};

use foldhash::HashMap;
use wavescope_probe::emit::{self, Pending};
use wavescope_probe::{lock, thread};
use wavescope_trace::{Loss, Timing};

use super::buffers::{self, BUFFER_BYTES, Buffer};
use super::decode::{self, Decoder, ReadName};
use super::layout::{self, Layout, Record, Subject};
use super::origins::Round;
use crate::calls;
use crate::cupti::Cupti;
use crate::restart::{self, Records};
use crate::session::Session;

/// A record reaches the collector within two of these.
const ROUND: Duration = Duration::from_millis(250);

/// How long work that is still running at the end is given to finish.
const GRACE: Duration = Duration::from_secs(1);

/// How long the program is held up for the last records, should CUPTI hang.
const PATIENCE: Duration = Duration::from_secs(5);

/// Calls are kept for this many rounds at most, even if a buffer cannot be read for as long.
const LONGEST_MEMORY: Round = 240;

/// The program's side of the thread.
pub struct Reader {
    /// Disconnected when the thread ends.
    ended: Mutex<Receiver<()>>,
}

impl Reader {
    pub fn start(session: &'static Session) -> io::Result<Self> {
        let (running, ended) = mpsc::channel();
        thread::spawn("cuda", move || {
            let _running = running;
            calls::untraced(|| State::new(session).run());
        })?;
        Ok(Self {
            ended: ended.into(),
        })
    }

    /// Returns when the last records have been reported.
    pub fn finish(&self) {
        buffers::close();
        if lock(&self.ended).recv_timeout(PATIENCE) == Err(mpsc::RecvTimeoutError::Timeout) {
            let message = "CUDA's last work may be missing: CUPTI did not hand it over in time";
            emit::warning("cupti", message);
        }
    }
}

/// How far a buffer has been read.
#[derive(Default)]
struct Progress {
    /// The records before this offset have been reported.
    reported: usize,
    /// Those before this one were there a round ago, and so are no longer being written.
    settled: usize,
    /// The offsets of those that were reported without times.
    running: Vec<(usize, Pending)>,
    /// The records that were written before this round have been reported.
    current_to: Round,
}

/// The layout of each kind of record.
struct Layouts {
    cupti: &'static Cupti,
    known: HashMap<u32, Option<Layout>>,
}

impl Layouts {
    /// The record at `offset`; `None` at the end, or at what cannot be stepped over.
    fn record<'a>(&'a mut self, bytes: &'a [u8], offset: usize) -> Option<Record<'a>> {
        let rest = bytes.get(offset..)?;
        let kind = layout::kind_at(rest)?;
        let layout = self
            .known
            .entry(kind)
            .or_insert_with(|| match self.cupti.chooses_fields() {
                true => Layout::expected(kind),
                false => Some(Layout::full(kind, self.cupti.record_bytes(kind)?)),
            });
        let layout = layout.as_ref().filter(|layout| layout.bytes > 0)?;
        let bytes = rest.get(..layout.bytes)?;
        Some(Record { layout, bytes })
    }

    /// Where the records from `offset` on end, and whether any of them is incomplete.
    fn survey(&mut self, bytes: &[u8], mut offset: usize) -> (usize, bool) {
        let mut is_incomplete = false;
        while let Some(record) = self.record(bytes, offset) {
            is_incomplete |= record.is_incomplete();
            offset += record.bytes.len();
        }
        (offset, is_incomplete)
    }
}

struct State {
    session: &'static Session,
    layouts: Layouts,
    decoder: Decoder,
    lent: HashMap<Buffer, Progress>,
    copy: Vec<u8>,
    round: Round,
    /// Records that CUPTI has owned up to dropping, and that are not to be counted again.
    dropped: u64,
    has_missed_records: bool,
}

impl State {
    fn new(session: &'static Session) -> Self {
        Self {
            session,
            layouts: Layouts {
                cupti: &session.cupti,
                known: HashMap::default(),
            },
            decoder: Decoder::default(),
            lent: HashMap::default(),
            copy: vec![0; BUFFER_BYTES],
            round: 0,
            dropped: 0,
            has_missed_records: false,
        }
    }

    fn run(mut self) {
        buffers::prepare();
        let mut due = Instant::now() + ROUND;
        while buffers::wait(restart::due().map_or(due, |restart| restart.min(due))) {
            self.read_returned();
            if Instant::now() >= due {
                self.do_round();
                due = Instant::now() + ROUND;
            }
            if restart::due().is_some_and(|due| Instant::now() >= due)
                && !restart::attempt(self.session, &mut self)
            {
                return;
            }
        }
        self.finish();
    }

    fn do_round(&mut self) {
        self.session.retire_callbacks();
        self.session.cupti.flush(false);
        self.read_returned();
        let lent = buffers::lent();
        lent.into_iter().for_each(|buffer| self.read_lent(buffer));
        self.read_returned();

        let oldest = self.lent.values().map(|progress| progress.current_to).min();
        let oldest = oldest
            .unwrap_or(self.round)
            .max(self.round.saturating_sub(LONGEST_MEMORY));
        self.decoder.origins.collect(self.round);
        let owed = self.decoder.origins.forget_before(oldest.saturating_sub(1));
        self.report_losses(owed);
        self.round += 1;
    }

    fn finish(mut self) {
        let deadline = Instant::now() + GRACE;
        loop {
            self.session.cupti.flush(false);
            self.read_returned();
            if Instant::now() >= deadline || !self.is_work_running() {
                break;
            }
            std::thread::sleep(Duration::from_millis(5));
        }
        self.session.cupti.flush(true);
        self.read_returned();
        self.forget_calls();
    }

    fn is_work_running(&mut self) -> bool {
        let mut lent = buffers::lent().into_iter();
        lent.any(|buffer| buffer.copy_to(&mut self.copy) && self.layouts.survey(&self.copy, 0).1)
    }

    fn read_returned(&mut self) {
        for mut returned in buffers::take_returned() {
            let layouts = returned.layouts.drain(..);
            self.layouts
                .known
                .extend(layouts.map(|(kind, layout)| (kind, Some(layout))));
            let mut progress = self.lent.remove(&returned.buffer).unwrap_or_default();
            self.read(returned.bytes(), &mut progress, name_from_returned);
            if progress.reported < returned.bytes().len() {
                let message = format!(
                    "some of CUDA's work is missing: CUPTI {} wrote records that cannot be read; \
                     please report it",
                    self.session.cupti.version
                );
                emit::warning("cupti", message);
            }
            returned.recycle();
        }
    }

    fn read_lent(&mut self, buffer: Buffer) {
        let mut progress = self.lent.remove(&buffer).unwrap_or_else(|| Progress {
            current_to: self.round.saturating_sub(1),
            ..Progress::default()
        });
        let mut copy = std::mem::take(&mut self.copy);
        if buffer.copy_to(&mut copy) {
            self.read(&copy[..progress.settled], &mut progress, name_from_lent);
            progress.settled = self.layouts.survey(&copy, progress.reported).0;
            progress.current_to = self.round.saturating_sub(1);
        }
        self.copy = copy;
        self.lent.insert(buffer, progress);
    }

    /// Reports what is new in a buffer's `bytes`. Work that has no times stays in `progress`, and
    /// is listed as unfinished unless a later reading finds them.
    fn read(&mut self, bytes: &[u8], progress: &mut Progress, read_name: ReadName) {
        for (offset, pending) in std::mem::take(&mut progress.running) {
            match self.layouts.record(bytes, offset).and_then(decode::span) {
                Some(span) => pending.finish(span, Timing::Device),
                None => progress.running.push((offset, pending)),
            }
        }
        self.decoder.origins.collect(self.round);
        self.decoder.begin_buffer();
        while let Some(record) = self.layouts.record(bytes, progress.reported) {
            let offset = progress.reported;
            progress.reported += record.bytes.len();
            let Some(kind) = record.layout.kind else {
                continue;
            };
            let (audience, event) = self.decoder.decode(kind, record, read_name);
            if kind.subject == Subject::Memory
                || event.work().is_some_and(|work| work.span.end.is_some())
            {
                audience.activity(event);
            } else if let Some(pending) = audience.queued(event) {
                progress.running.push((offset, pending));
            }
        }
    }

    /// `owed` is how many launches have gone without a record.
    fn report_losses(&mut self, owed: u64) {
        let lose = |cause: &str, count| {
            if count > 0 {
                emit::definition(Loss {
                    cause: cause.into(),
                    count,
                });
            }
        };
        self.session.report_failures();
        let dropped = self.session.cupti.take_dropped();
        lose("cupti-dropped", dropped);
        self.dropped += dropped;
        let explained = owed.min(self.dropped);
        self.dropped -= explained;
        lose("cupti-missing", owed - explained);
        if owed > explained && !std::mem::replace(&mut self.has_missed_records, true) {
            emit::warning(
                "cupti-missing",
                "kernels were launched of which CUPTI gave no record; if the program has a \
                 profiler of its own, that got the data, so turn it off",
            );
        }
    }
}

impl Records for State {
    fn drain(&mut self) -> bool {
        self.session.cupti.flush(false);
        let is_drained = buffers::lent().is_empty();
        self.read_returned();
        self.report_losses(0);
        is_drained
    }

    fn forget_calls(&mut self) {
        self.decoder.origins.collect(self.round);
        let owed = self.decoder.origins.forget_all();
        self.report_losses(owed);
    }
}

fn name_from_returned(address: usize) -> Option<Vec<u8>> {
    // SAFETY: a record that CUPTI returns points to a name that CUPTI keeps.
    Some(
        unsafe { CStr::from_ptr(ptr::with_exposed_provenance(address)) }
            .to_bytes()
            .into(),
    )
}

/// Nothing is promised of a lent buffer, so the address is not trusted.
fn name_from_lent(address: usize) -> Option<Vec<u8>> {
    const PAGE: usize = 4096;
    const LONGEST: usize = 1 << 20;
    let (mut name, mut page) = (Vec::new(), [0; PAGE]);
    while name.len() < LONGEST {
        let at = address.checked_add(name.len())?;
        let piece = &mut page[at % PAGE..];
        (buffers::read_memory(at, piece) == piece.len()).then_some(())?;
        name.extend(piece.iter().take_while(|&&byte| byte != 0));
        if piece.contains(&0) {
            break;
        }
    }
    Some(name)
}
