//! Crediting GPU work to the ranges that were open when it was launched.
//!
//! Ranges and launches are replayed in the order of time. A launch only adds to its thread's sum
//! and its process's, and a range gets what a sum grew by while it was open. So the cost of a
//! launch does not depend on how many ranges enclose it.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use foldhash::HashMap;

use super::entries::{Entries, Entry, Interleaved, interleave};
use super::launches::Credit;
use super::ranges::{Names, Opening};
use super::tree::{MOST_COMPARED, Tree};
use crate::Error;

/// The tree of one process.
pub fn tree(names: &Names, openings: Entries<3>, launches: Entries<2>) -> Result<Tree, Error> {
    let mut domains = HashMap::default();
    let domain_of = names.rows.iter().map(|([_, domain], _)| {
        let next = domains.len();
        *domains.entry(domain).or_insert(next)
    });
    let mut replay = Replay {
        domain_of: domain_of.collect(),
        started: vec![Started::default(); names.rows.len()],
        ..Replay::default()
    };
    replay.tree.by_name = vec![Credit::default(); names.rows.len()];
    interleave(&mut replay, openings.finish()?, launches.finish()?)?;
    replay.stop_until(u64::MAX);
    for thread in &mut replay.threads {
        thread.pop_until(u64::MAX, &mut replay.tree);
    }
    replay.tree.credit_names();
    Ok(replay.tree)
}

#[derive(Default)]
struct Replay {
    tree: Tree,
    /// For the row of each name, the number of its domain.
    domain_of: Vec<usize>,
    threads: Vec<Thread>,
    places: HashMap<u64, usize>,
    /// The places of the threads that have pushed a range.
    pushers: Vec<usize>,
    /// The thread that was met last, and its place.
    latest: Option<(u64, usize)>,
    /// What all threads have launched so far.
    sum: Credit,
    /// The start/stop ranges of each name.
    started: Vec<Started>,
    /// The end and the name of each that is open.
    stops: BinaryHeap<Reverse<(u64, usize)>>,
}

/// Start/stop ranges of one name may overlap, and then count as one stretch.
#[derive(Clone, Copy, Default)]
struct Started {
    open: u64,
    /// The sum when the stretch began.
    before: Credit,
}

#[derive(Default)]
struct Thread {
    /// What it has launched so far.
    sum: Credit,
    /// The number of each domain that it uses, and the ranges that are open in it.
    stacks: Vec<(usize, Vec<Pushed>)>,
    /// How many those are in all.
    open: usize,
    /// None of them ends before this.
    next_end: u64,
}

struct Pushed {
    end: u64,
    name: u32,
    account: Account,
    /// The thread's sum when it began.
    before: Credit,
}

/// Where the credit of a pushed range goes.
#[derive(Clone, Copy)]
enum Account {
    Node(u32),
    /// The tree has no room for it.
    Name,
    /// Nor for this one, which is inside one of its own name that has the credit.
    Repeat,
}

impl Account {
    #[inline(always)]
    fn add(self, credit: Credit, name: usize, tree: &mut Tree) {
        match self {
            Self::Node(node) => tree.nodes[node as usize].credit.add(credit),
            Self::Name => tree.by_name[name].add(credit),
            Self::Repeat => {}
        }
    }
}

impl Replay {
    #[inline(always)]
    fn thread(&mut self, id: u64) -> usize {
        match self.latest {
            Some((latest, place)) if latest == id => place,
            _ => self.look_up(id),
        }
    }

    #[inline(never)]
    fn look_up(&mut self, id: u64) -> usize {
        let place = *self.places.entry(id).or_insert(self.threads.len());
        if place == self.threads.len() {
            self.threads.push(Thread::default());
        }
        self.latest = Some((id, place));
        place
    }

