//! Gives a counted kernel its GPU to itself, since counters count whatever runs.
//!
//! Every kernel waits at a barrier for its turn. Turns go to kernels that have *reached* that barrier,
//! and not in the order of launching: an earlier launch may be waiting for the result of a later one.
//! Kernels that are not counted share a turn. The counters are read before the next turn is given, so
//! one program serves all launches of a profile.

use std::collections::{BTreeMap, VecDeque};
use std::sync::{Arc, Condvar, Mutex, Once, OnceLock, PoisonError, Weak};
use std::time::{Duration, Instant};

use wavescope_probe::{lock, thread};
use wavescope_trace::QueueId;

use super::program::Program;
use super::{Error, Profile, Readings, device};
use crate::hsa::packet::Packet;
use crate::hsa::queues::Queue;
use crate::hsa::runtime::{Agent, Signal};

/// The thread looks this often at first, and less often while nothing happens.
const SHORTEST_SLEEP: Duration = Duration::from_micros(5);
const LONGEST_SLEEP: Duration = Duration::from_millis(1);

/// How long after a kernel its counters may take.
const PATIENCE: Duration = Duration::from_secs(5);

// The values of a turn's `progress` signal.
const QUEUED: i64 = 2;
const DONE: i64 = 0;

type Outcome = Arc<OnceLock<Readings>>;

struct Turn {
    /// Falls by one when the kernel has reached its barrier, and again when it is done.
    progress: Signal,
    /// Holds the kernel until it is 0.
    gate: Signal,
    is_given: bool,
    counting: Option<(Arc<Program>, Outcome)>,
}

struct State {
    /// The turns of each queue, in its order. Only the first can have been reached.
    queues: BTreeMap<QueueId, (Agent, VecDeque<Turn>)>,
    programs: Vec<(Weak<Profile>, Arc<Program>)>,
    spare: Vec<Signal>,
    /// The queue that was last given a turn. The search for the next starts after it.
    latest: QueueId,
    pauses: u32,
}

/// HSA's signals are used under this lock, and nothing else is called.
static STATE: Mutex<State> = Mutex::new(State {
    queues: BTreeMap::new(),
    programs: Vec::new(),
    spare: Vec::new(),
    latest: QueueId(0),
    pauses: 0,
});
static CHANGED: Condvar = Condvar::new();

/// Is exchanged for a kernel's readings.
pub struct Ticket(Outcome);

impl Ticket {
    /// Call it once the kernel has finished.
    pub fn readings(self) -> Result<Readings, Error> {
        let deadline = Instant::now() + PATIENCE;
        loop {
            lock(&STATE).advance();
            if let Some(outcome) = self.0.get() {
                return Ok(outcome.clone());
            }
            if Arc::strong_count(&self.0) == 1 || Instant::now() > deadline {
                let message = "the GPU never answered for a kernel's counters; ask for others";
                return Err(Error::Refused(message.into()));
            }
            std::thread::sleep(SHORTEST_SLEEP);
        }
    }
}

/// Queues a turn. Gives the packets to put before and after the kernel.
pub fn request(
    queue: &Queue,
    profile: Option<&Arc<Profile>>,
) -> Result<(Ticket, [Vec<Packet>; 2]), Error> {
    start_thread()?;
    let program = profile.map(|profile| program_for(profile, queue.agent));
    let (program, outcome) = (program.transpose()?, Outcome::default());
    let mut state = lock(&STATE);
    let mut signal = || state.spare.pop().or_else(Signal::create);
    let (Some(progress), Some(gate)) = (signal(), signal()) else {
        return Err(Error::Refused(
            "HSA ran out of signals; count fewer kernels".into(),
        ));
    };
    // SAFETY: the signals are ours, and no packet carries them yet.
    unsafe {
        progress.store(QUEUED);
        gate.store(1);
    }
    let mut before = vec![Packet::marking(progress), Packet::waiting_for(gate)];
    before.extend(program.iter().map(|program| program.start));
    let mut after = Vec::from_iter(program.iter().flat_map(|p| [p.read, p.stop]));
    after.push(Packet::marking(progress));
    let turns = state.queues.entry(queue.id);
    turns
        .or_insert((queue.agent, VecDeque::new()))
        .1
        .push_back(Turn {
            progress,
            gate,
            is_given: false,
            counting: program.map(|program| (program, outcome.clone())),
        });
    CHANGED.notify_one();
    Ok((Ticket(outcome), [before, after]))
}

