//! Text that tools may keep.

use std::collections::BTreeSet;
use std::ffi::{CStr, CString};

use wavescope_probe::fork::ForkMutex;

/// A copy of `text` that lasts as long as the process. Equal texts share one copy.
pub fn keep(text: &CStr) -> &'static CStr {
    static KEPT: ForkMutex<BTreeSet<&CStr>> = ForkMutex::new(BTreeSet::new(), |_| BTreeSet::new());
    let mut kept = KEPT.lock();
    kept.get(text).copied().unwrap_or_else(|| {
        let copy = &*Box::leak(Box::<CStr>::from(text));
        kept.insert(copy);
        copy
    })
}

/// The same for bytes, up to the first NUL.
pub fn lasting(bytes: impl AsRef<[u8]>) -> &'static CStr {
    keep(&c_string(bytes))
}

/// `bytes` up to the first NUL, if there is one.
pub fn c_string(bytes: impl AsRef<[u8]>) -> CString {
    let before_nul = bytes.as_ref().split(|&byte| byte == 0).next();
    CString::new(before_nul.unwrap_or_default()).unwrap_or_default()
}
