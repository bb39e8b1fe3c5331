//! Ranges and marks that the program sets.

use std::cell::Cell;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use wavescope_trace::Time;

use crate::registry::Audience;
use crate::{MarkerAction, Topics, clock, may_want};

/// A separate space of markers, with a nesting of its own.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MarkerDomain {
    /// Unique in the process, and not zero.
    pub id: u16,
    /// The name that the program gave it.
    pub name: Box<[u8]>,
}

/// One end of a range, or a mark.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Marker<'a> {
    /// What it does.
    pub action: MarkerAction,
    /// `None` for the default domain.
    pub domain: Option<&'a MarkerDomain>,
    /// A depth or an id, as the action says.
    pub key: u64,
    /// When.
    pub time: Time,
    /// Empty at the end of a range.
    pub name: &'a [u8],
}

crate::locals! {
    /// Kept whether or not anyone listens, since the program is told it.
    static DEPTH: Cell<u32> = Cell::new(0);
    /// The outermost open range that was pushed with nobody listening: the [`EPOCH`] then, its
    /// domain and its depth.
    static UNHEARD: Cell<Option<(u64, u16, u64)>> = Cell::new(None);
}

static NEXT_RANGE_ID: AtomicU64 = AtomicU64::new(1);

/// How often anyone has started or stopped listening, and the next range id at the last time.
static EPOCH: AtomicU64 = AtomicU64::new(0);
static EPOCHS_FIRST_ID: AtomicU64 = AtomicU64::new(0);

pub(crate) fn audience_changed() {
    EPOCH.fetch_add(1, Relaxed);
    EPOCHS_FIRST_ID.store(NEXT_RANGE_ID.load(Relaxed), Relaxed);
}

/// While nobody listens, this still reports the ends of the ranges that began before.
/// Inlined, it finds its thread's variables along with the depth.
#[inline(always)]
fn report_during_pause(action: MarkerAction, domain: Option<&MarkerDomain>, key: u64) {
    let (epoch, id) = (EPOCH.load(Relaxed), domain.map_or(0, |domain| domain.id));
    let unheard = UNHEARD.get().filter(|&(then, ..)| then == epoch);
    match (action, unheard) {
        (MarkerAction::Push, None) => UNHEARD.set(Some((epoch, id, key))),
        (MarkerAction::Pop, Some((_, other, depth))) if other == id && key >= depth => {
            UNHEARD.set(unheard.filter(|_| key > depth));
        }
        (MarkerAction::Stop, _)
            if (EPOCHS_FIRST_ID.load(Relaxed)..NEXT_RANGE_ID.load(Relaxed)).contains(&key) => {}
        (MarkerAction::Pop | MarkerAction::Stop, _) => report_late_end(action, domain, key),
        _ => {}
    }
}

#[cold]
fn report_late_end(action: MarkerAction, domain: Option<&MarkerDomain>, key: u64) {
    let marker = Marker {
        action,
        domain,
        key,
        time: clock::now(),
        name: b"",
    };
    Audience::ever(Topics::MARKER).tell(|subscriber| subscriber.marker(&marker));
}

/// Reports a marker of any domain. The functions below serve the default one.
#[inline(always)]
pub fn report(action: MarkerAction, domain: Option<&MarkerDomain>, key: u64, name: &[u8]) {
    let audience = Audience::of(Topics::MARKER);
    if !audience.is_empty() {
        let marker = Marker {
            action,
            domain,
            key,
            time: clock::now(),
            name,
        };
        audience.tell(|subscriber| subscriber.marker(&marker));
    } else if may_want(Topics::MARKER) {
        report_during_pause(action, domain, key);
    }
}

/// Opens a nested range, and returns its depth, from 0.
#[inline(always)]
pub fn push(name: &[u8]) -> u32 {
    let depth = DEPTH.with(|depth| depth.replace(depth.get().saturating_add(1)));
    report(MarkerAction::Push, None, depth.into(), name);
    depth
}

/// Closes this thread's innermost range, and returns its depth; `None` if none is open.
#[inline(always)]
pub fn pop() -> Option<u32> {
    let depth = DEPTH
        .with(|depth| depth.replace(depth.get().saturating_sub(1)))
        .checked_sub(1)?;
    report(MarkerAction::Pop, None, depth.into(), b"");
    Some(depth)
}

/// An id for a start/stop range, from 1.
pub fn new_range_id() -> u64 {
    NEXT_RANGE_ID.fetch_add(1, Relaxed)
}

/// Opens a range that any thread may [`stop`], and returns its id.
pub fn start(name: &[u8]) -> u64 {
    let id = new_range_id();
    report(MarkerAction::Start, None, id, name);
    id
}

/// Closes a range that was [`start`]ed.
pub fn stop(id: u64) {
    report(MarkerAction::Stop, None, id, b"");
}

/// Names this moment.
pub fn mark(name: &[u8]) {
    report(MarkerAction::Mark, None, 0, name);
}
