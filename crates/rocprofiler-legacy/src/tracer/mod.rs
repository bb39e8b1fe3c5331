//! roctracer: who has asked for which operations, and the domains that need no more than that.

pub mod calls;
mod exports;
mod names;
mod pool;
mod table;
pub mod work;

use std::collections::BTreeMap;
use std::ffi::{c_char, c_void};
use std::sync::atomic::AtomicBool;

use wavescope_probe::fork::ForkMutex;
use wavescope_probe::{Marker, MarkerAction, Topics};

use crate::events;
use crate::tool::{self, ToolData};
use pool::Pool;
use table::Table;

pub const LIBRARY: &str = "libroctracer64";

/// `activity_domain_t`, less the one that has never had operations.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Domain {
    HsaApi = 0,
    HsaOps = 1,
    HipOps = 2,
    HipApi = 3,
    External = 5,
    Roctx = 6,
    HsaEvents = 7,
}

impl Domain {
    const ALL: [Self; 7] = [
        Self::HsaApi,
        Self::HsaOps,
        Self::HipOps,
        Self::HipApi,
        Self::External,
        Self::Roctx,
        Self::HsaEvents,
    ];

    /// One more than its highest operation. HIP's is a bound on all its versions.
    fn operations(self) -> u32 {
        match self {
            Self::HsaApi => names::hsa_functions().len() as u32 + 1,
            Self::HsaOps => names::HSA_OPS.len() as u32,
            Self::HipOps => 3,
            Self::HipApi => names::HIP_IDS,
            Self::External => 0,
            Self::Roctx => names::ROCTX.len() as u32,
            Self::HsaEvents => events::NAMES.len() as u32,
        }
    }
}

type CallbackFunction = unsafe extern "C" fn(u32, u32, *const c_void, ToolData);

#[derive(Clone, Copy)]
struct Callback(CallbackFunction, ToolData);

impl Callback {
    /// A copy that lasts as long as the process. Equal callbacks share one.
    fn keep(self) -> &'static Self {
        static KEPT: ForkMutex<BTreeMap<[usize; 2], &Callback>> =
            ForkMutex::new(BTreeMap::new(), |_| BTreeMap::new());
        let key = [self.0 as usize, self.1.0.addr()];
        let copy = || &*Box::leak(Box::new(self));
        KEPT.lock().entry(key).or_insert_with(copy)
    }

    /// # Safety
    /// `data` is what the domain's callbacks take.
    unsafe fn call(self, domain: Domain, operation: u32, data: *const c_void) {
        // SAFETY: as the caller promises.
        tool::call(|| unsafe { self.0(domain as u32, operation, data, self.1) });
    }
}

static CALLBACKS: Table<Callback> = Table::new();
static POOLS: Table<Pool> = Table::new();

/// Between `roctracer_stop` and `roctracer_start`. Markers go on regardless.
static IS_STOPPED: AtomicBool = AtomicBool::new(false);

pub fn topics() -> Topics {
    let is_traced = |domain| CALLBACKS.has_any(domain) || POOLS.has_any(domain);
    let wishes = [
        (is_traced(Domain::HipApi), Topics::HIP),
        (is_traced(Domain::HsaApi), Topics::HSA),
        (CALLBACKS.has_any(Domain::Roctx), Topics::MARKER),
        (POOLS.has_any(Domain::HipOps), Topics::KERNEL | Topics::COPY),
        (POOLS.has_any(Domain::HsaOps), Topics::COPY),
    ];
    let wanted = wishes.into_iter().filter(|&(is_wanted, _)| is_wanted);
    wanted.fold(Topics::NONE, |all, (_, topics)| all | topics)
}

pub fn wants_event(id: u32) -> bool {
    CALLBACKS.get(Domain::HsaEvents, id).is_some()
}

pub fn event(id: u32, data: &events::Data) {
    if let Some(callback) = CALLBACKS.get(Domain::HsaEvents, id) {
        // SAFETY: this is `hsa_evt_data_t`.
        unsafe { callback.call(Domain::HsaEvents, id, data.as_ptr().cast()) };
    }
}

pub fn marker(marker: &Marker<'_>) {
    #[repr(C)]
    struct Data(*const c_char, u64);
    /// The hooks keep the ranges of different ROCTx libraries apart by the bits above these.
    const ID: u64 = (1 << 61) - 1;
    let (operation, has_message, id) = match marker.action {
        MarkerAction::Mark => (0, true, 0),
        MarkerAction::Push => (1, true, 0),
        MarkerAction::Pop => (2, false, 0),
        MarkerAction::Start => (3, true, marker.key & ID),
        MarkerAction::Stop => (4, false, marker.key & ID),
    };
    if let Some(callback) = CALLBACKS
        .get(Domain::Roctx, operation)
        .filter(|_| marker.domain.is_none())
    {
        let message = has_message.then(|| tool::c_string(marker.name));
        let data = Data(
            message
                .as_ref()
                .map_or(std::ptr::null(), |text| text.as_ptr()),
            id,
        );
        // SAFETY: this is `roctx_api_data_t`.
        unsafe { callback.call(Domain::Roctx, operation, (&raw const data).cast()) };
    }
}
