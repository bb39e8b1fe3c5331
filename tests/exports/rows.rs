//! Exact text, for traces whose every number is known.

use serde_json::json;
use wavescope_formats::amd::{self, AgentIndex, Domain, Options, SummaryOptions, Unit};
use wavescope_testkit::temp_dir;
use wavescope_trace::*;

use crate::fixture::*;
use crate::{Export, names_in};

/// In a range "step": an upload, and two counted launches of `saxpy` that run after it has closed.
/// Then `scale`, outside any range.
fn step() -> Fixture {
    let mut fixture = Fixture::new();
    for (id, name) in [(0, "SQ_WAVES"), (1, "L2Hit")] {
        fixture.add(Counter {
            id: CounterId(id),
            name: name.into(),
            unit: "".into(),
        });
    }
    fixture
        .add(range("step", Some(0), 100, 500))
        .add(call(MEMCPY, 1, 110, 190));
    fixture.add(upload(4096, caused(1, 120, 180)));
    for (id, symbol, queued, start, end) in [
        (2, SAXPY, 210, 1000, 2000),
        (3, SAXPY, 310, 2000, 5000),
        (4, SCALE, 610, 5000, 5020),
    ] {
        let work = Work {
            queued: Some(Time(queued)),
            queue: Some(QueueId(9)),
            ..caused(id, start, end)
        };
        fixture.add(call(LAUNCH, id, queued - 10, queued + 10));
        fixture.add(Kernel {
            key: Some(KernelKey(id)),
            ..kernel(symbol, work)
        });
    }
    for (key, counter, value) in [
        (3, 0, Some(96.0)),
        (2, 0, Some(96.0)),
        (2, 1, Some(0.25)),
        (3, 1, None),
    ] {
        fixture.add(Reading {
            counter: CounterId(counter),
            kernel: Some(KernelKey(key)),
            symbol: Some(SAXPY),
            value: Value::new(value),
            ..Reading::default()
        });
    }
    fixture
}

/// The lines of a file. They are written here with `'` for `"`.
#[track_caller]
fn assert_lines(export: &Export, name: &str, expected: &[&str]) {
    let text = export.text(name).replace('"', "'");
    assert_eq!(text.lines().collect::<Vec<_>>(), expected, "{name}");
}

#[test]
fn csv_has_rocprofv3s_headers_and_number_formats() {
    let csv = Export::new(&step().write(), "csv", &["--names=short"]);
    assert_lines(
        &csv,
        "x_kernel_stats.csv",
        &[
            "'Name','Calls','TotalDurationNs','AverageNs','Percentage','MinNs','MaxNs','StdDev'",
            "'saxpy',2,4000,2000.000000,99.50,1000,3000,1414.213562",
            "'scale',1,20,20.000000,0.4975,20,20,0.00000000e+00",
        ],
    );
    assert_lines(
        &csv,
        "x_counter_collection.csv",
        &[
            "'Correlation_Id','Dispatch_Id','Agent_Id','Queue_Id','Process_Id','Thread_Id','Grid_Size','Kernel_Id','Kernel_Name','Workgroup_Size','LDS_Block_Size','Scratch_Size','VGPR_Count','Accum_VGPR_Count','SGPR_Count','Counter_Name','Counter_Value','Start_Timestamp','End_Timestamp'",
            "3,1,'Agent 1',1,100,100,6144,1,'saxpy',128,512,0,24,0,16,'L2Hit',2.50000000e-01,1000,2000",
            "3,1,'Agent 1',1,100,100,6144,1,'saxpy',128,512,0,24,0,16,'SQ_WAVES',96.000000,1000,2000",
            "4,2,'Agent 1',1,100,100,6144,1,'saxpy',128,512,0,24,0,16,'SQ_WAVES',96.000000,2000,5000",
        ],
    );
    assert_lines(
        &csv,
        "x_marker_api_trace.csv",
        &[
            "'Domain','Function','Process_Id','Thread_Id','Correlation_Id','Start_Timestamp','End_Timestamp'",
            "'MARKER_CORE_RANGE_API','step',100,100,1,100,500",
        ],
    );
}

#[test]
fn the_database_has_the_counters_and_the_statistics() {
    let database = Export::new(&step().write(), "rocpd", &["--names=short"]);
    assert_eq!(
        database.query(
            "SELECT dispatch_id, counter_name, value FROM counters_collection ORDER BY 1, 2"
        ),
        json!([
            [1, "L2Hit", 0.25],
            [1, "SQ_WAVES", 96.0],
            [2, "SQ_WAVES", 96.0]
        ])
    );
    assert_eq!(
        database.query("SELECT name, calls, \"AVERAGE (nsec)\", VARIANCE FROM kernel_summary"),
        json!([["saxpy", 2, 2000.0, 2e6], ["scale", 1, 20.0, null]])
    );
    assert_eq!(
        database.query("SELECT type, GpuTime, WallTime FROM busy"),
        json!([["GPU", 4080, 4900]])
    );
}

