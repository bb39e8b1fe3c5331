//! What the interpreter needs from the device around it.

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
