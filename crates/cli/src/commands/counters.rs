//! `wavescope counters`

use std::io::{self, BufWriter, Write};

use anyhow::{Result, anyhow};
use serde_json::{Value, json};
use wavescope_analysis::terminal::{escape, wrap};
use wavescope_counters::{Catalogue, Definition, Error, Hardware, SETS, Source};
use wavescope_cuda::{Chip, Scope};

use crate::counting::{self, CounterFileArgs, Model};
use crate::error::{self, Remedy};
use crate::virtual_gpu::VirtualGpuArgs;

/// List the counters that this machine's GPUs offer, with units and formulas
///
/// `wavescope record --counters` reads them for each kernel, and --device-counters over time.
#[derive(clap::Args)]
pub struct Args {
    /// List only those whose name or description has this in it, in any letter case; * is any
    /// text. The name of a set, such as roofline, also finds its members
    pattern: Option<String>,

    /// List those of an architecture, such as gfx942, in place of this machine's
    #[arg(long, value_name = "NAME", conflicts_with = "virtual_gpu")]
    arch: Option<String>,

    #[command(flatten)]
    files: CounterFileArgs,

    /// Print a JSON array, with an object for each counter
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    virtual_gpu: VirtualGpuArgs,
}

pub fn run(args: Args) -> Result<()> {
    let models = match &args.arch {
        Some(name) => {
            // A target may name features too, as gfx90a:xnack- does.
            let name = name.split(':').next().unwrap_or_default().to_lowercase();
            let catalogue = Catalogue::with_files(&name, &args.files.files)?;
            vec![Model::new(
                catalogue,
                Hardware::default(),
                None,
                Scope::Kernel,
            )]
        }
        None => counting::models(
            args.virtual_gpu.machine()?.as_ref(),
            &args.files.files,
            Scope::Kernel,
        )?,
    };
    let pattern = args.pattern.as_deref().unwrap_or_default().to_lowercase();
    let mut out = BufWriter::new(io::stdout().lock());
    let mut rows = Vec::new();
    for model in &models {
        let architecture = model.catalogue.architecture();
        let native = native(model);
        let found = offered(model, &native, &pattern);
        if !args.json && !found.is_empty() {
            write_list(&mut out, model, &found, pattern.is_empty())?;
        }
        rows.extend(found.iter().map(|found| to_json(architecture, found)));
    }
    if rows.is_empty() {
        let is_known = |model: &Model| !model.catalogue.definitions().is_empty();
        return Err(anyhow!("no counter was found")).remedy(match models.iter().any(is_known) {
            true => "try a shorter pattern, or none",
            false => "give --arch a name such as gfx942, or define counters in a --counter-file",
        });
    }
    if args.json {
        writeln!(out, "{:#}", Value::from(rows))?;
    }
    Ok(out.flush()?)
}

/// NVIDIA's own metrics, as events of no block.
fn native(model: &Model) -> Vec<Definition> {
    let chip = model
        .chip
        .iter()
        .map(|chip| chip.as_ref().map_err(Clone::clone));
    let lists = chip.filter_map(|chip| {
        let warn = |cause| error::warn(format!("NVIDIA's own metrics are not listed: {cause}"));
        chip.and_then(Chip::metrics).map_err(warn).ok()
    });
    let define = |metric: wavescope_cuda::NativeMetric| Definition {
        name: metric.name,
        description: metric.description,
        unit: metric.unit,
        source: Source::Event {
            block: String::new(),
            number: 0,
        },
    };
    lists.flatten().map(define).collect()
}

fn offered<'a>(model: &'a Model, native: &'a [Definition], pattern: &str) -> Vec<&'a Definition> {
    let matches = |text: &str| {
        let text = text.to_lowercase();
        let mut parts = pattern.split('*');
        let rest = parts.try_fold(&*text, |rest, part| Some(rest.split_once(part)?.1));
        rest.is_some()
    };
    let is_usable = |definition: &&Definition| match model.metric(&definition.name) {
        Ok(_) => true,
        Err(Error::NotModelled { .. }) => false,
        Err(cause) => {
            error::warn(cause);
            false
        }
    };
    let all = model.catalogue.definitions().iter();
    let set = SETS.into_iter().find(|(set, _)| *set == pattern);
    let is_meant = |known: &&Definition| {
        let is_member = set.is_some_and(|(_, members)| members.contains(&&*known.name));
        is_member || matches(&known.name) || matches(&known.description)
    };
    let mut found: Vec<_> = all.filter(is_meant).filter(is_usable).collect();
    found.extend(native.iter().filter(is_meant));
    found.sort_by_key(|known| &known.name);
    found
}

fn write_list(
    out: &mut impl Write,
    model: &Model,
    found: &[&Definition],
    with_sets: bool,
) -> io::Result<()> {
    let kind = match model.hardware.is_virtual() {
        true => " (virtual: only what it models)",
        false => "",
    };
    writeln!(out, "{}{kind}", escape(model.catalogue.architecture()))?;
    let indent = " ".repeat(6);
    for definition in found {
        let unit = Some(&definition.unit).filter(|unit| !unit.is_empty());
        let unit = unit.map_or(String::new(), |unit| format!(" ({})", escape(unit)));
        writeln!(out, "  {}{unit}", definition.name)?;
        let source = match &definition.source {
            Source::Event { block, .. } if block.is_empty() => String::new(),
            Source::Event { block, number } => format!("event {number} of the {block} block"),
            Source::Formula(text) | Source::LegacyFormula(text) => format!("= {text}"),
        };
        for line in [&definition.description, &source] {
            if !line.is_empty() {
                writeln!(out, "{}", wrap(&indent, &escape(line)))?;
            }
        }
    }
    for (set, members) in SETS.into_iter().filter(|_| with_sets) {
        let mut members = members.to_vec();
        members.retain(|name| model.metric(name).is_ok());
        if !members.is_empty() {
            writeln!(
                out,
                "  {set} (a set)\n{}",
                wrap(&indent, &members.join(", "))
            )?;
        }
    }
    Ok(())
}

fn to_json(architecture: &str, definition: &Definition) -> Value {
    let known = |text: &String| json!((!text.is_empty()).then_some(text));
    let (block, event, formula) = match &definition.source {
        Source::Event { block, .. } if block.is_empty() => (None, None, None),
        Source::Event { block, number } => (Some(block), Some(number), None),
        Source::Formula(text) | Source::LegacyFormula(text) => (None, None, Some(text)),
    };
    json!({
        "architecture": architecture,
        "name": definition.name,
        "unit": known(&definition.unit),
        "description": known(&definition.description),
        "block": block,
        "event": event,
        "formula": formula,
    })
}
