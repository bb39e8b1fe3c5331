//! What people type: the input files and flags of AMD's commands, quantities, settings, names and
//! patterns. And what their browsers send.

use std::ffi::OsString;

use wavescope_analysis::names::Name;
use wavescope_counters::{Hardware, Launches, Selector};
use wavescope_probe::{Topics, windows::Windows};
use wavescope_vgpu::Config;

use crate::flags::Settings;
use crate::request::Request;
use crate::v3_flags::FLAGS;
use crate::{choosing, input, placeholders, quantity, with_file};

/// What the server of `view` keeps its pages behind.
const SECRET: &str = "/c0ffee/";

pub fn run(bytes: &[u8]) {
    let [choice, bytes @ ..] = bytes else { return };
    let text = &*String::from_utf8_lossy(bytes);
    match choice % 9 {
        0 => drop(with_file(bytes, |path| input::read(path, FLAGS))),
        1 => {
            let words: Vec<_> = text.split(' ').map(OsString::from).collect();
            let _ = Settings::parse(FLAGS, &words);
        }
        2 => {
            let _ = (quantity::duration(text), quantity::size(text));
            let _ = (quantity::numbers(text), quantity::percentage(text));
            let _ = text.parse().map(|launches: Launches| launches.contains(7));
            let _ = text.parse().map(|windows: Windows| windows.at(1 << 40));
            let _ = text.parse::<Topics>();
        }
        3 => drop(text.parse::<Config>()),
        4 => {
            let hardware = Hardware::parse(text);
            let _ = (hardware.architecture(), hardware.constant("CU_NUM"));
        }
        5 => {
            let names: Vec<_> = text.lines().map(Into::into).collect();
            Name::of_kernels(&names);
        }
        6 => drop(placeholders::expand(text, &["./app".into(), "é".into()], 0)),
        7 => select(text),
        _ => request(bytes),
    }
}

/// The first line chooses kernels, and each of the others names one.
fn select(text: &str) {
    let mut lines = text.lines();
    let request = wavescope_counters::Request {
        kernels: lines.next().map(Into::into),
        ..Default::default()
    };
    if let Ok(mut selector) = Selector::new(&request) {
        lines.for_each(|name| _ = selector.admit(name.as_bytes()));
    }
}

/// Nothing is served without the secret and a loopback host.
fn request(bytes: &[u8]) {
    if let Ok(Request::Page | Request::Trace) = Request::read(bytes, SECRET) {
        assert!(bytes.starts_with(format!("GET {SECRET}").as_bytes()));
        let text = String::from_utf8_lossy(bytes).to_lowercase();
        let mut hosts = text.lines().filter_map(|line| line.strip_prefix("host:"));
        let host = hosts.next().unwrap().trim();
        let name = host.trim_end_matches(|c: char| c.is_ascii_digit() || c == '+');
        let name = name.strip_suffix(':').unwrap_or(host);
        assert!(["127.0.0.1", "localhost", "[::1]"].contains(&name));
    }
}

pub fn seeds() -> Vec<Vec<u8>> {
    let config = Config::default().to_string();
    let seeds = [
        (
            0,
            "# Mine\npmc: SQ_WAVES GRBM_COUNT\nrange: 1 : 4\ngpu: 0,1\nkernel: saxpy\n",
        ),
        (
            0,
            "<metric name=SQ_WAVES,TCC_HIT[0]></metric>\n<metric range=\"1:4\" gpu_index='0'/>",
        ),
        (
            0,
            r#"{"jobs": [{"pmc": ["SQ_WAVES"], "kernel_trace": true, "output_file": "é"}]}"#,
        ),
        (
            0,
            "jobs:\n  - pmc: [SQ_WAVES]\n    output_format: [csv, json]\n  - sys_trace: true\n",
        ),
        (
            1,
            "--kernel-trace true -o=out --output-format csv json --pmc A B -- ./app",
        ),
        (2, "1.5 ms"),
        (2, "100MiB"),
        (2, "[1,4-7]"),
        (2, "2.5%"),
        (2, "5 10 20 3"),
        (2, "kernels,hip"),
        (3, &config),
        (
            4,
            "simd_count 416\nsimd_per_cu 4\ngfx_target_version 90010\n",
        ),
        (
            5,
            "_ZN4blas5scaleIfEEvPT_.kd\n_ZN4blas5scaleIdEEvPT_\nvoid a::b<c<1>, (d)2>(e*)",
        ),
        (
            6,
            "%tag%-{arg1}-%args%/%p.%q{NONE}.$env{NONE}.%launch_date%",
        ),
        (7, "sc.le<(float|double)>\n_ZN4blas5scaleIfEEvPT_.kd\nsaxpy"),
        (
            8,
            "GET /c0ffee/ HTTP/1.1\r\nHost: [::1]:9001\r\nAccept: */*\r\n\r\n",
        ),
        (8, "GET /c0ffee/trace HTTP/1.1\r\nhost: LocalHost\r\n\r\n"),
    ];
    seeds.map(|(choice, text)| choosing(choice, text)).into()
}
