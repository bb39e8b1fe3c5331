//! The manual: `wavescope(1)`, and a page for each command.

use std::io::{self, Write};

use clap::Command;
use clap_mangen::Man;
use clap_mangen::roff::{Roff, roman};

/// Each page's path under a prefix, and its text.
pub fn pages() -> io::Result<Vec<(String, Vec<u8>)>> {
    let mut root = super::definition().disable_help_subcommand(true);
    root.build();
    let commands = [&root].into_iter().chain(root.get_subcommands());
    commands.map(page).collect()
}

fn page(command: &Command) -> io::Result<(String, Vec<u8>)> {
    let name = command.get_display_name().unwrap_or(command.get_name());
    // The usage of `--help` is shorter than a list of every flag.
    let usage = command.clone().render_usage().to_string();
    let usage = usage.trim_start_matches("Usage: ").to_owned();
    let man = Man::new(command.clone().override_usage(usage))
        .title(name.to_uppercase())
        // An empty argument would be dropped, and the others would move up.
        .date("\"\"")
        .source(concat!("Wavescope ", env!("CARGO_PKG_VERSION")))
        .manual("Wavescope Manual");
    let mut text = Vec::new();
    man.render_title(&mut text)?;
    // A flag that is broken over two lines cannot be copied or searched for.
    writeln!(text, ".nh\n.ad l")?;
    man.render_name_section(&mut text)?;
    man.render_synopsis_section(&mut text)?;
    man.render_description_section(&mut text)?;
    man.render_options_section(&mut text)?;
    if command.has_subcommands() {
        man.render_subcommands_section(&mut text)?;
    }
    closing_sections(command).to_writer(&mut text)?;
    Ok((format!("share/man/man1/{}", man.get_filename()), text))
}

/// What follows the options in `--help`: headings, each with indented lines that must stay whole.
fn closing_sections(command: &Command) -> Roff {
    let mut roff = Roff::new();
    let text = command.get_after_help().map(ToString::to_string);
    for line in text.unwrap_or_default().lines() {
        match line.strip_suffix(':').filter(|_| !line.starts_with(' ')) {
            Some(heading) => (roff.control("SH", [&*heading.to_uppercase()])).control("nf", []),
            None => roff.text([roman(line.trim_start())]),
        };
    }
    if !command.has_subcommands() {
        roff.control("SH", ["SEE ALSO"]);
        roff.control("BR", ["wavescope", "(1)"]);
    }
    roff
}
