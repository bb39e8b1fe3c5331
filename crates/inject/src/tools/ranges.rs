//! Joins the two ends of each range.

use std::collections::BTreeMap;
use std::sync::Mutex;

use wavescope_probe::{Marker, MarkerAction, lock, thread};
use wavescope_trace::{Event, Mark, Range, Span, Text, ThreadId};

use super::settled;

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Key {
    Pushed {
        thread: ThreadId,
        domain: u16,
        depth: u64,
    },
    Started(u64),
}

/// The ranges that are open.
#[derive(Default)]
pub struct Ranges(Mutex<BTreeMap<Key, Range>>);

impl Ranges {
    /// The record that this marker completes, if any.
    pub fn add(&self, marker: &Marker<'_>) -> Option<Event> {
        let (thread, time) = (thread::id(), settled(marker.time));
        let domain = || (marker.domain).map_or_else(Text::default, |domain| domain.name[..].into());
        let key = match marker.action {
            MarkerAction::Push | MarkerAction::Pop => Key::Pushed {
                thread,
                domain: marker.domain.map_or(0, |domain| domain.id),
                depth: marker.key,
            },
            MarkerAction::Start | MarkerAction::Stop => Key::Started(marker.key),
            MarkerAction::Mark => {
                return Some(Event::Mark(Mark {
                    thread,
                    name: marker.name.into(),
                    time,
                    domain: domain(),
                }));
            }
        };
        if matches!(marker.action, MarkerAction::Pop | MarkerAction::Stop) {
            let mut range = lock(&self.0).remove(&key)?;
            range.span.end = Some(time);
            return Some(range.into());
        }
        let range = Range {
            thread,
            name: marker.name.into(),
            span: Span::open(time),
            depth: (marker.action == MarkerAction::Push).then_some(marker.key as u32),
            domain: domain(),
        };
        lock(&self.0).insert(key, range);
        None
    }
}
