//! One of AMD's commands, and its help.

use std::ffi::{OsStr, OsString};
use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::Result;
use clap::{Arg, ArgAction, Command, ValueHint};
use wavescope_analysis::terminal::wrap;

use super::PROGRAMS;
use super::flags::{COMMON, Flag, Settings, Takes};
use crate::help::examples;

pub struct Program {
    pub name: &'static str,
    pub(super) about: &'static str,
    /// What follows the name.
    pub(super) usage: &'static str,
    pub(super) flags: &'static [Flag],
    /// It is given the flags, and the words after them.
    pub(super) act: fn(Settings, &[OsString]) -> Result<ExitCode>,
}

impl Program {
    pub fn named(name: &OsStr) -> Option<&'static Self> {
        PROGRAMS.into_iter().find(|program| name == program.name)
    }

    pub fn run(&self, words: &[OsString]) -> Result<ExitCode> {
        let (settings, rest) = self.parse(words)?;
        self.answer_or(settings, |settings| (self.act)(settings, &rest))
    }

    pub fn parse(&self, words: &[OsString]) -> Result<(Settings, Vec<OsString>)> {
        Settings::parse(self.flags, words)
    }

    /// Prints the help or the version, if either was asked for, and otherwise acts.
    pub(super) fn answer_or(
        &self,
        settings: Settings,
        act: impl FnOnce(Settings) -> Result<ExitCode>,
    ) -> Result<ExitCode> {
        let answer = match ["--version", "--help"].map(|name| settings.has(name)) {
            [true, _] => format!("{} of Wavescope {}", self.name, env!("CARGO_PKG_VERSION")),
            [_, true] => self.help(),
            _ => return act(settings),
        };
        writeln!(io::stdout(), "{answer}")?;
        Ok(ExitCode::SUCCESS)
    }

    fn supported(&self) -> impl Iterator<Item = &Flag> {
        let all = self.flags.iter().chain(&COMMON);
        all.filter(|flag| !flag.is_refused)
    }

    fn help(&self) -> String {
        let mut help = format!("{}\n\nUsage: {} {}\n\n", self.about, self.name, self.usage);
        for flag in self.supported() {
            let value = ["", " [yes|no]", " VALUE", " VALUE..."][flag.takes as usize];
            let spellings = flag.spellings.replace(' ', ", ");
            help += &format!("  {spellings}{value}\n{}\n", wrap("        ", flag.text));
        }
        let refused = self.flags.iter().filter(|flag| flag.is_refused);
        let refused: Vec<_> = refused.map(|flag| flag.spellings).collect();
        if !refused.is_empty() {
            help += &format!("\n{}\n", wrap("Not supported: ", &refused.join(" ")));
        }
        help + "\n" + &examples::section(self.name)
    }

    /// For the manual and the completions. It parses nothing: clap cannot read AMD's spellings.
    pub fn definition(&self) -> Command {
        let rest = Arg::new("rest").hide(true).num_args(1..);
        let rest = rest.trailing_var_arg(true);
        Command::new(self.name)
            .about(self.about)
            .override_usage(format!("wavescope {} {}", self.name, self.usage))
            .disable_help_flag(true)
            .args(self.supported().flat_map(define))
            .arg(rest.value_hint(ValueHint::CommandWithArguments))
    }
}

/// An argument for each long spelling, or else one for the short. One such as `-tp` is left out.
fn define(flag: &Flag) -> Vec<Arg> {
    let spellings = || flag.spellings.split(' ');
    let longs = spellings().filter_map(|spelling| spelling.strip_prefix("--"));
    let mut short = spellings().find_map(|spelling| spelling[1..].parse::<char>().ok());
    let mut args = Vec::from_iter(longs.map(|long| Arg::new(long).long(long).short(short.take())));
    args.extend(short.map(|short| Arg::new(flag.spellings).short(short)));
    let describe = |arg: Arg| match flag.takes {
        Takes::Nothing | Takes::Truth => arg.help(flag.text).action(ArgAction::SetTrue),
        Takes::One => arg.help(flag.text).value_name("VALUE"),
        Takes::Many => arg.help(flag.text).value_name("VALUE").num_args(1..),
    };
    args.into_iter().map(describe).collect()
}
