//! The flags of rocprofv3 1.0.0, and those of later versions that have to be refused by name.

use super::flags::Takes::{Many, Nothing, One, Truth};
use super::flags::{Flag, flag, refused};

const NO_LIMIT: &str = "Has no effect: the timeline is written after the run, and loses nothing";

#[rustfmt::skip]
pub const FLAGS: &[Flag] = &[
    flag("-i --input", One, "A text file with a `pmc:` line for each run, or a JSON or YAML file of jobs"),
    flag("-o --output-file", One, "The start of each file's name [default: %hostname%/%pid%]"),
    flag("-d --output-directory", One, "Where the files go [default: the current directory]"),
    flag("-f --output-format", Many, "Any of csv, json, pftrace, otf2 and rocpd [default: rocpd]"),
    flag("-E --extra-counters", One, "A YAML file that defines more counters"),

    flag("-r --runtime-trace", Truth, "HIP's runtime calls, markers, kernels, copies, allocations and RCCL"),
    flag("-s --sys-trace", Truth, "Those, the calls of HIP's compiler, and HSA's"),
    flag("--hip-trace", Truth, "HIP's calls"),
    flag("--hsa-trace", Truth, "HSA's calls"),
    flag("--kernel-trace", Truth, "Kernels"),
    flag("--memory-copy-trace", Truth, "Copies"),
    flag("--memory-allocation-trace", Truth, "Allocations and frees"),
    flag("--marker-trace", Truth, "ROCTx ranges and marks"),
    flag("--rccl-trace", Truth, "RCCL's calls"),
    flag("--hip-runtime-trace", Truth, "The HIP calls that a program makes"),
    flag("--hip-compiler-trace", Truth, "The HIP calls that the compiler adds"),
    flag("--hsa-core-trace", Truth, "HSA's core calls"),
    flag("--hsa-amd-trace", Truth, "The calls of AMD's extension to HSA"),
    flag("--hsa-image-trace", Truth, "The calls of HSA's image extension"),
    flag("--hsa-finalizer-trace", Truth, "The calls of HSA's finalizer extension"),
    flag("--kokkos-trace", Truth, "Kokkos's kernels and regions as markers, and kernels by their Kokkos names"),

    flag("--pmc", Many, "Counters to read for each kernel. Each use of the flag is a run of its own"),
    flag("-L --list-avail", Truth, "List the counters"),
    flag("--kernel-include-regex", One, "Count only the kernels whose names match"),
    flag("--kernel-exclude-regex", One, "Do not count the kernels whose names match"),
    flag("--kernel-iteration-range", Many, "Count only these launches of each kernel, as in [1-2],[5-8]"),
    flag("--pc-sampling-beta-enabled", Truth, "Sample which instructions waves are at"),
    flag("--pc-sampling-unit", One, "The unit of the interval; only time is supported"),
    flag("--pc-sampling-method", One, "How samples are taken; only host_trap is supported"),
    flag("--pc-sampling-interval", One, "Microseconds between samples, or the nearest that the GPU offers"),

    flag("--stats", Truth, "Add files of statistics"),
    flag("-S --summary", Truth, "Print one table of all that was traced"),
    flag("-D --summary-per-domain", Truth, "Print a table for each domain"),
    flag("--summary-groups", Many, "Print a table for the domains that each regular expression matches"),
    flag("--summary-output-file", One, "stdout, stderr or a word for a file's name [default: stderr]"),
    flag("-u --summary-units", One, "sec, msec, usec or nsec [default: nsec]"),

    flag("-M --mangled-kernels", Truth, "Keep kernels' names mangled"),
    flag("-T --truncate-kernels", Truth, "Cut kernels' names down to the function"),
    flag("--kernel-rename", Truth, "Call each kernel by the ROCTx range around its launch"),
    flag("-A --agent-index", One, "absolute, relative or type-relative [default: relative]"),
    flag("--group-by-queue", Truth, "Show GPU work by hardware queue, not by stream"),

    flag("-P --collection-period", Many, "DELAY:LENGTH:REPEAT, where 0 repeats without end"),
    flag("--collection-period-unit", One, "hour, min, sec, msec, usec or nsec [default: sec]"),
    flag("--selected-regions", Truth, "Record only from roctxProfilerResume to roctxProfilerPause"),

    flag("--preload", Many, "Libraries to preload into the program"),
    flag("--log-level", One, "Has no effect: warnings are always printed, and there is no log"),
    flag("--disable-signal-handlers", Truth, "Has no effect: no signal handler is ever installed"),
    flag("--perfetto-backend", One, "Only inprocess is supported"),
    flag("--perfetto-buffer-size", One, NO_LIMIT),
    flag("--perfetto-shmem-size-hint", One, NO_LIMIT),
    flag("--perfetto-buffer-fill-policy", One, NO_LIMIT),
    flag("-v --version", Nothing, "Print the version"),

    refused("--scratch-memory-trace --rocdecode-trace --rocjpeg-trace", Truth,
        "leave it out; a tool for rocprofiler-sdk, run by `wavescope record --tool`, gets those events"),
    refused("--kfd-trace --kfd-page-migration-trace --kfd-page-mapping-trace --kfd-queue-trace \
             --kfd-dropped-events-trace --ompt-trace --rocshmem-trace --hipfile-trace", Truth,
        "leave it out; Wavescope does not record those events"),
    refused("--hip-graph-trace --hip-event-trace", Truth,
        "leave it out; the .wscope file has each kernel's graph and node, for `wavescope sql`"),
    refused("--advanced-thread-trace --att --att-serialize-all", Truth, "use AMD's own rocprofv3 for thread trace"),
    refused("--att-library-path --att-target-cu --att-simd-select --att-buffer-size --att-shader-engine-mask \
             --att-gpu-index --att-perfcounters --att-perfcounter-ctrl --att-activity --att-consecutive-kernels", Many,
        "use AMD's own rocprofv3 for thread trace"),
    refused("--spm --spm-beta-enabled --spm-sample-interval --spm-sample-interval-unit", Many,
        "sample counters over time with `wavescope record --device-counters`"),
    refused("--pmc-groups --pmc-group-interval", Many,
        "list all the counters under pmc: the passes are planned, and joined for each kernel"),
    refused("-p --pid --attach", Many, "start the program under rocprofv3, and choose times with -P"),
    refused("--profile-mpi-ranks", Many, "put rocprofv3 in front of only those ranks"),
    refused("--output-config", Truth, "leave it out; `wavescope sql` has the settings in its table `files`"),
    refused("--minimum-output-data", Many, "leave it out; a process that recorded nothing writes no files"),
    refused("--rocm-root --sdk-soversion --sdk-version", Many, "leave it out; no library of AMD's SDK is loaded"),
];
