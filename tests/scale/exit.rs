//! What is left to do once the program has ended. `benches/recording.rs` has the times.

use std::fs::{self, File};
use std::os::unix::fs::FileExt;

use wavescope_analysis::summary::Summary;
use wavescope_analysis::terminal::grouped;
use wavescope_testkit::{Recording, Run, Running, Trace, repeats, temp_dir};
use wavescope_trace::{Event, Reader};

use crate::{Gated, gpu, host, measured_summary};

/// Whether all that `record` has open on the trace, for writing or for reading, is at its end.
fn has_caught_up(record: &Running, trace: &Trace) -> bool {
    let end = format!("pos:\t{}\n", trace.path().metadata().unwrap().len());
    let process = std::path::PathBuf::from(format!("/proc/{}", record.id()));
    let files = fs::read_dir(process.join("fd")).unwrap().flatten();
    let path = trace.path().canonicalize().unwrap();
    let mut files = files.filter(|file| fs::read_link(file.path()).is_ok_and(|it| it == path));
    files.all(|file| {
        let state = fs::read_to_string(process.join("fdinfo").join(file.file_name()));
        state.unwrap().starts_with(&end)
    })
}

/// Once the `count` events that are `wanted` have been written and the program rests, the trace is
/// wiped. So it cannot be gone over again at exit.
fn end_with_the_past_wiped(command: Run, count: u32, wanted: fn(&Event) -> bool) -> Recording {
    let command = command.env("COUNT", count.to_string());
    let mut run = Gated::start(command);
    run.wait_at("second");
    let trace = &run.trace;
    run.record.wait_until("the trace to be read", |record| {
        let mut found = 0;
        let reader = Reader::open(trace.path()).unwrap();
        let visited = reader.for_each(|_, event| found += u32::from(wanted(&event)));
        visited.is_ok() && found == count && has_caught_up(record, trace)
    });
    let zeros = vec![0; trace.path().metadata().unwrap().len() as usize / 2];
    let file = File::options().write(true).open(trace.path()).unwrap();
    file.write_all_at(&zeros, 0).unwrap();
    run.finish()
}

#[test]
fn f30_the_closing_summary_of_ranges_is_ready_before_the_end() {
    let count = repeats(200_000, 2_000_000);
    let is_range = |event: &Event| matches!(event, Event::Range(it) if it.span.end.is_some());
    // Nor can anything be put by in a temporary file.
    let command = host("ranges second_gate").env("TMPDIR", "/dev/null");
    let recording = end_with_the_past_wiped(command, count, is_range);
    let contents = format!("0 kernels and {} ranges in", grouped(count.into()));
    recording.output.assert_stderr_has(&contents);
}

#[test]
#[ignore = "needs ROCm: run `cargo xtask test`"]
fn f30_the_closing_summary_of_kernels_is_ready_before_the_end() {
    let count = repeats(10_000, 2_000_000);
    let is_kernel =
        |event: &Event| matches!(event, Event::Kernel(it) if it.work.span.end.is_some());
    let recording = end_with_the_past_wiped(gpu("launches second_gate"), count, is_kernel);
    let contents = format!("  {} kernels", grouped(count.into()));
    recording.output.assert_stderr_has(&contents);
}

#[test]
#[ignore = "needs ROCm: run `cargo xtask test`"]
fn the_closing_summary_agrees_with_the_whole_one_when_processes_share_a_gpu() {
    let script = r#""$0" overlaps & "$0" launches; wait"#;
    let command = wavescope_testkit::record("sh").args(["-c", script]);
    let command = command.arg(crate::gpu_program()).env("COUNT", "5000");
    let recording = command.vgpu_set("threads=4").trace();
    let mut sources = wavescope_formats::open(&[recording.path()]).unwrap();
    let brief = Summary::read(&mut sources).unwrap().brief();
    assert!(
        brief.contains("5,023 kernels") && brief.contains("was busy"),
        "{brief}"
    );
    recording.output.assert_stderr_has(&brief);
}

#[test]
fn f30_merging_ranks_reads_in_step_with_their_data() {
    const RANGES: u64 = 2000;
    let (folder, mut recorded) = (temp_dir(), 0);
    let [few, many] = [8, 64].map(|ranks| {
        for rank in recorded..ranks {
            let command = host("ranges").env("COUNT", RANGES.to_string());
            let command = command.env("PMI_RANK", rank.to_string());
            command.current_dir(&folder).succeed();
        }
        recorded = ranks;
        let (summary, [_, read]) = measured_summary(folder.path());
        assert_eq!(summary.json()["ranges"][0]["count"], ranks * RANGES);
        let files = fs::read_dir(&folder).unwrap().flatten();
        [read, files.map(|file| file.metadata().unwrap().len()).sum()]
    });
    let [read, stored] = [0, 1].map(|index| many[index] - few[index]);
    println!("56 more ranks: {stored} more bytes stored, {read} more read");
    // Files this small are read whole to tell their format, and then once more.
    assert!(read < 3 * stored);
}
