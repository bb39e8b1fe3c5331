//! What cannot be done is said before the program starts.

use wavescope_testkit::{temp_dir, wavescope};

use crate::{command, files};

#[test]
fn a_flag_that_cannot_be_honoured_is_refused_by_name() {
    for (name, flags, message) in [
        (
            "rocprofv3",
            "--kernel-trace --att --",
            "--att is not supported",
        ),
        (
            "rocprofv3",
            "--scratch-memory-trace --",
            "--scratch-memory-trace is not supported",
        ),
        (
            "rocprofv3",
            "--kernel-trce --",
            "there is no flag --kernel-trce",
        ),
        (
            "rocprofv3",
            "--rocjpeg-trace=no --stats --",
            "nothing was asked to be collected",
        ),
        (
            "rocprofv3",
            "-s -f xml --",
            "choose from csv, json, pftrace, otf2, rocpd",
        ),
        ("rocprofv3", "-s -P 1:2 --", "1:2 is no collection period"),
        (
            "rocprofv3",
            "-s --perfetto-backend system --",
            "--perfetto-backend cannot be system",
        ),
        ("rocprofv3", "-s -o --", "-o needs a value"),
        (
            "rocprofv2",
            "--kernel-trace --plugin ctf",
            "--plugin cannot be ctf",
        ),
        (
            "rocprof",
            "--parallel-kernels",
            "--parallel-kernels is not supported",
        ),
        ("rocprof", "-o out.txt", "does not end in .csv"),
    ] {
        let dir = temp_dir();
        let output = command(name, dir.path(), flags)
            .args(["echo", "ran"])
            .exit_with(2);
        output.assert_stderr_has(message);
        assert_eq!((&*output.stdout, files(dir.path())), ("", vec![]));
    }
}

#[test]
fn a_mistake_in_an_input_file_is_given_with_its_line() {
    let all = ["rocprofv3", "rocprofv2", "rocprof"];
    for (names, text, message) in [
        (
            &all[..],
            "pmc: SQ_WAVES\n\npmc: SQ_WAVE\n",
            "in, line 3: gfx90a has no counter \"SQ_WAVE\"",
        ),
        (
            &all,
            "# Mine\npcm: SQ_WAVES\n",
            "in, line 2: \"pcm: SQ_WAVES\" is no setting",
        ),
        (&all, "pmc:\n", "in, line 1: it names no counter"),
        (&all, "# Nothing\n", "in is empty"),
        (
            &all[1..],
            "pmc: SQ_WAVES\nrange: 5:2\n",
            "in, line 2: 5:2 is no range",
        ),
        (
            &all[..1],
            "jobs:\n- pmc: [SQ_WAVES]\n- kernel_trce: true\n",
            "in, line 3: there is no flag --kernel-trce",
        ),
        (
            &all[..1],
            "jobs:\n- pmc: [SQ_WAVES]\n- pmc: [NONE]\n",
            "in, line 3: gfx90a has no counter",
        ),
        (
            &all[..1],
            "jobs:\n- output_file: b\n",
            "disagree on --output-file",
        ),
        (&all[..1], "{\"jobs\": [\n{\"pmc\" 1}]}", "at line 2"),
    ] {
        for name in names {
            let dir = temp_dir();
            std::fs::write(dir.path().join("in"), text).unwrap();
            let output = command(name, dir.path(), "-i in -o a.csv echo ran").output();
            output.assert_stderr_has(message);
            assert!(!output.status.success());
            assert_eq!(
                (&*output.stdout, files(dir.path())),
                ("", vec!["in".into()])
            );
        }
    }
}

#[test]
fn the_manual_has_every_flag() {
    let manual = include_str!("../../docs/migrating.md");
    for name in ["rocprofv3", "rocprofv2", "rocprof"] {
        let help = wavescope().args([name, "--help"]).succeed().stdout;
        let usage = help.lines().filter(|line| line.starts_with("  -"));
        let flags: Vec<_> = usage
            .flat_map(|line| line.split([' ', ',']))
            .filter(|word| word.starts_with("--"))
            .collect();
        assert!(flags.len() > 15, "{help}");
        let missing: Vec<_> = flags
            .into_iter()
            .filter(|flag| !manual.contains(flag))
            .collect();
        assert_eq!(missing, [""; 0], "{name}");
    }
}
