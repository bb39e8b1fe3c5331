//! A real program's files. The expected rows are those that rocprofv3 1.0.0 gave for the same work.

use serde_json::{Value, json};
use wavescope_testkit::{Build, Perfetto, record};

use crate::Export;

const ADD: &str = "vector_add(float const*, float const*, float*, int)";
const SUM: &str = "void demo::block_sum<float, 128>(float const*, float*)";
const MARK: &str = "mark with \"quotes\", and a comma";
const UPLOAD: &str = "MEMORY_COPY_HOST_TO_DEVICE";
const DOWNLOAD: &str = "MEMORY_COPY_DEVICE_TO_HOST";

#[test]
#[ignore = "needs ROCm: run `cargo xtask test`"]
fn the_files_have_the_rows_that_rocprofv3_gives() {
    let program = Build::hip("tests/exports/demo.hip")
        .link_installed("rocprofiler-sdk-roctx")
        .program();
    let recording = record(program).option("--trace=all").trace();
    check_csv(&Export::new(&recording, "csv", &[]));
    check_json(&Export::new(&recording, "json", &[]));
    check_rocpd(&Export::new(&recording, "rocpd", &["--kernel-rename"]));

    let timeline = Export::new(&recording, "pftrace", &[]);
    let launches: Vec<(String, i64, i64)> = Perfetto::at(timeline.path("x")).rows(
        "SELECT call.name, extract_arg(work.arg_set_id, 'debug.grid_size'), count(*) FROM flow
         JOIN slice call ON call.id = slice_out JOIN slice work ON work.id = slice_in
         WHERE work.category = 'kernel_dispatch' GROUP BY 1, 2",
    );
    assert_eq!(launches, [("hipLaunchKernel".into(), 262_144, 7)]);
}

fn check_csv(csv: &Export) {
    let mut names = vec!["x_agent_info.csv".to_owned(), "x_domain_stats.csv".into()];
    for domain in [
        "hip_api",
        "hsa_api",
        "kernel",
        "marker_api",
        "memory_allocation",
        "memory_copy",
    ] {
        names.extend(["stats", "trace"].map(|sort| format!("x_{domain}_{sort}.csv")));
    }
    assert_eq!(csv.names(), names);

    let columns = "Agent_Id,Stream_Id,Dispatch_Id,Kernel_Name,LDS_Block_Size,Workgroup_Size_X,\
                   Workgroup_Size_Y,Grid_Size_X,Grid_Size_Y";
    let add = |id: &str| json!(["Agent 1", "1", id, ADD, "0", "256", "1", "262144", "1"]);
    let sum = |id: &str| json!(["Agent 1", "1", id, SUM, "512", "128", "1", "262144", "1"]);
    let scale = json!([
        "Agent 1", "2", "7", "scale_2d", "0", "16", "16", "512", "512"
    ]);
    assert_eq!(
        csv.columns("x_kernel_trace.csv", columns),
        json!([
            add("1"),
            sum("2"),
            add("3"),
            sum("4"),
            add("5"),
            sum("6"),
            scale
        ])
    );
    assert_eq!(
        csv.columns(
            "x_memory_copy_trace.csv",
            "Direction,Stream_Id,Source_Agent_Id,Destination_Agent_Id"
        ),
        json!([
            [UPLOAD, "0", "Agent 0", "Agent 1"],
            [UPLOAD, "1", "Agent 0", "Agent 1"],
            [DOWNLOAD, "0", "Agent 1", "Agent 0"]
        ])
    );
    let markers = [
        "upload",
        "setup",
        MARK,
        "step",
        "step",
        "step",
        "worker",
        "download",
        "whole run",
    ];
    assert_eq!(
        csv.columns("x_marker_api_trace.csv", "Domain,Function"),
        json!(markers.map(|name| ["MARKER_CORE_RANGE_API", name]))
    );
    let agents = csv.columns(
        "x_agent_info.csv",
        "Node_Id,Agent_Type,Name,Simd_Count,Cu_Count,Gfx_Target_Version,Family_Id",
    );
    assert_eq!(agents[0][1], "CPU");
    assert_eq!(
        agents[1],
        json!(["1", "GPU", "gfx90a", "416", "104", "90010", "141",])
    );
}