#[test]
fn the_older_tools_give_a_dispatch_one_row() {
    let trace = step().write();
    let v1 = Export::new(&trace, "rocprof", &["--names=short"]);
    assert_eq!(
        v1.names(),
        [
            "x.copy_stats.csv",
            "x.csv",
            "x.hip_stats.csv",
            "x.json",
            "x.stats.csv"
        ]
    );
    assert_lines(
        &v1,
        "x.csv",
        &[
            "'Index','KernelName','gpu-id','queue-id','queue-index','pid','tid','grd','wgr','lds','scr','arch_vgpr','accum_vgpr','sgpr','wave_size','sig','obj','SQ_WAVES','L2Hit','DispatchNs','BeginNs','EndNs','CompleteNs','DurationNs'",
            "0,'saxpy',1,0,0,100,100,6144,128,512,0,24,0,16,64,0x0,0x0,96,0.2500000000,210,1000,2000,2000,1000",
            "1,'saxpy',1,0,1,100,100,6144,128,512,0,24,0,16,64,0x0,0x0,96,,310,2000,5000,5000,3000",
        ],
    );
    assert_lines(
        &v1,
        "x.copy_stats.csv",
        &[
            "'Name','Calls','TotalDurationNs','AverageNs','Percentage'",
            "'CopyHostToDevice',1,60,60,100.0",
        ],
    );

    let v2 = Export::new(&trace, "rocprofv2", &["--names=short"]);
    assert_lines(
        &v2,
        "results_x.csv",
        &[
            "Dispatch_ID,GPU_ID,Queue_ID,PID,TID,Grid_Size,Workgroup_Size,LDS_Per_Workgroup,Scratch_Per_Workitem,Arch_VGPR,Accum_VGPR,SGPR,Wave_Size,Kernel_Name,Start_Timestamp,End_Timestamp,Correlation_ID,SQ_WAVES,L2Hit",
            "",
            "0,1,1,100,100,6144,128,512,0,24,0,16,64,'saxpy',1000,2000,3,96.000000,0.250000",
            "1,1,1,100,100,6144,128,512,0,24,0,16,64,'saxpy',2000,5000,4,96.000000,",
        ],
    );
    assert_eq!(
        v2.columns("hcc_ops_trace_x.csv", "Operation,Kernel_Name"),
        json!([
            ["CopyHostToDevice", ""],
            ["KernelExecution", "saxpy"],
            ["KernelExecution", "saxpy"],
            ["KernelExecution", "scale"]
        ])
    );
}

#[test]
fn kernels_are_renamed_by_where_they_were_launched() {
    let (trace, folder) = (step().write(), temp_dir());
    let options = Options {
        domains: Some(vec![Domain::Kernel]),
        kernel_rename: true,
        agent_index: AgentIndex::TypeRelative,
        ..Options::default()
    };
    let sources = || wavescope_formats::open(&[trace.path()]).unwrap();
    let written = amd::write(
        &mut sources(),
        amd::Format::Csv,
        &folder.path().join("x"),
        &options,
    )
    .unwrap();
    assert_eq!(
        names_in(&folder),
        ["x_agent_info.csv", "x_kernel_trace.csv"]
    );
    let kernels = std::fs::read_to_string(&written.files[0]).unwrap();
    assert_eq!(
        kernels.lines().nth(1).unwrap().replace('"', "'"),
        "'KERNEL_DISPATCH','GPU 0',1,1,100,1,1,'step',1,1000,2000,512,0,24,0,16,64,2,1,512,6,2"
    );

    let tables = SummaryOptions {
        groups: vec!["KERNEL.*".into()],
        unit: Unit::Usec,
        ..SummaryOptions::default()
    };
    let text = "
ROCPROFV3 KERNEL_DISPATCH SUMMARY:

|                   NAME                   |     DOMAIN      |      CALLS      | DURATION (usec) | AVERAGE (usec)  | PERCENT (INC) |   MIN (usec)    |   MAX (usec)    |     STDDEV      |
|------------------------------------------|-----------------|-----------------|-----------------|-----------------|---------------|-----------------|-----------------|-----------------|
| step                                     | KERNEL_DISPATCH |               2 |               4 |       2.000e+00 |     99.502488 |               1 |               3 |       1.414e+00 |
| void blas::scale<float>(float*)          | KERNEL_DISPATCH |               1 |            0.02 |       2.000e-02 |      0.497512 |            0.02 |            0.02 |       0.000e+00 |

";
    assert_eq!(
        amd::summary(&mut sources(), &options, &tables).unwrap(),
        [(PID, text.into())]
    );
}

