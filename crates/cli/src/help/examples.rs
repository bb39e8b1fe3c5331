//! The examples that end each command's help. They are in `examples.txt`, under `[COMMAND]`.

fn lines(command: &str) -> impl Iterator<Item = &'static str> {
    let heading = format!("[{command}]");
    let all = include_str!("examples.txt").lines();
    let after = all.skip_while(move |line| *line != heading).skip(1);
    after.take_while(|line| !line.is_empty())
}

/// With its heading, and an empty line between examples.
pub fn section(command: &str) -> String {
    let mut text = String::from("Examples:");
    for (number, line) in lines(command).enumerate() {
        let is_next = number > 0 && line.starts_with('#');
        text += if is_next { "\n\n  " } else { "\n  " };
        text += line;
    }
    text
}

#[cfg(test)]
mod tests {
    use std::ffi::OsString;

    use super::*;
    use crate::amd;
    use crate::help::{MOST_COLUMNS, definition};

    /// Our arguments, without what the shell or another program gets.
    fn arguments(line: &str) -> Vec<OsString> {
        let line = line
            .split_once("<(")
            .map_or(line, |(_, inner)| inner.trim_end_matches(')'));
        let words = shlex::split(line).expect(line).into_iter();
        let ours = words.skip_while(|word| word != "wavescope");
        let ours = ours.take_while(|word| !["|", ">"].contains(&&**word));
        ours.map(OsString::from).collect()
    }

    fn check(words: &[OsString]) -> anyhow::Result<()> {
        match amd::Program::named(&words[1]) {
            Some(program) => program.parse(&words[2..]).map(drop),
            None => Ok(definition().try_get_matches_from(words).map(drop)?),
        }
    }

    #[test]
    fn every_command_has_examples_and_they_parse() {
        let root = definition();
        for command in root.get_subcommands().chain([&root]) {
            let name = command.get_name();
            let mut is_shown = false;
            for line in lines(name) {
                assert!(line.len() + 2 <= MOST_COLUMNS, "it would be broken: {line}");
                if !line.starts_with('#') {
                    let words = arguments(line);
                    check(&words).unwrap_or_else(|error| panic!("{line}\n{error:#}"));
                    is_shown |= words.iter().any(|word| word == name);
                }
            }
            assert!(is_shown, "{name} has no example");
        }
    }

    #[test]
    fn a_wrong_example_would_be_noticed() {
        for line in [
            "wavescope record --last 30 -- ./app",
            "wavescope summary --jsn run.wscope",
            "wavescope rocprofv3 --kernels-trace -- ./app",
        ] {
            assert!(check(&arguments(line)).is_err(), "{line}");
        }
    }
}
