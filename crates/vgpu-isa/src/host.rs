//! The host's processor: which vector instructions it has, and how it treats floats.

/// Whether functions made by [`vectorised!`] may be called.
#[inline]
pub fn has_vectors() -> bool {
    #[cfg(target_arch = "x86_64")]
    return is_x86_feature_detected!("avx2")
        && is_x86_feature_detected!("fma")
        && is_x86_feature_detected!("f16c")
        && is_x86_feature_detected!("bmi1")
        && is_x86_feature_detected!("bmi2")
        && is_x86_feature_detected!("lzcnt")
        && is_x86_feature_detected!("popcnt");
    #[cfg(not(target_arch = "x86_64"))]
    true
}

/// Compiles a function for the processors on which [`has_vectors`] is true.
macro_rules! vectorised {
    ($function:item) => {
        #[cfg_attr(
            target_arch = "x86_64",
            target_feature(enable = "avx2,fma,f16c,bmi1,bmi2,lzcnt,popcnt")
        )]
        $function
    };
}
pub(crate) use vectorised;

/// Gives this thread IEEE arithmetic until it is dropped.
///
/// A program linked with `-ffast-math` flushes denormals in every thread that it starts, ours
/// included, and that must not change what its kernels compute.
pub struct IeeeArithmetic {
    #[cfg(target_arch = "x86_64")]
    saved: u32,
}

#[cfg(target_arch = "x86_64")]
impl IeeeArithmetic {
    /// MXCSR at reset: round to nearest, keep denormals, mask every exception.
    const DEFAULT: u32 = 0x1f80;
    /// The bits of MXCSR that only record exceptions.
    const FLAGS: u32 = 0x3f;

    pub fn enter() -> Self {
        let mut saved = 0_u32;
        // SAFETY: the instruction writes four bytes, to `saved`.
        unsafe { std::arch::asm!("stmxcsr [{}]", in(reg) &raw mut saved, options(nostack)) };
        let guard = Self { saved };
        guard.switch_to(Self::DEFAULT);
        guard
    }

    fn switch_to(&self, control: u32) {
        if self.saved & !Self::FLAGS != Self::DEFAULT {
            // SAFETY: the value is the default, or the one that the thread already had.
            unsafe {
                std::arch::asm!("ldmxcsr [{}]", in(reg) &raw const control, options(nostack))
            };
        }
    }
}

#[cfg(target_arch = "x86_64")]
impl Drop for IeeeArithmetic {
    fn drop(&mut self) {
        self.switch_to(self.saved);
    }
}

#[cfg(not(target_arch = "x86_64"))]
impl IeeeArithmetic {
    pub fn enter() -> Self {
        Self {}
    }
}
