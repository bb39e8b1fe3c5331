//! `rocprofv3-avail`, and the lists of counters that the other commands print.

use std::ffi::OsString;
use std::io::{self, BufWriter, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use wavescope_counters::{Definition, Source, fits};

use super::flags::Takes::{Nothing, One, Truth};
use super::flags::{Flag, Settings, flag, refused};
use super::{Program, job};
use crate::counting::{self, Model};
use crate::error::{Remedy, mistake, printable};
use crate::virtual_gpu::VirtualGpuArgs;

pub const PROGRAM: Program = Program {
    name: "rocprofv3-avail",
    about: "List counters and GPUs, with the flags of AMD's rocprofv3-avail",
    usage: "[FLAGS] list [--pmc|--agent] | info [--pmc COUNTER...] | pmc-check COUNTER...",
    flags: FLAGS,
    act: run,
};

const FLAGS: &[Flag] = &[
    flag("-d --device", One, "Only the GPU with this number"),
    flag("--pmc", Nothing, "Show the counters"),
    flag("--agent", Truth, "Show the GPUs' properties"),
    refused(
        "--pc-sampling",
        Truth,
        "`wavescope record --pc-sampling` says if a GPU cannot be sampled",
    ),
];

fn gpus(settings: &Settings, files: &[String]) -> Result<Vec<Model>> {
    let words = settings.virtual_gpu().into_iter().map(OsString::from);
    let machine = job::parse::<VirtualGpuArgs>(words)?.machine()?;
    counting::gpus(
        machine.as_ref(),
        &Vec::from_iter(files.iter().map(PathBuf::from)),
        wavescope_cuda::Scope::Kernel,
    )
}

fn offered(gpu: &Model) -> Vec<&Definition> {
    let mut all: Vec<_> = gpu.catalogue.definitions().iter().collect();
    all.retain(|counter| gpu.metric(&counter.name).is_ok());
    all.sort_by_key(|counter| &counter.name);
    all
}

fn run(before: Settings, rest: &[OsString]) -> Result<ExitCode> {
    // Flags may stand before and after the command.
    let (after, names) = PROGRAM.parse(rest.get(1..).unwrap_or_default())?;
    let command = rest.first().and_then(|word| word.to_str());
    PROGRAM.answer_or(before.with(&after)?, |all| show(&all, command, &names))
}

fn show(settings: &Settings, command: Option<&str>, names: &[OsString]) -> Result<ExitCode> {
    let Some(command @ ("list" | "info" | "pmc-check")) = command else {
        return Err(mistake(
            "there is no such command",
            format!("usage: {} {}", PROGRAM.name, PROGRAM.usage),
        ));
    };
    let names: Vec<_> = names.iter().map(|name| name.to_string_lossy()).collect();
    let mut gpus: Vec<_> = gpus(settings, &[])?.into_iter().enumerate().collect();
    gpus.retain(|(index, _)| {
        settings
            .one("--device")
            .is_none_or(|only| only == index.to_string())
    });
    if gpus.is_empty() {
        return Err(mistake(
            "there is no such GPU",
            "`wavescope devices` lists them",
        ));
    }
    let mut out = BufWriter::new(io::stdout().lock());
    for (index, gpu) in &gpus {
        let metrics = names.iter().map(|name| gpu.metric(name));
        let metrics = metrics.collect::<Result<Vec<_>, _>>()?;
        if command == "pmc-check" {
            fits(&metrics)
                .map_err(|_| anyhow::anyhow!("GPU {index} cannot read these counters together"))
                .remedy("ask for them all the same: the passes are planned for you")?;
            let names = names.join("\t");
            writeln!(
                out,
                "Following input counters can be collected together on GPU:{index}\t{names}"
            )?;
            continue;
        }
        heading(&mut out, *index, gpu)?;
        let mut counters = offered(gpu);
        counters
            .retain(|counter| names.is_empty() || metrics.iter().any(|m| m.name == counter.name));
        if settings.is_on("--agent") || command == "info" && !settings.is_on("--pmc") {
            for (name, value) in gpu.hardware.properties() {
                writeln!(out, "{name:30}:\t{value}")?;
            }
        } else if command == "info" {
            counters
                .iter()
                .try_for_each(|counter| describe(&mut out, counter))?;
        } else {
            writeln!(out, "{:30}:\n", "PMC")?;
            counters
                .iter()
                .try_for_each(|counter| writeln!(out, "{}", counter.name))?;
        }
    }
    out.flush()?;
    Ok(ExitCode::SUCCESS)
}

fn heading(out: &mut impl Write, index: usize, gpu: &Model) -> io::Result<()> {
    writeln!(out, "GPU:{index}\nName:{}", gpu.catalogue.architecture())
}

fn describe(out: &mut impl Write, counter: &Definition) -> io::Result<()> {
    let source = match &counter.source {
        Source::Event { block, .. } => ("Block", block),
        Source::Formula(text) | Source::LegacyFormula(text) => ("Expression", text),
    };
    for (title, text) in [
        ("Counter_Name", &counter.name),
        ("Description", &counter.description),
        source,
    ] {
        writeln!(out, "{title:20}:\t{}", printable(text))?;
    }
    writeln!(out)
}

/// `rocprofv3 --list-avail`.
pub fn list_all(settings: &Settings, files: &[String]) -> Result<ExitCode> {
    let mut out = BufWriter::new(io::stdout().lock());
    for (index, gpu) in gpus(settings, files)?.iter().enumerate() {
        heading(&mut out, index, gpu)?;
        offered(gpu)
            .iter()
            .try_for_each(|counter| describe(&mut out, counter))?;
    }
    out.flush()?;
    Ok(ExitCode::SUCCESS)
}

/// The older commands' list, of the hardware's counters, the derived ones or both.
pub fn list_legacy(
    settings: &Settings,
    files: &[String],
    [basic, derived]: [bool; 2],
) -> Result<ExitCode> {
    let mut out = BufWriter::new(io::stdout().lock());
    for (index, gpu) in gpus(settings, files)?.iter().enumerate() {
        for Definition {
            name,
            description,
            source,
            ..
        } in offered(gpu)
        {
            let detail = match source {
                Source::Event { block, number } if basic => {
                    format!("block {block}, event {number}")
                }
                Source::Formula(text) | Source::LegacyFormula(text) if derived => {
                    format!("{name} = {text}")
                }
                _ => continue,
            };
            let entry = format!("  gpu-agent{index} : {name} : {description}\n      {detail}\n");
            writeln!(out, "{}", printable(&entry))?;
        }
    }
    out.flush()?;
    Ok(ExitCode::SUCCESS)
}
