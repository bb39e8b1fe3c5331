//! On request, CUPTI is restarted in the pauses of a recording, where that is safe. The stand-in
//! aborts the program wherever the real one would harm it.

use wavescope_testkit::{Recording, Run, Trace};

use crate::checks::assert_whole_and_linked;
use crate::machine::Machine;

const VARIABLE: &str = "WAVESCOPE_CUPTI_RESTARTS";

fn with_restarts(command: Run) -> Run {
    command.option("--range=step").env(VARIABLE, "1000")
}

/// A scenario of `programs/pauses.cpp`, in which CUPTI is to be restarted so often.
fn record(machine: &Machine, scenario: &str, rounds: u32, restarts: u32) -> Run {
    let command = machine.record(machine.program("pauses"));
    let counts = [rounds, restarts].map(|count| count.to_string());
    with_restarts(command).arg(scenario).args(counts)
}

fn notes(trace: &Trace) -> Vec<String> {
    trace.texts("SELECT message FROM notices WHERE topic = 'cupti-restart'")
}

fn restarts(trace: &Trace) -> u32 {
    let count = |note: &String| {
        let rest = note.strip_prefix("CUPTI was restarted in ")?;
        rest.split_once(' ')?.0.parse().ok()
    };
    notes(trace).iter().find_map(count).unwrap_or(0)
}

/// On a GPU nothing waits for a restart, so a pause may pass without.
#[track_caller]
fn assert_restarts(machine: &Machine, trace: &Trace, most: u32) {
    let least = match machine {
        Machine::Gpu(_) => (most * 2).div_ceil(3),
        Machine::StandIn { .. } => most,
    };
    let restarts = restarts(trace);
    assert!((least..=most).contains(&restarts), "{:?}", notes(trace));
}

/// Each round launched 50 kernels, with as many blocks as its number.
#[track_caller]
fn assert_rounds(trace: &Trace, rounds: u32) {
    let found = "SELECT blocks_x, count(end_ns) FROM kernels WHERE graph IS NULL GROUP BY 1";
    let expected = Vec::from_iter((1..=rounds).map(|round| (round, 50)));
    assert_eq!(trace.rows::<(u32, u32)>(found), expected);
    assert_whole_and_linked(trace);
    let misplaced = "SELECT count(*) FROM kernels k JOIN calls c USING (correlation)
        WHERE k.end_ns > c.start_ns + 200000000 OR k.graph IS NULL AND k.blocks_x !=
            (SELECT count(*) FROM ranges r WHERE r.start_ns <= c.start_ns)";
    assert_eq!(trace.int(misplaced), 0);
}

fn rounds(machine: &Machine) -> u32 {
    match machine {
        Machine::Gpu(_) => 12,
        Machine::StandIn { .. } => 3,
    }
}

fn streams_keep_their_names(machine: &Machine) {
    let rounds = rounds(machine);
    let trace = record(machine, "streams", rounds, rounds).trace();
    assert_rounds(&trace, rounds);
    assert_restarts(machine, &trace, rounds);
    let named = "SELECT count(DISTINCT stream) FROM fills JOIN streams s USING (stream)
        WHERE s.name = CAST(bytes AS TEXT)";
    assert_eq!(trace.int(named), i64::from(rounds));
}

fn threads_that_launch_meanwhile_are_unharmed(machine: &Machine) {
    let rounds = rounds(machine);
    let trace = record(machine, "threads", rounds, rounds).trace();
    assert_rounds(&trace, rounds);
    assert_restarts(machine, &trace, rounds);
}

fn a_graph_ends_restarts(machine: &Machine) {
    let trace = record(machine, "graphs", 4, 2).trace();
    assert_rounds(&trace, 2);
    assert_restarts(machine, &trace, 2);
    let replays = "SELECT count(end_ns) FROM kernels WHERE graph IS NOT NULL GROUP BY replay";
    assert_eq!(trace.column::<i64>(replays), [10; 10]);
    trace
        .output
        .assert_stderr_has("the program uses CUDA graphs");
}

fn a_capture_is_not_disturbed(machine: &Machine) {
    let trace = record(machine, "captures", 1, 0).trace();
    assert_rounds(&trace, 1);
    assert_eq!(restarts(&trace), 0);
}

fn a_busy_gpu_is_not_waited_for(machine: &Machine) {
    for scenario in ["resident", "gpu_bound"] {
        let trace = record(machine, scenario, 2, 0).trace();
        assert_rounds(&trace, 2);
        assert_eq!(notes(&trace), [""; 0], "{scenario}");
    }
}

