//! What is switched on in CUPTI: what is wanted and nothing else, so that the rest costs nothing.

use std::collections::BTreeSet;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};

use wavescope_probe::{Topics, wants};

use crate::activity::layout::{KINDS, SERIAL_KERNELS, Subject};
use crate::cupti::abi::{self, domain};
use crate::functions::Function;
use crate::session::Session;
use crate::{calls, settings};

/// The calls that a [restart](crate::restart) has to see, whether or not they are recorded.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Watch {
    #[default]
    Nothing,
    Graphs,
    /// All of the driver's but those that only get a value, which are many.
    Driver,
}

#[derive(Default)]
pub struct Switches {
    pub watch: Watch,
    /// Whether anything has ever been wanted.
    pub has_collected: bool,
    /// Whether any kind of record has been on in this subscription, which slows launches for good.
    pub has_recorded: bool,
    /// What could not be enabled and has not been reported yet.
    pub failures: Vec<String>,
    /// By domain and number.
    callbacks: BTreeSet<(u32, u32)>,
    kinds: BTreeSet<u32>,
    is_serial: bool,
}

impl Switches {
    /// All has gone off with the subscription.
    pub fn forget(&mut self) {
        self.callbacks.clear();
        self.kinds.clear();
        self.has_recorded = false;
    }

    /// Turns on what a new subscription needs whatever is wanted.
    pub fn begin(&mut self, session: &Session, watch: Watch) {
        self.forget();
        self.watch = watch;
        let request = &settings::get().request;
        let watches = self.watch != Watch::Nothing;
        for (domain, id, is_needed) in [
            (domain::RESOURCE, abi::CONTEXT_CREATED, true),
            (domain::RESOURCE, abi::CONTEXT_ENDS, !request.is_empty()),
            (domain::RESOURCE, abi::STREAM_CREATED, true),
            (domain::RESOURCE, abi::MODULE_LOADED, request.pc_sampling),
            (domain::RESOURCE, abi::GRAPH_NODE_CREATED, watches),
            (domain::STATE, abi::FATAL_ERROR, true),
        ] {
            if is_needed {
                // We can do without each, and an older CUPTI has no callback for its errors.
                let _ = session.cupti.enable_callback(domain, id, true);
            }
        }
    }

    /// Follows what is wanted now.
    pub fn apply(&mut self, session: &Session) {
        self.has_collected |= session.is_wanted();
        // Callbacks come on first and go off last, so that every record has its call.
        calls::untraced(|| {
            self.switch_callbacks_on(session);
            let records_kernels = Session::active().is_some() && wants(Topics::KERNEL);
            calls::RECORDS_KERNELS.fetch_and(records_kernels, SeqCst);
            self.switch_kinds(session);
            calls::RECORDS_KERNELS.store(records_kernels, Relaxed);
            self.switch_callbacks_off(session);
        });
    }

    fn watches(&self, function: &Function) -> bool {
        match self.watch {
            Watch::Nothing => false,
            Watch::Graphs => function.uses_graph,
            Watch::Driver => {
                function.domain == domain::DRIVER && !function.api.name.contains("Get")
            }
        }
    }

    fn switch_callbacks_on(&mut self, session: &Session) {
        if Session::active().is_none() {
            return;
        }
        for function in session.functions.iter() {
            let is_needed = function.is_needed(wants);
            if is_needed && !function.is_traced.swap(true, Relaxed) {
                calls::begin_epoch();
            }
            let key = (function.domain, function.callback);
            if (is_needed || self.watches(function)) && self.callbacks.insert(key) {
                // CUPTI refuses functions that this driver lacks, and which nobody can call.
                let _ = session.cupti.enable_callback(key.0, key.1, true);
            }
        }
    }

    /// A call keeps its end, so its callback stays on. False if that is so for any.
    pub fn switch_callbacks_off(&mut self, session: &Session) -> bool {
        let is_active = Session::active().is_some();
        let mut is_done = true;
        for function in session.functions.iter() {
            if is_active && function.is_needed(wants) {
                continue;
            }
            if is_active && function.open_calls.load(SeqCst) > 0 {
                is_done = false;
                continue;
            }
            if function.is_traced.swap(false, Relaxed) {
                calls::begin_epoch();
            }
            let key = (function.domain, function.callback);
            if !(is_active && self.watches(function)) && self.callbacks.remove(&key) {
                let _ = session.cupti.enable_callback(key.0, key.1, false);
            }
        }
        is_done
    }

    fn switch_kinds(&mut self, session: &Session) {
        let (cupti, is_active) = (&session.cupti, Session::active().is_some());
        for kind in &KINDS {
            let is_excluded = kind.is_whole_graph() && !settings::get().whole_graphs;
            let (number, other) = match (kind.subject, self.is_serial) {
                (Subject::Kernel, true) => (SERIAL_KERNELS, Some(kind.number)),
                (Subject::Kernel, false) => (kind.number, Some(SERIAL_KERNELS)),
                _ => (kind.number, None),
            };
            let is_wanted = is_active && !is_excluded && wants(kind.topic);
            for unwanted in other.into_iter().chain((!is_wanted).then_some(number)) {
                if self.kinds.remove(&unwanted) {
                    let _ = cupti.disable(unwanted);
                }
            }
            self.has_recorded |= is_wanted;
            if is_wanted
                && self.kinds.insert(number)
                && let Err(error) = cupti.enable(number, &kind.field_ids())
            {
                self.failures.push(format!(
                    "{} are missing: CUPTI {} refuses to record them ({error}); use a CUPTI that \
                     is as new as the GPU, and no newer than the driver",
                    kind.noun, cupti.version
                ));
            }
        }
    }

    /// To time kernels that overlap, CUPTI adds eight instructions to each warp, which counters
    /// would count. So counted kernels are timed the other way.
    pub fn time_kernels_serially(&mut self, session: &Session, is_serial: bool) {
        if std::mem::replace(&mut self.is_serial, is_serial) != is_serial {
            self.switch_kinds(session);
        }
    }
}
