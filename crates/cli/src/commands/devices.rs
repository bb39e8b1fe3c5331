//! `wavescope devices`

use std::io::{self, Write};
use std::path::Path;

use anyhow::Result;
use serde_json::{Value, json};
use wavescope_analysis::terminal::{self, Align};
use wavescope_trace::{Device, Text};

use crate::virtual_gpu::VirtualGpuArgs;
use crate::{error, gpus, kfd};

/// List this machine's GPUs
///
/// AMD's are numbered as a program would number them if no variable such as HIP_VISIBLE_DEVICES
/// were set, and one that you may not use has no number. NVIDIA's are those that CUDA offers.
#[derive(clap::Args)]
pub struct Args {
    /// Print a JSON array, with an object for each GPU
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    virtual_gpu: VirtualGpuArgs,
}

pub fn run(args: Args) -> Result<()> {
    let root = Path::new("/");
    let machine = args.virtual_gpu.machine()?;
    let mut indices = 0..;
    let number = |node: kfd::Node| {
        let files = [root.join("dev/kfd"), node.render_file(root)];
        let is_usable = machine.is_some() || files.iter().all(|f| kfd::check_access(f).is_ok());
        let index = is_usable.then(|| indices.next()).flatten();
        Device {
            index,
            ..node.device
        }
    };
    let amd = gpus::amd(machine.as_ref()).into_iter().map(number);
    let devices: Vec<_> = amd.chain(gpus::nvidia(machine.as_ref())).collect();

    let mut out = io::stdout().lock();
    if args.json {
        let list = Value::from_iter(devices.iter().map(to_json));
        writeln!(out, "{list:#}")?;
    } else if !devices.is_empty() {
        write_table(&mut out, &devices)?;
    }
    if devices.is_empty() {
        error::warn("no GPU was found; `wavescope doctor` says why, and --virtual-gpu needs none");
    } else if devices.iter().any(|device| device.index.is_none()) {
        error::warn("you may not use the GPUs without a number; `wavescope doctor` says why");
    }
    Ok(())
}

fn to_json(device: &Device) -> Value {
    let text = |text: &Text| json!((!text.is_empty()).then(|| text.to_string_lossy()));
    json!({
        "index": device.index,
        "vendor": text(&device.vendor),
        "name": text(&device.name),
        "architecture": text(&device.architecture),
        "pci_address": text(&device.pci_address),
        "uuid": text(&device.uuid),
        "virtual": device.is_virtual,
        "compute_units": device.compute_units,
        "wave_size": device.wave_size,
        "clock_mhz": device.clock_mhz,
        "memory_bytes": device.memory_bytes,
    })
}

fn write_table(out: &mut impl Write, devices: &[Device]) -> io::Result<()> {
    let text = |text: &Text| terminal::escape_bytes(text.as_bytes());
    let headings = [
        "GPU",
        "name",
        "arch",
        "units",
        "memory",
        "PCI address",
        "UUID",
    ];
    let mut rows = vec![headings.map(String::from)];
    rows.extend(devices.iter().map(|device| {
        [
            device.index.map_or("-".into(), |index| index.to_string()),
            text(&device.name) + if device.is_virtual { " (virtual)" } else { "" },
            text(&device.architecture),
            device.compute_units.to_string(),
            terminal::size(device.memory_bytes),
            text(&device.pci_address),
            text(&device.uuid),
        ]
    }));
    let columns: [_; 7] = std::array::from_fn(|column| {
        let widths = rows.iter().map(|row| terminal::width(&row[column]));
        let align = match headings[column] {
            "GPU" | "units" | "memory" => Align::Right,
            _ => Align::Left,
        };
        (widths.max().unwrap_or(0), align)
    });
    (rows.iter()).try_for_each(|row| writeln!(out, "{}", terminal::table_line(row, &columns)))
}
