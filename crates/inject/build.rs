//! Names the library, and keeps it mapped after `dlclose`, since hooks and threads point into it.

fn main() {
    println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,libwavescope.so,-z,nodelete");
    println!("cargo::rerun-if-changed=build.rs");
}
