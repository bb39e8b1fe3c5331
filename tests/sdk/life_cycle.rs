//! Finding tools, starting and finishing them, and the answers to wrong calls. No GPU takes part.

use std::collections::BTreeSet;
use std::fs;

use object::{Object, ObjectSymbol};
use wavescope_testkit::{Build, installation, repository, wavescope};

use crate::{alone, program, tool};

fn named_tool(name: &str) -> Build {
    tool("named_tool.c").flag(format!("-DNAME=\"{name}\""))
}

fn marks() -> Build {
    Build::host(program("marks.c")).link_installed("rocprofiler-sdk-roctx")
}

#[test]
fn the_library_exports_the_whole_interface_and_no_more() {
    let bytes = fs::read(installation().join("lib/librocprofiler-sdk.so.1")).unwrap();
    let library = object::File::parse(&*bytes).unwrap();
    let defined = library
        .dynamic_symbols()
        .filter(|symbol| symbol.is_definition());
    let exports: BTreeSet<_> = defined.map(|symbol| symbol.name().unwrap()).collect();

    let model = fs::read_to_string(repository().join("model/sdk.txt")).unwrap();
    let functions = model.lines().filter_map(|line| {
        let signature = line
            .strip_prefix("function ")
            .or(line.strip_prefix("unimplemented "))?;
        signature.split('(').next()
    });
    let undeclared = ["rocprofiler_set_api_table", "ompt_start_tool"];
    assert_eq!(exports, functions.chain(undeclared).collect());
    assert_eq!(exports.len(), 70);
}

#[test]
fn the_manual_says_of_each_function_whether_it_is_implemented() {
    let read = |path| fs::read_to_string(repository().join(path)).unwrap();
    let (model, manual) = (read("model/sdk.txt"), read("docs/sdk.md"));
    for (keyword, answer) in [("function", "| yes |"), ("unimplemented", "| no |")] {
        let prefix = format!("{keyword} rocprofiler_");
        for signature in model.lines().filter_map(|line| line.strip_prefix(&prefix)) {
            let name = format!("`{}`", signature.split('(').next().unwrap());
            let says_so = |row: &str| row.contains(&name) && row.contains(answer);
            assert!(
                manual.lines().any(says_so),
                "{name} is not listed with {answer}"
            );
        }
    }
}

#[test]
fn listed_and_linked_tools_start_in_order() {
    let [first, last, linked] = ["first", "last", "linked"].map(|name| named_tool(name).library());
    let declining = named_tool("declining").flag("-DDECLINES").library();
    let list = std::env::join_paths([&first, &declining, &first, &last]).unwrap();
    let program = marks()
        .flag("-Wl,--no-as-needed,--allow-shlib-undefined")
        .flag(linked)
        .program();
    let output = alone(program).env("ROCP_TOOL_LIBRARIES", list).succeed();
    let expected = "configure first 0\nconfigure declining 1\nconfigure last 2\nconfigure linked 3\n\
                    initialize first\ninitialize last\ninitialize linked\n\
                    finalize first after 3 marks\nfinalize last after 3 marks\nfinalize linked after 3 marks\n";
    assert_eq!((&*output.stdout, &*output.stderr), (expected, ""));
}

#[test]
fn a_listed_library_that_is_no_tool_is_explained() {
    let run = alone(marks().program()).env("ROCP_TOOL_LIBRARIES", "/absent/tool.so:libm.so.6");
    let output = run.succeed();
    output.assert_stderr_has("cannot load a tool (/absent/tool.so: cannot open");
    output.assert_stderr_has("libm.so.6 has no rocprofiler_configure");
}

#[test]
fn under_record_a_listed_tool_needs_no_installation() {
    let run = wavescope().args(["record", "--"]).arg(marks().program());
    let recording = run
        .env("ROCP_TOOL_LIBRARIES", named_tool("only").library())
        .trace();
    recording
        .output
        .assert_stdout_has("finalize only after 3 marks");
    assert_eq!(recording.int("SELECT count(*) FROM marks"), 3);
}

#[test]
fn one_tool_joins_late_and_another_leaves_early() {
    let output = alone(tool("two_tools.c").program()).succeed();
    assert_eq!(output.stdout, "first saw 2\nexit\nsecond saw 3\n");
}

#[test]
fn wrong_calls_get_the_right_status() {
    assert_eq!(
        alone(tool("statuses.c").program()).succeed().stdout,
        "done\n"
    );
}

#[test]
fn ids_nest_retire_and_take_external_values() {
    let expected = "\
enter roctxThreadRangeA 1 in 0 external 1001 (const char *) message=outer
enter roctxThreadRangeA 2 in 1 external 42 (const char *) message=inner
enter roctxMarkA 3 in 2 external 42 (const char *) message=mark
exit roctxMarkA 3 external 42 returns 0
exit roctxThreadRangeA 2 external 42 returns 1
enter roctxProcessRangeA 4 in 1 external 0 (const char *) message=loose
exit roctxThreadRangeA 1 external 1001 returns 0
exit roctxProcessRangeA 4 external 0 returns 1
enter roctxNameOsThread 5 in 0 external 0 (const char *) name=main
exit roctxNameOsThread 5 external 55 returns 0
retired 3
record 2 external 42
retired 2
record 1 external 1001
retired 1
record 4 external 0
retired 4
retired 5
";
    assert_eq!(
        alone(tool("correlation.c").program()).succeed().stdout,
        expected
    );
}

#[test]
fn rccl_rocdecode_and_rocjpeg_are_traced_through_their_tables() {
    let expected = "\
started 4 version 22203
started 5 version 1000
table rocDecode
started 6 version 800
reduced 1000 of type 7: 4
bad stream
parser_handle=0x10 packet=(null) returns -1
";
    assert_eq!(
        alone(tool("libraries.c").program()).succeed().stdout,
        expected
    );
}

mod once {
    use super::*;

    #[test]
    #[ignore = "needs a C++ compiler: run `cargo xtask test`"]
    fn a_tools_exception_is_printed_and_its_backtraces_reach_the_program() {
        let program = tool("throwing.cpp").flag("-rdynamic").program();
        for (place, is_within_main) in [
            ("initialize", true),
            ("callback", true),
            ("buffer", false),
            ("finalize", false),
        ] {
            let output = alone(&program).arg(place).output();
            output.assert_stderr_has(&format!("what():  {place}\n"));
            assert_eq!(
                output.stderr.contains("within main"),
                is_within_main,
                "{output}"
            );
        }
    }

    #[test]
    #[ignore = "needs a C++ compiler: run `cargo xtask test`"]
    fn the_cpp_helper_names_everything() {
        let output = alone(
            tool("names.cpp")
                .flag("-DROCPROFILER_NO_RUNTIME_HEADERS")
                .program(),
        )
        .succeed();
        assert_eq!(
            output.stdout,
            "hipLaunchKernel roctxThreadRangeA KERNEL_DISPATCH MEMORY_COPY_HOST_TO_DEVICE 125 33\n4 2\n"
        );
    }
}
