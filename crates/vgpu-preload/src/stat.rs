//! `stat` and its kin, for C libraries before 2.33, which have no such symbols. A program that
//! looks for them with `dlsym`, as Java does, then finds ours.
//!
//! The kernel checks every pointer, which is the reason for each `unsafe` here.

use std::ffi::{c_char, c_int, c_void};

use libc::{AT_FDCWD, AT_SYMLINK_NOFOLLOW, SYS_newfstatat};

/// Null for any other function.
pub fn stand_in(name: &str) -> *mut c_void {
    match name.trim_end_matches("64") {
        "stat" => stat as _,
        "lstat" => lstat as _,
        "fstatat" => fstatat as _,
        _ => std::ptr::null_mut(),
    }
}

unsafe extern "C" fn stat(path: *const c_char, out: *mut c_void) -> c_int {
    // SAFETY: see the top of the file.
    unsafe { fstatat(AT_FDCWD, path, out, 0) }
}

unsafe extern "C" fn lstat(path: *const c_char, out: *mut c_void) -> c_int {
    // SAFETY: see the top of the file.
    unsafe { fstatat(AT_FDCWD, path, out, AT_SYMLINK_NOFOLLOW) }
}

unsafe extern "C" fn fstatat(
    dir: c_int,
    path: *const c_char,
    out: *mut c_void,
    flags: c_int,
) -> c_int {
    // SAFETY: see the top of the file. On x86-64 the kernel's structure is the C library's.
    unsafe { libc::syscall(SYS_newfstatat, dir, path, out, flags) as c_int }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_lstat_leaves_a_link_unfollowed() {
        let kind = |name| {
            type Stat = unsafe extern "C" fn(*const c_char, *mut libc::stat) -> c_int;
            // SAFETY: both functions have this signature, and a `stat` is plain numbers.
            unsafe {
                let function = std::mem::transmute::<*mut c_void, Stat>(stand_in(name));
                let mut out = std::mem::zeroed();
                assert_eq!(function(c"/proc/self".as_ptr(), &mut out), 0);
                out.st_mode & libc::S_IFMT
            }
        };
        assert_eq!(
            ["stat64", "lstat"].map(kind),
            [libc::S_IFDIR, libc::S_IFLNK]
        );
    }
}
