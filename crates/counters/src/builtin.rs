//! Reads the tables in `data/`.

use std::collections::HashMap;

use crate::{Catalogue, Definition, Source};

const TABLES: [&str; 2] = [
    include_str!("../data/amd.txt"),
    include_str!("../data/common.txt"),
];
const DESCRIPTIONS: &str = include_str!("../data/descriptions.txt");

fn lines(table: &str) -> impl Iterator<Item = &str> {
    let lines = table.lines();
    lines.filter(|line| !line.is_empty() && !line.starts_with('#'))
}

pub(crate) fn add_to(catalogue: &mut Catalogue) {
    let described: HashMap<_, _> = lines(DESCRIPTIONS)
        .filter_map(|line| {
            let (name, rest) = line.split_once(" | ")?;
            Some((name, rest.split_once(" | ")?))
        })
        .collect();
    let own = match catalogue.architecture().strip_prefix("gfx") {
        Some(number) => number.to_owned(),
        None if catalogue.is_nvidia() => "nvidia".into(),
        None => return,
    };
    let exact = catalogue.architecture().to_owned();
    let (mut family, mut block) = (None, "");
    for line in TABLES.into_iter().flat_map(lines) {
        let applies = |list: &str| {
            list.split(',')
                .any(|a| a == own || a == exact || Some(a) == family)
        };
        let (name, rest) = line.split_once(' ').unwrap_or_default();
        let source = match (name, rest.split_once(" = ")) {
            ("family", _) => {
                if rest.split(' ').any(|member| member == own) {
                    family = rest.split(' ').next();
                }
                None
            }
            ("block", _) => {
                block = rest;
                None
            }
            (_, Some((list, formula))) => applies(list).then(|| Source::Formula(formula.into())),
            (_, None) => rest.split(' ').find_map(|choice| {
                let (_, number) = choice.split_once(':').filter(|(list, _)| applies(list))?;
                Some(Source::Event {
                    block: block.into(),
                    number: number.parse().ok()?,
                })
            }),
        };
        if let Some(source) = source {
            let (unit, description) = describe(name, &source, &described);
            catalogue.add(Definition {
                name: name.into(),
                description,
                unit: unit.into(),
                source,
            });
        }
    }
}

fn describe<'a>(
    name: &str,
    source: &Source,
    described: &HashMap<&str, (&'a str, &str)>,
) -> (&'a str, String) {
    if let Some(&(unit, description)) = described.get(name) {
        return (unit, description.into());
    }
    let Source::Formula(formula) = source else {
        return ("events", String::new());
    };
    let reduced = || formula.strip_prefix("reduce(")?.strip_suffix(')');
    let (input, how) = match reduced().and_then(|inside| inside.split_once(',')) {
        Some((input, "sum")) => (input, ", in all"),
        Some((input, "avr")) => (input, ", on average"),
        Some((input, "min")) => (input, ", at the lowest"),
        Some((input, "max")) => (input, ", at the highest"),
        _ => (formula.as_str(), ""),
    };
    match described.get(input) {
        Some(&(unit, description)) => (unit, format!("{description}{how}")),
        None if !how.is_empty() => ("events", String::new()),
        None if formula.starts_with("100*") => ("%", String::new()),
        None => ("", String::new()),
    }
}
