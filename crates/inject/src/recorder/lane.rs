//! Each thread's own way into the pool.

use std::cell::Cell;
use std::ffi::{CStr, c_void};
use std::sync::OnceLock;
use std::sync::atomic::{Ordering, compiler_fence};

use wavescope_channel::message::{MarkerAction, Message};
use wavescope_channel::{Lane, Writer};
use wavescope_probe::thread;
use wavescope_trace::{Label, Subject};

use super::dormant;
use super::session::Session;

pub struct ThreadLane {
    /// A bit for each depth at which an open range's push was dropped.
    lost_pushes: Cell<u64>,
    pub session: &'static Session,
    writer: Writer<'static>,
    /// Set while a message is being written, in case a signal handler records another.
    is_busy: Cell<bool>,
    /// Whether it keeps its chunk between events. See [`super::crowd`].
    is_seated: Cell<bool>,
}

wavescope_probe::locals! {
    /// A leaked box, which [`thread_ended`] takes back.
    static LANE: Cell<Option<&'static ThreadLane>> = Cell::new(None);
}

#[inline(always)]
fn current() -> Option<&'static ThreadLane> {
    LANE.get().filter(|lane| !lane.session.is_over())
}

/// Sends the message that `make` gives, if all is as it nearly always is. That calls no function,
/// so the caller need save no register. False if [`with`] has to do it.
#[inline(always)]
pub fn try_send<'a>(make: impl FnOnce(&Session) -> Option<Message<'a>>) -> bool {
    let Some(Some(lane)) = LANE.with_if_near(Cell::get) else {
        return false;
    };
    if lane.is_busy.replace(true) {
        return false;
    }
    compiler_fence(Ordering::SeqCst);
    // A lane that is not seated has no chunk in hand.
    let is_sent = !lane.session.is_over()
        && lane.lost_pushes.get() == 0
        && make(lane.session).is_some_and(
            #[inline(always)]
            |message| lane.writer.try_send(message),
        );
    compiler_fence(Ordering::SeqCst);
    lane.is_busy.set(false);
    is_sent
}

/// Runs `record` with this thread's lane, unless there is no collector.
#[inline(always)]
pub fn with(record: impl FnOnce(&ThreadLane)) {
    // A process's first event may be what shows that it is outside its windows.
    let first = || open().filter(|_| super::gate::keep_windows());
    if let Some(lane) = current().or_else(first) {
        enter(lane, record);
    }
}

/// The same for a definition, which is recorded at any time.
pub fn for_definition(record: impl FnOnce(&ThreadLane)) {
    if let Some(lane) = current().or_else(open) {
        enter(lane, record);
        super::gate::keep_windows();
    }
}

#[inline(always)]
fn enter(lane: &ThreadLane, record: impl FnOnce(&ThreadLane)) {
    if lane.is_busy.replace(true) {
        return lane.session.link.count_drop();
    }
    compiler_fence(Ordering::SeqCst);
    record(lane);
    if !lane.is_seated.get() {
        lane.sit_or_let_go();
    }
    compiler_fence(Ordering::SeqCst);
    lane.is_busy.set(false);
}

impl ThreadLane {
    #[cold]
    fn sit_or_let_go(&self) {
        match self.session.crowd.take_seat(self.session.link.pool()) {
            true => self.is_seated.set(true),
            false => self.writer.release(),
        }
    }

    #[inline(always)]
    pub fn send(&self, message: Message<'_>) {
        if !self.writer.send(message) && self.session.link.pool().is_closed() {
            nobody_reads();
        }
    }

    /// A pop whose push was dropped is dropped too. It could otherwise be taken for the end of an
    /// earlier range, whose own pop was dropped.
    #[inline(always)]
    pub fn send_marker(&self, message: Message<'_>) {
        let bit = |wanted| match message {
            Message::Marker {
                action,
                domain,
                key,
                ..
            } if action == wanted => 1 << (key.wrapping_add(16 * u64::from(domain)) % 64),
            _ => 0,
        };
        let lost = self.lost_pushes.get();
        if lost != 0 && lost & bit(MarkerAction::Pop) != 0 {
            self.lost_pushes.set(lost & !bit(MarkerAction::Pop));
            self.session.link.count_drop();
        } else if !self.writer.send(message) {
            self.lost_pushes.set(lost | bit(MarkerAction::Push));
            if self.session.link.pool().is_closed() {
                nobody_reads();
            }
        }
    }
}

/// In a forked child: the lane that this thread had is its parent's.
pub fn forget() {
    LANE.set(None);
}

/// A dormant process has a thread of its own that sees collectors come and go.
#[cold]
fn nobody_reads() {
    match dormant::is_dormant() {
        true => dormant::fall_asleep(),
        false => super::gate::choose(None),
    }
}

#[cold]
fn open() -> Option<&'static ThreadLane> {
    let session = match dormant::is_dormant() {
        true => Session::current(),
        false => Session::get(),
    };
    let Some(session) = session else {
        nobody_reads();
        return None;
    };
    // A signal handler may have interrupted the use of the lane of an earlier session.
    if LANE.get().is_some_and(|lane| lane.is_busy.get()) {
        session.link.count_drop();
        return None;
    }
    thread_ended(std::ptr::null_mut());
    let writer = Writer::new(session.link, Lane::Thread(thread::id()));
    let lane = Box::leak(Box::new(ThreadLane {
        lost_pushes: Cell::new(0),
        session,
        writer,
        is_busy: Cell::new(false),
        is_seated: Cell::new(false),
    }));
    LANE.set(Some(lane));
    call_at_thread_end();
    if session.crowd.has_time_for_names(session.link.pool()) {
        introduce(session);
    }
    LANE.get()
}

/// Gives the thread the name that the system has for it.
fn introduce(session: &Session) {
    let mut name = [0u8; 17];
    // SAFETY: the call writes 16 bytes at most.
    unsafe { libc::prctl(libc::PR_GET_NAME, name.as_mut_ptr()) };
    let name = CStr::from_bytes_until_nul(&name)
        .unwrap_or_default()
        .to_bytes();
    if !name.starts_with(thread::NAME_PREFIX.as_bytes()) {
        let label = Label {
            subject: Subject::Thread,
            id: thread::id().0,
            name: name.into(),
        };
        session.define(Message::Whole(&label.into()));
    }
}

/// A pthread key's destructor runs after those of C++ thread-locals, which may still record, and
/// runs again if another key's destructor records after it.
static KEY: OnceLock<libc::pthread_key_t> = OnceLock::new();

/// Call at load, when no fork can come in between.
pub fn prepare() {
    let mut key = 0;
    // SAFETY: `key` is writable, and the destructor lives as long as the process.
    if unsafe { libc::pthread_key_create(&mut key, Some(thread_ended)) } == 0 {
        let _ = KEY.set(key);
    }
}

fn call_at_thread_end() {
    if let Some(&key) = KEY.get() {
        // SAFETY: the key exists. Its value only has to be non-null, and is never read.
        unsafe { libc::pthread_setspecific(key, std::ptr::dangling()) };
    }
}

extern "C" fn thread_ended(_: *mut c_void) {
    if let Some(lane) = LANE.replace(None) {
        lane.writer.release();
        if lane.is_seated.get() {
            lane.session.crowd.leave_seat();
        }
        // SAFETY: `open` leaked this box, and the thread-local held the only lasting reference.
        drop(unsafe { Box::from_raw(std::ptr::from_ref(lane).cast_mut()) });
    }
}
