//! Counters, samples and verdicts.

use serde_json::json;
use wavescope_trace::*;

use crate::fixture::*;

const NAMES: [(&str, &str); 4] = [
    ("fp64_ops", "operations"),
    ("dram_read_bytes", "bytes"),
    ("dram_write_bytes", "bytes"),
    ("l2_hit_percent", "%"),
];

fn reading(counter: u32, value: Option<f64>) -> Reading {
    Reading {
        counter: CounterId(counter),
        device: Some(GPU),
        value: Value::new(value),
        ..Reading::default()
    }
}

/// A GPU of 12.8 Top/s in double precision and 1 TB/s. In 100 µs, `saxpy` moves 90 MB and `scale`
/// does a billion operations. A second launch of `saxpy` is not counted.
fn counted(is_virtual: bool) -> Fixture {
    let mut fixture = Fixture::new();
    fixture.add(Device {
        is_virtual,
        compute_units: 100,
        wave_size: 64,
        waves_per_unit: 32,
        clock_mhz: 1000,
        memory_bytes_per_second: 1_000_000_000_000,
        ..device(GPU, 0, "0000:c1:00.0")
    });
    for (id, (name, unit)) in (0..).zip(NAMES) {
        fixture.add(Counter {
            id: CounterId(id),
            name: name.into(),
            unit: unit.into(),
        });
    }
    for (key, symbol, values) in [
        (1, SAXPY, [Some(9e6), Some(60e6), Some(30e6), Some(12.5)]),
        (2, SCALE, [Some(1e9), Some(1e6), Some(0.0), None]),
    ] {
        for (counter, value) in (0..).zip(values) {
            fixture.add(Reading {
                kernel: Some(KernelKey(key)),
                symbol: Some(symbol),
                ..reading(counter, value)
            });
        }
        fixture.add(Kernel {
            key: Some(KernelKey(key)),
            shared_bytes: 16384 * (key as u32 - 1),
            ..kernel(symbol, work(key * 100_000, (key + 1) * 100_000))
        });
    }
    for (id, name) in [(4, "fp16_ops"), (5, "fp32_ops")] {
        fixture.add(Counter {
            id: CounterId(id),
            name: name.into(),
            unit: "operations".into(),
        });
        for (key, symbol) in [(1, SAXPY), (2, SCALE)] {
            fixture.add(Reading {
                kernel: Some(KernelKey(key)),
                symbol: Some(symbol),
                ..reading(id, Some(0.0))
            });
        }
    }
    fixture.add(kernel(SAXPY, work(400_000, 401_000)));
    for (start, value) in [(0, 100.0), (500_000, 50.0)] {
        fixture.add(Reading {
            span: span(start, start + 500_000),
            ..reading(1, Some(value))
        });
    }
    for (id, offset, line, stall, count) in [
        (1, 0x10, Some(7), "math", 10),
        (2, 0x18, Some(7), "memory", 80),
        (3, 0x40, None, "", 10),
    ] {
        fixture.add(Site {
            id: SiteId(id),
            function: "_Z5saxpyifPfS_".into(),
            offset,
            file: line.map_or("", |_| "/src/app.hip").into(),
            line,
            ..Site::default()
        });
        fixture.add(Samples {
            site: SiteId(id),
            device: Some(GPU),
            stall: stall.into(),
            count,
            time: None,
        });
    }
    fixture
}

#[test]
fn the_summary_gives_each_kernel_a_verdict() {
    let text = command("summary", &counted(false).write()).succeed().stdout;
    let expected = "\
Occupancy       possible     limited by  grid fills
  saxpy           100.0%              -        3.0%
  scale<float>     25.0%  shared memory       12.0%

Roofline         op/B  bandwidth   peak  arithmetic   peak  bound by
  saxpy         0.100   900 GB/s  90.0%  90.0 Gop/s   0.7%    memory
  scale<float>  1,000  10.0 GB/s   1.0%  10.0 Top/s  78.1%   compute

Counters              mean a launch        unit  launches
  saxpy
    dram_read_bytes      60,000,000       bytes         1
    dram_write_bytes     30,000,000       bytes         1
    fp16_ops                      0  operations         1
    fp32_ops                      0  operations         1
    fp64_ops              9,000,000  operations         1
    l2_hit_percent             12.5           %         1
  scale<float>
    dram_read_bytes       1,000,000       bytes         1
    dram_write_bytes              0       bytes         1
    fp16_ops                      0  operations         1
    fp32_ops                      0  operations         1
    fp64_ops          1,000,000,000  operations         1
    l2_hit_percent    not available           %    0 of 1

Device counters                      total   unit  samples
  0 at 0000:c1:00.0, Instinct MI210
    dram_read_bytes                    150  bytes        2

Hot spots           samples  share  hottest at  mostly
  saxpy, app.hip:7       90  90.0%       +0x18  memory
  saxpy                  10  10.0%       +0x40       -
";
    assert_eq!(&text[text.find("Occupancy").unwrap()..], expected);
}

#[test]
fn no_rate_comes_from_a_virtual_gpus_times() {
    let expected = json!({
        "operations": 9e6, "bytes": 90e6, "intensity": 0.1, "ridge": 12.8,
        "operations_per_second": null, "compute_share": null,
        "bytes_per_second": null, "memory_share": null, "bound": null,
    });
    let summary = counted(true).write().summary();
    assert_eq!(summary["kernels"][0]["roofline"], expected);
}

#[test]
fn readings_join_their_kernels_and_samples_their_lines() {
    let trace = counted(false).write();
    assert_eq!(
        trace.table(
            "SELECT short_name, c.name, value, unit, c.device, time_ns
             FROM counters c LEFT JOIN kernels k ON k.id = kernel
             WHERE unit = '%' OR kernel IS NULL ORDER BY time_ns"
        ),
        json!([
            ["saxpy", "l2_hit_percent", 12.5, "%", 0, 200_000],
            ["scale", "l2_hit_percent", null, "%", 0, 300_000],
            [null, "dram_read_bytes", 100.0, "bytes", 0, 500_000],
            [null, "dram_read_bytes", 50.0, "bytes", 0, 1_000_000],
        ])
    );
    assert_eq!(
        trace.table("SELECT short_name, file, line, sum(count) FROM samples GROUP BY 1, 2, 3"),
        json!([["saxpy", null, null, 10], ["saxpy", "/src/app.hip", 7, 90]])
    );
}

#[test]
fn processes_that_read_one_gpu_at_once_are_not_added() {
    let mut fixture = counted(false);
    for (pid, start) in [(200, 900_000), (300, 1_000_000)] {
        fixture.process(pid).add(Counter {
            id: CounterId(1),
            name: NAMES[1].0.into(),
            unit: NAMES[1].1.into(),
        });
        fixture.add(Reading {
            span: span(start, start + 10),
            ..reading(1, Some(f64::from(pid)))
        });
    }
    let summary = fixture.write().summary();
    assert_eq!(summary["devices"][0]["counters"][0]["total"], 450.0);
    assert_eq!(summary["caveats"][0]["topic"], "shared-counters");
}

mod once {
    use super::*;

    #[test]
    #[ignore = "needs Perfetto's trace processor: run `cargo xtask test`"]
    fn device_counters_are_tracks() {
        let query = "SELECT name, ts, value FROM counter JOIN track ON track.id = track_id";
        let name = "GPU 0 dram_read_bytes (bytes)";
        assert_eq!(
            counted(false).write().perfetto().queries([query])[0],
            json!([[name, 0, 100], [name, 500_000, 50]])
        );
    }
}
