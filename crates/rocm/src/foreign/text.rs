//! Text that tools may keep.

use std::collections::BTreeSet;
use std::ffi::{CStr, CString};
use std::sync::Mutex;

use wavescope_probe::lock;

/// A copy of `text` that lasts as long as the process. Equal texts share one copy.
pub fn keep(text: &CStr) -> &'static CStr {
    static KEPT: Mutex<BTreeSet<&'static CStr>> = Mutex::new(BTreeSet::new());
    let mut kept = lock(&KEPT);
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