    #[inline(never)]
    fn start(&mut self, range: Opening, end: u64) {
        self.stop_until(range.start);
        if let Some(node) = self.tree.place(None, range.row) {
            self.tree.nodes[node].add_ranges(1, range.length);
        }
        let started = &mut self.started[range.row];
        if started.open == 0 {
            started.before = self.sum;
        }
        started.open += 1;
        self.stops.push(Reverse((end, range.row)));
    }

    /// Closes the start/stop ranges that have ended by `time`.
    fn stop_until(&mut self, time: u64) {
        while let Some(&Reverse((end, name))) = self.stops.peek()
            && end <= time
        {
            self.stops.pop();
            let started = &mut self.started[name];
            started.open -= 1;
            if started.open == 0 {
                let credit = self.sum.less(started.before);
                match self.tree.place(None, name) {
                    Some(node) => self.tree.nodes[node].credit.add(credit),
                    None => self.tree.by_name[name].add(credit),
                }
            }
        }
    }
}

impl Interleaved<3, 2> for Replay {
    #[inline(always)]
    fn first(&mut self, entry: Entry<3>, next: u64, ahead: &mut &[Entry<2>]) {
        let range = Opening::from(entry);
        let mut end = range.start.saturating_add(range.length.unwrap_or(u64::MAX));
        let Some(thread) = range.thread else {
            return self.start(range, end);
        };
        let place = self.thread(thread.into());
        let thread = &mut self.threads[place];
        if thread.stacks.is_empty() {
            self.pushers.push(place);
        }
        thread.pop_until(range.start, &mut self.tree);
        let (stacks, domain) = (&mut thread.stacks, self.domain_of[range.row]);
        let place = stacks.iter().position(|&(other, _)| other == domain);
        let place = place.unwrap_or_else(|| {
            stacks.push((domain, Vec::new()));
            stacks.len() - 1
        });
        let stack = &mut stacks[place].1;
        let node = match stack.last() {
            None => self.tree.place(None, range.row),
            Some(outer) => {
                // Rounded times can make a range seem to outlast the one around it.
                end = end.min(outer.end);
                match outer.account {
                    Account::Node(outer) => self.tree.place(Some(outer as usize), range.row),
                    _ => None,
                }
            }
        };
        let mut outer = stack.iter().rev().take(MOST_COMPARED);
        let account = match node {
            Some(node) => {
                self.tree.nodes[node].add_ranges(1, range.length);
                Account::Node(node as u32)
            }
            None if outer.any(|outer| outer.name == range.row as u32) => Account::Repeat,
            None => Account::Name,
        };
        // Most ranges have none inside them, and then need not be kept.
        if end <= next {
            if ahead.first().is_none_or(|launch| end <= launch.0) {
                return;
            }
            let is_all_quiet = self.pushers.len() == 1 && self.stops.is_empty();
            if is_all_quiet && end <= thread.next_end && end <= ahead[ahead.len() - 1].0 {
                let credit = Credit::take(ahead, |launch| launch.0 < end);
                account.add(credit, range.row, &mut self.tree);
                thread.sum.add(credit);
                return self.sum.add(credit);
            }
        }
        stack.push(Pushed {
            end,
            name: range.row as u32,
            account,
            before: thread.sum,
        });
        thread.open += 1;
        thread.next_end = thread.next_end.min(end);
    }

    #[inline(always)]
    fn second(&mut self, launches: &mut &[Entry<2>], last: u64) {
        let Some(&Entry(time, [id, length])) = launches.split_off_first() else {
            return;
        };
        let (place, is_only) = match self.pushers[..] {
            // Its other threads work for it, as does the one for PyTorch's backward pass.
            [only] => (only, true),
            _ => (self.thread(id), false),
        };
        if !self.stops.is_empty() {
            self.stop_until(time);
        }
        let thread = &mut self.threads[place];
        thread.pop_until(time, &mut self.tree);
        let next_stop = self.stops.peek().map(|&Reverse((end, _))| end);
        let until = thread.next_end.min(next_stop.unwrap_or(u64::MAX));
        let until = until.min(last.saturating_add(1));
        // Those that follow in the same ranges are credited at once.
        let mut credit = Credit::take(launches, |&Entry(time, [other, _])| {
            time < until && (is_only || other == id)
        });
        credit.add(Credit::of(length));
        thread.sum.add(credit);
        self.sum.add(credit);
        match (thread.open, next_stop) {
            (0, None) => self.tree.outside.add(credit),
            (1.., Some(_)) => thread.withhold_repeats(credit, &self.started, &mut self.tree),
            _ => {}
        }
    }
}

