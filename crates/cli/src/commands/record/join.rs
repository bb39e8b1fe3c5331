//! Adds the counters of a later pass to the trace of the first.
//!
//! Two launches match if they are the same occurrence, in the same process and on the same device,
//! of one kernel with one geometry. If the passes disagree on how often that occurred, nothing says
//! which launch is which, and none of them is matched.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fs::File;
use std::path::Path;

use anyhow::{Context, Result, anyhow};
use wavescope_analysis::names::Name;
use wavescope_analysis::terminal::counted;
use wavescope_trace::{
    Batch, Counter, CounterId, CounterPlan, DeviceId, Event, Kernel, KernelKey, Notice, ProcessKey,
    Reader, Reading, Severity, SymbolId, Text, Value, Writer,
};

use crate::error::Remedy;

const BATCH_BYTES: usize = 2 << 20;

type Signature = (Text, Option<DeviceId>, [u32; 3], [u32; 3]);

/// What was counted in one process.
#[derive(Default)]
struct Counted {
    command: Text,
    plan: Option<CounterPlan>,
    /// The PCI address and UUID of each GPU.
    gpus: HashMap<DeviceId, [Text; 2]>,
    names: HashMap<SymbolId, Text>,
    launches: BTreeMap<KernelKey, Kernel>,
    counters: BTreeMap<CounterId, Counter>,
    values: HashMap<(KernelKey, CounterId), Value>,
    notices: Vec<Notice>,
}

/// The processes of a trace.
pub struct Run(BTreeMap<ProcessKey, Counted>);

impl Run {
    fn read(path: &Path) -> Result<Self> {
        let mut processes = BTreeMap::<_, Counted>::new();
        Reader::open(path)?.for_each(|key, event| processes.entry(key).or_default().add(event))?;
        Ok(Self(processes))
    }

    /// Reads the first pass, and checks that it is of this plan and has yet to get these counters.
    pub fn first(
        path: &Path,
        command: &Text,
        plan: Option<&CounterPlan>,
        names: &[String],
    ) -> Result<Self> {
        let context = || format!("cannot add a pass to {}", path.display());
        let run = Self::read(path).with_context(context);
        let run = run.remedy("run --pass 1 first, with the same -o")?;
        let whole = run.0.get(&ProcessKey::RUN);
        if !whole.is_some_and(|whole| whole.command == *command && whole.plan.as_ref() == plan) {
            return Err(anyhow!(
                "it is a trace of another command, or of other counters"
            ))
            .with_context(context)
            .remedy("give -o the file that --pass 1 wrote, and change nothing but --pass");
        }
        let mut known = run.0.values().flat_map(|process| process.counters.values());
        match known.find(|counter| names.contains(&counter.name.to_string())) {
            None => Ok(run),
            Some(counter) => Err(anyhow!("it already has {}", counter.name))
                .with_context(context)
                .remedy("run each pass once, with the same counters, starting from --pass 1"),
        }
    }

    /// Appends to its file, at `path`, what the trace at `later` has for the same launches.
    pub fn join(self, path: &Path, later: &Path, pass: usize) -> Result<()> {
        let mut later: Vec<_> = Self::read(later)?.0.into_values().collect();
        let mut writer = Writer::resume(File::options().append(true).open(path)?);
        let mut firsts: Vec<_> = self.0.into_iter().collect();
        firsts.retain(|(_, first)| !first.launches.is_empty());
        later.retain(|process| !process.launches.is_empty());
        let is_alone = firsts.len() == 1 && later.len() == 1;
        let mut namesakes = BTreeMap::<_, [u32; 2]>::new();
        let all = firsts.iter().map(|(_, first)| (0, first));
        for (side, process) in all.chain(later.iter().map(|process| (1, process))) {
            namesakes.entry(process.identity()).or_default()[side] += 1;
        }
        for (key, first) in firsts {
            let (identity, mut batch) = (first.identity(), Batch::new(key));
            let twin = later
                .iter()
                .position(|other| is_alone || other.identity() == identity);
            let mut twin = twin.map(|index| later.remove(index)).unwrap_or_default();
            if namesakes[&identity].iter().any(|&count| count > 1) {
                twin.values.clear();
                batch.push_record(&warning("pass-mismatch", format!(
                    "several processes have the same command line and GPUs, so nothing says which is \
                     which in pass {pass}, and its counters are not available for them; put `wavescope \
                     record` in front of each, or ask for counters that fit one pass"
                )));
            }
            first.join(&twin, pass, batch, &mut writer)?;
        }
        let mut batch = Batch::new(ProcessKey::RUN);
        for stranger in later {
            batch.push_record(&mismatch(pass, &Vec::from_iter(stranger.order())));
        }
        Ok(writer.append(&batch.seal()?)?)
    }
}

