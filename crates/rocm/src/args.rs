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

    /// The `index`th eight bytes of an argument that is a struct.
    pub fn part(self, param: &Param, index: usize) -> Option<u64> {
        let offset = if self.is_from_callback {
            param.tracer_offset?
        } else {
            param.offset
        };
        let size = usize::from(param.size).checked_sub(8 * index)?.min(8);
        let mut bytes = [0; 8];
        // SAFETY: these bytes are part of the argument, as the constructors require.
        unsafe {
            self.base
                .add(usize::from(offset) + 8 * index)
                .copy_to_nonoverlapping(bytes.as_mut_ptr(), size)
        };
        Some(u64::from_le_bytes(bytes))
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