impl Thread {
    /// A launch counts once for a name, even in both a pushed and a started range of that name.
    /// Sums wrap, so the second credit can be taken back before it is given.
    #[inline(never)]
    fn withhold_repeats(&self, credit: Credit, started: &[Started], tree: &mut Tree) {
        for (_, stack) in &self.stacks {
            for (depth, range) in stack.iter().enumerate().take(MOST_COMPARED) {
                let name = range.name as usize;
                let is_outermost = || stack[..depth].iter().all(|it| it.name != range.name);
                if started[name].open > 0 && is_outermost() {
                    let sum = match (depth, range.account) {
                        (0, Account::Node(shared)) => &mut tree.nodes[shared as usize].credit,
                        _ => &mut tree.by_name[name],
                    };
                    *sum = sum.less(credit);
                }
            }
        }
    }

    /// Closes the pushed ranges that have ended by `time`.
    #[inline(always)]
    fn pop_until(&mut self, time: u64, tree: &mut Tree) {
        if time < self.next_end {
            return;
        }
        self.next_end = u64::MAX;
        for (_, stack) in &mut self.stacks {
            while let Some(range) = stack.pop_if(|range| range.end <= time) {
                let credit = self.sum.less(range.before);
                range.account.add(credit, range.name as usize, tree);
                self.open -= 1;
            }
            let end = stack.last().map_or(u64::MAX, |range| range.end);
            self.next_end = self.next_end.min(end);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::{BTreeMap, BTreeSet};

    use proptest::prelude::*;
    use wavescope_trace::fields::from_option;
    use wavescope_trace::{Range, Span, Text, ThreadId, Time};

    use super::super::ranges::Ranges;
    use super::*;
    use crate::sort::{Sorter, Spool};

    /// Names and domains, by row. Those from [`PUSHED_NAMES`] on are only of start/stop ranges.
    const NAMES: [[&str; 2]; 6] = [
        ["a", ""],
        ["b", ""],
        ["a", "lib"],
        ["b", "lib"],
        ["c", ""],
        ["d", "lib"],
    ];
    const PUSHED_NAMES: usize = 4;

    /// Few threads and names, and short ranges, take the replay's quick ways.
    fn run() -> impl Strategy<Value = (Vec<Opening>, Vec<Entry<2>>)> {
        let longest = prop_oneof![2..8_u64, 8..100_u64];
        let pushed_share = prop_oneof![Just(1.0), Just(0.7)];
        let shape = (1..4_u32, 1..=NAMES.len(), longest, pushed_share);
        shape.prop_flat_map(|(threads, names, longest, pushed_share)| {
            let length = prop::option::weighted(0.95, 0..longest);
            let is_pushed = prop::bool::weighted(pushed_share);
            let range = (0..100_u64, length, 0..names, 0..threads, is_pushed);
            let range = range.prop_map(|(start, length, row, thread, is_pushed)| Opening {
                start,
                length,
                row,
                thread: (is_pushed && row < PUSHED_NAMES).then_some(thread),
            });
            let launch = (0..120_u64, 0..4_u64, prop::option::of(0..1000_u64));
            let launch = launch
                .prop_map(|(time, thread, length)| Entry(time, [thread, from_option(length)]));
            (
                prop::collection::vec(range, 1..30),
                prop::collection::vec(launch, 0..150),
            )
        })
    }

    /// Of two ranges with the same times, the earlier in the list is the outer.
    fn replayed(openings: &[Opening], launches: &[Entry<2>], most_pending: usize) -> Tree {
        let (spool, names) = (Spool::default(), NAMES.map(|key| key.map(Text::from)));
        let mut ranges = Ranges::new(&spool);
        ranges.openings = Sorter::new(&spool, most_pending);
        ranges.expect(&names);
        for (depth, opening) in (0..).zip(openings) {
            let range = Range {
                thread: ThreadId(opening.thread.unwrap_or(0)),
                depth: opening.thread.and(Some(depth)),
                span: Span {
                    start: Some(Time(opening.start)),
                    end: opening.length.map(|length| Time(opening.start + length)),
                },
                ..Range::default()
            };
            ranges.add(&range, names[opening.row].each_ref());
        }
        let mut sorter = Sorter::new(&spool, most_pending);
        launches.iter().for_each(|&launch| sorter.push(launch));
        tree(&ranges.names, ranges.openings, sorter).unwrap()
    }

    /// Each range, with its end and the names from the top of the tree down to it.
    fn nested(mut openings: Vec<Opening>) -> Vec<(Opening, u64, Vec<usize>)> {
        let end = |range: &Opening| range.length.map_or(u64::MAX, |length| range.start + length);
        let stack = |range: &Opening| Some((range.thread?, NAMES[range.row][1]));
        openings.sort_by_key(|range| (range.start, Reverse(end(range))));
        let mut nested: Vec<(Opening, u64, Vec<usize>)> = Vec::new();
        for range in openings {
            let outer = nested.iter().rfind(|(outer, end, _)| {
                range.thread.is_some() && stack(outer) == stack(&range) && range.start < *end
            });
            let (limit, path) = outer.map_or((u64::MAX, &[][..]), |(_, end, path)| (*end, path));
            nested.push((range, end(&range).min(limit), [path, &[range.row]].concat()));
        }
        nested
    }

    proptest! {
        #![proptest_config(ProptestConfig::with_cases(2000))]

        #[test]
        fn credit_is_what_holding_each_launch_against_each_range_finds(
            (openings, launches) in run(),
            most_pending in prop_oneof![1..20_usize, Just(4096)],
        ) {
            let mut tree = replayed(&openings, &launches, most_pending);
            let ranges = nested(openings);
            let mut nodes: BTreeMap<&[usize], (u64, Credit)> = BTreeMap::new();
            for (_, _, path) in &ranges {
                nodes.entry(path).or_default().0 += 1;
            }
            let (mut by_name, mut outside) = ([Credit::default(); NAMES.len()], Credit::default());
            for Entry(time, [thread, length]) in launches {
                let begun = || ranges.iter().filter(|(range, ..)| range.start <= time);
                let pushers = BTreeSet::from_iter(begun().filter_map(|(range, ..)| range.thread));
                let is_own = |pusher| pushers.len() == 1 || u64::from(pusher) == thread;
                let open = begun().filter(|(range, end, _)| time < *end && range.thread.is_none_or(is_own));
                let (paths, rows): (BTreeSet<_>, BTreeSet<_>) =
                    open.map(|(range, _, path)| (path, range.row)).unzip();
                let credit = Credit::of(length);
                if paths.is_empty() {
                    outside.add(credit);
                }
                paths.iter().for_each(|path| nodes.entry(path).or_default().1.add(credit));
                rows.iter().for_each(|&row| by_name[row].add(credit));
            }
            prop_assert_eq!((&tree.by_name[..], tree.outside), (&by_name[..], outside));
            prop_assert_eq!(tree.nodes.len(), nodes.len());
            for (path, expected) in nodes {
                let place = path.iter().fold(None, |outer, &name| tree.place(outer, name));
                let node = tree.nodes[place.unwrap()];
                prop_assert_eq!((node.count, node.credit), expected, "{:?}", path);
            }
        }
    }
}
