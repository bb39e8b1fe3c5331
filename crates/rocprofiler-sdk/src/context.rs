//! Contexts: sets of services that start and stop together.
//!
//! A set of contexts is one word, so finding who listens takes no lock, and starting or stopping a
//! context allocates nothing.

use std::sync::OnceLock;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Release};
use std::sync::atomic::{AtomicU64, AtomicUsize};

use crate::abi::*;
use crate::buffer::Buffer;
use crate::counters::{device, dispatch};
use crate::external::ExternalIds;
use crate::kinds::{DISPATCH, Domain, Operations};
use crate::tools::ToolId;
use crate::{foreign, hooks, sampling};

/// Each sort of handle has a range of its own, so that one is never taken for another.
const FIRST_HANDLE: u64 = 0x1000;
const CALLBACK_KINDS: usize = CallbackTracingKind::LAST.0 as usize;
const BUFFER_KINDS: usize = BufferTracingKind::LAST.0 as usize;

static CONTEXTS: [OnceLock<Box<Context>>; u64::BITS as usize] = [const { OnceLock::new() }; _];
static ACTIVE: AtomicU64 = AtomicU64::new(0);
/// The contexts whose tools have not been finalised.
static ALIVE: AtomicU64 = AtomicU64::new(0);
/// For each kind, the contexts that have a service for it.
static CALLBACK_USERS: [AtomicU64; CALLBACK_KINDS] = [const { AtomicU64::new(0) }; _];
static BUFFER_USERS: [AtomicU64; BUFFER_KINDS] = [const { AtomicU64::new(0) }; _];

pub struct Context {
    pub id: ContextId,
    pub tool: ToolId,
    pub external_ids: ExternalIds,
    pub counting: OnceLock<Counting>,
    bit: u64,
    callbacks: [OnceLock<(Filter, CallbackTracingCb, ToolData)>; CALLBACK_KINDS],
    buffers: [OnceLock<(Filter, &'static Buffer)>; BUFFER_KINDS],
}

/// The one way in which a context uses the GPUs' profiling hardware.
pub enum Counting {
    Dispatch(dispatch::Service),
    Device(device::Service),
    Sampling(sampling::Service),
}

impl Context {
    pub fn create(tool: ToolId) -> Result<&'static Self> {
        static COUNT: AtomicUsize = AtomicUsize::new(0);
        let index = COUNT.fetch_add(1, AcqRel);
        let slot = CONTEXTS.get(index).ok_or(Status::ERROR_OUT_OF_RESOURCES)?;
        let context = slot.get_or_init(|| {
            Box::new(Self {
                id: ContextId {
                    handle: FIRST_HANDLE + index as u64,
                },
                tool,
                external_ids: ExternalIds::default(),
                counting: OnceLock::new(),
                bit: 1 << index,
                callbacks: [const { OnceLock::new() }; _],
                buffers: [const { OnceLock::new() }; _],
            })
        });
        ALIVE.fetch_or(context.bit, Release);
        Ok(context)
    }

    pub fn find(id: ContextId) -> Result<&'static Self> {
        let slot = CONTEXTS.get(id.handle.wrapping_sub(FIRST_HANDLE) as usize);
        Ok(slot
            .and_then(OnceLock::get)
            .ok_or(Status::ERROR_CONTEXT_NOT_FOUND)?)
    }

    pub fn is_active(&self) -> bool {
        ACTIVE.load(Acquire) & self.bit != 0
    }

    #[inline]
    pub fn is_alive(&self) -> bool {
        ALIVE.load(Acquire) & self.bit != 0
    }

