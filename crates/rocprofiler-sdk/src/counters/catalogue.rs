//! The counters that each architecture offers, and their ids.
//!
//! GPUs of one architecture share ids, since tools list one GPU's counters and use them on all.

use std::path::{Path, PathBuf};
use std::sync::{Mutex, OnceLock};

use wavescope_counters::{Catalogue, Definition, Hardware, Metric, Source, files};
use wavescope_probe::lock;
use wavescope_rocm::counters::hardware;

use super::explain;
use super::instances::Layout;
use crate::abi::*;
use crate::{agents, text};

/// An instance's id has sixteen bits for its counter's.
const MAX_COUNTERS: usize = u16::MAX as usize;
const PATH_VARIABLE: &str = "ROCPROFILER_METRICS_PATH";

pub struct Counter {
    pub id: CounterId,
    pub metric: Metric,
    /// The first GPU of its architecture that was asked about.
    pub hardware: &'static Hardware,
    pub layout: OnceLock<Layout>,
    definition: Definition,
}

/// What one architecture offers.
struct Offer {
    hardware: &'static Hardware,
    catalogue: Catalogue,
    /// The definitions to list, or `None` for all.
    chosen: Option<Vec<String>>,
    /// How many of the tools' texts have been applied.
    applied: usize,
    listed: Vec<&'static Counter>,
}

struct State {
    offers: Vec<Offer>,
    /// By id, less one. A counter stays when its name is given a new meaning.
    counters: Vec<&'static Counter>,
    /// The definitions that tools have loaded, each with whether it adds to those before.
    texts: Vec<(String, bool)>,
}

static STATE: Mutex<State> = Mutex::new(State {
    offers: Vec::new(),
    counters: Vec::new(),
    texts: Vec::new(),
});

impl Counter {
    pub fn find(id: CounterId) -> Result<&'static Self> {
        let index = id.handle.wrapping_sub(1) as usize;
        let found = lock(&STATE).counters.get(index).copied();
        found.ok_or(Status::ERROR_COUNTER_NOT_FOUND)
    }

    pub fn info(&self) -> CounterInfoV0 {
        const IS_DERIVED: u8 = 2;
        let (block, expression, bits) = match &self.definition.source {
            Source::Event { block, .. } => (&**block, "", 0),
            Source::Formula(formula) | Source::LegacyFormula(formula) => {
                ("", &**formula, IS_DERIVED)
            }
        };
        CounterInfoV0 {
            id: self.id,
            name: text::lasting(&self.definition.name).as_ptr(),
            description: text::lasting(&self.definition.description).as_ptr(),
            block: text::lasting(block).as_ptr(),
            expression: text::lasting(expression).as_ptr(),
            bits,
        }
    }
}

/// The counters that this GPU can read.
pub fn of_agent(agent: AgentId) -> Result<Vec<CounterId>> {
    with_offer(agent, |offer, _| match &offer.listed[..] {
        [] => Err(Status::ERROR_AGENT_ARCH_NOT_SUPPORTED),
        listed => Ok(listed.iter().map(|counter| counter.id).collect()),
    })
}

/// Adds a derived counter to the GPU's architecture.
pub fn create(agent: AgentId, definition: Definition) -> Result<CounterId> {
    with_offer(agent, |offer, counters| {
        let name = definition.name.clone();
        let is_taken = offer
            .catalogue
            .get(&name)
            .is_some_and(|other| other.name == name);
        if is_taken || name.is_empty() || name.contains(['[', '\0']) {
            return Err(Status::ERROR_INVALID_ARGUMENT);
        }
        let mut catalogue = offer.catalogue.clone();
        catalogue.add(definition.clone());
        let metric = offer.hardware.metric(&catalogue, &name).map_err(explain)?;
        let counter = offer.number(definition, metric, counters)?;
        offer.catalogue = catalogue;
        offer
            .chosen
            .iter_mut()
            .for_each(|chosen| chosen.push(name.clone()));
        offer.listed.push(counter);
        Ok(counter.id)
    })
}

