//! The subscriber that sends events to the collector.

mod gate;
mod lane;
mod session;

use std::os::unix::ffi::OsStringExt;
use std::sync::OnceLock;

use wavescope_channel::message::Message;
use wavescope_channel::{clock, socket};
use wavescope_probe::{Marker, OpenCall, Subscriber, Topics, WorkId};
use wavescope_trace::{Event, Span, Time, Timing};

/// The collector's name, read at load: the program may change its environment later.
static COLLECTOR: OnceLock<Vec<u8>> = OnceLock::new();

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
    let subscribe = |topics| match wavescope_probe::subscribe(&Recorder, topics) {
        Ok(subscription) => gate::set_up(subscription, topics),
        Err(cause) => session::complain(&cause.to_string()),
    };
    topics.map_or_else(
        |cause| session::complain(&format!("{}: {cause}", Topics::VARIABLE)),
        subscribe,
    );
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
        gate::request(collect);
    }

    fn pause_requested(&self, pause: bool) {
        gate::pause(pause);
    }

    fn definition(&self, event: &Event) {
        lane::for_definition(|lane| lane.session.define(Message::Whole(event)));
    }
}
