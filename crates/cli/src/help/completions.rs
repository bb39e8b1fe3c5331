//! The scripts with which shells complete a command line.

use clap::ValueEnum;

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
        clap_complete::generate(
            generator,
            &mut super::definition(),
            "wavescope",
            &mut script,
        );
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

pub fn files() -> impl Iterator<Item = (String, Vec<u8>)> {
    let shells = Shell::value_variants().iter();
    shells.map(|shell| (shell.path().into(), shell.script()))
}
