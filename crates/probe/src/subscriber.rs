//! What a tool implements.

use wavescope_trace::{Event, Span, Time, Timing};

use crate::{Marker, OpenCall, WorkId};

/// Receives what the hooks see. Every method does nothing unless it is overridden.
///
/// Methods are called on the program's threads and on ours, at the same time, and with none of
/// our locks held. Times may be raw: [`clock::nanoseconds`](crate::clock::nanoseconds) converts
/// them. A panic in a method ends all tracing, and the program runs on.
#[allow(unused_variables, reason = "the names document the methods")]
pub trait Subscriber: Sync {
    /// This thread has entered a runtime's function.
    fn call_entered(&self, call: &OpenCall) {}

    /// It has left that function. Those who saw it enter see it leave.
    fn call_left(&self, call: &OpenCall, end: Time, status: Option<i32>) {}

    /// This thread has set a marker.
    fn marker(&self, marker: &Marker<'_>) {}

    /// A [`Kernel`](wavescope_trace::Kernel) or [`Transfer`](wavescope_trace::Transfer) has been
    /// handed to a device. Its span is still empty.
    fn queued(&self, id: WorkId, event: &Event) {}

    /// That work has run. Work that hangs or faults never gets here.
    fn finished(&self, id: WorkId, span: Span, timing: Timing) {}

    /// Activity that is complete as it is, such as an allocation.
    fn activity(&self, event: &Event) {}

    /// The program asks profilers to start or to stop collecting, as with `cudaProfilerStart`.
    fn collection_requested(&self, collect: bool) {}

    /// The program asks that nothing be collected until further notice, as with
    /// `roctxProfilerPause`, or gives that notice.
    fn pause_requested(&self, pause: bool) {}

    /// A device, code object, symbol, name, notice or the like. These come whatever the topics,
    /// and before any activity that refers to them.
    fn definition(&self, event: &Event) {}
}
