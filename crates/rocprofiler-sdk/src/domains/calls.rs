//! Calls of the runtimes' functions.
//!
//! All of these domains lay out a callback's payload as a size, the arguments and the result, and
//! a record as [`Record`], which an extended record follows with the arguments and the result.

use std::ffi::{CStr, c_char};
use std::mem::MaybeUninit;

use wavescope_probe::guard;
use wavescope_rocm::observer::Interest;
use wavescope_rocm_api::{ApiFunction, Kind, Param};

use super::timed::TimedCall;
use crate::abi::*;
use crate::arguments::integer;
use crate::buffer::Entry;
use crate::context::Contexts;
use crate::correlation;
use crate::kinds::Domain;
use crate::operation::Operation;
use crate::{clock, text};

type Record = BufferTracingHipApiRecord;
const WORD: usize = size_of::<u64>();

/// A call in progress.
#[derive(Clone, Copy)]
pub struct Invocation {
    pub function: &'static ApiFunction,
    args: *const u8,
}

impl Invocation {
    /// # Safety
    /// `args` is the function's argument block, and outlives the result.
    pub unsafe fn new(function: &'static ApiFunction, args: *const u8) -> Self {
        Self { function, args }
    }

    fn bytes(&self, param: &Param) -> &[u8] {
        // SAFETY: the parameter is one of the function's, and so lies within the block.
        unsafe { std::slice::from_raw_parts(self.args.add(param.offset.into()), param.size.into()) }
    }

    /// The argument at this position, as a number.
    pub fn get(&self, position: usize) -> u64 {
        integer(self.bytes(&self.function.params[position]))
    }
}

/// Room for the largest payload, which is HSA's.
#[repr(C)]
struct Payload([u64; size_of::<CallbackTracingHsaApiData>() / WORD]);

impl Payload {
    fn new(domain: &Domain, call: Invocation) -> Self {
        let mut payload = Self([0; _]);
        let (arguments, result) = domain.payload_sizes();
        payload.0[0] = (WORD + arguments + result) as u64;
        for param in call.function.params {
            payload.put(WORD + usize::from(param.offset), call.bytes(param));
        }
        payload
    }

    fn put(&mut self, offset: usize, value: &[u8]) {
        // SAFETY: any bytes make valid words.
        let (_, bytes, _) = unsafe { self.0.align_to_mut::<u8>() };
        bytes[offset..][..value.len()].copy_from_slice(value);
    }

    fn set_result(&mut self, domain: &Domain, function: &ApiFunction, result: u64) {
        let place = 1 + domain.payload_sizes().0 / WORD;
        self.0[place] = result;
        // The one result of more than a word is a struct of the call's five arguments.
        if function.returns == "hipChannelFormatDesc" {
            self.0.copy_within(1..4, place);
        }
    }

    /// Points each text argument at a copy that outlives the call.
    fn keep_texts(&mut self, function: &ApiFunction) {
        for param in function
            .params
            .iter()
            .filter(|param| param.kind == Kind::Text)
        {
            let pointer = &mut self.0[1 + usize::from(param.offset) / WORD];
            if *pointer != 0 {
                // SAFETY: the call, which was given this text, has not returned to the program.
                *pointer = text::keep(unsafe { CStr::from_ptr(*pointer as *const c_char) }).as_ptr()
                    as u64;
            }
        }
    }
}

pub fn interest(function: &ApiFunction) -> Interest {
    let Some(domain) = Domain::of_table(function.table) else {
        return Interest::None;
    };
    let number = function.slot.into();
    let each = Contexts::listening(domain).map(|context| {
        if context.callback(domain.callback, number).is_some()
            || context.buffer(domain.extended, number).is_some()
        {
            Interest::Arguments
        } else if context.buffer(domain.buffer, number).is_some() {
            Interest::Times
        } else {
            Interest::None
        }
    });
    each.max().unwrap_or(Interest::None)
}

/// A call or a range that has been entered.
pub struct OpenCall {
    operation: Operation,
    number: i32,
    start: Timestamp,
}

impl OpenCall {
    #[inline(always)]
    pub fn enter(domain: &'static Domain, number: i32, call: Invocation) -> Option<Self> {
        let mut operation = Operation::begin(domain, &[number], correlation::open)?;
        if operation.has_callbacks(number) {
            operation.call_back(
                number,
                CallbackPhase::ENTER,
                &mut Payload::new(domain, call),
            );
        }
        Some(Self {
            operation,
            number,
            start: clock::now(),
        })
    }

    #[inline]
    pub fn leave(&mut self, call: Invocation, result: u64) {
        let end = clock::now();
        let (domain, number) = (self.operation.domain, self.number);
        let payload = || {
            let mut payload = Payload::new(domain, call);
            payload.set_result(domain, call.function, result);
            payload
        };
        if self.operation.has_callbacks(number) {
            self.operation
                .call_back(number, CallbackPhase::EXIT, &mut payload());
        }
        let record = |correlation_id| Record {
            size: Record::SIZE,
            kind: domain.buffer,
            operation: number,
            correlation_id,
            start_timestamp: self.start,
            end_timestamp: end,
            thread_id: self.operation.thread,
        };
        self.operation.record(number, record);
        for (buffer, ids) in self.operation.buffers(domain.extended, number) {
            let extended = Extended::new(domain, call.function, record(ids), payload());
            buffer.write_together(&[Entry {
                category: BufferCategory::TRACING,
                kind: domain.extended.0,
                words: extended.words(),
            }]);
        }
    }

    /// What this thread does from now on is no longer within the call.
    #[inline]
    pub fn detach(&self) {
        correlation::close(&self.operation.cause);
    }
}

impl Drop for OpenCall {
    /// Also when an exception unwinds through the call.
    #[inline]
    fn drop(&mut self) {
        self.detach();
    }
}

#[repr(C)]
struct Extended {
    record: Record,
    details: Payload,
}

impl Extended {
    #[inline(never)]
    fn new(domain: &Domain, function: &ApiFunction, record: Record, mut details: Payload) -> Self {
        details.keep_texts(function);
        let size = Record::SIZE + details.0[0] - WORD as u64;
        details.0.rotate_left(1);
        Self {
            record: Record {
                size,
                kind: domain.extended,
                ..record
            },
            details,
        }
    }

    fn words(&self) -> &[MaybeUninit<u64>] {
        // SAFETY: the stated size is less than the struct's.
        unsafe {
            std::slice::from_raw_parts((&raw const *self).cast(), self.record.size as usize / WORD)
        }
    }
}

#[inline(always)]
pub fn enter(call: Invocation) -> Option<OpenCall> {
    OpenCall::enter(
        Domain::of_table(call.function.table)?,
        call.function.slot.into(),
        call,
    )
}

/// Reports the call that `real` makes, and returns its result.
#[inline]
pub fn around(call: Invocation, real: &mut dyn FnMut() -> u64) -> u64 {
    /// Leaves the call also when an exception unwinds through it.
    struct Leaving(TimedCall);

    impl Drop for Leaving {
        #[inline(always)]
        fn drop(&mut self) {
            guard(|| self.0.leave());
        }
    }

    if let Some(_leaving) = guard(|| TimedCall::enter(call.function))
        .flatten()
        .map(Leaving)
    {
        return real();
    }
    around_in_full(call, real)
}

#[inline(never)]
fn around_in_full(call: Invocation, real: &mut dyn FnMut() -> u64) -> u64 {
    let mut open = guard(|| enter(call)).flatten();
    let result = real();
    if let Some(open) = &mut open {
        guard(|| open.leave(call, result));
    }
    result
}
