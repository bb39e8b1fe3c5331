//! Reads flags as AMD's scripts do, from a table that also serves their input files and `--help`.

use std::collections::BTreeMap;
use std::ffi::OsString;

use anyhow::Result;

use crate::error::mistake;

/// What follows a flag.
#[derive(Clone, Copy, PartialEq)]
pub enum Takes {
    Nothing,
    /// Perhaps a truth value.
    Truth,
    One,
    /// Every word up to the next flag.
    Many,
}

pub struct Flag {
    /// Its spellings, with spaces between them. The last is its name.
    pub spellings: &'static str,
    pub takes: Takes,
    /// What it does, or if it is refused, why and what to do instead.
    pub text: &'static str,
    pub is_refused: bool,
}

pub const fn flag(spellings: &'static str, takes: Takes, text: &'static str) -> Flag {
    Flag {
        spellings,
        takes,
        text,
        is_refused: false,
    }
}

/// Each of `spellings` is refused, unless it is a switch that is turned off.
pub const fn refused(spellings: &'static str, takes: Takes, text: &'static str) -> Flag {
    Flag {
        is_refused: true,
        ..flag(spellings, takes, text)
    }
}

/// Every command has these besides its own.
pub const COMMON: [Flag; 3] = [
    flag("-h --help", Takes::Nothing, "Print this help"),
    flag(
        "--virtual-gpu",
        Takes::Nothing,
        "Use a virtual AMD GPU; --virtual-gpu=N gives N",
    ),
    flag(
        "--vgpu-set",
        Takes::One,
        "Change a setting of the virtual GPU",
    ),
];

fn truth(word: &str) -> Option<bool> {
    match &*word.to_ascii_lowercase() {
        "1" | "y" | "yes" | "t" | "true" | "on" => Some(true),
        "0" | "n" | "no" | "f" | "false" | "off" => Some(false),
        _ => None,
    }
}

/// The flags that were given, each with the values of each time that it was.
#[derive(Clone)]
pub struct Settings {
    table: &'static [Flag],
    given: BTreeMap<&'static str, Vec<Vec<String>>>,
}

impl Settings {
    pub fn new(table: &'static [Flag]) -> Self {
        Self {
            table,
            given: BTreeMap::new(),
        }
    }

    /// Reads flags as far as `--` or the first word that is none. Gives the words that are left.
    pub fn parse(table: &'static [Flag], words: &[OsString]) -> Result<(Self, Vec<OsString>)> {
        let is_flag = |word: &&OsString| word.as_encoded_bytes().starts_with(b"-");
        let text = |word: &OsString| {
            let cause = || mistake(format!("{word:?} is not UTF-8"), "choose another name");
            word.to_str().map(String::from).ok_or_else(cause)
        };
        let mut settings = Self::new(table);
        let mut words = words.iter().peekable();
        while let Some(word) = words.next_if(is_flag).filter(|word| *word != "--") {
            let word = text(word)?;
            let (spelling, attached) = match word.split_once('=') {
                Some((spelling, value)) => (spelling, Some(value)),
                None => (&*word, None),
            };
            let mut values = Vec::from_iter(attached.map(String::from));
            let takes = settings.find(spelling)?.takes;
            while let Some(value) = words.next_if(|next| match takes {
                Takes::Nothing => false,
                Takes::Truth => values.is_empty() && next.to_str().and_then(truth).is_some(),
                Takes::One => values.is_empty() && *next != "--",
                Takes::Many => !is_flag(next),
            }) {
                values.push(text(value)?);
            }
            settings.set(spelling, values)?;
        }
        Ok((settings, words.cloned().collect()))
    }

