//! What the system says of a machine and its processes, and what our processes tell each other.

use std::ffi::{CString, OsStr};
use std::os::unix::ffi::OsStrExt;

use wavescope_channel::doorbell::{Doorbell, Order};
use wavescope_collector::job::Place;
use wavescope_counters::Request;
use wavescope_probe::image;
use wavescope_system::{gpus, machine, process};

use crate::{choosing, progress, quantity};

pub fn run(bytes: &[u8]) {
    let [choice, bytes @ ..] = bytes else { return };
    let text = &*String::from_utf8_lossy(bytes);
    match choice % 8 {
        0 => _ = process::Stat::parse(bytes),
        1 => {
            let _ = machine::abstract_sockets(text).count() + machine::segments(text).count();
            let _ = machine::library_directories(text).count();
            let _ = (machine::library_version(text), machine::group_name(text, 7));
            machine::processor_fact(text, "model name");
        }
        2 => {
            let (revision, list) = text.split_once('\n').unwrap_or_default();
            let _ = (
                gpus::product_name(list, 0x740f, revision),
                gpus::choices(text).count(),
            );
            gpus::FilePart::of_uri(bytes);
        }
        3 => environment(bytes),
        4 => {
            if let Some((numbers, rest)) = progress::decode::<2>(OsStr::from_bytes(bytes)) {
                let again = progress::encode(numbers, rest);
                assert_eq!(progress::decode(&again), Some((numbers, rest)));
            }
        }
        5 => drop((quantity::period(text), quantity::launches_from_zero(text))),
        6 => order(text),
        _ => symbol(bytes),
    }
}

/// The bytes are those of an `environ` file.
fn environment(bytes: &[u8]) {
    let value = |name: &str| process::variable(bytes, name);
    Place::read(|name| Some(String::from_utf8_lossy(value(name)?).into()));
    let request = Request::read(|name| Some(OsStr::from_bytes(value(name)?).into()));
    let _ = request.launches.map(|launches| launches.contains(7));
}

fn order(text: &str) {
    let (collector, topics) = text.split_once('\n').unwrap_or((text, ""));
    let doorbell = Doorbell::create().unwrap();
    doorbell.ring(&Order::Record {
        collector: collector.into(),
        topics: topics.into(),
    });
    doorbell.order();
}

/// The tables are those of this process, and the name is any. What is found is in the object whose
/// tables gave it.
fn symbol(name: &[u8]) {
    let Ok(name) = CString::new(name) else { return };
    image::gather(|image| Some((image.definition(&name), image.imports(&name))));
    let found = image::gather(|image| image.definition(&name));
    // SAFETY: the name ends in NUL.
    let is_known = !unsafe { libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr()) }.is_null();
    assert!(!is_known || !found.is_empty());
}

pub fn seeds() -> Vec<Vec<u8>> {
    let request = Request {
        per_kernel: vec!["SQ_WAVES".into()],
        files: vec!["a.yaml".into()],
        kernels: Some("saxpy".into()),
        launches: "2-4".parse().ok(),
        gpus: vec![0, 1],
        sample_interval: Some(100),
        ..Request::default()
    };
    let variables = request
        .environment()
        .map(|(name, value)| format!("{name}={}\0", value.unwrap_or_default().display()));
    let own = ["stat", "net/unix"].map(|file| process::read(std::process::id(), file));
    let texts = [
        (1, "key shmid perms size cpid\n0 5 1600 1021 77\n"),
        (1, "\tlibz.so.1 (libc6,x86-64) => /usr/lib/libz.so.1.2\n"),
        (1, "render:x:7:\nmodel name\t: A\n"),
        (2, "0x02\n740F,\t02,\tA card\n"),
        (2, "0,GPU-ab"),
        (2, "file:///a%20b#offset=0x1000&size=512"),
        (3, "SLURM_PROCID=1\0SLURM_STEP_NUM_TASKS=2\0"),
        (3, &variables.concat()),
        (4, "2:100:run.wscope"),
        (5, "10s:100ms:5"),
        (5, "3:9"),
        (6, "wavescope-7-1\nkernel,copy"),
        (7, "malloc"),
    ];
    let texts = texts.map(|(choice, text)| choosing(choice, text));
    (0..)
        .zip(own)
        .map(|(choice, bytes)| choosing(choice, bytes))
        .chain(texts)
        .collect()
}
