//! Reading the arguments of a call in progress.

use wavescope_rocm_api::{ApiFunction, Param};

/// The arguments of a call, for as long as it lasts.
#[derive(Clone, Copy)]
pub struct Args {
    base: *const u8,
    /// HIP's callbacks lay the arguments out in their own way, and leave some out.
    is_from_callback: bool,
}

impl Args {
    /// # Safety
    /// `base` points at a wrapper's argument block, which outlives the result. Only that
    /// function's parameters may be asked for.
    pub unsafe fn from_wrapper(base: *const u8) -> Self {
        Self {
            base,
            is_from_callback: false,
        }
    }

    /// # Safety
    /// As above, for the `args` in the data that HIP gives its callbacks.
    pub unsafe fn from_callback(base: *const u8) -> Self {
        Self {
            base,
            is_from_callback: true,
        }
    }

    /// The first eight bytes of an argument, padded with zeros.
    pub fn get(self, param: &Param) -> Option<u64> {
        self.part(param, 0)
    }

    /// An argument's bytes, unless this way in leaves it out.
    pub fn bytes(&self, param: &Param) -> Option<&[u8]> {
        let offset = if self.is_from_callback {
            param.tracer_offset?
        } else {
            param.offset
        };
        // SAFETY: these bytes are the argument, as the constructors require.
        Some(unsafe { std::slice::from_raw_parts(self.base.add(offset.into()), param.size.into()) })
    }

    /// The `index`th eight bytes of an argument that is a struct.
    pub fn part(self, param: &Param, index: usize) -> Option<u64> {
        let rest = self.bytes(param)?.get(8 * index..)?;
        let narrow = || {
            rest.iter()
                .rev()
                .fold(0, |value, &byte| value << 8 | u64::from(byte))
        };
        Some(
            rest.first_chunk()
                .map_or_else(narrow, |&word| u64::from_le_bytes(word)),
        )
    }

    /// The first `N` arguments; zero for any that the function lacks.
    pub fn first<const N: usize>(self, function: &ApiFunction) -> [u64; N] {
        std::array::from_fn(|index| {
            function
                .params
                .get(index)
                .and_then(|param| self.get(param))
                .unwrap_or(0)
        })
    }
}

/// Reads what a pointer argument points at; `None` if it is null.
///
/// # Safety
/// The runtime itself reads or has written a `T` there during this call.
pub unsafe fn pointee<T: Copy>(address: u64) -> Option<T> {
    // SAFETY: as the caller promises.
    (address != 0).then(|| unsafe { (address as *const T).read_unaligned() })
}
