//! The flags of `rocprof` and `rocprofv2`.

use super::flags::Takes::{Nothing, One, Truth};
use super::flags::{Flag, flag, refused};

const CONTINUOUS: &str = "Has no effect: the recording is written at least once a second";
const NO_CONTEXTS: &str = "Has no effect: no record is ever held back or left out";

#[rustfmt::skip]
pub const V1: &[Flag] = &[
    flag("-i", One, "A text or XML file of counters, with `pmc:`, `range:`, `gpu:` and `kernel:` lines"),
    flag("-o", One, "The kernel file, which names the others [default: results.csv, or after the input file]"),
    flag("-d", One, "Has no effect: there are no intermediate files"),
    flag("-t", One, "Has no effect: there are no intermediate files"),
    flag("-m", One, "A metrics.xml that defines more counters"),
    flag("--stats", Nothing, "Add files of statistics"),
    flag("--hip-trace", Nothing, "HIP's calls, with kernels and copies"),
    flag("--hsa-trace", Nothing, "HSA's calls, with kernels and copies"),
    flag("--sys-trace", Nothing, "HIP's and HSA's calls, with kernels and copies"),
    flag("--roctx-trace", Nothing, "ROCTx ranges and marks"),
    flag("--roctx-rename", Nothing, "Call each kernel by the ROCTx range around its launch"),
    flag("--timestamp", Truth, "Give the kernel file its times"),
    flag("--basenames", Truth, "Cut kernels' names down to the function"),
    flag("--trace-period", One, "DELAY:LENGTH:RATE, each with m, s, ms or us"),
    flag("--trace-start", Truth, "With off, record nothing until the program resumes the recording"),
    flag("--list-basic", Nothing, "List the hardware's counters"),
    flag("--list-derived", Nothing, "List the derived counters"),
    flag("--obj-tracking", Truth, "Has no effect: code objects are always tracked, so kernels have names"),
    flag("--flush-rate", One, CONTINUOUS),
    flag("--ctx-wait", Truth, NO_CONTEXTS),
    flag("--ctx-limit", One, NO_CONTEXTS),
    flag("--version", Nothing, "Print the version"),
    refused("--parallel-kernels", Nothing, "counts of concurrent kernels mix; see `wavescope record --device-counters`"),
    refused("--merge-traces", Nothing, "give all the .wscope files to `wavescope export`"),
    refused("--tool-version", One, "run rocprofv2 for version 2, and leave it out for version 1"),
    refused("--verbose --heartbeat --cmd-qts", Nothing, "leave it out"),
];

#[rustfmt::skip]
pub const V2: &[Flag] = &[
    flag("-i --input", One, "A text file of counters, with `pmc:`, `range:`, `gpu:` and `kernel:` lines"),
    flag("-o --output-file-name", One, "A word for the files' names [default: the process id]"),
    flag("-d --output-directory", One, "Where the files go [default: the current directory]"),
    flag("-m", One, "A metrics.xml that defines more counters"),
    flag("--kernel-trace", Nothing, "Kernels"),
    flag("--hip-api", Nothing, "HIP's calls"),
    flag("--hip-trace --hip-activity", Nothing, "HIP's calls, with kernels and copies"),
    flag("--hsa-api", Nothing, "HSA's calls"),
    flag("--hsa-trace --hsa-activity", Nothing, "HSA's calls, with copies"),
    flag("--sys-trace", Nothing, "HIP's and HSA's calls, kernels, copies and markers"),
    flag("--roctx-trace", Nothing, "ROCTx ranges and marks"),
    flag("--plugin", One, "file, perfetto, json, or cli for files and a table on standard output"),
    flag("--basenames", Nothing, "Cut kernels' names down to the function"),
    flag("-tp --trace-period", One, "DELAY:LENGTH:PAUSE, in milliseconds"),
    flag("-fi --flush-interval", One, CONTINUOUS),
    flag("--list-counters", Nothing, "List the counters"),
    flag("--version", Nothing, "Print the version"),
    refused("-ns --no-serialization", Nothing, "leave it out; only counted kernels ever run one at a time"),
    refused("--plugin-version --disable-json-data-flows --roc-sys --tool-version", Nothing, "leave it out"),
];
