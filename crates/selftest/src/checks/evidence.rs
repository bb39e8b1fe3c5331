//! The part of a trace that concerns one GPU.

use std::collections::HashMap;

use wavescope_trace::{Call, CorrelationId, Event, Kernel, Range, Role, Span, Symbol, Time, Work};

use crate::plan::{self, Action};
use crate::{Recorded, Vendor, Visit};

pub struct Evidence<'a> {
    pub vendor: Vendor,
    pub recorded: &'a Recorded,
    pub visit: &'a Visit,
    /// What the program asked for, each with its stream.
    pub plan: Vec<(usize, Action)>,
    /// The outer range's times, which are unknown if it is missing.
    pub outer: Span,
    /// The outer range and those within it, by their starts.
    pub ranges: Vec<&'a Range>,
    /// The calls within the outer range.
    pub calls: Vec<&'a Call>,
    /// The kernels, copies and fills, in the order of their calls. The runtime's own are left out.
    pub operations: Vec<Operation<'a>>,
}

pub struct Operation<'a> {
    pub event: &'a Event,
    pub work: &'a Work,
    /// The call that it is linked to.
    pub call: Option<&'a Call>,
}

impl<'a> Evidence<'a> {
    pub fn gather(vendor: Vendor, recorded: &'a Recorded, visit: &'a Visit) -> Self {
        let (mut ranges, mut calls) = (Vec::new(), Vec::new());
        for event in &recorded.activity {
            match event {
                Event::Range(range) => ranges.push(range),
                Event::Call(call) => calls.push(call),
                _ => {}
            }
        }
        let name = plan::outer_range(visit.gpu);
        let outer = ranges.iter().find(|range| range.name == name.as_str());
        let outer = outer.map(|range| range.span).unwrap_or_default();
        // If it is missing the diary stands in, so that only the checks of ranges fail.
        let start = outer.start.unwrap_or(Time(visit.opened[0]));
        let period = Some(start)..=outer.end.or(Some(Time(visit.closed[1])));
        ranges.retain(|range| period.contains(&range.span.start));
        ranges.sort_by_key(|range| (range.span.start, range.depth));
        calls.retain(|call| period.contains(&call.span.start));

        let linked: HashMap<CorrelationId, _> =
            calls.iter().map(|&call| (call.correlation, call)).collect();
        let device = recorded.device(visit.gpu).map(|device| device.id);
        let operations = recorded.activity.iter().filter_map(|event| {
            let work = event.work().filter(|work| work.device == device)?;
            let call = work.correlation.and_then(|id| linked.get(&id).copied());
            let is_the_runtimes = match event {
                Event::Kernel(kernel) => symbol(recorded, kernel).is_some_and(|it| it.internal),
                // It may copy and fill as it starts and loads code.
                _ => call.is_none() && work.queued.or(work.span.start).is_some_and(|t| t < start),
            };
            (!is_the_runtimes).then_some(Operation { event, work, call })
        });
        let mut operations: Vec<_> = operations.collect();
        operations.sort_by_key(|it| it.called().or(it.work.queued).or(it.work.span.start));
        Self {
            vendor,
            recorded,
            visit,
            plan: plan::actions(visit.hold.is_none()),
            outer,
            ranges,
            calls,
            operations,
        }
    }

    pub fn kernels(&self) -> impl Iterator<Item = &'a Kernel> {
        (self.operations.iter()).filter_map(|operation| match operation.event {
            Event::Kernel(kernel) => Some(kernel),
            _ => None,
        })
    }

    /// The plan's launches.
    pub fn launches(&self) -> impl Iterator<Item = (plan::Kernel, plan::Grid)> {
        self.plan.iter().filter_map(|&(_, action)| match action {
            Action::Launch(kernel, grid, _) => Some((kernel, grid)),
            _ => None,
        })
    }

    pub fn kernel_name(&self, kernel: &Kernel) -> String {
        symbol(self.recorded, kernel).map_or("unnamed".into(), |symbol| symbol.name.to_string())
    }

    /// The name and the role of what was called.
    pub fn function(&self, call: &Call) -> (String, Role) {
        let function = self.recorded.process.functions.get(&call.function);
        function.map_or(("unnamed".into(), Role::Other), |function| {
            (function.name.to_string(), function.role)
        })
    }
}

impl Operation<'_> {
    /// When its call began.
    pub fn called(&self) -> Option<Time> {
        self.call?.span.start
    }
}

pub fn symbol<'a>(recorded: &'a Recorded, kernel: &Kernel) -> Option<&'a Symbol> {
    recorded.process.symbols.get(&kernel.symbol?)
}
