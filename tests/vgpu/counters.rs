//! Every counter event that is modelled, by the name that AMD gives it.

use std::collections::BTreeMap;

use wavescope_testkit::{Build, Run, record, stack, temp_dir};

use crate::hsa::hsa;
use crate::pass;

/// What `mixture.s` comes to in three waves, of 64, 64 and 20 work-items.
const SQ: &str = "WAVES 3 WAVES_EQ_64 2 WAVES_LT_64 1 WAVES_LT_48 1 WAVES_LT_32 1 WAVES_LT_16 0
    ITEMS 148 INSTS 96 INSTS_SMEM 3 INSTS_SALU 3 INSTS_BRANCH 6 INSTS_SENDMSG 0 INSTS_GDS 0
    INSTS_VALU 57 INSTS_VALU_CVT 3 INSTS_MFMA 0 INSTS_VALU_MFMA_MOPS_F32 0
    INSTS_VALU_ADD_F16 3 INSTS_VALU_MUL_F16 3 INSTS_VALU_FMA_F16 3 INSTS_VALU_TRANS_F16 3
    INSTS_VALU_ADD_F32 6 INSTS_VALU_MUL_F32 0 INSTS_VALU_FMA_F32 3 INSTS_VALU_TRANS_F32 3
    INSTS_VALU_ADD_F64 0 INSTS_VALU_MUL_F64 6 INSTS_VALU_FMA_F64 3 INSTS_VALU_TRANS_F64 3
    INSTS_VMEM 15 INSTS_VMEM_RD 9 INSTS_VMEM_WR 6 INSTS_FLAT 15 INSTS_LDS 6";

/// The first load makes 4, 4 and 1 whole requests and 1 half one, and the second 148 half ones. The
/// store makes 3, 3 and 1 whole ones, and 2, 2 and 1 half ones.
const TCC: &str = "REQ 173 READ 158 WRITE 12 ATOMIC 3
    EA_RDREQ 158 EA_RDREQ_32B 149 EA_WRREQ 15 EA_WRREQ_64B 7 EA_ATOMIC 3";

type Values = BTreeMap<String, f64>;

fn values(prefix: &str, table: &str) -> Values {
    let words: Vec<_> = table.split_whitespace().collect();
    let entry = |pair: &[&str]| (format!("{prefix}{}", pair[0]), pair[1].parse().unwrap());
    words.chunks(2).map(entry).collect()
}

fn mixture(architecture: &str) -> Run {
    let code = Build::unlinked("tests/vgpu/programs/mixture.s").arch(architecture);
    let program = Build::hsa("tests/vgpu/programs/hsa.cpp").program();
    let code = code.flag("-mcode-object-version=4").code_object();
    record(program).arg("three_waves").env("CODE_OBJECT", code)
}

fn count(command: Run, names: &[&str]) -> Values {
    let recording = command.options(["--counters", &names.join(",")]).trace();
    Values::from_iter(recording.rows("SELECT name, value FROM counters"))
}

fn assert_counts(command: Run, expected: Values) {
    let names: Vec<_> = expected.keys().map(String::as_str).collect();
    assert_eq!(count(command, &names), expected);
}

#[test]
#[ignore = "needs ROCm: run `cargo xtask test`"]
fn each_event_has_the_count_that_the_listing_gives() {
    let mut mi210 = values("SQ_", SQ);
    mi210.extend(values("TCC_", TCC));
    mi210.extend(values("SQ_", "INSTS_FLAT_LDS_ONLY 3"));
    assert_counts(mixture("gfx90a"), mi210);
    if stack().at_least(6, 3) {
        let mut mi300x = values("SQ_", SQ);
        mi300x.extend(values("TCC_", &TCC.replace("EA_", "EA0_")));
        assert_counts(mixture("gfx942").vgpu_set("model=mi300x"), mi300x);
    }
}

#[test]
#[ignore = "needs ROCm: run `cargo xtask test`"]
fn each_engine_counts_its_own_workgroups() {
    let dir = temp_dir();
    let file = dir.path().join("engines.yaml");
    let mut text = String::from("rocprofiler-sdk:\n  counters:\n");
    for engine in 0..3 {
        let formula = format!("select(SQ_ITEMS, [DIMENSION_SHADER_ENGINE=[{engine}]])");
        text += &format!("  - name: E{engine}\n    definitions:\n    - expression: {formula}\n");
    }
    std::fs::write(&file, text).unwrap();
    let command = mixture("gfx90a").option("--counter-file").option(file);
    assert_counts(command, values("E", "0 128 1 20 2 0"));
}

#[test]
#[ignore = "needs ROCm: run `cargo xtask test`"]
fn the_device_is_busy_for_only_some_of_its_cycles() {
    let cycles = count(mixture("gfx90a"), &["GRBM_COUNT", "GRBM_GUI_ACTIVE"]);
    let busy = cycles["GRBM_GUI_ACTIVE"];
    assert!(0.0 < busy && busy < cycles["GRBM_COUNT"], "{cycles:?}");
}

#[test]
#[ignore = "needs ROCm: run `cargo xtask test`"]
fn an_event_that_is_not_modelled_stops_the_queue() {
    pass(hsa(), &["unmodelled_counter"]).assert_stderr_has("event 3 of block SQ is not modelled");
}
