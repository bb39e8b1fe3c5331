//! How the runtimes' functions appear to subscribers, and which of them need hooking just now.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{LazyLock, Once};

use wavescope_probe::fork::ForkMutex;
use wavescope_probe::{self as probe, OpenCall, Topics, calls, clock, guard, wants};
use wavescope_rocm_api::{ApiFunction, FUNCTIONS, Table};
use wavescope_trace::{FunctionId, Role};

use crate::{hip, hsa, routes};

/// The topics for which the GPU's work has to be followed.
pub const GPU_WORK: Topics = Topics::KERNEL.with(Topics::COPY).with(Topics::MEMORY);

/// Once HIP is there, HSA's calls are its doing, and no longer count as the program's own.
static HIP_IS_PRESENT: AtomicBool = AtomicBool::new(false);

struct Description {
    /// As a program's own call, and as a call that HIP made.
    forms: [probe::ApiFunction; 2],
    returns_status: bool,
}

static DESCRIPTIONS: LazyLock<Vec<Description>> =
    LazyLock::new(|| FUNCTIONS.iter().map(description).collect());

fn description(function: &ApiFunction) -> Description {
    let (domain, topic, role) = match function.table {
        Table::HipRuntime | Table::HipCompiler => ("hip", Topics::HIP, hip::role(function.name)),
        Table::Rccl => ("rccl", Topics::RCCL, Role::Other),
        table if table.is_hsa() => ("hsa", Topics::HSA, hsa::role(function.name)),
        _ => ("", Topics::NONE, Role::Other),
    };
    let topics = if role == Role::Other {
        topic
    } else {
        topic | Topics::API
    };
    let own = probe::ApiFunction {
        id: FunctionId(function.index),
        name: function.name,
        domain,
        role,
        topics,
    };
    let under_hip = if function.table.is_hsa() {
        probe::ApiFunction {
            topics: topic,
            ..own
        }
    } else {
        own
    };
    let returns_status = ["hipError_t", "hsa_status_t", "ncclResult_t"].contains(&function.returns);
    Description {
        forms: [own, under_hip],
        returns_status,
    }
}

/// The function as subscribers know it.
#[inline]
pub fn describe(function: &ApiFunction) -> &'static probe::ApiFunction {
    &DESCRIPTIONS[usize::from(function.index)].forms[usize::from(hip_is_present())]
}

/// The status in a function's result, if it returns one.
#[inline]
pub fn status(function: &ApiFunction, result: u64) -> Option<i32> {
    DESCRIPTIONS[usize::from(function.index)]
        .returns_status
        .then_some(result as i32)
}

#[inline]
pub fn hip_is_present() -> bool {
    HIP_IS_PRESENT.load(Relaxed)
}

pub fn note_hip() {
    HIP_IS_PRESENT.store(true, Relaxed);
    follow_topics();
    choose();
}

/// Enables the functions that are needed, now and whenever the subscribers' wishes change.
pub fn follow_topics() {
    static FOLLOWING: Once = Once::new();
    FOLLOWING.call_once(|| probe::on_topics_changed(choose));
}

pub fn choose() {
    /// Without it, a thread could overwrite another's choice with what it saw before the change.
    static CHOOSING: ForkMutex<()> = ForkMutex::new((), |()| ());
    let _choosing = CHOOSING.lock();
    for function in &FUNCTIONS {
        let is_followed = match function.table {
            Table::HipRuntime => hip::is_followed(function),
            Table::RoctxCore | Table::RoctxControl | Table::RoctxName => true,
            table => table.is_hsa() && hsa::is_followed(function),
        };
        routes::set(function, is_followed || wants(describe(function).topics));
    }
    hip::choose_ways();
}

/// Reports a call to those who want it. An exception that unwinds through it leaves it too.
#[derive(Default)]
pub struct TracedCall(Option<OpenCall>);

impl TracedCall {
    /// It is filled in place, since a copy of what has just been stored would stall.
    #[inline(always)]
    pub fn enter(&mut self, function: &ApiFunction) {
        let described = describe(function);
        if wants(described.topics) {
            guard(
                #[inline(always)]
                || self.0 = Some(calls::enter(described)),
            );
        }
    }

    #[inline(always)]
    pub fn leave(&mut self, status: Option<i32>) {
        if let Some(call) = &self.0 {
            guard(
                #[inline(always)]
                || call.leave(clock::now(), status),
            );
            self.0 = None;
        }
    }
}

impl Drop for TracedCall {
    #[inline]
    fn drop(&mut self) {
        self.leave(None);
    }
}
