//! The scripts with which shells complete a command line.

use clap::{Command, ValueEnum};

#[derive(Clone, Copy, ValueEnum)]
pub enum Shell {
    Bash,
    Zsh,
    Fish,
}

impl Shell {
    pub fn script(self) -> Vec<u8> {
        let generator = match self {
            Self::Bash => clap_complete::Shell::Bash,
            Self::Zsh => clap_complete::Shell::Zsh,
            Self::Fish => clap_complete::Shell::Fish,
        };
        let mut script = Vec::new();
        let mut root = super::definition().mut_subcommands(without_hidden_flags);
        clap_complete::generate(generator, &mut root, "wavescope", &mut script);
        script
    }

    /// Where it looks for the script, under a prefix.
    fn path(self) -> &'static str {
        match self {
            Self::Bash => "share/bash-completion/completions/wavescope",
            Self::Zsh => "share/zsh/site-functions/_wavescope",
            Self::Fish => "share/fish/vendor_completions.d/wavescope.fish",
        }
    }
}

/// The generators would offer them. clap cannot remove an argument, so this makes a copy.
fn without_hidden_flags(command: Command) -> Command {
    let arguments = command.get_arguments();
    let shown = arguments.filter(|arg| arg.is_positional() || !arg.is_hide_set());
    Command::new(&*command.get_name().to_owned().leak())
        .about(command.get_about().cloned().unwrap_or_default())
        .disable_help_flag(command.is_disable_help_flag_set())
        .args(shown)
}

pub fn files() -> impl Iterator<Item = (String, Vec<u8>)> {
    let shells = Shell::value_variants().iter();
    shells.map(|shell| (shell.path().into(), shell.script()))
}
