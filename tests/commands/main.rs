//! AMD's command lines: `rocprofv3`, `rocprofv3-avail`, `rocprofv2` and `rocprof`.

mod legacy;
mod refusals;
mod v3;

use std::fs;
use std::path::{Path, PathBuf};

use wavescope_testkit::{Build, Run, installation};

/// One of the commands, by its own name, on the virtual GPU and in `dir`.
fn command(name: &str, dir: &Path, flags: &str) -> Run {
    let command = Run::new(installation().join("bin").join(name)).current_dir(dir);
    command.arg("--virtual-gpu").args(flags.split_whitespace())
}

/// It prints a line, and in the range "step" launches `scale<float>` with 1, 2 and 3 blocks and then
/// `other` with 4. It exits with the status in its argument.
fn program() -> PathBuf {
    let build = Build::hip("tests/commands/programs/app.hip");
    build.link_installed("roctx64").program()
}

/// The files below `dir`, sorted.
fn files(dir: &Path) -> Vec<String> {
    let mut found = Vec::new();
    for entry in dir.read_dir().unwrap().flatten() {
        let name = entry.file_name().into_string().unwrap();
        match entry.path().is_dir() {
            true => found.extend(
                files(&entry.path())
                    .iter()
                    .map(|inner| format!("{name}/{inner}")),
            ),
            false => found.push(name),
        }
    }
    found.sort();
    found
}

/// Some columns of each row of a CSV file that has no comma inside a field.
fn columns(file: PathBuf, names: &[&str]) -> Vec<String> {
    let text = fs::read_to_string(&file).unwrap().replace('"', "");
    let mut rows = text
        .lines()
        .filter(|line| !line.is_empty())
        .map(|line| Vec::from_iter(line.split(',')));
    let header = rows.next().unwrap();
    let place = |name: &&str| header.iter().position(|other| other == name).expect(name);
    let places: Vec<_> = names.iter().map(place).collect();
    let pick = |row: Vec<&str>| Vec::from_iter(places.iter().map(|&place| row[place])).join(" ");
    rows.map(pick).collect()
}
