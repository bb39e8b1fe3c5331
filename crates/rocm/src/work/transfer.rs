//! One copy or fill of the program's, however many parts the runtime makes of it.
//!
//! HIP may do a copy with a DMA engine, with a kernel, in chunks through a staging buffer, or on
//! the CPU. Everything that may still add to a [`Transfer`] holds a reference to it, so it is
//! reported as finished when the last reference goes.

use std::sync::{Arc, Mutex, PoisonError};

use wavescope_probe::emit::{self, Pending};
use wavescope_probe::{Topics, lock};
use wavescope_trace::{self as trace, DeviceId, Direction, Place, Space, Span, Timing, Work};

use crate::memory;

/// What a copy or fill moves, or one part of it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Piece {
    /// `None` for a fill.
    pub source: Option<Place>,
    pub destination: Place,
    pub bytes: Option<u64>,
}

/// Address zero stands for one that is not known.
fn locate(address: u64) -> Place {
    if address == 0 {
        Place::default()
    } else {
        memory::locate(address)
    }
}

impl Piece {
    pub fn copy(source: u64, destination: u64, bytes: Option<u64>) -> Self {
        Self {
            source: Some(locate(source)),
            destination: locate(destination),
            bytes,
        }
    }

    pub fn fill(destination: u64, bytes: Option<u64>) -> Self {
        Self {
            source: None,
            destination: locate(destination),
            bytes,
        }
    }

    /// The device that it concerns.
    pub fn device(&self) -> Option<DeviceId> {
        self.source
            .and_then(|source| source.device)
            .or(self.destination.device)
    }

    /// Whether HIP would have cut one operation into this piece and `next`.
    fn continues_with(&self, next: &Self) -> bool {
        /// A fill is cut at multiples of 8 or 16 bytes into a head, a body and a tail.
        const FILL_UNIT: u64 = 8;
        /// Pageable memory is staged or pinned in chunks that are never smaller than this.
        const LEAST_CHUNK: u64 = 256 << 10;
        let (Some(bytes), Some(next_bytes)) = (self.bytes, next.bytes) else {
            return false;
        };
        let adjoins = |first: Place, second: Place| {
            first
                .address
                .zip(second.address)
                .is_some_and(|(first, second)| first.0 + bytes == second.0)
        };
        match (self.source, next.source) {
            (None, None) => {
                let is_end = |bytes| bytes < 2 * FILL_UNIT;
                let is_body = |bytes: u64| bytes.is_multiple_of(FILL_UNIT);
                adjoins(self.destination, next.destination)
                    && next
                        .destination
                        .address
                        .is_some_and(|cut| cut.0.is_multiple_of(FILL_UNIT))
                    && (is_end(bytes) || is_end(next_bytes))
                    && !(is_body(bytes)
                        && is_body(next_bytes)
                        && is_end(bytes)
                        && is_end(next_bytes))
            }
            (Some(source), Some(next_source)) if bytes >= LEAST_CHUNK => {
                let both_pageable = |first: Place, second: Place| {
                    [first.space, second.space] == [Space::Pageable; 2]
                };
                both_pageable(source, next_source) && adjoins(self.destination, next.destination)
                    || both_pageable(self.destination, next.destination)
                        && adjoins(source, next_source)
            }
            _ => false,
        }
    }
}

pub struct Transfer(Mutex<State>);

#[derive(Default)]
struct State {
    piece: Piece,
    /// From its first part.
    work: Option<Work>,
    is_announced: bool,
    pending: Option<Pending>,
    unfinished_parts: u32,
    /// Covers the finished parts.
    span: Span,
    timing: Timing,
    /// How to report it if no device ever gets a part.
    by_host: Option<(Work, Span)>,
}

impl State {
    /// The record to announce, the first time.
    fn take_record(&mut self) -> Option<trace::Transfer> {
        let work = self.work.clone().filter(|_| !self.is_announced)?;
        self.is_announced = true;
        // An array or a symbol is on the device that does the work.
        let settle = |place: Place| match place.space {
            Space::Device => Place {
                device: place.device.or(work.device),
                ..place
            },
            _ => place,
        };
        let (source, destination) = (
            self.piece.source.map(settle),
            settle(self.piece.destination),
        );
        Some(trace::Transfer {
            is_fill: source.is_none(),
            direction: source.map_or(Direction::Unknown, |source| {
                Direction::between(source.space, destination.space)
            }),
            bytes: self.piece.bytes,
            source: source.unwrap_or_default(),
            destination,
            work,
        })
    }
}

