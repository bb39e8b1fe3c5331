//! Spreads rows over the lanes of a timeline, so that on each they nest properly and time only
//! goes forward.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::io;

use foldhash::HashMap;
use wavescope_trace::Subject;

use super::run::{Detail, Launch, Marker, Row, Scope};

/// What a row belongs to. GPUs are given by their place among the agents.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Track {
    Thread(u32),
    /// The start/stop ranges that a thread began, which need not nest.
    Started(u32),
    /// A thread's allocations and frees.
    Memory(u32),
    Stream(usize, u32),
    Queue(usize, u32),
}

impl Track {
    pub fn of(row: &Row, scope: &Scope) -> Option<Self> {
        let on_gpu = |launch: &Launch| match scope.options.group_by_queue {
            true => Self::Queue(launch.agent.index, launch.queue),
            false => Self::Stream(launch.agent.index, launch.stream),
        };
        Some(match row.detail {
            Detail::Marker(Marker::Started) => Self::Started(row.thread),
            Detail::Call { .. } | Detail::Marker(_) => Self::Thread(row.thread),
            Detail::Memory(..) => Self::Memory(row.thread),
            Detail::Kernel(dispatch) => on_gpu(&dispatch.launch),
            Detail::Copy(copy) => on_gpu(&copy.launch),
            Detail::Counters(_) | Detail::Samples(_) => return None,
        })
    }

    /// The name of one of its lanes.
    pub fn name(self, lane: usize, scope: &Scope) -> String {
        let thread = |id| match scope.process().label(Subject::Thread, id) {
            Some(name) => format!("Thread {id} ({name})"),
            None => format!("Thread {id}"),
        };
        let gpu = |index: usize| &scope.agents.0[index].label;
        let name = match self {
            Self::Thread(id) => thread(id),
            Self::Started(id) => thread(id) + ", start/stop ranges",
            Self::Memory(id) => thread(id) + ", memory",
            Self::Stream(agent, id) => format!("{}, Stream {id}", gpu(agent)),
            Self::Queue(agent, id) => format!("{}, Queue {id}", gpu(agent)),
        };
        match lane {
            0 => name,
            _ => format!("{name} ({})", lane + 1),
        }
    }
}

/// A format whose slices are a beginning and an end.
pub trait Timeline {
    type Lane: Copy;
    /// What the end of a slice has to repeat.
    type Slice;

    fn lane(&mut self, track: Track, number: usize) -> io::Result<Self::Lane>;
    fn enter(&mut self, lane: Self::Lane, row: &Row) -> io::Result<Self::Slice>;
    fn leave(&mut self, lane: Self::Lane, time: u64, slice: Self::Slice) -> io::Result<()>;
}

pub struct Lanes<T: Timeline>(HashMap<Track, TrackLanes<T>>);

struct TrackLanes<T: Timeline> {
    lanes: Vec<T::Lane>,
    /// The end and the correlation id of what is open on the first lane, the innermost last.
    open: Vec<(u64, u64, T::Slice)>,
    /// The latest time written to the first lane.
    time: u64,
    /// When each other lane is free.
    free: BinaryHeap<Reverse<(u64, usize)>>,
}

impl<T: Timeline> Lanes<T> {
    pub fn new() -> Self {
        Self(HashMap::default())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    #[inline]
    pub fn add(&mut self, timeline: &mut T, track: Track, row: &Row) -> io::Result<()> {
        let lanes = self.0.entry(track).or_insert_with(|| TrackLanes {
            lanes: Vec::new(),
            open: Vec::new(),
            time: 0,
            free: BinaryHeap::new(),
        });
        if lanes.lanes.is_empty() {
            lanes.lanes.push(timeline.lane(track, 0)?);
        }
        let (first, end) = (lanes.lanes[0], row.end.max(row.start));
        let nests = matches!(track, Track::Thread(_));
        let is_over = |&mut (over, id, _): &mut (u64, u64, _)| {
            over <= row.start && !(nests && over == end && id == row.ancestor)
        };
        while let Some((time, _, slice)) = lanes.open.pop_if(is_over) {
            timeline.leave(first, time, slice)?;
            lanes.time = time;
        }
        let fits = lanes
            .open
            .last()
            .is_none_or(|&(over, ..)| nests && end <= over);
        if fits && lanes.time <= row.start {
            lanes.time = row.start;
            lanes
                .open
                .push((end, row.correlation, timeline.enter(first, row)?));
            return Ok(());
        }
        let number = match lanes.free.peek() {
            Some(&Reverse((time, number))) if time <= row.start => {
                lanes.free.pop();
                number
            }
            _ => {
                lanes.lanes.push(timeline.lane(track, lanes.lanes.len())?);
                lanes.lanes.len() - 1
            }
        };
        lanes.free.push(Reverse((end, number)));
        let slice = timeline.enter(lanes.lanes[number], row)?;
        timeline.leave(lanes.lanes[number], end, slice)
    }

    pub fn finish(self, timeline: &mut T) -> io::Result<()> {
        let mut tracks: Vec<_> = self.0.into_values().collect();
        tracks.sort_by_key(|track| track.time);
        for track in tracks {
            for (time, _, slice) in track.open.into_iter().rev() {
                timeline.leave(track.lanes[0], time, slice)?;
            }
        }
        Ok(())
    }
}