/// Takes definitions in AMD's YAML. Unless they `append`, they are all that is listed from now on.
pub fn load(text: String, append: bool) -> Result {
    parse(&text, "").map_err(explain)?;
    lock(&STATE).texts.push((text, append));
    Ok(())
}

fn parse(
    text: &str,
    architecture: &str,
) -> std::result::Result<Vec<Definition>, wavescope_counters::Error> {
    files::parse(
        text,
        Path::new("a tool's counter definitions"),
        architecture,
    )
}

fn with_offer<T>(
    agent: AgentId,
    ask: impl FnOnce(&mut Offer, &mut Vec<&'static Counter>) -> Result<T>,
) -> Result<T> {
    let agent = agents::find(agent)?;
    if agent.r#type != AgentType::GPU {
        return Err(Status::ERROR_AGENT_ARCH_NOT_SUPPORTED);
    }
    let hardware = hardware(agent.node_id);
    let State {
        offers,
        counters,
        texts,
    } = &mut *lock(&STATE);
    let architecture = hardware.architecture();
    let known = (offers.iter()).position(|offer| offer.catalogue.architecture() == architecture);
    let index = known.unwrap_or(offers.len());
    if known.is_none() {
        offers.push(Offer::new(hardware));
    }
    let offer = &mut offers[index];
    if known.is_none() || offer.applied < texts.len() {
        offer.apply(&texts[offer.applied..])?;
        offer.list(counters)?;
    }
    ask(offer, counters)
}

impl Offer {
    fn new(hardware: Hardware) -> Self {
        let architecture = hardware.architecture();
        let folder = std::env::var_os(PATH_VARIABLE).filter(|folder| !folder.is_empty());
        let file = folder.map(|folder| PathBuf::from(folder).join("counter_defs.yaml"));
        let catalogue = Catalogue::with_files(&architecture, file.as_slice());
        let catalogue = catalogue.unwrap_or_else(|error| {
            crate::warn(format_args!("{PATH_VARIABLE} is passed over: {error}"));
            Catalogue::builtin(&architecture)
        });
        Self {
            hardware: Box::leak(Box::new(hardware)),
            catalogue,
            chosen: None,
            applied: 0,
            listed: Vec::new(),
        }
    }

    fn apply(&mut self, texts: &[(String, bool)]) -> Result {
        for (text, append) in texts {
            self.applied += 1;
            let definitions = parse(text, self.catalogue.architecture()).map_err(explain)?;
            if !append {
                self.chosen = Some(Vec::new());
            }
            if let Some(chosen) = &mut self.chosen {
                chosen.extend(definitions.iter().map(|new| new.name.clone()));
            }
            definitions
                .into_iter()
                .for_each(|new| self.catalogue.add(new));
        }
        Ok(())
    }

    /// Lists what the GPU can read, under new ids: any definition may have changed its meaning.
    fn list(&mut self, counters: &mut Vec<&'static Counter>) -> Result {
        let is_chosen = |name: &String| {
            self.chosen
                .as_ref()
                .is_none_or(|chosen| chosen.contains(name))
        };
        let definitions = self.catalogue.definitions().iter();
        let readable = definitions
            .filter(|definition| is_chosen(&definition.name))
            .filter_map(|definition| {
                let metric = self
                    .hardware
                    .metric(&self.catalogue, &definition.name)
                    .ok()?;
                Some(self.number(definition.clone(), metric, counters))
            });
        self.listed = readable.collect::<Result<_>>()?;
        Ok(())
    }

    fn number(
        &self,
        definition: Definition,
        metric: Metric,
        counters: &mut Vec<&'static Counter>,
    ) -> Result<&'static Counter> {
        if counters.len() == MAX_COUNTERS {
            return Err(Status::ERROR_OUT_OF_RESOURCES);
        }
        let counter = Box::leak(Box::new(Counter {
            id: CounterId {
                handle: counters.len() as u64 + 1,
            },
            metric,
            hardware: self.hardware,
            layout: OnceLock::new(),
            definition,
        }));
        counters.push(counter);
        Ok(counter)
    }
}
