//! CUPTI, NVIDIA's library for profilers, behind safe methods.

pub mod abi;
pub mod params;
pub mod profiler;
mod search;

use std::ffi::{CStr, CString, c_char, c_void};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::UNIX_EPOCH;
use std::{fmt, ptr};

use wavescope_probe::libraries::Library;

use crate::library::functions;
use abi::{attribute, domain};
pub use search::{CUPTI_REMEDY, FILE_PREFIX, Faults, Found, candidates, find_cupti};

functions! {
    struct Functions {
        version = c"cuptiGetVersion"(&mut u32);
        result_name = c"cuptiGetResultString"(i32, &mut *const c_char);
        function_name = c"cuptiGetCallbackName"(u32, u32, &mut *const c_char);
        subscribe = c"cuptiSubscribe"(&mut usize, abi::Callback, usize);
        unsubscribe = c"cuptiUnsubscribe"(usize);
        enable_callback = c"cuptiEnableCallback"(u32, usize, u32, u32);
        stream_id = c"cuptiGetStreamIdEx"(usize, usize, u8, &mut u32);
        set_attribute = c"cuptiActivitySetAttribute"(u32, &mut usize, *const c_void);
        set_clock = c"cuptiActivityRegisterTimestampCallback"(abi::Clock);
        set_buffers = c"cuptiActivityRegisterCallbacks"(abi::Request, abi::Complete);
        enable = c"cuptiActivityEnable"(u32);
        disable = c"cuptiActivityDisable"(u32);
        flush = c"cuptiActivityFlushAll"(u32);
        next_record = c"cuptiActivityGetNextRecord"(*mut u64, usize, &mut usize);
        dropped = c"cuptiActivityGetNumDroppedRecords"(usize, u32, &mut u64);
    }
    optional {
        finalize = c"cuptiFinalize"();
        device_id = c"cuptiGetDeviceId"(usize, &mut u32);
        subscribe_v2 = c"cuptiSubscribe_v2"(&mut usize, abi::Callback, usize, &mut abi::SubscriberNames);
    }
}

functions! {
    /// The interface for records with chosen fields, which excludes much of the other.
    struct ChosenFields {
        set_attribute = c"cuptiActivitySetAttribute_v2"(usize, u32, &mut usize, *const c_void);
        set_buffers = c"cuptiActivityRegisterCallbacks_v2"(usize, abi::RequestV2, abi::CompleteV2);
        enable = c"cuptiActivityEnable_v2"(usize, u32, &abi::FieldChoice);
        disable = c"cuptiActivityDisable_v2"(usize, u32, usize);
        dropped = c"cuptiActivityGetNumDroppedRecords_v2"(usize, usize, u32, &mut u64);
    }
}

/// The number that CUPTI gives for its interface.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version(u32);

impl Version {
    /// CUPTI 12 counted up from this. CUPTI 13 began to spell out its release.
    const FIRST_OF_12: Self = Self(18);
    const FIRST_OF_13: Self = Self(130_000);
    const FIRST_OF_14: Self = Self(140_000);
    /// 13.2 can choose fields too, but calls that a beta.
    const CHOOSES_FIELDS: Self = Self(130_300);

    fn is_supported(self) -> bool {
        (Self::FIRST_OF_12..Self::FIRST_OF_14).contains(&self)
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self(n) if *self >= Self::FIRST_OF_13 => write!(f, "{}.{}", n / 10_000, n / 100 % 100),
            Self(n) if *self >= Self::FIRST_OF_12 => write!(f, "12 (interface {n})"),
            Self(n) => write!(f, "11 or older (interface {n})"),
        }
    }
}

/// A failure of one of CUPTI's functions, by its name for it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error(String);

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// Why we could not subscribe.
pub enum Refusal {
    /// Another tool has, and this is its name if it gave one.
    Taken(Option<String>),
    Failed(Error),
}

/// The functions through which CUPTI asks for the time and for buffers, and returns those.
pub struct Supply {
    pub clock: abi::Clock,
    pub fixed: (abi::Request, abi::Complete),
    pub chosen: (abi::RequestV2, abi::CompleteV2),
}

/// The clock that CUPTI has unless it is given another.
extern "C" fn usual_clock() -> u64 {
    UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos() as u64
}

/// Copies a string of CUPTI's. Null is empty.
///
/// # Safety
/// `text` is null or ends in NUL.
pub unsafe fn owned(text: *const c_char) -> CString {
    // SAFETY: the caller vouches for it.
    unsafe { text.as_ref().map(|_| CStr::from_ptr(text).into()) }.unwrap_or_default()
}

/// One copy of CUPTI, of a version that we know.
pub struct Cupti {
    pub library: Library,
    pub version: Version,
    functions: Functions,
    chosen_fields: Option<ChosenFields>,
    /// Zero until [`Cupti::subscribe`] succeeds.
    subscriber: AtomicUsize,
}

