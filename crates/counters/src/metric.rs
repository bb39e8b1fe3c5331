//! A counter with all its names resolved, ready to be evaluated.

use std::collections::HashMap;
use std::ops::RangeInclusive;

use crate::formula::{self, MAX_DEPTH, Problem, Step};
use crate::values::Reduction;
use crate::{Catalogue, Dimension, Error, Source, Values, hardware};

/// Whether a counter of a level, such as waves in flight, is summed over time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Accumulation {
    /// It is not.
    #[default]
    None,
    /// Every fourth cycle.
    LowResolution,
    /// Every cycle.
    HighResolution,
}

/// Something that the hardware counts.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Event {
    /// The counter's name.
    pub name: String,
    /// The part of an AMD GPU that counts it. Empty for NVIDIA's, which go by name.
    pub block: String,
    /// Its number within the block.
    pub number: u32,
    /// Only the SQ block can accumulate, and that takes a second counter.
    pub accumulation: Accumulation,
}

impl Event {
    /// Whether a kernel cannot run without it, so that a zero means that nothing was counted.
    pub fn is_never_zero(&self) -> bool {
        const NAMES: [&str; 7] = [
            "GRBM_COUNT",
            "GRBM_GUI_ACTIVE",
            "SQ_WAVES",
            "SQ_INSTS",
            "SQ_CYCLES",
            "smsp__inst_executed.sum",
            "smsp__warps_launched.sum",
        ];
        NAMES.contains(&&*self.name)
    }
}

/// Each refers to earlier ones by index, so that a name used many times is worked out once.
#[derive(Clone, Debug)]
enum Node {
    Number(f64),
    Event(usize),
    Constant(String),
    Operator(u8, usize, usize),
    Reduce(usize, Reduction, Vec<Dimension>),
    Select(usize, Dimension, Vec<RangeInclusive<usize>>),
}

/// See [`Catalogue::compile`].
#[derive(Clone, Debug)]
pub struct Metric {
    /// As its definition spells it.
    pub name: String,
    /// What its values are in; empty if that is not known.
    pub unit: String,
    /// What has to be counted, each once.
    pub events: Vec<Event>,
    nodes: Vec<Node>,
    result: usize,
}

impl Metric {
    /// Works it out from the readings of its events and the device's constants. What rests on an
    /// unavailable reading, or on a division by zero, is not available either.
    pub fn evaluate(
        &self,
        mut read: impl FnMut(&Event) -> Values,
        constant: impl Fn(&str) -> Option<f64>,
    ) -> Result<Values, Error> {
        let mut results: Vec<Values> = Vec::with_capacity(self.nodes.len());
        for node in &self.nodes {
            let result = match node {
                Node::Number(number) => Ok(Values::scalar(*number)),
                Node::Event(index) => Ok(read(&self.events[*index])),
                Node::Constant(name) => Ok(Values::scalar(constant(name).unwrap_or(f64::NAN))),
                Node::Operator(symbol, left, right) => {
                    results[*left].combine(&results[*right], operator(*symbol))
                }
                Node::Reduce(input, how, over) => {
                    Ok(results[*input].reduce(*how, |d| over.is_empty() || over.contains(&d)))
                }
                Node::Select(input, dimension, places) => {
                    results[*input].select(*dimension, places)
                }
            };
            results.push(result.map_err(|problem| Error::Meaning {
                name: self.name.clone(),
                problem,
            })?);
        }
        Ok(results.swap_remove(self.result))
    }
}

fn operator(symbol: u8) -> fn(f64, f64) -> f64 {
    match symbol {
        b'+' => |a, b| a + b,
        b'-' => |a, b| a - b,
        b'*' => |a, b| a * b,
        _ => |a, b| if b == 0.0 { f64::NAN } else { a / b },
    }
}

pub(crate) fn compile(catalogue: &Catalogue, name: &str) -> Result<Metric, Error> {
    let mut compiler = Compiler {
        catalogue,
        events: Vec::new(),
        nodes: Vec::new(),
        done: HashMap::new(),
        path: Vec::new(),
    };
    let (base, instance) = name.split_at(name.find('[').unwrap_or(name.len()));
    let definition = catalogue.get(base);
    let name = format!("{}{instance}", definition.map_or(base, |found| &found.name));
    let result = match instance {
        "" => compiler.reference(&name)?,
        _ => compiler.formula(&name, &name, false)?,
    };
    Ok(Metric {
        name,
        unit: definition.map_or(String::new(), |found| found.unit.clone()),
        events: compiler.events,
        nodes: compiler.nodes,
        result,
    })
}