impl Transfer {
    pub fn new(piece: Piece) -> Arc<Self> {
        Arc::new(Self(Mutex::new(State {
            piece,
            ..State::default()
        })))
    }

    /// Adds work that a device does for it.
    pub fn start_part(this: &Arc<Self>, work: &Work) -> Part {
        let mut state = lock(&this.0);
        state.work.get_or_insert_with(|| work.clone());
        state.unfinished_parts += 1;
        Part(Arc::clone(this))
    }

    pub fn has_parts(&self) -> bool {
        lock(&self.0).work.is_some()
    }

    pub fn device(&self) -> Option<DeviceId> {
        lock(&self.0).piece.device()
    }

    /// The call has succeeded. If no part turns up, the host did it all during the call.
    pub fn or_by_host(&self, work: Work, call: Span) {
        lock(&self.0).by_host = Some((work, call));
    }

    fn announce(&self) {
        let record = lock(&self.0).take_record();
        if let Some(record) = record {
            let pending = emit::queued(Topics::COPY, record);
            lock(&self.0).pending = pending;
        }
    }
}

impl Drop for Transfer {
    fn drop(&mut self) {
        let state = self.0.get_mut().unwrap_or_else(PoisonError::into_inner);
        if let Some((work, call)) = state.by_host.take().filter(|_| state.work.is_none()) {
            (state.work, state.span, state.timing) = (Some(work), call, Timing::Host);
        }
        let pending = state
            .take_record()
            .and_then(|record| emit::queued(Topics::COPY, record));
        if let Some(pending) = pending
            .or(state.pending.take())
            .filter(|_| state.unfinished_parts == 0)
        {
            pending.finish(state.span, state.timing);
        }
    }
}

/// Work that a device does for a transfer. Unless it is finished, neither is the transfer.
pub struct Part(Arc<Transfer>);

impl Part {
    /// Reports the transfer as queued, unless that has been done.
    pub fn announced(self) -> Self {
        self.0.announce();
        self
    }

    pub fn finish(self, span: Span, timing: Timing) {
        let mut state = lock(&self.0.0);
        state.unfinished_parts -= 1;
        state.span.start = state.span.start.into_iter().chain(span.start).min();
        state.span.end = state.span.end.max(span.end);
        state.timing = state.timing.max(timing);
    }
}

/// Puts together the transfers of a call whose arguments do not describe them.
pub struct Pieces {
    is_one_transfer: bool,
    /// The transfer that may still grow, and its latest piece.
    latest: Mutex<Option<(Arc<Transfer>, Piece)>>,
}

impl Pieces {
    /// For a call that makes one copy or fill.
    pub fn of_one() -> Self {
        Self {
            is_one_transfer: true,
            latest: Mutex::default(),
        }
    }

    /// For a call that makes any number.
    pub fn of_many() -> Self {
        Self {
            is_one_transfer: false,
            latest: Mutex::default(),
        }
    }

    /// Sets `work.node` to the transfer's, which for a new transfer comes from `new_node`.
    pub fn add(
        &self,
        piece: Piece,
        work: &mut Work,
        new_node: impl FnOnce() -> Option<u32>,
    ) -> Part {
        let latest = lock(&self.latest).take();
        let transfer = match latest {
            Some((transfer, last)) if self.is_one_transfer || last.continues_with(&piece) => {
                let mut state = lock(&transfer.0);
                state.piece.bytes = state
                    .piece
                    .bytes
                    .zip(piece.bytes)
                    .map(|(so_far, more)| so_far + more);
                work.node = state.work.as_ref().and_then(|first| first.node);
                drop(state);
                transfer
            }
            complete => {
                complete.inspect(|(transfer, _)| transfer.announce());
                work.node = new_node();
                Transfer::new(piece)
            }
        };
        let part = Transfer::start_part(&transfer, work);
        let displaced = lock(&self.latest).replace((transfer, piece));
        displaced.inspect(|(transfer, _)| transfer.announce());
        part
    }
}

impl Drop for Pieces {
    fn drop(&mut self) {
        if let Ok(Some((transfer, _))) = self.latest.get_mut() {
            transfer.announce();
        }
    }
}
