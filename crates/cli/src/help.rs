//! The whole command line as one definition. The parser, `--help`, the manual and the shells'
//! completions all come from it.

pub mod completions;
pub mod examples;
pub mod manual;

use clap::{Command, Subcommand};

use crate::{amd, commands};

/// Longer lines are hard to read, however wide the terminal is.
const MOST_COLUMNS: usize = 100;

pub fn definition() -> Command {
    let root = commands::Command::augment_subcommands(Command::new("wavescope"))
        .about("Record what a program does on its GPUs, AMD or NVIDIA, and see where the time went")
        .version(env!("CARGO_PKG_VERSION"))
        .subcommands(amd::PROGRAMS.map(amd::Program::definition))
        .subcommand_required(true)
        .arg_required_else_help(true)
        .max_term_width(MOST_COLUMNS);
    with_examples(root).mut_subcommands(with_examples)
}

fn with_examples(command: Command) -> Command {
    let own = command.get_after_help().map(|text| format!("{text}\n\n"));
    let examples = examples::section(command.get_name());
    command.after_help(own.unwrap_or_default() + &examples)
}

/// The manual and the completions: each file's path under a prefix, and its contents.
pub fn files() -> std::io::Result<Vec<(String, Vec<u8>)>> {
    let mut files = manual::pages()?;
    files.extend(completions::files());
    Ok(files)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_definition_is_consistent_and_explains_every_argument() {
        definition().debug_assert();
        for command in definition().get_subcommands() {
            let mut shown = command.get_arguments().filter(|arg| !arg.is_hide_set());
            let unexplained = shown.find(|arg| arg.get_help().is_none());
            assert_eq!(unexplained, None, "{command}");
        }
    }
}
