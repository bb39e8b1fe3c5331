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
    pub(crate) fn locate(&self, address: u64, bytes: u64, write: bool) -> Option<*mut u8> {
        let offset = address.wrapping_sub(self.start);
        let inside = offset < self.len && bytes <= self.len - offset && (self.writable || !write);
        inside.then(|| self.host.wrapping_add(offset as usize))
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

    /// Where `bytes` bytes at `address` are.
    #[inline(always)]
    pub fn locate(&mut self, address: u64, bytes: u64, write: bool) -> Result<*mut u8, Cause> {
        let found = self.spans[0]
            .locate(address, bytes, write)
            .or_else(|| self.search(address, bytes, write));
        found.ok_or(Cause::BadAddress { address, write })
    }

    #[inline(never)]
    fn search(&mut self, address: u64, bytes: u64, write: bool) -> Option<*mut u8> {
        let known = self
            .spans
            .iter()
            .position(|span| span.locate(address, 1, false).is_some());
        let slot = known.unwrap_or(self.spans.len() - 1);
        if known.is_none() {
            self.spans[slot] = self.memory.span(address)?;
        }
        self.spans[..=slot].rotate_right(1);
        let span = self.spans[0];
        span.locate(address, bytes, write).or_else(|| {
            // The access may run on into a mapping that follows this one on the host as well.
            let (first, last) = (
                span.locate(address, 1, write)?,
                address.checked_add(bytes - 1)?,
            );
            let end = self.memory.span(last)?.locate(last, 1, write)?;
            (end == first.wrapping_add(bytes as usize - 1)).then_some(first)
        })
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
