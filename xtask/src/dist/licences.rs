//! The licences of other people's crates, which have to go with a compiled copy of them.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use serde_json::Value;

use crate::setup::stacks::children;
use crate::shell::{Shell, cargo};

/// How the names of the files that hold a licence begin.
const NAMES: [&str; 4] = ["LICEN", "COPYING", "COPYRIGHT", "NOTICE"];

/// A list of the crates, and then each distinct text after the names of those that bring it.
pub fn collect() -> Result<String> {
    let metadata = [
        "--locked",
        "--format-version=1",
        "--filter-platform=host-tuple",
    ];
    let metadata: Value = serde_json::from_str(&cargo("metadata").args(metadata).read()?)?;
    let (compiled, mut list) = (compiled_in()?, String::new());
    let mut texts: BTreeMap<String, BTreeSet<&str>> = BTreeMap::new();
    for package in metadata["packages"].as_array().context("no packages")? {
        let field = |name: &str| package[name].as_str().unwrap_or_default();
        let label = format!("{} v{}", field("name"), field("version"));
        if !compiled.contains(&label) {
            continue;
        }
        list += &format!("  {label}: {}\n", field("license"));
        for file in children(&Path::new(field("manifest_path")).with_file_name(""))? {
            let name = file.file_name().unwrap_or_default().to_string_lossy();
            if file.is_file() && NAMES.iter().any(|it| name.to_uppercase().starts_with(it)) {
                let text = String::from_utf8_lossy(&fs::read(&file)?).replace('\r', "");
                let users = texts.entry(text.trim().into()).or_default();
                users.insert(field("name"));
            }
        }
    }
    let mut all =
        format!("These Rust crates are compiled in, each under the licence beside it.\n\n{list}");
    for (text, users) in texts {
        all += &format!("\n==== {}\n\n{text}\n", Vec::from_iter(users).join(", "));
    }
    Ok(all)
}

/// Those in the executable or in its libraries, as `NAME vVERSION`. Ours have a path after that.
fn compiled_in() -> Result<BTreeSet<String>> {
    let mut tree = cargo("tree");
    tree.args([
        "-pwavescope",
        "-pwavescope-inject",
        "-pwavescope-vgpu-preload",
    ]);
    tree.args(["--locked", "--edges=normal,no-proc-macro", "--prefix=none"]);
    let tree = tree.args(["--no-dedupe", "--format={p}"]).read()?;
    Ok(tree.lines().map(Into::into).collect())
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_texts_are_those_of_what_is_compiled_in() {
        let all = super::collect().unwrap();
        assert!(all.contains("\n  zstd-sys v") && all.contains("Meta Platforms"));
        assert!(!all.contains("  proptest v") && !all.contains("  wavescope"));
    }
}