#[test]
fn a_mark_renames_only_outside_ranges() {
    let mut fixture = step();
    for (name, time) in [("before", 50), ("within", 150)] {
        fixture.add(Mark {
            thread: MAIN_THREAD,
            name: name.into(),
            time: Time(time),
            ..Mark::default()
        });
    }
    let csv = Export::new(&fixture.write(), "csv", &["--kernel-rename"]);
    assert_eq!(
        csv.columns("x_kernel_trace.csv", "Kernel_Name"),
        json!([["step"], ["step"], ["before"]])
    );
}

#[test]
fn names_are_spelled_as_libstdcxx_spells_them() {
    let names = amd::demangle([&Text::from("_ZN4blas5scaleIfLj4EEEvPT_i")]);
    assert_eq!(names[0].full, "void blas::scale<float, 4u>(float*, int)");
}

#[test]
fn each_sampled_wave_is_a_row() {
    let mut fixture = Fixture::new();
    fixture.add(Site {
        id: SiteId(4),
        function: "k".into(),
        offset: 0x10,
        file: "k.hip".into(),
        line: Some(7),
        ..Site::default()
    });
    for (stall, count) in [("", 2), ("barrier", 1)] {
        fixture.add(Samples {
            site: SiteId(4),
            time: Some(Time(50)),
            stall: stall.into(),
            count,
            ..Samples::default()
        });
    }
    let trace = fixture.write();
    let csv = Export::new(&trace, "csv", &[]);
    let row = ["50", "k+0x10", "k.hip:7"];
    assert_eq!(
        csv.columns(
            "x_pc_sampling_host_trap.csv",
            "Sample_Timestamp,Instruction,Instruction_Comment"
        ),
        json!([row, row])
    );
    assert_eq!(
        csv.columns("x_pc_sampling_stochastic.csv", "Stall_Reason"),
        json!([["barrier"]])
    );
    let file: serde_json::Value =
        serde_json::from_str(&Export::new(&trace, "json", &[]).text("x")).unwrap();
    let tool = &file["rocprofiler-sdk-tool"][0];
    assert_eq!(
        tool["buffer_records"]["pc_sample_host_trap"][1]["inst_index"],
        0
    );
    assert_eq!(tool["strings"]["pc_sample_comments"], json!(["k.hip:7"]));
}

#[test]
fn what_never_finished_is_declared_and_not_invented() {
    let trace = Fixture::new()
        .add(kernel(SAXPY, unfinished(5)))
        .add(kernel(BLIT, work(7, 9)))
        .write();
    let export = Export::new(&trace, "json", &[]);
    let warning = "no place for records that never finished (1)";
    export.output.assert_stderr_has(warning);
    assert!(export.text("x").contains(warning));
    assert_eq!(
        export.slices("kernels"),
        [("__amd_rocclr_copyBuffer".into(), 7, 9)]
    );
}

#[test]
fn a_fill_counts_once() {
    let mut amd = Fixture::new();
    amd.add(fill(64, work(7, 9))).add(kernel(BLIT, work(7, 9)));
    let mut nvidia = Fixture::new();
    nvidia.add(Device {
        vendor: "NVIDIA".into(),
        ..device(GPU, 0, "")
    });
    nvidia.add(fill(64, work(7, 9)));
    for (fixture, name) in [(amd, "__amd_rocclr_copyBuffer"), (nvidia, "fill")] {
        let trace = fixture.write();
        assert_eq!(
            Export::new(&trace, "csv", &[]).slices("kernels"),
            [(name.into(), 7, 9)]
        );
        let chrome = Export::new(&trace, "chrome", &[]);
        assert_eq!(chrome.slices("kernels"), []);
        assert_eq!(chrome.text("x").matches("Memset (Device)").count(), 1);
    }
}

#[test]
fn a_formula_is_text_unless_asked_otherwise() {
    for formula in ["=1+1", " +A1", "\t@SUM(A1)"] {
        let trace = Fixture::new().add(range(formula, Some(0), 1, 2)).write();
        let guarded = Export::new(&trace, "csv", &[]);
        guarded.output.assert_stderr_has("--verbatim");
        assert_eq!(guarded.slices("ranges")[0].0, format!("'{formula}"));
        let verbatim = Export::new(&trace, "csv", &["--verbatim"]);
        assert_eq!(verbatim.slices("ranges")[0].0, formula);
    }
}
