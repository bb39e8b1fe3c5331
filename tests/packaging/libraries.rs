//! Where the embedded libraries are unpacked, however awkward the machine.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use wavescope_testkit::{Run, installation, temp_dir, vgpu};

/// A command that prints the library that it was given, with `home` as its only place to write.
fn preloading(home: &Path) -> Run {
    let command = vgpu("printenv").arg("LD_PRELOAD").env("HOME", home);
    command.env_remove("XDG_CACHE_HOME").env("TMPDIR", home)
}

fn library(command: Run) -> PathBuf {
    let output = command.succeed();
    assert_eq!(output.stderr, "", "the library must load without a word");
    output.stdout.trim_end().into()
}

#[test]
fn ranks_that_start_together_share_one_private_copy() {
    let home = temp_dir();
    let ranks: Vec<_> = (0..8).map(|_| preloading(home.path()).spawn()).collect();
    let outputs: Vec<_> = ranks.into_iter().map(|rank| rank.finish()).collect();
    let cache = home.path().join(".cache/wavescope/libraries");
    for output in &outputs {
        assert!(
            output.status.success() && output.stderr.is_empty(),
            "{output}"
        );
        assert!(Path::new(&output.stdout).starts_with(&cache), "{output}");
    }
    assert_eq!(fs::read_dir(&cache).unwrap().count(), 1);
    assert_eq!(cache.metadata().unwrap().permissions().mode() & 0o077, 0);
}

#[test]
fn a_damaged_cache_is_repaired() {
    let home = temp_dir();
    let path = library(preloading(home.path()));
    let whole = fs::read(&path).unwrap();
    fs::write(&path, "").unwrap();
    assert!(fs::read(library(preloading(home.path()))).unwrap() == whole);
    fs::remove_file(&path).unwrap();
    assert!(fs::read(library(preloading(home.path()))).unwrap() == whole);
}

#[test]
fn an_unusable_home_gives_way_to_the_temporary_directory() {
    let dir = temp_dir();
    let home = |name| {
        let home = dir.path().join(name);
        fs::create_dir_all(home.join(".cache/wavescope")).unwrap();
        home
    };
    let [open, linked, blocked] = ["open", "linked", "blocked"].map(home);
    let cache = |home: &Path| home.join(".cache/wavescope/libraries");
    fs::create_dir(cache(&open)).unwrap();
    fs::set_permissions(cache(&open), fs::Permissions::from_mode(0o777)).unwrap();
    symlink(dir.path(), cache(&linked)).unwrap();
    fs::write(cache(&blocked), "a file").unwrap();

    let fallback = library(preloading(dir.path()).env_remove("HOME"));
    let inside = fallback.strip_prefix(dir.path()).unwrap();
    assert!(inside.to_str().unwrap().starts_with("wavescope-"));
    let absent = dir.path().join("absent");
    for home in [home("a b"), home("a:b"), open, linked, blocked, absent] {
        let found = library(preloading(dir.path()).env("HOME", &home));
        assert_eq!(found, fallback, "{home:?}");
    }
}

#[test]
fn the_override_is_honoured_or_refused() {
    let (home, lib) = (temp_dir(), installation().join("lib"));
    let overridden = |dir: &Path| preloading(home.path()).env("WAVESCOPE_LIB_DIR", dir);
    assert_eq!(library(overridden(&lib)), lib.join("libwavescope_vgpu.so"));
    let output = overridden(home.path()).exit_with(1);
    output.assert_stderr_has("cannot use WAVESCOPE_LIB_DIR=");
    output.assert_stderr_has("help: unset it");
}
