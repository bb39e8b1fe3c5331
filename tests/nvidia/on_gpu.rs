//! The checks that need an NVIDIA GPU, `nvcc`, and a `python3` with the frameworks.

use std::collections::BTreeMap;
use std::time::Duration;

use wavescope_testkit::{Recording, Run, Trace, repository, wavescope};

use crate::checks::{assert_kernels, assert_whole_and_linked};
use crate::machine::{self, Machine};

crate::run_checks!(
    "needs a GPU: run `cargo xtask nvidia check`",
    Machine::gpu()
);

/// `command` is `python3`, perhaps under `record`.
fn python(command: Run, script: &str) -> Run {
    let inherited = std::env::var_os("LD_LIBRARY_PATH").unwrap_or_default();
    command
        .arg(script)
        .current_dir(repository().join("tests/nvidia/programs"))
        .env("LD_LIBRARY_PATH", inherited)
        .env("PYTHONPATH", repository().join("benches/nvidia"))
        .env("PYTHONDONTWRITEBYTECODE", "1")
        .env("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
        .timeout(Duration::from_secs(300))
}

pub fn record_python(script: &str) -> Run {
    python(machine::record("python3"), script)
}

/// Asserts that we see the same kernels as torch.profiler does in another run, and gives the
/// ratio of their total times.
fn compare_with_torch_profiler(scenario: &str) -> (Recording, f64) {
    let profiled = python(Run::new("python3"), "pytorch.py").args([scenario, "--profile"]);
    let theirs = profiled.succeed().json();
    let trace = record_python("pytorch.py").arg(scenario).trace();
    assert_whole_and_linked(&trace);

    let ours: Vec<(String, i64, f64)> = trace.rows(
        "SELECT mangled, count(*), total(k.end_ns - k.start_ns) FROM kernels k JOIN ranges r
         ON r.name = 'measured' AND k.queued_ns BETWEEN r.start_ns AND r.end_ns GROUP BY 1",
    );
    // torch.profiler spells names as the C++ library does, and leaves the longest mangled.
    let mangled = ours.iter().map(|(name, ..)| name);
    let spelled = Run::new("c++filt").arg("-i").args(mangled).succeed().stdout;
    let mut counts = BTreeMap::new();
    for ((mangled, count, _), spelled) in ours.iter().zip(spelled.lines()) {
        let is_left = theirs["counts"].get(mangled).is_some();
        let name = if is_left { mangled } else { spelled };
        *counts.entry(name).or_insert(0) += count;
    }
    assert!(!counts.is_empty());
    assert_eq!(serde_json::json!(counts), theirs["counts"]);

    let ratio = ours.iter().map(|row| row.2).sum::<f64>() / theirs["ns"].as_f64().unwrap();
    let (names, kernels) = (counts.len(), counts.values().sum::<i64>());
    println!("{scenario}: {kernels} kernels of {names} names; {ratio:.4} of torch.profiler's time");
    (trace, ratio)
}

#[test]
#[ignore = "needs a GPU: run `cargo xtask nvidia check`"]
fn pytorch_eager_agrees_with_torch_profiler() {
    let _alone = Machine::whole_gpu();
    let (_, ratio) = compare_with_torch_profiler("eager");
    assert!((0.97..=1.03).contains(&ratio), "{ratio}");
}

#[test]
#[ignore = "needs a GPU: run `cargo xtask nvidia check`"]
fn pytorch_compiled_agrees_with_torch_profiler() {
    let _gpu = Machine::gpu();
    let (trace, _) = compare_with_torch_profiler("compiled");
    assert!(trace.int("SELECT count(*) FROM kernels WHERE name LIKE 'triton_%'") >= 100);
}

#[test]
#[ignore = "needs a GPU: run `cargo xtask nvidia check`"]
fn pytorch_graphs_agree_with_torch_profiler() {
    let _gpu = Machine::gpu();
    let (trace, _) = compare_with_torch_profiler("graphed");
    let replays = "SELECT DISTINCT count(DISTINCT replay) FROM kernels
        WHERE graph IS NOT NULL GROUP BY node";
    assert_eq!(trace.int(replays), 100);
}

#[test]
#[ignore = "needs a GPU: run `cargo xtask nvidia check`"]
fn pytorch_with_a_forked_data_loader_is_recorded() {
    let _gpu = Machine::gpu();
    let trace = record_python("pytorch.py").arg("loader").trace();
    assert_eq!(trace.output.stdout, "-203200.0\n");
    assert_kernels(&trace, &[("vectorized_elementwise_kernel", 32)]);
    assert_whole_and_linked(&trace);
    let copies = "SELECT count(*) FROM copies WHERE bytes = 400 GROUP BY direction";
    assert_eq!(trace.column::<i64>(copies), [32, 32]);
    let loads = "SELECT count(end_ns) FROM ranges WHERE name = 'load' GROUP BY pid";
    assert_eq!(trace.column::<i64>(loads), [32; 4]);
}

#[test]
#[ignore = "needs a GPU: run `cargo xtask nvidia check`"]
fn pytorch_with_its_own_profiler_is_unharmed() {
    let _gpu = Machine::gpu();
    let trace = record_python("pytorch.py").arg("own_profiler").trace();
    assert_eq!(trace.output.stdout, "saw 70\n", "{}", trace.output);
    assert_kernels(&trace, &[("vectorized_elementwise_kernel", 50)]);
    trace.output.assert_stderr_has("got the data from then on");
}

fn add_one_100_times(script: &str) -> Trace {
    let _gpu = Machine::gpu();
    let Recording { output, trace } = record_python(script).trace();
    assert_eq!(output.stdout, "100.0\n", "{output}");
    assert_whole_and_linked(&trace);
    trace
}

#[test]
#[ignore = "needs a GPU: run `cargo xtask nvidia check`"]
fn triton_is_recorded() {
    assert_kernels(&add_one_100_times("triton_add.py"), &[("add_one", 100)]);
}

#[test]
#[ignore = "needs a GPU: run `cargo xtask nvidia check`"]
fn jax_is_recorded() {
    let trace = add_one_100_times("jax_add.py");
    let counts = "SELECT count(*), sum(name LIKE '%add%') FROM kernels";
    assert_eq!(trace.rows::<(i64, i64)>(counts), [(100, 100)]);
}

/// The script adds one 100 times, then 70 times under a profiler of its own.
fn assert_own_profiler_is_unharmed(script: &str) {
    let _gpu = Machine::gpu();
    let trace = record_python(script).arg("--profile").trace();
    assert_eq!(trace.output.stdout, "100.0\nsaw 70\n", "{}", trace.output);
    assert_eq!(trace.int("SELECT count(end_ns) FROM kernels"), 100);
    trace.output.assert_stderr_has("got the data from then on");
}

#[test]
#[ignore = "needs a GPU: run `cargo xtask nvidia check`"]
fn jax_with_its_own_profiler_is_unharmed() {
    assert_own_profiler_is_unharmed("jax_add.py");
}

#[test]
#[ignore = "needs a GPU: run `cargo xtask nvidia check`"]
fn triton_with_proton_is_unharmed() {
    assert_own_profiler_is_unharmed("triton_add.py");
}

#[test]
#[ignore = "needs a GPU: run `cargo xtask nvidia check`"]
fn cupy_is_recorded() {
    let trace = add_one_100_times("cupy_add.py");
    let counts = "SELECT count(*), sum(name LIKE 'cupy_add%') FROM kernels";
    assert_eq!(trace.rows::<(i64, i64)>(counts), [(100, 100)]);
}

#[test]
#[ignore = "needs a GPU: run `cargo xtask nvidia check`"]
fn devices_are_those_of_nvidia_smi() {
    let gpu = Machine::gpu();
    let listed = gpu.host(wavescope()).args(["devices", "--json"]).succeed();
    let known = gpu.host(Run::new("nvidia-smi")).arg("-L").succeed();
    let device = &listed.json()[0];
    let [name, uuid] = ["name", "uuid"].map(|key| device[key].as_str().unwrap());
    known.assert_stdout_has(&format!("{name} (UUID: {uuid})"));
    let doctor = gpu.host(wavescope()).arg("doctor").succeed();
    doctor.assert_stdout_has(name).assert_stdout_has("CUPTI 1");
}
