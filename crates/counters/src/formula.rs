//! The language of derived counters: AMD's present one, and that of its older `metrics.xml`.
//!
//! ```text
//! sum     = product (("+" | "-") product)*
//! product = factor (("*" | "/") factor)*
//! factor  = NUMBER | NAME | NAME "[" NUMBER "]" | "-" factor | "(" sum ")"
//!         | "reduce(" sum "," HOW ["," "[" DIMENSION,... "]"] ")"
//!         | "select(" sum "," "[" DIMENSION "=" "[" NUMBER [":" NUMBER],... "]",... "]" ")"
//!         | "accumulate(" NAME "," ("NONE" | "LOW_RES" | "HIGH_RES") ")"
//!         | HOW "(" NAME "," NUMBER ")"
//! ```

use std::ops::RangeInclusive;

use crate::Accumulation;
use crate::values::{Dimension, Reduction};

/// How deep brackets, and definitions that use other definitions, may go.
pub const MAX_DEPTH: usize = 64;

/// One step of a formula in postfix order.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Step {
    Number(f64),
    Name(String),
    /// A name whose dimensions are about to be used, and so must not be summed away.
    Indexed(String),
    Accumulate(String, Accumulation),
    Operator(u8),
    /// With no dimensions, over all of them.
    Reduce(Reduction, Vec<Dimension>),
    Select(Dimension, Vec<RangeInclusive<usize>>),
}

pub(crate) enum Problem {
    At(usize, String),
    TooDeep,
}

pub(crate) fn parse(text: &str) -> Result<Vec<Step>, Problem> {
    let mut parser = Parser {
        text,
        rest: text,
        depth: 0,
        steps: Vec::new(),
    };
    parser.sum()?;
    parser.skip_blanks();
    match parser.rest {
        "" => Ok(parser.steps),
        _ => Err(parser.expected("an operator")),
    }
}

struct Parser<'a> {
    text: &'a str,
    rest: &'a str,
    depth: usize,
    steps: Vec<Step>,
}

impl<'a> Parser<'a> {
    fn skip_blanks(&mut self) {
        self.rest = self.rest.trim_start();
        while self.rest.starts_with("//") {
            let (_, next_line) = self.rest.split_once('\n').unwrap_or_default();
            self.rest = next_line.trim_start();
        }
    }

    fn expected(&self, what: &str) -> Problem {
        let column = self.text.chars().count() - self.rest.chars().count() + 1;
        let found = match self.rest.chars().take(16).collect::<String>() {
            rest if rest.is_empty() => "the end".into(),
            rest => format!("{rest:?}"),
        };
        Problem::At(column, format!("expected {what}, and found {found}"))
    }

    fn take(&mut self, symbols: &[u8]) -> Option<u8> {
        self.skip_blanks();
        let symbol = self.rest.bytes().next().filter(|b| symbols.contains(b))?;
        self.rest = &self.rest[1..];
        Some(symbol)
    }

    fn require(&mut self, symbol: u8) -> Result<(), Problem> {
        let found = self.take(&[symbol]).map(drop);
        found.ok_or_else(|| self.expected(&format!("\"{}\"", char::from(symbol))))
    }

