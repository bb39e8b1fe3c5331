//! `cargo xtask codegen`: turns the files in `model/` into committed source.

mod functions;
mod rocm_api;
mod roctracer;
mod sdk;

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

/// One generated file.
struct Output {
    /// Relative to the repository's root.
    path: String,
    text: String,
}

/// Rewrites each generated file that is stale or, with `check`, fails if there is one.
pub fn run(check: bool) -> Result<()> {
    let mut stale = Vec::new();
    for Output { path, text } in generate()? {
        let file = root().join(&path);
        if fs::read_to_string(&file).is_ok_and(|old| old == text) {
            continue;
        }
        if check {
            stale.push(path);
            continue;
        }
        if let Some(folder) = file.parent() {
            fs::create_dir_all(folder).with_context(|| format!("cannot make room for {path}"))?;
        }
        fs::write(&file, text).with_context(|| format!("cannot write {path}"))?;
        println!("wrote {path}");
    }
    if !stale.is_empty() {
        bail!(
            "out of date: {}. Run `cargo xtask codegen`.",
            stale.join(", ")
        );
    }
    Ok(())
}

fn generate() -> Result<Vec<Output>> {
    let tables =
        functions::parse(&read("model/functions.txt")?).context("in model/functions.txt")?;
    let text = read("model/sdk.txt")?;
    let sdk = sdk::parse(&text, &tables).context("in model/sdk.txt")?;
    let mut outputs = sdk::c::generate(&sdk);
    outputs.extend(sdk::rust::generate(&sdk));
    outputs.push(rocm_api::generate(&tables));
    outputs.push(roctracer::generate(&tables, &sdk));
    Ok(outputs)
}

fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..")
}

fn read(path: &str) -> Result<String> {
    fs::read_to_string(root().join(path)).with_context(|| format!("cannot read {path}"))
}

/// The name in a line such as `[name]`.
fn section(line: &str) -> Option<&str> {
    line.strip_prefix('[')?.strip_suffix(']')
}

/// The numbered lines of a model file that are neither blank nor comments.
fn content_lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    (1..)
        .zip(text.lines())
        .filter(|(_, line)| !line.is_empty() && !line.starts_with('#'))
}

#[cfg(test)]
mod tests {
    #[test]
    fn generated_files_are_up_to_date() {
        super::run(true).unwrap();
    }
}