struct Compiler<'a> {
    catalogue: &'a Catalogue,
    events: Vec<Event>,
    nodes: Vec<Node>,
    done: HashMap<&'a str, usize>,
    /// The definitions that are being compiled, the outermost first.
    path: Vec<String>,
}

impl Compiler<'_> {
    fn add(&mut self, node: Node) -> usize {
        self.nodes.push(node);
        self.nodes.len() - 1
    }

    fn event(&mut self, name: &str, block: &str, number: u32, accumulation: Accumulation) -> usize {
        let event = Event {
            name: name.into(),
            block: block.into(),
            number,
            accumulation,
        };
        let known = self.events.iter().position(|other| *other == event);
        let index = known.unwrap_or(self.events.len());
        self.events.extend(known.is_none().then_some(event));
        self.add(Node::Event(index))
    }

    fn reference(&mut self, name: &str) -> Result<usize, Error> {
        let Some(definition) = self.catalogue.get(name) else {
            return match name {
                _ if hardware::is_constant(name) => Ok(self.add(Node::Constant(name.into()))),
                _ if self.catalogue.passes_on(name) => {
                    Ok(self.event(name, "", 0, Accumulation::None))
                }
                _ => Err(self.catalogue.unknown(name, self.path.last())),
            };
        };
        let name = definition.name.as_str();
        if let Some(&node) = self.done.get(name) {
            return Ok(node);
        }
        if let Some(start) = self.path.iter().position(|outer| outer == name) {
            let path = [&self.path[start..], &[name.into()]].concat();
            return Err(Error::Cycle { path });
        }
        if self.path.len() == MAX_DEPTH {
            let name = self.path.swap_remove(0);
            return Err(Error::TooDeep { name });
        }
        self.path.push(name.into());
        let node = match &definition.source {
            Source::Event { block, number } => self.event(name, block, *number, Accumulation::None),
            Source::Formula(text) => self.formula(name, text, false)?,
            Source::LegacyFormula(text) => self.formula(name, text, true)?,
        };
        self.path.pop();
        self.done.insert(name, node);
        Ok(node)
    }

    fn formula(&mut self, name: &str, text: &str, sums_names: bool) -> Result<usize, Error> {
        let name = name.to_owned();
        let steps = match formula::parse(text) {
            Ok(steps) => steps,
            Err(Problem::TooDeep) => return Err(Error::TooDeep { name }),
            Err(Problem::At(column, problem)) => {
                return Err(Error::Syntax {
                    name,
                    column,
                    problem,
                });
            }
        };
        let mut stack = Vec::new();
        for step in steps {
            let mut pop = || {
                stack
                    .pop()
                    .expect("the parser gives each step its operands")
            };
            let node = match step {
                Step::Number(number) => self.add(Node::Number(number)),
                Step::Name(name) if sums_names => {
                    let input = self.reference(&name)?;
                    self.add(Node::Reduce(input, Reduction::Sum, Vec::new()))
                }
                Step::Name(name) | Step::Indexed(name) => self.reference(&name)?,
                Step::Accumulate(level, how) => self.accumulate(&name, &level, how)?,
                Step::Operator(symbol) => {
                    let (right, left) = (pop(), pop());
                    self.add(Node::Operator(symbol, left, right))
                }
                Step::Reduce(how, over) => self.add(Node::Reduce(pop(), how, over)),
                Step::Select(dimension, places) => self.add(Node::Select(pop(), dimension, places)),
            };
            stack.push(node);
        }
        Ok(stack[0])
    }

    fn accumulate(&mut self, name: &str, level: &str, how: Accumulation) -> Result<usize, Error> {
        let unknown = || self.catalogue.unknown(level, self.path.last());
        let definition = self.catalogue.get(level).ok_or_else(unknown)?;
        match &definition.source {
            Source::Event { block, number } if block == "SQ" || how == Accumulation::None => {
                Ok(self.event(&definition.name, block, *number, how))
            }
            _ => Err(Error::Meaning {
                name: name.into(),
                problem: format!(
                    "only the SQ block's own counters can be accumulated, and {level} is none"
                ),
            }),
        }
    }
}
