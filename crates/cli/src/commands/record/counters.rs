//! The options for counters and sampling, and the passes that they come to.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use wavescope_counters::aqlprofile::Builder;
use wavescope_counters::{Launches, Metric, Request, SETS, Selector, plan};
use wavescope_cuda::{NO_PERMISSION, Scope};
use wavescope_trace::CounterPlan;
use wavescope_vgpu::Machine;

use crate::commands::doctor::loader::Loader;
use crate::counting::{self, CounterFileArgs, Model};
use crate::error::{self, Remedy};
use crate::quantity;

const SHORTEST_INTERVAL: Duration = Duration::from_micros(10);

#[derive(clap::Args)]
#[group(skip)]
#[command(next_help_heading = "Counters")]
pub struct Args {
    /// Read these counters for each kernel: names, or the sets compute, memory and roofline
    ///
    /// `wavescope counters` lists them. Counted kernels run one at a time. If an AMD GPU cannot read
    /// all of them at once, the program is run once for each pass; NVIDIA's replay each kernel.
    #[arg(long, value_name = "LIST", conflicts_with_all = ["device_counters", "pc_sampling"])]
    counters: Vec<String>,

    /// Count only the kernels whose demangled names match this regular expression
    #[arg(long, value_name = "PATTERN", requires = "counters")]
    kernels: Option<String>,

    /// Do not count the kernels whose demangled names match this regular expression
    #[arg(long, value_name = "PATTERN", requires = "counters")]
    skip_kernels: Option<String>,

    /// Count only these launches of each kernel, numbered from 1, as in 1,5-8,100-
    #[arg(long, value_name = "LIST", requires = "counters")]
    launches: Option<Launches>,

    /// For AMD's older commands: launches by their number among all kernels, and GPUs by HSA's.
    #[arg(long, hide = true)]
    count_dispatches: Option<Launches>,
    #[arg(long, hide = true, value_delimiter = ',')]
    count_gpus: Vec<u32>,

    /// Run only this pass of --counters. Pass 1 writes the trace, and each later one adds its counters to it
    #[arg(long, value_name = "N", requires = "counters", value_parser = clap::value_parser!(u16).range(1..))]
    pub pass: Option<u16>,

    /// Read these counters for each whole GPU, at every --interval
    #[arg(long, value_name = "LIST")]
    device_counters: Vec<String>,

    /// How often to read device counters, such as 1ms [default: 10ms]
    #[arg(long, value_name = "TIME", requires = "device_counters", value_parser = quantity::duration)]
    interval: Option<Duration>,

    /// Sample which instructions waves are at. Compile with -g or -lineinfo to get source lines
    #[arg(long)]
    pc_sampling: bool,

    /// For rocprofv3: microseconds between samples.
    #[arg(long, hide = true, requires = "pc_sampling")]
    pc_sampling_interval: Option<u64>,

    #[command(flatten)]
    files: CounterFileArgs,
}

impl Args {
    /// What each pass is to collect. There is always one.
    pub fn passes(&self, machine: Option<&Machine>) -> Result<Vec<Request>> {
        let files = self.files.files.iter().map(std::path::absolute);
        let mut request = Request {
            interval: self.interval.unwrap_or(Request::DEFAULT_INTERVAL),
            files: files.collect::<Result<_, _>>()?,
            kernels: self.kernels.clone(),
            skip_kernels: self.skip_kernels.clone(),
            launches: self.launches.clone(),
            dispatches: self.count_dispatches.clone(),
            gpus: self.count_gpus.clone(),
            pc_sampling: self.pc_sampling,
            sample_interval: self.pc_sampling_interval,
            ..Request::default()
        };
        Selector::new(&request)?;
        if request.interval < SHORTEST_INTERVAL {
            return Err(anyhow!("counters cannot be read that often"))
                .remedy("give --interval 10us or more");
        }
        if self.counters.is_empty() && self.device_counters.is_empty() {
            return Ok(vec![request]);
        }

        let scope = match self.counters.is_empty() {
            true => Scope::Device,
            false => Scope::Kernel,
        };
        let models = counting::models(machine, &self.files.files, scope)?;
        let mut faults = models
            .iter()
            .filter_map(|model| model.chip.as_ref()?.as_ref().err());
        // Any other fault may be cured by a copy of CUPTI that the program brings.
        if faults.any(|fault| fault == NO_PERMISSION) {
            return Err(anyhow!(NO_PERMISSION));
        }
        let directories = Vec::from_iter(Loader::new().directories().cloned());
        check_builder(&models, &directories)?;
        if self.counters.is_empty() {
            let mut passes = spread(&self.device_counters, &models)?;
            if let [names] = &passes[..] {
                passes = split_for_nvidia(names, &models)?;
            }
            if passes.len() > 1 {
                let lists: Vec<_> = passes.iter().map(|names| names.join(",")).collect();
                return Err(anyhow!("the GPU cannot read all these counters at once"))
                    .remedy(format!("record one of {} at a time", lists.join(" and ")));
            }
            request.per_device = passes.remove(0);
            return Ok(vec![request]);
        }
        let passes = spread(&self.counters, &models)?.into_iter();
        let with = |per_kernel| Request {
            per_kernel,
            ..request.clone()
        };
        Ok(passes.map(with).collect())
    }
}