fn kernels_on_two_streams_prevent_restarts(machine: &Machine) {
    let trace = record(machine, "overlapped", 4, 0).trace();
    assert_rounds(&trace, 4);
    assert_eq!(restarts(&trace), 0);
    trace.output.assert_stderr_has("on several streams");
}

fn a_fork_and_an_exit_may_come_meanwhile(machine: &Machine) {
    let trace = record(machine, "ends", 1, 1).trace();
    assert_rounds(&trace, 1);
    assert_eq!(
        trace.texts("SELECT DISTINCT ending FROM processes"),
        ["exited"]
    );
}

fn a_profiler_in_the_program_may_come_afterwards(machine: &Machine) {
    let command = machine.record(machine.program("own_profiler"));
    let command = command.env_remove("WAVESCOPE_CUPTI").arg("after_pause");
    let trace = with_restarts(command).trace();
    assert_eq!(trace.output.stdout, "saw 70\n");
    crate::checks::assert_kernels(&trace, &[("early", 50)]);
}

macro_rules! run_on {
    ($module:ident, $reason:literal, $machine:expr) => {
        mod $module {
            use super::*;
            run_on!($reason, $machine =>
                streams_keep_their_names,
                threads_that_launch_meanwhile_are_unharmed,
                a_graph_ends_restarts,
                a_capture_is_not_disturbed,
                a_busy_gpu_is_not_waited_for,
                kernels_on_two_streams_prevent_restarts,
                a_fork_and_an_exit_may_come_meanwhile,
                a_profiler_in_the_program_may_come_afterwards
            );
        }
    };
    ($reason:literal, $machine:expr => $($name:ident),*) => {$(
        #[test]
        #[ignore = $reason]
        fn $name() {
            super::$name(&$machine);
        }
    )*};
}

run_on!(
    on_gpu,
    "needs a GPU: run `cargo xtask nvidia check`",
    Machine::whole_gpu()
);
run_on!(
    cupti_13_0,
    "needs NVIDIA's headers: run `cargo xtask test`",
    Machine::stand_in("13.0")
);
run_on!(
    cupti_13_5,
    "needs NVIDIA's headers: run `cargo xtask test`",
    Machine::stand_in("13.5")
);

#[test]
#[ignore = "needs NVIDIA's headers: run `cargo xtask test`"]
fn what_prevents_a_restart_is_named() {
    let cases = [
        (VARIABLE, "", 0, None),
        (VARIABLE, "1", 1, Some("limits that to 1")),
        (VARIABLE, "no", 0, Some("set it to a whole number")),
        ("STAND_IN_VERSION", "28", 0, Some("it is version 12")),
        ("STAND_IN_CONTEXTS", "2", 0, Some("several CUDA contexts")),
    ];
    let machine = Machine::stand_in("13.0");
    for (variable, value, expected, cause) in cases {
        let command = record(&machine, "streams", 3, expected);
        let trace = command.env(variable, value).trace();
        assert_rounds(&trace, 3);
        assert_eq!(restarts(&trace), expected, "{variable}={value}");
        match cause {
            Some(cause) => _ = trace.output.assert_stderr_has(cause),
            None => assert_eq!(notes(&trace), [""; 0]),
        }
    }
}

#[test]
#[ignore = "needs NVIDIA's headers: run `cargo xtask test`"]
fn a_cupti_that_does_not_come_back_is_declared() {
    let machine = Machine::stand_in("13.0");
    let command = record(&machine, "streams", 2, 1).env("STAND_IN_ONCE", "1");
    let Recording { output, trace } = command.trace();
    crate::checks::assert_kernels(&trace, &[("add_one", 50)]);
    output.assert_stderr_has("CUPTI did not restart (CUPTI_ERROR_NOT_INITIALIZED)");
}

mod pytorch {
    mod on_gpu {
        use super::super::*;

        #[test]
        #[ignore = "needs a GPU: run `cargo xtask nvidia check`"]
        fn every_window_holds_a_whole_step() {
            let machine = Machine::whole_gpu();
            let command = crate::on_gpu::record_python("pytorch.py").arg("sampled");
            let trace = with_restarts(command).trace();
            assert_eq!(trace.output.stdout, "True\n");
            assert_whole_and_linked(&trace);
            assert_restarts(&machine, &trace, 20);
            let steps = trace.texts(
                "SELECT group_concat(mangled ORDER BY k.start_ns) FROM kernels k
             JOIN ranges r ON k.queued_ns BETWEEN r.start_ns AND r.end_ns GROUP BY r.start_ns",
            );
            assert!(steps[0].split(',').count() > 100, "{}", steps[0]);
            assert_eq!(steps, vec![steps[0].clone(); 20]);
        }
    }
}