impl Cupti {
    /// Says why not if the library cannot be used.
    pub fn new(library: Library) -> Result<Self, String> {
        let functions = Functions::load(&library)?;
        let mut version = Version(0);
        // SAFETY: the call only writes the number.
        let status = unsafe { (functions.version)(&mut version.0) };
        if status != 0 {
            return Err(format!("it does not start (error {status})"));
        }
        if !version.is_supported() {
            return Err(format!("it is version {version}, which is not supported"));
        }
        let chosen_fields = (version >= Version::CHOOSES_FIELDS)
            .then(|| ChosenFields::load(&library).ok())
            .flatten();
        Ok(Self {
            library,
            version,
            functions,
            chosen_fields,
            subscriber: AtomicUsize::new(0),
        })
    }

    /// Whether records hold only the fields that [`Cupti::enable`] is given.
    pub fn chooses_fields(&self) -> bool {
        self.chosen_fields.is_some()
    }

    fn check(&self, status: i32) -> Result<(), Error> {
        if status == 0 {
            return Ok(());
        }
        let mut name = ptr::null();
        // SAFETY: the call gives a string that lives as long as the library, or null.
        let name = unsafe {
            (self.functions.result_name)(status, &mut name);
            owned(name)
        };
        Err(Error(match name.is_empty() {
            true => format!("error {status}"),
            false => name.to_string_lossy().into(),
        }))
    }

    /// Takes the one place that CUPTI has for a tool.
    pub fn subscribe(&self, callback: abi::Callback) -> Result<(), Refusal> {
        const TAKEN: i32 = 39;
        let (mut subscriber, mut theirs) = (0, [0; 128]);
        let mut names = abi::SubscriberNames {
            size: size_of::<abi::SubscriberNames>(),
            ours: c"Wavescope".as_ptr(),
            theirs: theirs.as_mut_ptr(),
            theirs_capacity: theirs.len() - 1,
        };
        // SAFETY: `names` describes live memory, and CUPTI copies our name.
        let status = unsafe {
            match self.functions.subscribe_v2 {
                Some(subscribe) => subscribe(&mut subscriber, callback, 0, &mut names),
                None => (self.functions.subscribe)(&mut subscriber, callback, 0),
            }
        };
        self.subscriber.store(subscriber, Relaxed);
        if status == TAKEN {
            let name = CStr::from_bytes_until_nul(&theirs).unwrap_or_default();
            let name = name.to_string_lossy();
            let is_given = !name.is_empty() && !name.contains("<not provided>");
            return Err(Refusal::Taken(is_given.then(|| name.into())));
        }
        self.check(status).map_err(Refusal::Failed)
    }

    /// Undoes [`Cupti::subscribe`], and the settings that would mislead the next tool.
    pub fn unsubscribe(&self) {
        let _ = self.set(attribute::ZEROED_BUFFERS, &false);
        if self.chooses_fields() {
            let _ = self.set(attribute::CLOCK, &None::<abi::Clock>);
            let _ = self.set(attribute::CHOSEN_FIELDS, &false);
        } else {
            // A clock cannot be withdrawn here. Nor can ours change its unit, since CUPTI measures
            // a clock against the GPU's when it is registered.
            // SAFETY: the function has the type that CUPTI expects.
            unsafe { (self.functions.set_clock)(usual_clock) };
        }
        // SAFETY: CUPTI checks the handle.
        unsafe { (self.functions.unsubscribe)(self.subscriber()) };
    }

    fn subscriber(&self) -> usize {
        self.subscriber.load(Relaxed)
    }

    /// Whether it may be finalized while the program runs, and then subscribed to again.
    pub fn can_restart(&self) -> bool {
        self.version >= Version::FIRST_OF_13 && self.functions.finalize.is_some()
    }

    /// Ends CUPTI, with our subscription and all settings. Any later call starts it anew.
    ///
    /// # Safety
    /// This is the callback for the return from a call, and no other thread calls CUPTI otherwise.
    pub unsafe fn finalize(&self) {
        if let Some(finalize) = self.functions.finalize {
            // SAFETY: the caller vouches for the moment.
            unsafe { finalize() };
        }
    }

    fn set<T>(&self, attribute: u32, value: &T) -> Result<(), Error> {
        let (size, value) = (&mut size_of::<T>(), ptr::from_ref(value).cast());
        // SAFETY: the call reads as many bytes as it is told, and keeps no pointer to them.
        self.check(unsafe {
            match &self.chosen_fields {
                Some(chosen) => (chosen.set_attribute)(self.subscriber(), attribute, size, value),
                None => (self.functions.set_attribute)(attribute, size, value),
            }
        })
    }