/// The trace's record of what was asked for, if anything was.
pub fn describe(passes: &[Request]) -> Option<CounterPlan> {
    let first = passes.first().filter(|first| !first.is_empty())?;
    let names = passes.iter().map(|pass| pass.per_kernel.join(" "));
    let text = |launches: &Option<Launches>| launches.as_ref().map(Launches::to_string);
    let filters = [
        ("kernels", first.kernels.clone()),
        ("skip-kernels", first.skip_kernels.clone()),
        ("launches", text(&first.launches)),
        ("dispatches", text(&first.dispatches)),
    ];
    let filters = filters.map(|(name, value)| Some(format!("--{name} {}", value?)));
    Some(CounterPlan {
        per_kernel: Vec::from_iter(names).join("\n").into(),
        selection: Vec::from_iter(filters.into_iter().flatten())
            .join(" ")
            .into(),
        per_device: first.per_device.join(" ").into(),
        pc_sampling: first.pc_sampling,
    })
}

/// Groups counters so that every NVIDIA GPU can read each group at once.
fn split_for_nvidia(names: &[String], models: &[Model]) -> Result<Vec<Vec<String>>> {
    let fit = |names: &[String]| -> Result<bool> {
        (models.iter()).try_fold(true, |all, model| Ok(all && model.fit_one_pass(names)?))
    };
    if fit(names)? {
        return Ok(vec![names.to_vec()]);
    }
    let mut groups: Vec<Vec<String>> = Vec::new();
    for name in names {
        let alone = vec![name.clone()];
        match groups.last_mut() {
            Some(group) if fit(&[group, &alone[..]].concat())? => group.extend(alone),
            _ => groups.push(alone),
        }
    }
    Ok(groups)
}

/// Something has to write the commands for an AMD GPU's counters. It is an error only if no GPU is
/// left to count on: a program that uses one of the others is told so in its trace.
fn check_builder(models: &[Model], directories: &[PathBuf]) -> Result<()> {
    let check = |model: &Model| match model.catalogue.is_nvidia() {
        true => Ok(()),
        false => Builder::choose(&model.hardware, directories).map(drop),
    };
    let outcome = models
        .iter()
        .map(check)
        .reduce(|so_far, next| next.or(so_far));
    Ok(outcome.unwrap_or(Ok(()))?)
}

/// Checks the names in `lists`, and gives those of each pass.
fn spread(lists: &[String], models: &[Model]) -> Result<Vec<Vec<String>>> {
    let mut counters: Vec<Vec<Option<Metric>>> = Vec::new();
    let name = |metrics: &[Option<Metric>]| metrics.iter().flatten().next().map(|m| m.name.clone());
    let words = lists
        .iter()
        .flat_map(|list| list.split([',', ' ', '\t', '\n']));
    for word in words.filter(|word| !word.is_empty()) {
        let set = SETS.iter().find(|(set, _)| set.eq_ignore_ascii_case(word));
        let found = match set {
            None => vec![compile(word, models)?],
            Some((set, members)) => expand(set, members, models)?,
        };
        for metrics in found {
            if !counters.iter().any(|other| name(other) == name(&metrics)) {
                counters.push(metrics);
            }
        }
    }
    if counters.is_empty() {
        return Err(anyhow!("the list of counters is empty"))
            .remedy("name some, or a set such as roofline; `wavescope counters` lists them");
    }
    let names = |pass: Vec<usize>| pass.iter().filter_map(|&i| name(&counters[i])).collect();
    Ok(plan(&counters)?.into_iter().map(names).collect())
}

/// The counter for each model. It is an error only if none has it.
fn compile(name: &str, models: &[Model]) -> Result<Vec<Option<Metric>>> {
    let mut results: Vec<_> = models.iter().map(|model| model.metric(name)).collect();
    if results.iter().all(Result::is_err) {
        results.swap_remove(0)?;
    }
    Ok(results.into_iter().map(Result::ok).collect())
}

fn expand(set: &str, members: &[&str], models: &[Model]) -> Result<Vec<Vec<Option<Metric>>>> {
    let results = members.iter().map(|name| (*name, compile(name, models)));
    let (found, missing): (Vec<_>, Vec<_>) = results.partition(|(_, result)| result.is_ok());
    let missing: Vec<_> = missing.into_iter().map(|(name, _)| name).collect();
    if found.is_empty() {
        return compile(members[0], models)
            .map(|metrics| vec![metrics])
            .with_context(|| format!("nothing of the set {set} is available"));
    }
    // A later pass would only say it again.
    if !missing.is_empty() && std::env::var_os(super::NEXT_PASS).is_none() {
        let missing = missing.join(", ");
        error::warn(format!(
            "of the set {set}, this GPU does not offer {missing}"
        ));
    }
    found.into_iter().map(|(_, result)| result).collect()
}
