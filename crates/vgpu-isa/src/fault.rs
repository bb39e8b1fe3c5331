//! Why a kernel stopped before its end.

/// An error in a kernel, or something in it that the interpreter cannot do.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{cause} at offset {}{:#x}", if *offset < 0 { "-" } else { "" }, offset.unsigned_abs())]
pub struct Fault {
    /// What went wrong.
    pub cause: Cause,
    /// The GPU address of the instruction; of the kernel descriptor if none has run yet.
    pub pc: u64,
    /// `pc` relative to the kernel's entry point. A called function may lie before it.
    pub offset: i64,
}

/// The kinds of [`Fault`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Cause {
    /// An access to an address that is not mapped, or a store to one that is read-only.
    #[error("bad address {address:#x}")]
    BadAddress {
        /// The GPU address.
        address: u64,
        /// Whether it was a store or an atomic operation.
        write: bool,
    },
    /// An access beyond a work-item's private memory.
    #[error(
        "stack overflow (a work-item has {size} bytes; raise `hipLimitStackSize` if the kernel recurses)"
    )]
    StackOverflow {
        /// The flat address.
        address: u64,
        /// Bytes of private memory for each work-item.
        size: u32,
    },
    /// An instruction that the interpreter lacks, named by its opcode and its encoding.
    #[error("unsupported instruction {0}")]
    Unsupported(String),
    /// `s_trap` with this id: 2 comes from `abort`, a failed `assert` and `__builtin_trap`.
    #[error("trap {0}")]
    Trap(u8),
    /// A dispatch packet or a kernel descriptor that no device would accept.
    #[error("invalid dispatch: {0}")]
    InvalidDispatch(String),
}
