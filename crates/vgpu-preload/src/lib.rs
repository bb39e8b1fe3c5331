//! The preloaded library that leads a program's driver calls to the virtual GPU.
//!
//! It replaces the C library's functions that take a file name, and `ioctl`. Until the program
//! opens a device file they only compare the name and pass the call on: no thread, no lock and no
//! allocation. Optional arguments are declared as ordinary ones, which the x86-64 and AArch64
//! calling conventions of Linux allow.

mod stat;

use std::ffi::{CStr, c_char, c_int, c_uint, c_ulong, c_void};
use std::ptr;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::Relaxed;

use vgpu::{Errno, PathBuffer, Redirect};

/// The definition of a function that comes after ours.
struct Next {
    /// Its name, ending in a zero byte.
    name: &'static str,
    address: AtomicPtr<c_void>,
}

impl Next {
    fn address(&self) -> *mut c_void {
        let mut address = self.address.load(Relaxed);
        if address.is_null() {
            let name = self.name.as_ptr().cast();
            // SAFETY: the names are C strings.
            unsafe {
                address = libc::dlsym(libc::RTLD_NEXT, name);
                if address.is_null() {
                    // Newer C libraries keep `__xstat` and its kin only for older programs.
                    let version = if self.name.contains("statat") {
                        c"GLIBC_2.4"
                    } else {
                        c"GLIBC_2.2.5"
                    };
                    address = libc::dlvsym(libc::RTLD_NEXT, name, version.as_ptr());
                    libc::dlerror();
                }
                if address.is_null() {
                    address = stat::stand_in(self.name.trim_end_matches('\0'));
                }
            }
            self.address.store(address, Relaxed);
        }
        address
    }
}

/// Runs a statement when the library is loaded.
macro_rules! on_load {
    ($body:expr) => {
        #[used]
        #[unsafe(link_section = ".init_array")]
        static ON_LOAD: extern "C" fn() = {
            extern "C" fn run() {
                $body;
            }
            run
        };
    };
}

on_load!(vgpu::remember_machine());

/// Defines a function of the C library, whose body can call the next definition. That is looked up
/// at load time, because `dlsym` is not safe in a signal handler, or sooner if it is needed sooner.
macro_rules! interpose {
    ($name:ident($($arg:ident: $type:ty),*) -> $result:ty, |$next:ident| $body:expr) => {
        /// # Safety
        /// As for the C library's function of this name.
        #[unsafe(no_mangle)]
        pub unsafe extern "C" fn $name($($arg: $type),*) -> $result {
            type Function = unsafe extern "C" fn($($type),*) -> $result;
            static NEXT: Next = Next {
                name: concat!(stringify!($name), "\0"),
                address: AtomicPtr::new(ptr::null_mut()),
            };
            on_load!(NEXT.address());
            // SAFETY: each function is in the C library or has a stand-in, and a program calls it
            // with the arguments that it requires.
            unsafe {
                let $next = std::mem::transmute::<*mut c_void, Function>(NEXT.address());
                $body
            }
        }
    };
}

/// Defines functions that take a file name, which is between the brackets. `$finish` is given the
/// result for the redirected name, and whether that is a device file.
macro_rules! redirected {
    ($finish:expr; $([$($name:ident),+] $signature:tt -> $result:ty;)*) => {
        $($(redirected!(@one $finish, $name $signature -> $result);)+)*
    };
    (@one $finish:expr, $name:ident($($a:ident: $at:ty,)* [$path:ident] $(, $b:ident: $bt:ty)*) -> $result:ty) => {
        interpose!($name($($a: $at,)* $path: *const c_char $(, $b: $bt)*) -> $result, |next| {
            let mut buffer: PathBuffer = [0; _];
            let name = (!$path.is_null()).then(|| CStr::from_ptr($path));
            match name.and_then(|name| vgpu::redirect(name, &mut buffer)) {
                Some(Redirect { path, device }) => $finish(next($($a,)* path.as_ptr() $(, $b)*), device),
                None => next($($a,)* $path $(, $b)*),
            }
        });
    };
}

type Pointer = *mut c_void;

redirected! { opened;
    [open, open64] ([path], flags: c_int, mode: c_uint) -> c_int;
    [openat, openat64] (dir: c_int, [path], flags: c_int, mode: c_uint) -> c_int;
    [__open_2, __open64_2] ([path], flags: c_int) -> c_int;
    [__openat_2, __openat64_2] (dir: c_int, [path], flags: c_int) -> c_int;
}

redirected! { unchanged;
    [fopen, fopen64] ([path], mode: Pointer) -> Pointer;
    [opendir] ([path]) -> Pointer;
    [access, eaccess, euidaccess] ([path], mode: c_int) -> c_int;
    [faccessat] (dir: c_int, [path], mode: c_int, flags: c_int) -> c_int;
    [stat, stat64, lstat, lstat64] ([path], out: Pointer) -> c_int;
    [fstatat, fstatat64] (dir: c_int, [path], out: Pointer, flags: c_int) -> c_int;
    [statx] (dir: c_int, [path], flags: c_int, mask: c_uint, out: Pointer) -> c_int;
    [__xstat, __xstat64, __lxstat, __lxstat64] (version: c_int, [path], out: Pointer) -> c_int;
    [__fxstatat, __fxstatat64] (version: c_int, dir: c_int, [path], out: Pointer, flags: c_int) -> c_int;
}

interpose!(ioctl(fd: c_int, request: c_ulong, argument: Pointer) -> c_int, |next| {
    match vgpu::ioctl(fd, request, argument) {
        Some(outcome) => outcome.map_or_else(fail, |()| 0),
        None => next(fd, request, argument),
    }
});

fn unchanged<T>(result: T, _device: bool) -> T {
    result
}

/// Exchanges the stand-in for a device file, now that it is known to exist, for the device.
fn opened(fd: c_int, device: bool) -> c_int {
    if fd < 0 || !device {
        return fd;
    }
    // SAFETY: the descriptor was just opened, and the program has not seen it.
    unsafe { libc::close(fd) };
    vgpu::open_device().unwrap_or_else(fail)
}

fn fail(Errno(code): Errno) -> c_int {
    // SAFETY: every thread has its own `errno`.
    unsafe { *libc::__errno_location() = code };
    -1
}
