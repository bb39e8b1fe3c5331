//! The host threads that do the devices' work.
//!
//! Ringing a doorbell is a plain store, so one thread, the poller, looks at the queues for as long
//! as the process lives, ever more rarely while they stay empty. It runs short kernels itself. When
//! work outlasts a turn it wakes the helpers, which go back to sleep as soon as they find none.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::OnceLock;
use std::thread::{self, Thread};
use std::time::{Duration, Instant};
use std::{io, mem, ptr};

use crate::queue::{Activity, Worker};

/// How long the poller keeps looking without sleeping, in case more work follows at once.
const SPIN: Duration = Duration::from_micros(30);
const SHORTEST_SLEEP: Duration = Duration::from_micros(20);
/// The longest sleep while a kernel waits, and while nothing at all happens.
const WAITING_SLEEP: Duration = Duration::from_micros(200);
const IDLE_SLEEP: Duration = Duration::from_millis(4);

#[derive(Default)]
pub(crate) struct Scheduler {
    poller: OnceLock<Thread>,
}

impl Scheduler {
    /// Starts the threads, unless they are running. `pass` gives each queue one turn.
    pub fn start(
        &self,
        threads: usize,
        pass: impl Fn(&mut Worker) -> Activity + Copy + Send + 'static,
    ) -> io::Result<()> {
        if self.poller.get().is_none() {
            let helpers = (1..threads).map(|_| spawn(move || help(pass)));
            let helpers: Vec<_> = helpers.collect::<io::Result<_>>()?;
            let poller = spawn(move || poll(pass, &helpers))?;
            self.poller.get_or_init(|| poller);
        }
        Ok(())
    }

    /// Cuts the poller's sleep short, when there is reason to expect work.
    pub fn nudge(&self) {
        if let Some(poller) = self.poller.get() {
            poller.unpark();
        }
    }
}

fn poll(pass: impl Fn(&mut Worker) -> Activity, helpers: &[Thread]) {
    // SAFETY: this only shortens the calling thread's timer slack, from 50 microseconds to one.
    unsafe { libc::prctl(libc::PR_SET_TIMERSLACK, 1000) };
    let mut worker = Worker::default();
    let mut last_work = Instant::now();
    loop {
        let activity = pass(&mut worker);
        if activity == Activity::Busy {
            helpers.iter().for_each(Thread::unpark);
        }
        let quiet = last_work.elapsed();
        match activity {
            Activity::Busy | Activity::Progressed => last_work += quiet,
            _ if quiet < SPIN => std::hint::spin_loop(),
            Activity::Waiting => {
                thread::park_timeout((quiet / 8).clamp(SHORTEST_SLEEP, WAITING_SLEEP))
            }
            Activity::Idle => thread::park_timeout((quiet / 8).clamp(SHORTEST_SLEEP, IDLE_SLEEP)),
        }
    }
}

fn help(pass: impl Fn(&mut Worker) -> Activity) {
    let mut worker = Worker::default();
    loop {
        thread::park();
        while pass(&mut worker) == Activity::Busy {}
    }
}

/// Starts a thread that takes none of the program's signals.
fn spawn(body: impl FnOnce() + Send + 'static) -> io::Result<Thread> {
    let guarded = move || {
        // A device that had lost a thread would leave the program waiting for ever.
        if catch_unwind(AssertUnwindSafe(body)).is_err() {
            std::process::abort();
        }
    };
    // SAFETY: a `sigset_t` is plain bits, and the caller's mask is put back below.
    let callers = unsafe {
        let (mut all, mut callers) = (mem::zeroed(), mem::zeroed());
        libc::sigfillset(&mut all);
        libc::pthread_sigmask(libc::SIG_SETMASK, &all, &mut callers);
        callers
    };
    let handle = thread::Builder::new().name("vgpu".into()).spawn(guarded);
    // SAFETY: `callers` was filled in above.
    unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, &callers, ptr::null_mut()) };
    Ok(handle?.thread().clone())
}