    /// Prepares for activity records. The buffers that CUPTI is given must be zeroed.
    pub fn supply(&self, supply: &Supply) -> Result<(), Error> {
        // If this fails, CUPTI zeroes them again, which only takes time.
        let _ = self.set(attribute::ZEROED_BUFFERS, &true);
        if let Some(chosen) = &self.chosen_fields {
            self.set(attribute::CLOCK, &supply.clock)?;
            self.set(attribute::CHOSEN_FIELDS, &true)?;
            let (request, complete) = supply.chosen;
            // SAFETY: the functions have the types that CUPTI expects.
            self.check(unsafe { (chosen.set_buffers)(self.subscriber(), request, complete) })
        } else {
            let (request, complete) = supply.fixed;
            // SAFETY: as above.
            unsafe {
                self.check((self.functions.set_clock)(supply.clock))?;
                self.check((self.functions.set_buffers)(request, complete))
            }
        }
    }

    /// The name of a function of the driver or the runtime; `None` past the last.
    pub fn function_name(&self, domain: u32, id: u32) -> Option<&'static str> {
        debug_assert!([domain::DRIVER, domain::RUNTIME].contains(&domain));
        let mut name = ptr::null();
        // SAFETY: the call gives null or a constant of the library, which is never unloaded.
        unsafe {
            let status = (self.functions.function_name)(domain, id, &mut name);
            (status == 0 && !name.is_null()).then(|| CStr::from_ptr(name).to_str().ok())?
        }
    }

    pub fn enable_callback(&self, domain: u32, id: u32, on: bool) -> Result<(), Error> {
        // SAFETY: the call takes only numbers, and checks them.
        self.check(unsafe {
            (self.functions.enable_callback)(on.into(), self.subscriber(), domain, id)
        })
    }

    /// Starts a kind of record. `fields` matters only if [`Cupti::chooses_fields`].
    pub fn enable(&self, kind: u32, fields: &[i32]) -> Result<(), Error> {
        let choice = abi::FieldChoice {
            size: size_of::<abi::FieldChoice>(),
            selection_size: size_of::<abi::FieldChoice>() - size_of::<usize>(),
            count: fields.len(),
            ids: fields.as_ptr(),
        };
        // SAFETY: `choice` describes live memory, which CUPTI copies.
        self.check(unsafe {
            match &self.chosen_fields {
                Some(chosen) => (chosen.enable)(self.subscriber(), kind, &choice),
                None => (self.functions.enable)(kind),
            }
        })
    }

    pub fn disable(&self, kind: u32) -> Result<(), Error> {
        // SAFETY: the calls take only numbers and a null pointer, which is allowed.
        self.check(unsafe {
            match &self.chosen_fields {
                Some(chosen) => (chosen.disable)(self.subscriber(), kind, 0),
                None => (self.functions.disable)(kind),
            }
        })
    }

    /// Has CUPTI complete what records it can, and return the buffers whose records all are.
    /// By force it returns the others too, and work that is still running never gets its times.
    pub fn flush(&self, by_force: bool) {
        // SAFETY: the call takes only a flag. A failure shows as missing records.
        unsafe { (self.functions.flush)(by_force.into()) };
    }

    /// How many records CUPTI has had no room for since it was last asked.
    pub fn take_dropped(&self) -> u64 {
        let mut dropped = 0;
        // SAFETY: the calls only write the number. A null context means all.
        unsafe {
            match &self.chosen_fields {
                Some(chosen) => (chosen.dropped)(self.subscriber(), 0, 0, &mut dropped),
                None => (self.functions.dropped)(0, 0, &mut dropped),
            }
        };
        dropped
    }

    /// The size of a kind of record with all its fields, which grows between releases. CUPTI
    /// tells it by the step that it takes through a buffer in which such a record starts anywhere.
    pub fn record_bytes(&self, kind: u32) -> Option<usize> {
        let mut buffer = [u64::from(kind); 512];
        let (start, mut record) = (buffer.as_mut_ptr(), 0);
        for _ in 0..2 {
            // SAFETY: the call is told the buffer's size, and only computes an address in it.
            let status =
                unsafe { (self.functions.next_record)(start, size_of_val(&buffer), &mut record) };
            (status == 0).then_some(())?;
        }
        record.checked_sub(start.addr()).filter(|&bytes| bytes > 0)
    }

    /// The number that records know a stream by.
    ///
    /// # Safety
    /// `context` is null or live, and `stream` is live or stands for a default stream.
    pub unsafe fn stream_id(&self, context: usize, stream: usize) -> Option<u32> {
        let mut id = 0;
        // SAFETY: the caller vouches for the handles.
        let status = unsafe { (self.functions.stream_id)(context, stream, 0, &mut id) };
        (status == 0).then_some(id)
    }
}
