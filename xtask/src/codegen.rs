//! `cargo xtask codegen`: turns the files in `model/` into committed source.

mod functions;
mod rocm_api;

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, bail};

/// One generated file.
struct Output {
    /// Relative to the repository's root.
    path: String,
    text: String,
}

/// Rewrites each generated file that is stale or, with `check`, fails if there is one.
pub fn run(check: bool) -> Result<()> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
    let mut stale = Vec::new();
    for Output { path, text } in generate(&root)? {
        let file = root.join(&path);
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

fn generate(root: &Path) -> Result<Vec<Output>> {
    let tables = load(root, "model/functions.txt", functions::parse)?;
    Ok(vec![rocm_api::generate(&tables)])
}

fn load<T>(root: &Path, path: &str, parse: fn(&str) -> Result<T>) -> Result<T> {
    let text =
        fs::read_to_string(root.join(path)).with_context(|| format!("cannot read {path}"))?;
    parse(&text).with_context(|| format!("{path} is malformed"))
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
