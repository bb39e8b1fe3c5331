//! Other people's software, unmodified, passes its own checks with recording and without.

use std::ffi::OsString;
use std::path::PathBuf;

use wavescope_testkit::{Build, Run, Stack, repository, stack, tool};

use crate::dispatches::passes_both_ways;

/// The command line that starts a program on a stack's libraries, and those in `more_dirs`.
fn on_stack(stack: &Stack, more_dirs: &[PathBuf], program: PathBuf) -> Vec<OsString> {
    let mut flags = stack.link_flags.iter();
    let Some(loader) = flags.find_map(|flag| flag.strip_prefix("-Wl,--dynamic-linker=")) else {
        return vec![program.into()];
    };
    let dirs = std::env::join_paths([&stack.library_dir].into_iter().chain(more_dirs));
    let path = dirs.unwrap();
    vec![loader.into(), "--library-path".into(), path, program.into()]
}

#[test]
#[ignore = "needs ROCm: run `cargo xtask test`"]
fn python_uses_hip_through_ctypes() {
    let ask = Run::new("python3").args(["-c", "import sys; print(sys.executable)"]);
    let mut line = on_stack(stack(), &[], ask.succeed().stdout.trim_end().into());
    let script = repository().join("tests/vgpu/programs/increment.py");
    let code_object = Build::hip("tests/vgpu/programs/increment.hip").code_object();
    line.extend([script, stack().hip_library(), code_object].map(OsString::from));
    passes_both_ways(&line, "python passed");
}

/// Most of rocRAND's own tests are statistical, and would not notice a wrong bit.
#[test]
#[ignore = "needs ROCm: run `cargo xtask test`"]
fn rocrand_generators_give_the_same_bits_as_on_the_host() {
    let build = Build::hip("tests/vgpu/programs/generators.hip");
    let program = build.include(tool("rocrand/usr/include")).program();
    passes_both_ways(
        &[program.into()],
        "8 generators, 80000 equal, 0 different\n",
    );
}

/// The command line for one of Debian trixie's test programs, which stack 5.7 was built with.
fn debian(package: &str, program: &str) -> Vec<OsString> {
    let trixie = Stack::load("5.7").expect("stack 5.7: run `cargo xtask setup`");
    let libraries = tool("rocrand/usr/lib/x86_64-linux-gnu");
    on_stack(&trixie, &[libraries], tool(package).join(program))
}

/// Runs the cases that match a GoogleTest filter, of which there are `count`.
#[track_caller]
fn google_test(mut line: Vec<OsString>, filter: &str, count: u32) {
    line.push(format!("--gtest_filter={filter}").into());
    passes_both_ways(&line, &format!("[  PASSED  ] {count} test"));
}

#[track_caller]
fn rocrand(name: &str, filter: &str, count: u32) {
    let package = "rocrand/usr/libexec/rocm/librocrand1-tests";
    let line = debian(package, &format!("test_rocrand_{name}"));
    google_test(line, filter, count);
}

#[track_caller]
fn rocprim(name: &str, filter: &str, count: u32) {
    let package = "rocprim/usr/libexec/rocm/librocprim-tests";
    google_test(debian(package, &format!("test_{name}")), filter, count);
}

/// Runs all cases but those with `omitted` in their names.
#[track_caller]
fn rocthrust(name: &str, omitted: &str, count: u32) {
    let package = "rocthrust/usr/libexec/rocm/librocthrust-tests";
    let mut line = debian(package, &format!("test_thrust_{name}"));
    let list = Run::new(&line[0]).args(&line[1..]).arg("--list").succeed();
    let cases = list.stdout.lines().filter(|case| !case.contains(omitted));
    line.extend(cases.map(OsString::from));
    let verdict = format!(" 0 failures, 0 known failures, 0 errors, and {count} passes.");
    passes_both_ways(&line, &verdict);
}

/// Defines a module with a test for each of a library's programs: its name, which of its cases
/// to run, and how many must pass.
macro_rules! programs {
    ($library:ident: $($name:ident $selection:tt $count:literal,)*) => {
        mod $library {$(
            #[test]
            #[ignore = "needs Debian's test programs: run `cargo xtask test [--opt-in]`"]
            fn $name() {
                use crate::software::*;
                $library(stringify!($name), $selection, $count);
            }
        )*}
    };
}

// Each of a generator's cases sets it up anew, which takes the interpreter up to a second.
const PSEUDORANDOM: &str = "*uniform_uint*:*normal_double*:*discard*";
const QUASIRANDOM: &str = "*uniform_uint*:*normal_float*:*discard*:*offsets_test/1?";
// These cases of rocThrust's go through billions of elements.
const BIG: &str = "BigIndexes";

mod once {
    programs! { rocrand:
        kernel_mtgp32 "*" 11,
        kernel_philox4x32_10 "*" 18,
        kernel_xorwow "*" 18,
        mrg_prng "*.mad_u64_u32_test" 1,
        philox_prng "*.continuity_uniform_uint_test" 1,
    }
}

mod opt_in {
    programs! { rocrand:
        cpp_wrapper "*" 28,
        kernel_lfsr113 "-*_range*" 18,
        kernel_mrg "-*_range*" 16,
        kernel_scrambled_sobol32 "-*poisson*" 8,
        kernel_scrambled_sobol64 "-*poisson*" 8,
        kernel_sobol32 "-*poisson*" 5,
        kernel_sobol64 "-*poisson*" 5,
        kernel_threefry2x32_20 "-*_range*" 18,
        kernel_threefry2x64_20 "-*_range*" 18,
        kernel_threefry4x32_20 "-*_range*" 18,
        kernel_threefry4x64_20 "-*_range*" 18,
        mrg_prng PSEUDORANDOM 14,
        mt19937_prng "*.subsequence_test" 1,
        mtgp32_prng "*" 7,
        philox_prng PSEUDORANDOM 6,
        scrambled_sobol32_qrng QUASIRANDOM 8,
        scrambled_sobol64_qrng QUASIRANDOM 8,
        sobol32_qrng QUASIRANDOM 10,
        sobol64_qrng QUASIRANDOM 9,
        threefry2x32_20_prng PSEUDORANDOM 6,
        threefry2x64_20_prng PSEUDORANDOM 5,
        threefry4x32_20_prng PSEUDORANDOM 6,
        threefry4x64_20_prng PSEUDORANDOM 6,
        xorwow_prng PSEUDORANDOM 6,
    }

    programs! { rocprim:
        intrinsics "*" 14,
        texture_cache_iterator "*" 7,
        thread_algos "*" 24,
        warp_exchange "*" 27,
        warp_reduce "*" 420,
        warp_scan "*" 420,
        warp_sort "*" 168,
        block_reduce "*" 280,
        block_scan "*" 576,
        block_radix_sort "*" 112,
        device_reduce "-*Large*" 59,
        device_scan "*ScanTests/?.*" 50,
        device_merge_sort "*/2.*" 2,
        device_radix_sort "Id53/*" 4,
    }

    programs! { rocthrust:
        reduce BIG 13,
        reduce_by_key BIG 7,
        scan BIG 21,
        sort BIG 9,
        sort_by_key BIG 9,
    }
}
