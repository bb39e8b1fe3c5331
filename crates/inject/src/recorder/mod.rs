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
use wavescope_probe::{Marker, MarkerAction, OpenCall, Subscriber, Topics, WorkId};
use wavescope_trace::{Event, Span, Time, Timing};

use session::Session;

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
        let is_known = |session: &Session| session.has_announced(call.function);
        if !lane::try_send(|session| is_known(session).then(|| entering(call))) {
            record_entry(call);
        }
    }

    fn call_left(&self, call: &OpenCall, time: Time, status: Option<i32>) {
        if !lane::try_send(|_| Some(leaving(call, time, status))) {
            record_exit(call, time, status);
        }
    }

    fn marker(&self, marker: &Marker<'_>) {
        match (marker.action, marker.domain, marker.name) {
            _ if BY_RANGE => ranges::follow(marker, record_marker),
            (MarkerAction::Push, None, _) => record_push(marker),
            (MarkerAction::Pop, None, []) if try_nested(MarkerAction::Pop, marker, &[]) => {}
            _ => record_marker(marker),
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
fn entering(call: &OpenCall) -> Message<'static> {
    Message::Enter {
        function: call.function.id,
        correlation: call.correlation,
        time: call.start,
    }
}

#[inline(always)]
fn leaving(call: &OpenCall, time: Time, status: Option<i32>) -> Message<'static> {
    Message::Exit {
        correlation: call.correlation,
        time,
        status,
    }
}

/// Tries to send one end of a range of the default domain.
#[inline(always)]
fn try_nested(action: MarkerAction, marker: &Marker<'_>, name: &[u8]) -> bool {
    lane::try_send(|_| {
        Some(Message::Marker {
            action,
            domain: 0,
            key: u32::try_from(marker.key).ok()?.into(),
            time: marker.time,
            name,
        })
    })
}

// Each of these is kept out of line, so that the shorter ways need not save the registers it uses.

#[inline(never)]
fn record_push(marker: &Marker<'_>) {
    if !try_nested(MarkerAction::Push, marker, marker.name) {
        record_marker(marker);
    }
}

#[inline(never)]
fn record_entry(call: &OpenCall) {
    lane::with(|lane| {
        lane.session.announce_function(call.function);
        lane.send(entering(call));
    });
}

#[inline(never)]
fn record_exit(call: &OpenCall, time: Time, status: Option<i32>) {
    lane::with(|lane| lane.send(leaving(call, time, status)));
}

#[inline(never)]
fn record_marker(marker: &Marker<'_>) {
    lane::with(|lane| {
        let domain = marker.domain;
        lane.send_marker(Message::Marker {
            action: marker.action,
            domain: domain.map_or(0, |domain| lane.session.announce_domain(domain)),
            key: marker.key,
            time: marker.time,
            name: marker.name,
        });
    });
}
