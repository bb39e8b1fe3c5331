//! The subscriber that sends events to the collector.

mod lane;
mod session;

use std::os::unix::ffi::OsStringExt;
use std::sync::OnceLock;

use wavescope_channel::message::Message;
use wavescope_channel::{clock, socket};
use wavescope_probe::{Marker, OpenCall, Subscriber, Subscription, Topics, WorkId};
use wavescope_trace::{Event, Span, Time, Timing};

/// The collector's name, read at load: the program may change its environment later.
static COLLECTOR: OnceLock<Vec<u8>> = OnceLock::new();
static SUBSCRIPTION: OnceLock<Subscription> = OnceLock::new();

/// Set if the program decides when to collect: what to record then.
static ON_REQUEST: OnceLock<Topics> = OnceLock::new();

/// Subscribes, if the environment names a collector. Nothing is connected until there is
/// something to record, so the shells and helpers of a job leave no trace and pay nothing.
pub fn start() {
    let Some(name) = std::env::var_os(socket::VARIABLE).filter(|name| !name.is_empty()) else {
        return;
    };
    COLLECTOR.get_or_init(|| name.into_vec());
    if std::env::var_os(clock::VARIABLE).is_some_and(|clock| clock == "tsc") {
        wavescope_probe::clock::use_counter();
    }
    let topics = std::env::var(Topics::VARIABLE).map_or(Ok(Topics::DEFAULT), |list| list.parse());
    let subscription = topics
        .map_err(|error| format!("{}: {error}", Topics::VARIABLE))
        .and_then(|topics| {
            let subscription = wavescope_probe::subscribe(&Recorder, topics);
            let subscription = subscription.map_err(|error| error.to_string())?;
            if std::env::var_os(Topics::PAUSED_VARIABLE).is_some_and(|value| !value.is_empty()) {
                ON_REQUEST.get_or_init(|| topics);
                subscription.set_topics(Topics::NONE);
            }
            Ok(subscription)
        });
    match subscription {
        Ok(subscription) => drop(SUBSCRIPTION.set(subscription)),
        Err(cause) => session::complain(&cause),
    }
}

/// Asks for no more events, because nobody will read them.
#[cold]
fn stop() {
    if let Some(subscription) = SUBSCRIPTION.get() {
        subscription.set_topics(Topics::NONE);
    }
}

struct Recorder;

impl Subscriber for Recorder {
    fn call_entered(&self, call: &OpenCall) {
        lane::with(|lane| {
            lane.session.announce_function(call.function);
            lane.send(Message::Enter {
                function: call.function.id,
                correlation: call.correlation,
                time: call.start,
            });
        });
    }

    fn call_left(&self, call: &OpenCall, time: Time, status: Option<i32>) {
        lane::with(|lane| {
            lane.send(Message::Exit {
                correlation: call.correlation,
                time,
                status,
            })
        });
    }

    fn marker(&self, marker: &Marker<'_>) {
        let Marker {
            action,
            domain,
            key,
            time,
            name,
        } = *marker;
        lane::with(|lane| {
            let domain = domain.map_or(0, |domain| lane.session.announce_domain(domain));
            lane.send(Message::Marker {
                action,
                domain,
                key,
                time,
                name,
            });
        });
    }

    fn queued(&self, id: WorkId, event: &Event) {
        lane::with(|lane| lane.send(Message::Queued { id, event }));
    }

    fn finished(&self, id: WorkId, span: Span, timing: Timing) {
        lane::with(|lane| lane.send(Message::Finished { id, span, timing }));
    }

    fn activity(&self, event: &Event) {
        lane::with(|lane| lane.send(Message::Whole(event)));
    }

    fn collection_requested(&self, collect: bool) {
        if let (Some(subscription), Some(&topics)) = (SUBSCRIPTION.get(), ON_REQUEST.get()) {
            subscription.set_topics(if collect { topics } else { Topics::NONE });
        }
    }

    fn definition(&self, event: &Event) {
        lane::with(|lane| lane.session.define(Message::Whole(event)));
    }
}