    pub fn start(&self) -> Result {
        if !self.is_alive() {
            return Err(Status::ERROR_CONFIGURATION_LOCKED);
        }
        let is_rival = |other: &Self| other.bit != self.bit;
        if self.dispatch_counting().is_some() && dispatch::active().is_some_and(is_rival) {
            return Err(Status::ERROR_CONTEXT_CONFLICT);
        }
        ACTIVE.fetch_or(self.bit, AcqRel);
        hooks::refresh();
        self.sampling().inspect(|service| service.set_running(true));
        let started = self
            .device_counting()
            .map_or(Ok(()), |service| service.start(self));
        if started.is_err_and(|status| status != Status::ERROR_HSA_NOT_LOADED) {
            _ = self.stop();
        }
        started
    }

    pub fn stop(&self) -> Result {
        let was_active = ACTIVE.fetch_and(!self.bit, AcqRel) & self.bit != 0;
        hooks::refresh();
        self.device_counting().inspect(|service| service.stop());
        self.sampling()
            .inspect(|service| service.set_running(false));
        if was_active || !self.is_alive() {
            Ok(())
        } else {
            Err(Status::ERROR_CONTEXT_NOT_FOUND)
        }
    }

    pub fn add_callback(
        &self,
        kind: CallbackTracingKind,
        filter: Filter,
        callback: CallbackTracingCb,
        data: ToolData,
    ) -> Result {
        let kind = kind.0 as usize;
        self.add(
            &self.callbacks[kind],
            (filter, callback, data),
            &CALLBACK_USERS[kind],
        )
    }

    pub fn add_buffer(
        &self,
        kind: BufferTracingKind,
        filter: Filter,
        buffer: &'static Buffer,
    ) -> Result {
        let kind = kind.0 as usize;
        self.add(&self.buffers[kind], (filter, buffer), &BUFFER_USERS[kind])
    }

    /// It then follows kernels, for their ids.
    pub fn add_dispatch_counting(&self, service: dispatch::Service) -> Result {
        match self.counting.get() {
            Some(Counting::Device(_)) => return Err(Status::ERROR_AGENT_DISPATCH_CONFLICT),
            Some(Counting::Sampling(_)) => return Err(Status::ERROR_CONTEXT_CONFLICT),
            _ => {}
        }
        let users = &CALLBACK_USERS[DISPATCH.callback.0 as usize];
        self.add(&self.counting, Counting::Dispatch(service), users)
    }

    /// Its sampling service, which may be new. It then follows kernels too.
    pub fn add_sampling(&self) -> Result<&sampling::Service> {
        let users = &CALLBACK_USERS[DISPATCH.callback.0 as usize];
        _ = self.add(
            &self.counting,
            Counting::Sampling(sampling::Service::default()),
            users,
        );
        self.sampling().ok_or(Status::ERROR_CONTEXT_CONFLICT)
    }

    pub fn sampling(&self) -> Option<&sampling::Service> {
        match self.counting.get()? {
            Counting::Sampling(service) => Some(service),
            _ => None,
        }
    }

    pub fn dispatch_counting(&self) -> Option<&dispatch::Service> {
        match self.counting.get()? {
            Counting::Dispatch(service) => Some(service),
            _ => None,
        }
    }

    pub fn device_counting(&self) -> Option<&device::Service> {
        match self.counting.get()? {
            Counting::Device(service) => Some(service),
            _ => None,
        }
    }

    fn add<T>(&self, slot: &OnceLock<T>, service: T, users: &AtomicU64) -> Result {
        slot.set(service)
            .map_err(|_| Status::ERROR_SERVICE_ALREADY_CONFIGURED)?;
        users.fetch_or(self.bit, Release);
        hooks::refresh();
        Ok(())
    }

    #[inline]
    pub fn callback(
        &self,
        kind: CallbackTracingKind,
        operation: i32,
    ) -> Option<(CallbackTracingCb, ToolData)> {
        let (filter, callback, data) = self.callbacks[kind.0 as usize].get()?;
        filter.allows(operation).then_some((*callback, *data))
    }

