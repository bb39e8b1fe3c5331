//! One process's connection to the collector. A forked child starts without one.

use std::io::{self, ErrorKind};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicPtr};
use std::sync::{Mutex, OnceLock};

use wavescope_channel::message::Message;
use wavescope_channel::{Lane, Link, Writer, socket};
use wavescope_probe::fork::InChild;
use wavescope_probe::{ApiFunction, MarkerDomain, clock, guard, lock};
use wavescope_trace::{Event, Function};

use super::complaint::complain;
use super::crowd::Crowd;
use crate::announced::Announced;

pub struct Session {
    pub link: &'static Link,
    pub crowd: Crowd,
    is_over: AtomicBool,
    /// Taken last of all locks, and held only while one message is written.
    definitions: Mutex<Writer<'static>>,
    functions: Announced,
    domains: Announced,
}

type Attempt = OnceLock<Option<&'static Session>>;

static FIRST_ATTEMPT: Attempt = OnceLock::new();

/// A fork replaces the whole attempt, since another thread may have been in the middle of it.
static ATTEMPT: AtomicPtr<Attempt> = AtomicPtr::new((&raw const FIRST_ATTEMPT).cast_mut());

fn attempt() -> &'static Attempt {
    // SAFETY: the pointer is to a static or to a leaked box, and is only read through.
    unsafe { &*ATTEMPT.load(Acquire) }
}

fn watch_process() {
    static FORGET: InChild = InChild::new(in_forked_child);
    static HAS_EXIT_HANDLER: AtomicBool = AtomicBool::new(false);
    FORGET.install();
    if !HAS_EXIT_HANDLER.swap(true, Relaxed) {
        // SAFETY: the handler lives as long as the process, for the library is never unloaded.
        unsafe { libc::atexit(at_exit) };
    }
}

impl Session {
    /// Connects to the environment's collector the first time. `None` if that failed.
    pub fn get() -> Option<&'static Self> {
        watch_process();
        *attempt().get_or_init(|| {
            let explain = |error: io::Error| match error.kind() {
                ErrorKind::ConnectionRefused => complain(
                    "the recording has ended, or runs on another machine or in another container; \
                     put `wavescope record` directly in front of this program",
                ),
                _ => complain(&format!("the collector cannot be used: {error}")),
            };
            Self::connect(super::COLLECTOR.get()?).map_err(explain).ok()
        })
    }

    /// The one that there is, without connecting.
    pub fn current() -> Option<&'static Self> {
        *attempt().get()?
    }

    /// Ends the current one.
    pub fn replace(next: Option<&'static Self>) {
        watch_process();
        let before = Self::current();
        ATTEMPT.store(Box::into_raw(Box::new(next.into())), Release);
        if let Some(session) = before {
            session.is_over.store(true, Relaxed);
            session.link.pool().abandon();
        }
    }

    /// Whether it has been replaced.
    #[inline(always)]
    pub fn is_over(&self) -> bool {
        self.is_over.load(Relaxed)
    }

    pub fn connect(collector: &[u8]) -> io::Result<&'static Self> {
        let link: &Link = Box::leak(Box::new(socket::connect(collector)?));
        let definitions = Mutex::new(Writer::new(link, Lane::Definitions));
        Ok(Box::leak(Box::new(Self {
            link,
            crowd: Crowd::default(),
            is_over: AtomicBool::new(false),
            definitions,
            functions: Announced::new(),
            domains: Announced::new(),
        })))
    }

    #[cold]
    #[inline(never)]
    pub fn define(&self, message: Message<'_>) {
        lock(&self.definitions).send(message);
    }

    #[inline(always)]
    pub fn has_announced(&self, function: &ApiFunction) -> bool {
        self.functions.has(function.id.0)
    }

    #[inline]
    pub fn announce_function(&self, function: &ApiFunction) {
        self.functions
            .ensure(function.id.0, || self.define_function(function));
    }

    #[cold]
    fn define_function(&self, function: &ApiFunction) {
        self.define(Message::Whole(&Event::from(Function::from(function))));
    }

    #[inline]
    pub fn announce_domain(&self, domain: &MarkerDomain) -> u16 {
        self.domains.ensure(domain.id, || {
            self.define(Message::Domain {
                domain: domain.id,
                name: &domain.name,
            })
        });
        domain.id
    }
}

extern "C" fn in_forked_child() {
    ATTEMPT.store(Box::into_raw(Box::default()), Release);
    super::lane::forget();
}

extern "C" fn at_exit() {
    if let Some(session) = Session::current() {
        // Recording goes on after this, since destructors still free memory and unload code.
        // The thread's own lane is in use if a signal's handler has called `exit`.
        wavescope_probe::begin_exit();
        guard(|| {
            session.define(Message::Exiting { time: clock::now() });
            session.link.pool().wake_collector();
        });
    }
}