    fn flags(&self) -> impl Iterator<Item = &'static Flag> + use<> {
        self.table.iter().chain(&COMMON)
    }

    fn find(&self, spelling: &str) -> Result<&'static Flag> {
        let is_it = |flag: &&Flag| flag.spellings.split(' ').any(|other| other == spelling);
        let unknown = || {
            mistake(
                format!("there is no flag {spelling}"),
                "--help lists the flags",
            )
        };
        self.flags().find(is_it).ok_or_else(unknown)
    }

    /// Takes note of one use of a flag.
    pub fn set(&mut self, spelling: &str, mut values: Vec<String>) -> Result<()> {
        let flag = self.find(spelling)?;
        let wrong = |need: &str| mistake(format!("{spelling} {need}"), "--help lists the flags");
        if flag.takes == Takes::Truth {
            let value = values.first().map_or(Some(true), |word| truth(word));
            values = vec![value.ok_or_else(|| wrong("takes yes or no"))?.to_string()];
        }
        if flag.is_refused && (flag.takes != Takes::Truth || values != ["false"]) {
            return Err(mistake(format!("{spelling} is not supported"), flag.text));
        }
        match (flag.takes, values.len()) {
            (Takes::One | Takes::Many, 0) => return Err(wrong("needs a value")),
            (Takes::One, 2..) => return Err(wrong("takes one value")),
            _ => {}
        }
        let name = flag.spellings.rsplit(' ').next().unwrap_or_default();
        self.given.entry(name).or_default().push(values);
        Ok(())
    }

    /// Adds what an input file says. It is a mistake if that differs from the command line.
    pub fn with(mut self, other: &Self) -> Result<Self> {
        for (name, uses) in &other.given {
            if self.given.entry(name).or_insert_with(|| uses.clone()) != uses {
                let cause = format!("the input file and the command line disagree on {name}");
                return Err(mistake(cause, "give it in one of them only"));
            }
        }
        Ok(self)
    }

    /// Whether a flag was given. The table need not have it.
    pub fn has(&self, name: &str) -> bool {
        self.given.contains_key(name)
    }

    /// The values of each use of a flag.
    pub fn uses(&self, name: &str) -> &[Vec<String>] {
        debug_assert!(
            self.flags().any(|flag| flag.spellings.ends_with(name)),
            "{name}"
        );
        self.given.get(name).map_or(&[], Vec::as_slice)
    }

    /// The values of all its uses.
    pub fn all(&self, name: &str) -> Vec<String> {
        self.uses(name).concat()
    }

    /// Its last value.
    pub fn one(&self, name: &str) -> Option<&str> {
        Some(self.uses(name).last()?.last()?)
    }

    /// Whether a switch was turned on or off, if it was either.
    pub fn switch(&self, name: &str) -> Option<bool> {
        Some(self.uses(name).last()? != &["false"])
    }

    pub fn is_on(&self, name: &str) -> bool {
        self.switch(name) == Some(true)
    }

    /// What each value of a flag stands for, among `choices`.
    pub fn choices<T: Copy>(&self, name: &str, choices: &[(&str, T)]) -> Result<Vec<T>> {
        let choose = |word: &str| {
            let found = choices
                .iter()
                .find(|(other, _)| other.eq_ignore_ascii_case(word));
            found.map(|&(_, choice)| choice).ok_or_else(|| {
                let words: Vec<_> = choices.iter().map(|&(word, _)| word).collect();
                mistake(
                    format!("{name} cannot be {word}"),
                    format!("choose from {}", words.join(", ")),
                )
            })
        };
        let values = self.all(name);
        let words = values.iter().flat_map(|value| value.split([',', ' ']));
        words.filter(|word| !word.is_empty()).map(choose).collect()
    }

    /// The common flags, as `wavescope` itself spells them.
    pub fn virtual_gpu(&self) -> Vec<String> {
        let count = self
            .is_on("--virtual-gpu")
            .then(|| self.one("--virtual-gpu").unwrap_or("1"));
        let changes = self
            .all("--vgpu-set")
            .into_iter()
            .map(|set| format!("--vgpu-set={set}"));
        let count = count.map(|count| format!("--virtual-gpu={count}"));
        count.into_iter().chain(changes).collect()
    }
}