impl Counted {
    fn add(&mut self, event: Event) {
        match event {
            Event::Run(run) => self.command = run.command,
            Event::CounterPlan(plan) => self.plan = Some(plan),
            Event::Device(gpu) => drop(self.gpus.insert(gpu.id, [gpu.pci_address, gpu.uuid])),
            Event::Process(process) => self.command = process.command,
            Event::Symbol(symbol) => drop(self.names.insert(symbol.id, symbol.name)),
            Event::Counter(counter) => drop(self.counters.insert(counter.id, counter)),
            Event::Kernel(kernel) => self.launches.extend(kernel.key.map(|key| (key, kernel))),
            Event::Reading(reading) => {
                let place = reading.kernel.map(|key| (key, reading.counter));
                self.values
                    .extend(place.map(|place| (place, reading.value)));
            }
            Event::Notice(notice) => self.notices.push(notice),
            _ => {}
        }
    }

    /// What tells it from the run's other processes. The order in which they start does not.
    fn identity(&self) -> (Text, BTreeSet<[Text; 2]>) {
        let used = self
            .launches
            .values()
            .filter_map(|kernel| self.gpus.get(&kernel.work.device?));
        let used = BTreeSet::from_iter(used).into_iter().cloned();
        (self.command.clone(), used.collect())
    }

    fn signature(&self, kernel: &Kernel) -> Signature {
        let name = kernel.symbol.and_then(|id| self.names.get(&id));
        let name = name.cloned().unwrap_or_default();
        (name, kernel.work.device, kernel.blocks, kernel.threads)
    }

    /// Keys grow in the order of launching.
    fn by_signature(&self) -> BTreeMap<Signature, Vec<KernelKey>> {
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        for (&key, kernel) in &self.launches {
            groups.entry(self.signature(kernel)).or_default().push(key);
        }
        groups
    }

    fn order(&self) -> impl Iterator<Item = Signature> {
        self.launches.values().map(|kernel| self.signature(kernel))
    }

    fn join(
        &self,
        later: &Self,
        pass: usize,
        mut batch: Batch,
        writer: &mut Writer<File>,
    ) -> Result<()> {
        let base = self.counters.keys().last().map_or(0, |id| id.0 + 1);
        let renumber = |id: CounterId| CounterId(base + id.0);
        for counter in later.counters.values() {
            batch.push_record(&Counter {
                id: renumber(counter.id),
                ..counter.clone()
            });
        }
        let (mut theirs, mut unmatched) = (later.by_signature(), Vec::new());
        for (signature, keys) in self.by_signature() {
            let twins = theirs.remove(&signature);
            let twins = twins.filter(|twins| twins.len() == keys.len());
            unmatched.extend(twins.is_none().then_some(signature));
            for (index, key) in keys.into_iter().enumerate() {
                let kernel = &self.launches[&key];
                for &id in later.counters.keys() {
                    let value = |twins: &Vec<_>| later.values.get(&(twins[index], id)).copied();
                    batch.push_record(&Reading {
                        counter: renumber(id),
                        device: kernel.work.device,
                        kernel: Some(key),
                        symbol: kernel.symbol,
                        value: twins.as_ref().and_then(value).unwrap_or_default(),
                        ..Reading::default()
                    });
                }
                if batch.bytes() >= BATCH_BYTES {
                    writer.append(&batch.seal()?)?;
                }
            }
        }
        unmatched.extend(theirs.into_keys());
        if !unmatched.is_empty() {
            batch.push_record(&mismatch(pass, &unmatched));
        } else if self.order().ne(later.order()) {
            batch.push_record(&warning("pass-order", format!(
                "pass {pass} launched its kernels in another order; they were matched by name, \
                 geometry and occurrence, which is right only if each did the same work as in pass 1"
            )));
        }
        let is_new = |notice: &&Notice| !self.notices.contains(notice);
        let new = later.notices.iter().filter(is_new);
        new.for_each(|notice| batch.push_record(notice));
        Ok(writer.append(&batch.seal()?)?)
    }
}

fn warning(topic: &str, message: String) -> Notice {
    Notice {
        severity: Severity::Warning,
        topic: topic.into(),
        message: message.into(),
    }
}

fn mismatch(pass: usize, signatures: &[Signature]) -> Notice {
    let names = Name::of_kernels(signatures.iter().map(|(name, ..)| name));
    let mut names: Vec<_> = names.into_iter().map(|name| name.short).collect();
    names.sort();
    names.dedup();
    let more = match names.len().saturating_sub(3) as u64 {
        0 => String::new(),
        more => format!(" and {}", counted(more, "other", "others")),
    };
    names.truncate(3);
    warning(
        "pass-mismatch",
        format!(
            "passes 1 and {pass} differ in their launches of {}{more}, so the counters of pass {pass} are \
         not available for those; make the runs alike, or choose launches that are with --launches",
            names.join(", ")
        ),
    )
}
