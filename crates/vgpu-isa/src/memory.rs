//! What the interpreter needs from the device around it.

use crate::Cause;

/// A range of GPU addresses that is contiguous in the host's memory.
#[derive(Clone, Copy, Debug)]
pub struct Span {
    /// The first GPU address.
    pub start: u64,
    /// The length in bytes.
    pub len: u64,
    /// Where `start` lies in the host's address space.
    pub host: *mut u8,
    /// Whether kernels may store to it.
    pub writable: bool,
}

/// The device as a kernel sees it: its address space, clock and interrupt line.
///
/// # Safety
/// A span must stay readable (and writable, if it says so) until the call into this crate that
/// asked for it has returned. Spans are never kept from one call to the next. `host` and `start`
/// must be equal modulo 8, so that an aligned GPU address is an aligned host address.
pub unsafe trait Memory {
    /// The mapping that holds `address`, if there is one.
    fn span(&self, address: u64) -> Option<Span>;

    /// The device's clock in ticks, for `s_memtime` and `s_memrealtime`.
    fn clock(&self) -> u64;

    /// Raises the interrupt of `s_sendmsg`. Device code passes the low bits of a signal's event
    /// id, having stored the whole id in the signal's mailbox.
    fn interrupt(&self, payload: u32);
}

impl Span {
    const EMPTY: Self = Self {
        start: 0,
        len: 0,
        host: std::ptr::null_mut(),
        writable: false,
    };

    #[inline(always)]
    fn holds(&self, address: u64) -> bool {
        address.wrapping_sub(self.start) < self.len
    }

    #[inline(always)]
    fn pointer(&self, address: u64) -> *mut u8 {
        self.host
            .wrapping_add(address.wrapping_sub(self.start) as usize)
    }
}

/// Finds GPU addresses in host memory, and remembers the spans that it has seen. Pointers that it
/// gives are valid for as long as it lives.
pub(crate) struct Translator<'a> {
    pub memory: &'a dyn Memory,
    /// The most recently used comes first.
    spans: [Span; 16],
}

impl<'a> Translator<'a> {
    pub fn new(memory: &'a dyn Memory) -> Self {
        Self {
            memory,
            spans: [Span::EMPTY; 16],
        }
    }

    /// The span that holds `address`, if it allows the access.
    #[inline(always)]
    pub fn span(&mut self, address: u64, write: bool) -> Result<Span, Cause> {
        if !self.spans[0].holds(address) {
            self.search(address);
        }
        let span = self.spans[0];
        if span.holds(address) && (span.writable || !write) {
            Ok(span)
        } else {
            Err(Cause::BadAddress { address, write })
        }
    }

    #[inline(never)]
    fn search(&mut self, address: u64) {
        if let Some(known) = self.spans.iter().position(|span| span.holds(address)) {
            self.spans.swap(0, known);
        } else if let Some(span) = self.memory.span(address) {
            self.spans.rotate_right(1);
            self.spans[0] = span;
        }
    }

    /// Where `bytes` bytes at `address` are.
    #[inline(always)]
    pub fn locate(&mut self, address: u64, bytes: u64, write: bool) -> Result<*mut u8, Cause> {
        let (span, last) = (self.span(address, write)?, address.wrapping_add(bytes - 1));
        // The access may run on into a mapping that follows this one on the host as well.
        if span.holds(last) || self.span(last, write)?.pointer(last) == span.pointer(last) {
            Ok(span.pointer(address))
        } else {
            Err(Cause::BadAddress {
                address: last,
                write,
            })
        }
    }

    /// Reads the word at `address`.
    #[inline(always)]
    pub fn word(&mut self, address: u64) -> Result<u32, Cause> {
        let pointer = self.locate(address, 4, false)?;
        // SAFETY: the four bytes lie in a span, which `Memory` keeps readable.
        Ok(unsafe { read(pointer) })
    }
}

#[repr(C, packed)]
struct Unaligned<T>(T);

/// Reads memory that other threads may be writing. It is one access, and so an aligned value is
/// never torn, as on the GPU.
///
/// # Safety
/// The bytes must be readable.
#[inline(always)]
pub(crate) unsafe fn read<T: Copy>(pointer: *const u8) -> T {
    // SAFETY: the caller's promise; `Unaligned` asks for no alignment.
    unsafe { pointer.cast::<Unaligned<T>>().read_volatile().0 }
}

/// The counterpart of [`read`].
///
/// # Safety
/// The bytes must be writable.
#[inline(always)]
pub(crate) unsafe fn write<T: Copy>(pointer: *mut u8, value: T) {
    // SAFETY: the caller's promise; `Unaligned` asks for no alignment.
    unsafe {
        pointer
            .cast::<Unaligned<T>>()
            .write_volatile(Unaligned(value))
    }
}
