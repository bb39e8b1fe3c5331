//! The host's processor: which vector instructions it has, and how it treats floats.

use std::sync::LazyLock;

/// Whether functions made by [`vectorised!`] may be called.
#[inline(always)]
pub fn has_vectors() -> bool {
    static HAS_VECTORS: LazyLock<bool> = LazyLock::new(|| {
        is_x86_feature_detected!("avx2")
            && is_x86_feature_detected!("fma")
            && is_x86_feature_detected!("f16c")
            && is_x86_feature_detected!("bmi1")
            && is_x86_feature_detected!("bmi2")
            && is_x86_feature_detected!("lzcnt")
            && is_x86_feature_detected!("popcnt")
    });
    *HAS_VECTORS
}

/// Compiles a function for the processors on which [`has_vectors`] is true.
macro_rules! vectorised {
    ($function:item) => {
        #[target_feature(enable = "avx2,fma,f16c,bmi1,bmi2,lzcnt,popcnt")]
        $function
    };
}
pub(crate) use vectorised;

/// Calls a closure that is compiled twice, in the form that suits this processor. The closure, and
/// whatever in it should be vectorised, must be `#[inline(always)]`.
#[inline(always)]
pub fn with_vectors<R>(work: impl FnOnce() -> R) -> R {
    vectorised! {
        #[inline(never)]
        unsafe fn fast<R>(work: impl FnOnce() -> R) -> R {
            work()
        }
    }

    #[cold]
    #[inline(never)]
    fn portable<R>(work: impl FnOnce() -> R) -> R {
        work()
    }

    if has_vectors() {
        // SAFETY: the processor has just been checked.
        unsafe { fast(work) }
    } else {
        portable(work)
    }
}

/// Gives this thread IEEE arithmetic until it is dropped.
///
/// A program linked with `-ffast-math` flushes denormals in every thread that it starts, ours
/// included, and that must not change what its kernels compute.
pub struct IeeeArithmetic {
    saved: u32,
}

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

impl Drop for IeeeArithmetic {
    fn drop(&mut self) {
        self.switch_to(self.saved);
    }
}
