//! `--help`, the manual and the shells' completions.

use std::fs;

use wavescope_testkit::{Run, installation, temp_dir, wavescope};

/// Every command that `wavescope --help` lists.
pub fn commands() -> Vec<String> {
    let help = wavescope().arg("--help").succeed().stdout;
    let lines = help.lines().skip_while(|line| *line != "Commands:").skip(1);
    let entries = lines.take_while(|line| !line.is_empty());
    let names = entries.filter_map(|line| Some(line.strip_prefix("  ")?.split_once(' ')?.0));
    let names: Vec<_> = names.filter(|name| !["", "help"].contains(name)).collect();
    assert!(names.len() >= 20, "{help}");
    names.into_iter().map(String::from).collect()
}

fn help_of(command: &str) -> String {
    wavescope().args([command, "--help"]).succeed().stdout
}

/// The long flags that a command's help explains.
fn flags_in(help: &str) -> Vec<&str> {
    let is_entry = |line: &&str| line.starts_with("  -") || line.starts_with("      --");
    let spellings = help.lines().filter(is_entry).flat_map(|line| {
        let spellings = line.trim_start().split("  ").next().unwrap();
        spellings.split([' ', ',', '[', '='])
    });
    spellings.filter(|word| word.starts_with("--")).collect()
}

#[test]
fn every_help_fits_a_terminal_and_ends_with_examples() {
    for command in commands() {
        let help = help_of(&command);
        let long = help.lines().find(|line| line.chars().count() > 100);
        assert_eq!(long, None, "{command}");
        let (_, examples) = help.split_once("\nExamples:\n").expect(&help);
        assert!(examples.contains(&format!("wavescope {command}")), "{help}");
    }
}

#[test]
fn the_installed_completions_are_those_that_the_command_prints() {
    for (shell, path) in [
        ("bash", "bash-completion/completions/wavescope"),
        ("zsh", "zsh/site-functions/_wavescope"),
        ("fish", "fish/vendor_completions.d/wavescope.fish"),
    ] {
        let installed = fs::read_to_string(installation().join("share").join(path)).unwrap();
        let printed = wavescope().args(["completions", shell]).succeed().stdout;
        assert!(installed == printed, "{shell}");
        assert!(!printed.contains("count-gpus"), "{shell}: a hidden flag");
    }
}

/// What each shell should offer for a line.
const OFFERS: [(&str, &str); 4] = [
    ("wavescope sum", "summary"),
    ("wavescope record --virt", "--virtual-gpu"),
    ("wavescope export --format parq", "parquet"),
    ("wavescope rocprofv3 --kernel-tr", "--kernel-trace"),
];

/// `script` is given the installation's `share`, and the line to complete.
fn check_offers(shell: &str, script: &str) {
    let home = temp_dir();
    for (line, offer) in OFFERS {
        let run = Run::new(shell).args(["-c", script]).env("LINE", line);
        let run = run.env("SHARE", installation().join("share"));
        let run = run.env("HOME", home.path()).current_dir(home.path());
        let output = run.succeed();
        output.assert_stdout_has(offer);
        assert_eq!(output.stderr, "");
    }
}

#[test]
fn bash_completes_commands_flags_and_values() {
    let script = r#"source "$SHARE/bash-completion/completions/wavescope"
        COMP_WORDS=($LINE); COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
        _wavescope wavescope "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"; echo "${COMPREPLY[@]}""#;
    check_offers("bash", script);
}

mod once {
    use super::*;

    #[test]
    #[ignore = "needs fish: run `cargo xtask test`"]
    fn fish_completes_commands_flags_and_values() {
        let script = "source $SHARE/fish/vendor_completions.d/wavescope.fish; complete -C $LINE";
        check_offers("fish", script);
    }

    /// zsh completes only on a terminal. The typed line is then made into a command that prints it.
    #[test]
    #[ignore = "needs zsh: run `cargo xtask test`"]
    fn zsh_completes_commands_flags_and_values() {
        let script = r#"zmodload zsh/zpty; zpty inner zsh -fi
            zpty -w inner 'fpath=($SHARE/zsh/site-functions $fpath); autoload compinit; compinit -uD'
            zpty -w inner 'wavescope() { print -r -- "$@" >typed; exit }; print "re"ady'
            zpty -r inner seen '*ready*'
            zpty -w inner "$LINE"$'\t'
            zpty -r inner >/dev/null; cat typed"#;
        check_offers("zsh", script);
    }

    #[test]
    #[ignore = "needs man: run `cargo xtask test`"]
    fn the_manual_has_every_command_and_flag() {
        let show = |page: &str| {
            let man = Run::new("man").args(["--warnings", "--local-file"]);
            let man = man.arg(installation().join(format!("share/man/man1/{page}.1")));
            let output = man.env("LC_ALL", "C").env("MANWIDTH", "200").succeed();
            assert_eq!(output.stderr, "", "{page}");
            output.assert_stdout_has("\nEXAMPLES\n");
            output
        };
        let contents = show("wavescope");
        for command in commands() {
            contents.assert_stdout_has(&format!("wavescope-{command}(1)"));
            let (page, help) = (show(&format!("wavescope-{command}")), help_of(&command));
            let mut flags = flags_in(&help);
            assert!(flags.contains(&"--help"), "{help}");
            flags.retain(|flag| !page.stdout.contains(flag));
            assert_eq!(flags, [""; 0], "{command}");
        }
    }
}