fn check_json(export: &Export) {
    let file: Value = serde_json::from_str(&export.text("x")).unwrap();
    let tool = &file["rocprofiler-sdk-tool"][0];
    let at = |list: &Value, index: &Value| list[index.as_u64().unwrap() as usize].clone();
    let records = |list: &str| tool["buffer_records"][list].as_array().unwrap();
    let operation = |record: &Value| {
        let kind = at(&tool["strings"]["buffer_records"], &record["kind"]);
        json!([kind["kind"], at(&kind["operations"], &record["operation"])])
    };
    let id = |record: &Value| record["correlation_id"]["internal"].clone();
    assert_eq!(records("kernel_dispatch").len(), 7);
    for kernel in records("kernel_dispatch") {
        assert_eq!(
            operation(kernel),
            json!(["KERNEL_DISPATCH", "KERNEL_DISPATCH_COMPLETE"])
        );
        assert_eq!(kernel["dispatch_info"]["agent_id"], tool["agents"][1]["id"]);
        let call = records("hip_api")
            .iter()
            .find(|call| id(call) == id(kernel))
            .unwrap();
        assert_eq!(
            operation(call),
            json!(["HIP_RUNTIME_API_EXT", "hipLaunchKernel"])
        );
        let is_around = |range: &&Value| id(range) == call["correlation_id"]["ancestor"];
        let range = records("marker_api").iter().find(is_around).unwrap();
        assert_eq!(
            operation(range),
            json!(["MARKER_CORE_RANGE_API", "roctxThreadRangeA"])
        );
    }
    let first = &records("kernel_dispatch")[0]["dispatch_info"];
    let symbol = at(&tool["kernel_symbols"], &first["kernel_id"]);
    assert_eq!(symbol["kernel_name"], "_Z10vector_addPKfS0_Pfi.kd");
    assert_eq!(
        symbol["demangled_kernel_name"],
        format!("{ADD} [clone .kd]")
    );
    assert_eq!(symbol["truncated_kernel_name"], "vector_add");
    assert_eq!(
        operation(&records("memory_copy")[2]),
        json!(["MEMORY_COPY", DOWNLOAD])
    );
}

fn check_rocpd(database: &Export) {
    assert_eq!(
        database.query(
            "SELECT count(*) FROM memory_allocations m JOIN regions r USING (stack_id)
             WHERE r.name = 'hipMalloc' AND m.agent_type = 'GPU' AND m.size = 1 << 20
                 AND r.start <= m.start AND m.start < m.end AND m.end <= r.end"
        ),
        json!([[3]])
    );
    assert_eq!(
        database.query(
            "SELECT name, region, stream, agent_type, grid_x, count(*) FROM kernels GROUP BY name"
        ),
        json!([
            ["scale_2d", "worker", "Stream 1", "GPU", 512, 1],
            [ADD, "step", "Stream 0", "GPU", 262_144, 3],
            [SUM, "step", "Stream 0", "GPU", 262_144, 3],
        ])
    );
    assert_eq!(
        database.query("SELECT name, stream_name, size, dst_agent_type FROM memory_copies"),
        json!([
            [UPLOAD, "Default Stream", 1 << 20, "GPU"],
            [UPLOAD, "Stream 0", 1 << 20, "GPU"],
            [DOWNLOAD, "Default Stream", 1 << 20, "CPU"]
        ])
    );
    assert_eq!(
        database.query("SELECT json_extract(extdata, '$.message') FROM samples"),
        json!([[MARK]])
    );
    assert_eq!(
        database
            .query("SELECT type, count(*) FROM sqlite_master WHERE type != 'index' GROUP BY type"),
        json!([["table", 21], ["view", 45]])
    );
}
