//! Descriptions of the functions and their parameters.

use crate::generated::{FUNCTIONS, STARTS};

/// A table of function pointers that a library hands to a profiler.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Table {
    HsaCore,
    HsaAmdExt,
    HsaImageExt,
    HsaFinalizer,
    HsaPcSampling,
    HipRuntime,
    HipCompiler,
    RoctxCore,
    RoctxControl,
    RoctxName,
    Rccl,
    RocDecode,
    RocJpeg,
}

impl Table {
    /// Every table, in the order of [`FUNCTIONS`].
    pub const ALL: [Self; STARTS.len() - 1] = [
        Self::HsaCore,
        Self::HsaAmdExt,
        Self::HsaImageExt,
        Self::HsaFinalizer,
        Self::HsaPcSampling,
        Self::HipRuntime,
        Self::HipCompiler,
        Self::RoctxCore,
        Self::RoctxControl,
        Self::RoctxName,
        Self::Rccl,
        Self::RocDecode,
        Self::RocJpeg,
    ];

    /// The table's functions, in slot order.
    pub fn functions(self) -> &'static [ApiFunction] {
        &FUNCTIONS[STARTS[self as usize]..STARTS[self as usize + 1]]
    }

    /// Whether this is one of the HSA runtime's tables.
    pub fn is_hsa(self) -> bool {
        self as usize <= Self::HsaPcSampling as usize
    }
}

/// One entry of a [`Table`].
#[derive(Debug)]
pub struct ApiFunction {
    /// The position in [`FUNCTIONS`].
    pub index: u16,
    pub table: Table,
    /// The position in the newest layout of the table, which is also the SDK's operation id.
    pub slot: u16,
    pub name: &'static str,
    pub params: &'static [Param],
    /// The return type, as C spells it.
    pub returns: &'static str,
    pub(crate) wrapper: Code,
}

impl ApiFunction {
    /// The parameter of this name.
    pub fn param(&self, name: &str) -> Option<&'static Param> {
        self.params.iter().find(|param| param.name == name)
    }

    /// The bytes from the start of the argument block to the end of the last argument.
    pub fn args_size(&self) -> usize {
        self.params
            .last()
            .map_or(0, |last| usize::from(last.offset + last.size))
    }
}

/// The address of a function.
#[derive(Debug)]
pub(crate) struct Code(pub(crate) *const ());

// SAFETY: code is immutable and lives as long as the process.
unsafe impl Sync for Code {}

/// One parameter of an [`ApiFunction`].
#[derive(Debug)]
pub struct Param {
    pub name: &'static str,
    /// The type, as C spells it.
    pub c_type: &'static str,
    pub kind: Kind,
    /// Where the value lies in the argument block: a C struct of all the arguments, in order.
    pub offset: u16,
    pub size: u16,
    /// Where the value lies in the `args` that HIP's tracer callback gets. `None` if HIP does not
    /// report it, or if its versions disagree.
    pub tracer_offset: Option<u16>,
}

/// What the bytes of an argument mean.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Bool,
    /// A signed integer or an enum.
    Signed,
    Unsigned,
    Float,
    /// Eight opaque bytes that name an object or a callback.
    Handle,
    Pointer,
    /// A pointer to text that ends with a NUL, or a null pointer.
    Text,
    /// A struct of 32-bit integers, such as `dim3`.
    Words32,
    /// A struct of 64-bit integers, such as `hipExtent`.
    Words64,
    /// Any other struct.
    Bytes,
}

/// The function of this name. The search is linear: keep the answer.
pub fn find(name: &str) -> Option<&'static ApiFunction> {
    FUNCTIONS.iter().find(|function| function.name == name)
}

pub(crate) const fn function(
    index: u16,
    table: Table,
    slot: u16,
    name: &'static str,
    params: &'static [Param],
    returns: &'static str,
    wrapper: *const (),
) -> ApiFunction {
    ApiFunction {
        index,
        table,
        slot,
        name,
        params,
        returns,
        wrapper: Code(wrapper),
    }
}

pub(crate) const fn param(
    name: &'static str,
    c_type: &'static str,
    kind: Kind,
    offset: u16,
    size: u16,
    tracer_offset: Option<u16>,
) -> Param {
    Param {
        name,
        c_type,
        kind,
        offset,
        size,
        tracer_offset,
    }
}