    /// Gives a record to the callback that takes it, if there is one and its tool is still there.
    pub fn call_back(&self, record: CallbackTracingRecord, user_data: &mut UserData) {
        if let Some((callback, data)) = self
            .callback(record.kind, record.operation)
            .filter(|_| self.is_alive())
        {
            // SAFETY: the tool asked for records of this kind.
            foreign::call(|| unsafe { callback(record, user_data, data.0) });
        }
    }

    #[inline]
    pub fn buffer(&self, kind: BufferTracingKind, operation: i32) -> Option<&'static Buffer> {
        let (filter, buffer) = self.buffers[kind.0 as usize].get()?;
        filter.allows(operation).then_some(*buffer)
    }

    /// Whether it has any service for this operation.
    #[inline]
    pub fn follows(&self, domain: &Domain, operation: i32) -> bool {
        self.buffer(domain.buffer, operation).is_some()
            || self.callback(domain.callback, operation).is_some()
            || self.buffer(domain.extended, operation).is_some()
            || std::ptr::eq(domain, &DISPATCH)
                && matches!(
                    self.counting.get(),
                    Some(Counting::Dispatch(_) | Counting::Sampling(_))
                )
    }
}

/// A set of contexts, which yields them in the order of their creation.
#[derive(Clone, Copy)]
pub struct Contexts(u64);

impl Contexts {
    pub fn alive() -> Self {
        Self(ALIVE.load(Acquire))
    }

    /// The contexts that have a service for the domain, running or not.
    #[inline]
    pub fn using(domain: &Domain) -> Self {
        let buffers = |kind: BufferTracingKind| BUFFER_USERS[kind.0 as usize].load(Acquire);
        Self(
            CALLBACK_USERS[domain.callback.0 as usize].load(Acquire)
                | buffers(domain.buffer)
                | buffers(domain.extended),
        )
    }

    /// The running contexts that have a service for the domain.
    #[inline]
    pub fn listening(domain: &Domain) -> Self {
        Self(Self::using(domain).0 & ACTIVE.load(Acquire))
    }

    /// The one context in the set, if there is just one.
    #[inline]
    pub fn only(mut self) -> Option<&'static Context> {
        self.next().filter(|_| self.is_empty())
    }

    pub fn bits(self) -> u64 {
        self.0
    }

    pub fn without(self, bits: u64) -> Self {
        Self(self.0 & !bits)
    }

    #[inline]
    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    /// Stops a tool's contexts for good. Nothing more is reported to them, even of what has begun.
    pub fn retire(tool: ToolId) {
        for context in Self::alive().filter(|context| context.tool == tool) {
            ALIVE.fetch_and(!context.bit, AcqRel);
            _ = context.stop();
        }
    }
}

impl Iterator for Contexts {
    type Item = &'static Context;

    #[inline]
    fn next(&mut self) -> Option<&'static Context> {
        let context = CONTEXTS.get(self.0.trailing_zeros() as usize)?.get()?;
        self.0 &= self.0 - 1;
        Some(context)
    }
}

/// The operations that a service is for, a flag for each. With no flags, it is for all.
pub struct Filter(Box<[bool]>);

impl Filter {
    pub fn of_operations(domain: &Domain, chosen: &[i32]) -> Result<Self> {
        // One flag more than there are operations, so that a choice is never empty.
        let count = domain.operation_count();
        let mut flags = vec![
            false;
            if chosen.is_empty() {
                0
            } else {
                count as usize + 1
            }
        ];
        for &operation in chosen {
            match domain.operations {
                _ if (0..count).contains(&operation) => flags[operation as usize] = true,
                // A tool built with newer headers may name functions that we cannot trace.
                Operations::Calls(..) if operation > 0 => {}
                _ => return Err(Status::ERROR_OPERATION_NOT_FOUND),
            }
        }
        Ok(Self(flags.into()))
    }

    #[inline]
    fn allows(&self, operation: i32) -> bool {
        self.0.get(operation as usize).copied().unwrap_or(true)
    }
}