fn program_for(profile: &Arc<Profile>, gpu: Agent) -> Result<Arc<Program>, Error> {
    if device::is_counting(gpu) {
        return Err(Error::Busy);
    }
    if gpu.node() != Some(profile.node) {
        let message = "the counters were chosen for another GPU than the kernel's";
        return Err(Error::Refused(message.into()));
    }
    let mut state = lock(&STATE);
    let is_its = |(other, _): &&(Weak<Profile>, _)| other.as_ptr() == Arc::as_ptr(profile);
    if let Some((_, program)) = state.programs.iter().find(is_its) {
        return Ok(Arc::clone(program));
    }
    let is_unused = |(profile, program): &mut (Weak<_>, Arc<_>)| {
        profile.strong_count() == 0 && Arc::strong_count(program) == 1
    };
    let unused: Vec<_> = state.programs.extract_if(.., is_unused).collect();
    drop(state);
    drop(unused);
    let program = Arc::new(Program::new(profile, gpu)?);
    let entry = (Arc::downgrade(profile), Arc::clone(&program));
    lock(&STATE).programs.push(entry);
    Ok(program)
}

/// Whether any kernel is waiting for this GPU's counters, or using them.
pub fn is_counting(gpu: Agent) -> bool {
    let state = lock(&STATE);
    let mut queues = state.queues.values().filter(|(agent, _)| *agent == gpu);
    queues.any(|(_, turns)| turns.iter().any(|turn| turn.counting.is_some()))
}

impl State {
    /// Ends the turns that are over, and gives those that can be. False if there were none.
    fn advance(&mut self) -> bool {
        // SAFETY: our signals exist until HSA shuts down, which pauses us and then empties this.
        let progress = |turn: &Turn| unsafe { turn.progress.value() };
        let mut has_changed = false;
        for (_, turns) in self.queues.values_mut() {
            if let Some(turn) = turns.pop_front_if(|turn| progress(turn) <= DONE) {
                if let Some((program, outcome)) = turn.counting {
                    outcome.get_or_init(&program.results);
                }
                self.spare.extend([turn.progress, turn.gate]);
                has_changed = true;
            }
        }
        self.queues.retain(|_, (_, turns)| !turns.is_empty());

        let mut firsts: Vec<_> = (self.queues.iter_mut())
            .filter_map(|(&id, (gpu, turns))| Some((id, *gpu, turns.front_mut()?)))
            .collect();
        firsts.sort_by_key(|&(id, ..)| id <= self.latest);
        // The GPUs that are in use or waited for, and whether by a counted kernel.
        let given = firsts.iter().filter(|(.., turn)| turn.is_given);
        let mut claims: Vec<_> = given
            .map(|(_, gpu, t)| (*gpu, t.counting.is_some()))
            .collect();
        for (id, gpu, turn) in firsts {
            if turn.is_given || progress(turn) == QUEUED {
                continue;
            }
            let is_counted = turn.counting.is_some();
            let excludes =
                |&(other, is_alone): &(_, bool)| other == gpu && (is_alone || is_counted);
            if !claims.iter().any(excludes) {
                // SAFETY: as above.
                unsafe { turn.gate.store(0) };
                (turn.is_given, has_changed, self.latest) = (true, true, id);
            }
            claims.push((gpu, is_counted));
        }
        has_changed
    }
}

fn start_thread() -> Result<(), Error> {
    static STARTED: Once = Once::new();
    static FAILURE: OnceLock<Error> = OnceLock::new();
    let mut spawn = || {
        if let Err(cause) = thread::spawn("turns", give_turns) {
            FAILURE.get_or_init(|| Error::Refused(format!("no thread could be started: {cause}")));
        }
    };
    STARTED.call_once(|| crate::observer::spawn_with_notice(&mut spawn));
    FAILURE.get().cloned().map_or(Ok(()), Err)
}

/// It goes on through the program's exit, whose destructors may still launch kernels.
fn give_turns() {
    let mut sleep = SHORTEST_SLEEP;
    loop {
        let is_idle = |state: &mut State| state.queues.is_empty() || state.pauses > 0;
        let state = CHANGED.wait_while(lock(&STATE), is_idle);
        sleep = match state.unwrap_or_else(PoisonError::into_inner).advance() {
            true => SHORTEST_SLEEP,
            false => (sleep + sleep / 4).min(LONGEST_SLEEP),
        };
        std::thread::sleep(sleep);
    }
}

/// Its kernels will never take their turns.
pub fn queue_destroyed(queue: QueueId) {
    let mut state = lock(&STATE);
    for turn in state
        .queues
        .remove(&queue)
        .into_iter()
        .flat_map(|(_, turns)| turns)
    {
        state.spare.extend([turn.progress, turn.gate]);
    }
}

/// While it lives, our thread looks at no signal.
pub struct Pause(());

/// HSA may be about to shut down, and some builds then complain of signals that still exist.
pub fn pause() -> Pause {
    let mut state = lock(&STATE);
    state.pauses += 1;
    state.advance();
    for signal in std::mem::take(&mut state.spare) {
        // SAFETY: the signal is ours, and no packet carries it.
        unsafe { signal.destroy() };
    }
    Pause(())
}

impl Drop for Pause {
    fn drop(&mut self) {
        lock(&STATE).pauses -= 1;
        CHANGED.notify_one();
    }
}

pub fn forget() {
    let mut state = lock(&STATE);
    // These hold the last reference to each program.
    std::mem::forget(std::mem::take(&mut state.programs));
    state.queues.clear();
    state.spare.clear();
}
