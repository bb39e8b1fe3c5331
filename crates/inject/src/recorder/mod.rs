//! The subscriber that sends events to the collector.

mod complaint;
mod crowd;
mod dormant;
mod gate;
mod lane;
mod ranges;
mod session;

use std::os::unix::ffi::OsStringExt;
use std::sync::OnceLock;

use wavescope_channel::message::Message;
use wavescope_channel::{clock, doorbell, socket};
use wavescope_probe::{Marker, OpenCall, Subscriber, Topics, WorkId};
use wavescope_trace::{Event, Span, Time, Timing};

/// The collector's name, read at load: the program may change its environment later.
static COLLECTOR: OnceLock<Vec<u8>> = OnceLock::new();

/// Subscribes, if the environment names a collector or says to wait for one. Nothing is connected
/// until there is something to record, so the shells and helpers of a job leave no trace and pay
/// nothing.
pub fn start() {
    let setting = |name| std::env::var_os(name).filter(|value| !value.is_empty());
    match setting(socket::VARIABLE) {
        Some(name) => drop(COLLECTOR.set(name.into_vec())),
        None if setting(doorbell::VARIABLE).is_some() => dormant::begin(),
        None => return,
    }
    complaint::remember_stream();
    lane::prepare();
    if setting(clock::VARIABLE).map_or_else(clock::counter_is_reliable, |clock| clock == "tsc") {
        wavescope_probe::clock::use_counter();
    }
    let by_range = ranges::read_choice();
    let recorder: &dyn Subscriber = match by_range {
        true => &Recorder::<true>,
        false => &Recorder::<false>,
    };
    let topics = std::env::var(Topics::VARIABLE).map_or(Ok(Topics::DEFAULT), |list| list.parse());
    let subscribe = |topics| match wavescope_probe::subscribe(recorder, topics) {
        Ok(subscription) => gate::set_up(subscription, topics, by_range),
        Err(cause) => complaint::complain(&cause.to_string()),
    };
    topics.map_or_else(
        |cause| complaint::complain(&format!("{}: {cause}", Topics::VARIABLE)),
        subscribe,
    );
}

/// `BY_RANGE` is a constant so that markers cost nothing more without it.
struct Recorder<const BY_RANGE: bool>;

impl<const BY_RANGE: bool> Subscriber for Recorder<BY_RANGE> {
    fn call_entered(&self, call: &OpenCall) {
        lane::with(
            #[inline(always)]
            |lane| {
                lane.session.announce_function(call.function);
                lane.send(Message::Enter {
                    function: call.function.id,
                    correlation: call.correlation,
                    time: call.start,
                });
            },
        );
    }

    fn call_left(&self, call: &OpenCall, time: Time, status: Option<i32>) {
        lane::with(
            #[inline(always)]
            |lane| {
                lane.send(Message::Exit {
                    correlation: call.correlation,
                    time,
                    status,
                })
            },
        );
    }

    fn marker(&self, marker: &Marker<'_>) {
        match BY_RANGE {
            true => ranges::follow(marker, record_marker),
            false => record_marker(marker),
        }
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
        match dormant::is_dormant() {
            true => dormant::define(event),
            false => lane::for_definition(|lane| lane.session.define(Message::Whole(event))),
        }
    }
}

#[inline(always)]
fn record_marker(marker: &Marker<'_>) {
    lane::with(
        #[inline(always)]
        |lane| {
            let domain = marker.domain;
            let domain = domain.map_or(0, |domain| lane.session.announce_domain(domain));
            let message = |name| Message::Marker {
                action: marker.action,
                domain,
                key: marker.key,
                time: marker.time,
                name,
            };
            // The end of a range is then three stores at known places.
            match marker.name {
                [] => lane.send_marker(message(&[])),
                name => lane.send_marker(message(name)),
            }
        },
    );
}