    /// The next name or number, if `meaning` has a use for it. NVIDIA's names have dots.
    fn word<T>(
        &mut self,
        what: &str,
        meaning: impl FnOnce(&'a str) -> Option<T>,
    ) -> Result<T, Problem> {
        self.skip_blanks();
        let bytes = self.rest.as_bytes();
        let is_number = matches!(bytes.first(), Some(b'0'..=b'9' | b'.'));
        let continues = |&index: &usize| match bytes[index] {
            b'+' | b'-' => is_number && matches!(bytes[index - 1], b'e' | b'E'),
            byte => byte.is_ascii_alphanumeric() || b"_.".contains(&byte),
        };
        let (word, rest) = self
            .rest
            .split_at((0..bytes.len()).take_while(continues).count());
        let value = Some(word).filter(|word| !word.is_empty()).and_then(meaning);
        let value = value.ok_or_else(|| self.expected(what))?;
        self.rest = rest;
        Ok(value)
    }

    fn index(&mut self) -> Result<usize, Problem> {
        self.word("a whole number", |word| word.parse().ok())
    }

    fn name(&mut self) -> Result<String, Problem> {
        self.word("a counter", |word| Some(word.into()))
    }

    fn dimension(&mut self) -> Result<Dimension, Problem> {
        self.word("a dimension such as DIMENSION_XCC", |word| {
            let mut all = Dimension::ALL.into_iter();
            all.find(|dimension| dimension.name().eq_ignore_ascii_case(word))
        })
    }

    fn list<T>(
        &mut self,
        mut item: impl FnMut(&mut Self) -> Result<T, Problem>,
    ) -> Result<Vec<T>, Problem> {
        self.require(b'[')?;
        let mut items = vec![item(self)?];
        while self.take(b",").is_some() {
            items.push(item(self)?);
        }
        self.require(b']')?;
        Ok(items)
    }

    fn chain(
        &mut self,
        operators: &[u8],
        operand: fn(&mut Self) -> Result<(), Problem>,
    ) -> Result<(), Problem> {
        operand(self)?;
        while let Some(operator) = self.take(operators) {
            operand(self)?;
            self.steps.push(Step::Operator(operator));
        }
        Ok(())
    }

    fn sum(&mut self) -> Result<(), Problem> {
        self.chain(b"+-", |parser| parser.chain(b"*/", Self::factor))
    }

    fn factor(&mut self) -> Result<(), Problem> {
        self.depth += 1;
        if self.depth > MAX_DEPTH {
            return Err(Problem::TooDeep);
        }
        match self.take(b"-(") {
            Some(b'-') => {
                self.steps.push(Step::Number(0.0));
                self.factor()?;
                self.steps.push(Step::Operator(b'-'));
            }
            Some(_) => {
                self.sum()?;
                self.require(b')')?;
            }
            None => self.atom()?,
        }
        self.depth -= 1;
        Ok(())
    }

    fn atom(&mut self) -> Result<(), Problem> {
        if matches!(self.rest.bytes().next(), Some(b'0'..=b'9' | b'.')) {
            let number = self.word("a number", |word| word.parse().ok())?;
            self.steps.push(Step::Number(number));
            return Ok(());
        }
        let start = self.rest;
        let name = self.word("a counter, a number or \"(\"", Some)?;
        match (self.take(b"(["), name) {
            (None, _) => self.steps.push(Step::Name(name.into())),
            (Some(b'['), _) => {
                let index = self.index()?;
                self.instances(name.into(), index..=index, Reduction::Sum);
                return self.require(b']');
            }
            (Some(_), _) => {
                if !self.arguments(name)? {
                    self.rest = start;
                    return Err(self.expected("reduce, select or accumulate"));
                }
                return self.require(b')');
            }
        }
        Ok(())
    }

    /// False if there is no such function.
    fn arguments(&mut self, function: &str) -> Result<bool, Problem> {
        match (function, reduction(function)) {
            ("reduce", _) => {
                self.sum()?;
                self.require(b',')?;
                let how = self.word("sum, avr, min or max", reduction)?;
                let dimensions = match self.take(b",") {
                    Some(_) => self.list(Self::dimension)?,
                    None => Vec::new(),
                };
                self.steps.push(Step::Reduce(how, dimensions));
            }
            ("select", _) => {
                self.sum()?;
                self.require(b',')?;
                let selections = self.list(|parser| {
                    let dimension = parser.dimension()?;
                    parser.require(b'=')?;
                    Ok(Step::Select(dimension, parser.list(Self::range)?))
                })?;
                self.steps.extend(selections);
            }
            ("accumulate", _) => {
                let name = self.name()?;
                self.require(b',')?;
                let how = self.word("NONE, LOW_RES or HIGH_RES", |word| match word {
                    "NONE" => Some(Accumulation::None),
                    "LOW_RES" => Some(Accumulation::LowResolution),
                    "HIGH_RES" => Some(Accumulation::HighResolution),
                    _ => None,
                })?;
                self.steps.push(Step::Accumulate(name, how));
            }
            (_, Some(how)) => {
                let name = self.name()?;
                self.require(b',')?;
                let last = self.word("a number of instances", |word| {
                    word.parse::<usize>().ok()?.checked_sub(1)
                })?;
                self.instances(name, 0..=last, how);
            }
            (_, None) => return Ok(false),
        }
        Ok(true)
    }

    fn range(&mut self) -> Result<RangeInclusive<usize>, Problem> {
        let first = self.index()?;
        let last = match self.take(b":") {
            Some(_) => self.word("the range's upper end", |word| {
                word.parse().ok().filter(|&last| last >= first)
            })?,
            None => first,
        };
        Ok(first..=last)
    }

    /// The older language knows only instances, each of which is a sum over the other dimensions.
    fn instances(&mut self, name: String, places: RangeInclusive<usize>, how: Reduction) {
        let mut others = Dimension::ALL.to_vec();
        others.retain(|&dimension| dimension != Dimension::Instance);
        self.steps.extend([
            Step::Indexed(name),
            Step::Reduce(Reduction::Sum, others),
            Step::Select(Dimension::Instance, vec![places]),
            Step::Reduce(how, Vec::new()),
        ]);
    }
}

fn reduction(word: &str) -> Option<Reduction> {
    match word {
        "sum" => Some(Reduction::Sum),
        "avr" | "avg" => Some(Reduction::Mean),
        "min" => Some(Reduction::Min),
        "max" => Some(Reduction::Max),
        _ => None,
    }
}
