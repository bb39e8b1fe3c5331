//! Stand-ins for the structs that are passed by value. Each has the size, the alignment and the
//! calling convention of the C type that it names.

macro_rules! values {
    ($($(#[$doc:meta])* $name:ident($layout:ty);)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy)]
        #[repr(C)]
        pub(crate) struct $name($layout);
    )*};
}

values! {
    /// `dim3`
    Dim3([u32; 3]);
    /// `hipMemLocation`
    MemLocation([u32; 2]);
    /// `hipChannelFormatDesc`
    ChannelFormat([u32; 5]);
    /// `hipExtent`
    Extent([u64; 3]);
    /// `hipPitchedPtr`
    PitchedPtr([u64; 4]);
    /// `hsa_ext_control_directives_t`
    ControlDirectives([u64; 18]);
    /// `hipIpcMemHandle_t` and `hipIpcEventHandle_t`
    IpcHandle([u8; 64]);
    /// `ncclUniqueId`
    UniqueId([u8; 128]);
}

/// A type that some function returns.
pub(crate) trait Returned: Copy {
    /// The value's first eight bytes, padded with zeros.
    fn bits(self) -> u64;
}

impl Returned for () {
    fn bits(self) -> u64 {
        0
    }
}

impl Returned for u32 {
    fn bits(self) -> u64 {
        self.into()
    }
}

impl Returned for u64 {
    fn bits(self) -> u64 {
        self
    }
}

impl Returned for ChannelFormat {
    fn bits(self) -> u64 {
        u64::from(self.0[0]) | u64::from(self.0[1]) << 32
    }
}
