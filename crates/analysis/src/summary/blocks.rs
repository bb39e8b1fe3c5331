//! Tallying the activity of a frame, a block of records at a time.
//!
//! Nearly all blocks are [plain](Rows::plain), and their kernels have one device. For those, each
//! sum has a loop of its own that is short enough to work in registers. The result is the same as
//! that of adding each record.

use wavescope_trace::{
    Call, CorrelationId, Event, Kernel, QueueId, Range, Rows, Span, StreamId, ThreadId, Time,
    Timing, Visitor, Work,
};

use super::busy::{Class, Stretches};
use super::durations::{Durations, plain_length};
use super::entries::Entry;
use super::launches::Credit;
use super::tally::{Operation, Tally};

type Kernels<'a> = Rows<'a, Kernel, true>;

impl Visitor for Tally {
    fn visit(&mut self, event: Event) {
        if self.process.note(&event) {
            self.totals.add(&event);
        }
    }

    fn unused(&self) -> (Call, Kernel) {
        let (mut call, mut kernel) = (Call::default(), Kernel::default());
        (call.thread, call.correlation, call.status) = (ThreadId(1), CorrelationId(1), Some(1));
        (kernel.work.stream, kernel.work.queue) = (Some(StreamId(1)), Some(QueueId(1)));
        kernel.work.replay = Some(1);
        (call, kernel)
    }

    #[inline(never)]
    fn visit_calls(&mut self, calls: Rows<'_, Call>) {
        let Some(calls) = calls.plain() else {
            return calls.for_each(|call| {
                self.process.note_call(&call);
                self.totals.add_call(&call);
            });
        };
        let mut extent = self.process.extent;
        calls.for_each(|call| {
            extent.cover_plain(call.span);
            let durations = self.totals.calls.entry(call.function, Durations::default);
            durations.add_length(plain_length(call.span));
        });
        self.process.extent = extent;
    }

    #[inline(never)]
    fn visit_kernels(&mut self, kernels: Rows<'_, Kernel>) {
        match kernels.plain().filter(are_alike) {
            Some(kernels) => self.add_alike(kernels),
            None => kernels.for_each(|kernel| {
                self.process.note_kernel(&kernel);
                self.totals.add_kernel(&kernel);
            }),
        }
    }

    #[inline(never)]
    fn visit_ranges(&mut self, ranges: Rows<'_, Range>) {
        let Some(ranges) = ranges.plain() else {
            for place in ranges.places() {
                let (range, texts) = ranges.lend(place);
                self.process.note_range(range.span, texts[0]);
                self.totals.ranges.add(&range, texts);
            }
            return;
        };
        let mut extent = self.process.extent;
        for place in ranges.places() {
            extent.cover_plain(ranges.lend(place).0.span);
        }
        self.process.extent = extent;
        self.totals.ranges.add_plain(ranges);
    }
}

/// Whether one thread launched all, and one device ran and timed them, with no counters.
fn are_alike(kernels: &Kernels<'_>) -> bool {
    let (first, variation) = (kernels.get(0), kernels.variation());
    let Work {
        thread,
        timing,
        device,
        ..
    } = variation.work;
    (thread, timing, device, variation.key) == Default::default()
        && (first.work.timing, first.key) == (Timing::Device, None)
        && first.work.thread.is_some()
}

/// The times of the launch and of the start, and the length.
#[inline(always)]
fn times(kernels: Kernels<'_>, place: usize) -> [u64; 3] {
    let Work { queued, span, .. } = kernels.get(place).work;
    let [queued, start] = [queued, span.start].map(|time| time.unwrap_or_default().0);
    [queued, start, plain_length(span)]
}

impl Tally {
    #[inline(always)]
    fn add_alike(&mut self, kernels: Kernels<'_>) {
        let (totals, first) = (&mut self.totals, kernels.get(0).work);
        let mut classes = [Class::Compute; Kernels::MOST];
        for place in kernels.places() {
            let Kernel { work, symbol, .. } = kernels.get(place);
            let (launches, class) = totals.launches_of(symbol);
            launches.add_plain(plain_length(work.span), || kernels.get(place));
            classes[place] = *class;
        }

        let (mut extent, mut gpu_ns) = (self.process.extent, 0);
        let mut delays = Durations::default();
        for place in kernels.places() {
            let [queued, start, length] = times(kernels, place);
            gpu_ns += length;
            if let Some(delay) = start.checked_sub(queued) {
                extent.cover_plain(Span::new(Time(queued), Time(start + length)));
                delays.add_length(delay);
            } else {
                std::hint::cold_path();
                extent.cover_plain(Span::new(Time(start), Time(queued.max(start + length))));
            }
        }
        let count = kernels.places().len() as u64;
        self.process.extent = extent;
        self.process.counts.work += count;

        let (classes, used) = (&classes, totals.use_of(first.device));
        used.has_work = true;
        used.stretches.0.extend(kernels.places(), move |place| {
            let [_, start, length] = times(kernels, place);
            Stretches::entry(start, length, classes[place])
        });

        if (first.node, kernels.variation().work.node) != (None, None) {
            kernels.for_each(|it| totals.add_node(&it.work, Operation::Kernel(it.symbol)));
        }

        let origins = &mut totals.origins;
        if (classes.iter()).fold(false, |any, &class| any | (class == Class::Copy)) {
            // A kernel that does a copy or a fill leaves the credit to that.
            let others = kernels.places().filter(|&it| classes[it] != Class::Copy);
            return others.for_each(|place| origins.add_work(&kernels.get(place).work, 0));
        }
        origins.delays[0].merge(&delays);
        origins.all.add(Credit::of_timed(count, gpu_ns));
        let thread = first.thread.unwrap_or_default().0.into();
        origins.launches.extend(kernels.places(), move |place| {
            let [queued, _, length] = times(kernels, place);
            Entry(queued, [thread, length + 1])
        });
    }
}
