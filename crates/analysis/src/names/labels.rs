//! Short names that stay distinct.
//!
//! A name gets the plainest of its forms that fits and that no other name shares. If there is
//! none, it gets its beginning, and then the words at which it parts from the names most like it.

use std::collections::BTreeMap;

use foldhash::HashMap;

use super::Name;
use crate::terminal::{clip, escape, width};

/// A label for each name: at most `columns` wide, safe on a terminal, and unlike all the others.
pub fn labels(names: &[Name], columns: usize) -> Vec<String> {
    let forms: [fn(&Name) -> String; 4] = [
        |name| name.without_scopes(&name.qualified),
        |name| name.qualified.clone(),
        |name| name.without_scopes(name.signature()),
        |name| name.signature().into(),
    ];
    let mut labels = vec![None; names.len()];
    for form in forms {
        let candidates: Vec<String> = names
            .iter()
            .map(|name| escape(&form(name)).into())
            .collect();
        let uses = count_uses(&candidates);
        for (label, candidate) in labels.iter_mut().zip(&candidates) {
            if label.is_none() && uses[&**candidate] == 1 && width(candidate) <= columns {
                *label = Some(candidate.clone());
            }
        }
    }

    let mut alike: BTreeMap<String, Vec<usize>> = BTreeMap::new();
    for (index, name) in names
        .iter()
        .enumerate()
        .filter(|&(index, _)| labels[index].is_none())
    {
        alike
            .entry(clip(&escape(&name.short), columns / 2).into())
            .or_default()
            .push(index);
    }
    for members in alike.into_values() {
        let texts: Vec<_> = members
            .iter()
            .map(|&index| escape(&names[index].full))
            .collect();
        let words: Vec<_> = texts.iter().map(|text| words(text)).collect();
        for (&index, hints) in members.iter().zip(partings(&words)) {
            labels[index] = Some(abbreviate(&names[index], &hints, columns));
        }
    }
    number_repeats(labels.into_iter().flatten().collect(), columns)
}

fn count_uses(texts: &[String]) -> HashMap<&str, usize> {
    let mut uses = HashMap::default();
    for text in texts {
        *uses.entry(text.as_str()).or_default() += 1;
    }
    uses
}

fn words(text: &str) -> Vec<&str> {
    let words = text.split(|character: char| !character.is_alphanumeric());
    words.filter(|word| !word.is_empty()).collect()
}

/// For each list of words, those at which it parts from others that it was level with until then.
fn partings<'a>(lists: &[Vec<&'a str>]) -> Vec<Vec<&'a str>> {
    let mut hints = vec![Vec::new(); lists.len()];
    let mut groups = vec![(0, (0..lists.len()).collect::<Vec<_>>())];
    while let Some((from, members)) = groups.pop() {
        let longest = members
            .iter()
            .map(|&member| lists[member].len())
            .max()
            .unwrap_or(0);
        let word = |member: usize, position: usize| lists[member].get(position).copied();
        let differs = |&position: &usize| {
            members
                .iter()
                .any(|&member| word(member, position) != word(members[0], position))
        };
        let Some(position) = (from..longest).find(differs) else {
            continue;
        };
        let mut branches: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for &member in &members {
            branches
                .entry(word(member, position))
                .or_default()
                .push(member);
        }
        let rivals: Vec<_> = branches.keys().flatten().copied().collect();
        let shared = shared_start(&rivals);
        for (word, members) in branches {
            for &member in &members {
                hints[member].extend(word.map(|word| telling_part(word, shared)));
            }
            groups.push((position + 1, members));
        }
    }
    hints
}

/// How many characters all of the sorted words begin with.
fn shared_start(words: &[&str]) -> usize {
    match words {
        [first, .., last] => first
            .chars()
            .zip(last.chars())
            .take_while(|(a, b)| a == b)
            .count(),
        _ => 0,
    }
}

/// The word, or if it is long, a piece from just before where it differs from its rivals.
fn telling_part(word: &str, shared: usize) -> &str {
    const LONGEST: usize = 20;
    const CONTEXT: usize = 4;
    let skipped = shared
        .saturating_sub(CONTEXT)
        .min(word.chars().count().saturating_sub(LONGEST));
    let offset = |characters| {
        word.char_indices()
            .nth(characters)
            .map_or(word.len(), |(at, _)| at)
    };
    &word[offset(skipped)..offset(skipped + LONGEST)]
}

/// `beginning…hint…hint`, with as many hints as fit in two thirds of the room. The first hint
/// sets a name apart from most others and the last from its closest, so those between go first.
fn abbreviate(name: &Name, hints: &[&str], columns: usize) -> String {
    if hints.is_empty() {
        return clip(&escape(&name.without_scopes(&name.qualified)), columns).into();
    }
    let short = escape(&name.short);
    let room = columns - (width(&short) + 1).min(columns / 3);
    let mut hints = hints.to_vec();
    let mut used: usize = hints.iter().map(|hint| width(hint) + 1).sum();
    while used > room + 1 && hints.len() > 1 {
        used -= width(hints.remove(usize::from(hints.len() > 2))) + 1;
    }
    let hints = hints.join("…");
    let hints = clip(&hints, room);
    let beginning = format!("{short}…");
    format!("{}{hints}", clip(&beginning, columns - width(&hints)))
}

/// The last resort, as for names that differ only in their punctuation.
fn number_repeats(labels: Vec<String>, columns: usize) -> Vec<String> {
    let uses = count_uses(&labels);
    let mut number = 0;
    let distinct = labels.iter().map(|label| {
        if uses[&**label] == 1 {
            return label.clone();
        }
        loop {
            number += 1;
            let suffix = format!(" #{number}");
            let numbered = format!("{}{suffix}", clip(label, columns - suffix.len()));
            if !uses.contains_key(&*numbered) {
                return numbered;
            }
        }
    });
    distinct.collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn labels_of(names: &[&str]) -> Vec<String> {
        let names: Vec<_> = names
            .iter()
            .flat_map(|&name| Name::of_kernels([&name.into()]))
            .collect();
        labels(&names, 40)
    }

    #[test]
    fn a_label_has_only_as_much_as_tells_it_apart() {
        let names = [
            "_Z5saxpyiPf",
            "_ZN1n5scaleIfEEvv",
            "_ZN1a1fEv",
            "_ZN1b1fEv",
            "_Z1gi",
            "_Z1gf",
        ];
        assert_eq!(
            labels_of(&names),
            [
                "saxpy",
                "scale<float>",
                "a::f",
                "b::f",
                "g(int)",
                "g(float)"
            ]
        );
    }

    #[test]
    fn long_names_show_where_they_differ() {
        let gemm = |tile| format!("Cijk_Ailk_Bljk_SB_{}_{tile}_WG16_16_1", "AFC1_".repeat(20));
        assert_eq!(
            labels_of(&[&gemm("MT128x64"), &gemm("MT64x64")]),
            [
                "Cijk_Ailk_Bljk_SB_AFC1_AFC1_AFC…MT128x64",
                "Cijk_Ailk_Bljk_SB_AFC1_AFC1_AFC1…MT64x64"
            ]
        );
    }

    proptest! {
        #[test]
        fn labels_fit_and_differ(names in prop::collection::vec("[ab計_ #12\n]{0,3}(x{50})?[ab_]{0,3}", 0..30)) {
            let labels = labels(&names.into_iter().map(Name::plain).collect::<Vec<_>>(), 40);
            prop_assert!(count_uses(&labels).values().all(|&uses| uses == 1), "{labels:?}");
            prop_assert!(labels.iter().all(|label| width(label) <= 40), "{labels:?}");
        }
    }
}
