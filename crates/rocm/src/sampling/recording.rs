//! Samples for `wavescope record --pc-sampling`, and reports the samples as events.

use std::collections::BTreeMap;
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{LazyLock, Mutex};

use foldhash::HashMap;
use wavescope_counters::Request;
use wavescope_probe::{Topics, emit, lock};
use wavescope_system::gpus::FilePart;
use wavescope_trace::{CodeImage, CodeObject, CodeObjectId, Loss, Samples, Site, SiteId, Time};

use super::{Batch, Error, Method, Place, Sampler, Settings, Unit, offers};
use crate::counters::hardware;
use crate::hsa::runtime;
use crate::observer::Storage;

/// In microseconds. A virtual GPU samples one wave at a time, and real ones one on each unit.
const INTERVAL: u64 = 1024;
const VIRTUAL_INTERVAL: u64 = 32;
const PIECE_BYTES: usize = 1 << 20;

static IS_WANTED: AtomicBool = AtomicBool::new(false);

/// Takes samples if the environment asks for them. Call it once, before HSA starts.
pub fn record() {
    IS_WANTED.store(Request::from_environment().pc_sampling, Relaxed);
}

/// Starts to sample every GPU, unless that has been done.
pub fn start() {
    static IS_DONE: AtomicBool = AtomicBool::new(false);
    if !IS_WANTED.load(Relaxed) || IS_DONE.swap(true, Relaxed) {
        return;
    }
    let gpus = runtime::agents().into_iter().filter(|agent| agent.is_gpu());
    let nodes = gpus.filter_map(runtime::Agent::node);
    let mut failures: Vec<_> = nodes.filter_map(|node| sample(node).err()).collect();
    failures.dedup();
    failures.iter().for_each(super::declare);
}

fn sample(node: u32) -> Result<(), Error> {
    let (method, unit) = (Method::HostTrap, Unit::Microseconds);
    let mut offers = offers(node)?.into_iter();
    let offer = offers.find(|offer| (offer.method, offer.unit) == (method, unit));
    let allowed = offer.ok_or(Error::NotOffered)?.intervals;
    let usual = if hardware(node).is_virtual() {
        VIRTUAL_INTERVAL
    } else {
        INTERVAL
    };
    let wanted = Request::from_environment().sample_interval.unwrap_or(usual);
    let interval = wanted.min(*allowed.end()).max(*allowed.start());
    let sampler = Sampler::new(
        node,
        Settings {
            method,
            unit,
            interval,
        },
        report,
    )?;
    sampler.set_running(true);
    std::mem::forget(sampler);
    Ok(())
}

/// A code object's file, which the collector needs only if a sample lands in it.
enum Image {
    File(FilePart),
    /// The program may free what it loaded from, so this is a copy.
    Bytes(Vec<u8>),
}

impl Image {
    fn read(self) -> Option<Vec<u8>> {
        let (path, offset, size) = match self {
            Self::Bytes(bytes) => return Some(bytes),
            Self::File(part) => (part.path, part.offset, part.bytes),
        };
        let file = File::open(path).ok()?;
        let size = size.or_else(|| file.metadata().ok()?.len().checked_sub(offset))?;
        let mut bytes = vec![0; size as usize];
        file.read_exact_at(&mut bytes, offset).ok()?;
        Some(bytes)
    }
}

#[derive(Default)]
struct Known {
    /// Those that have not been sent.
    images: HashMap<CodeObjectId, Image>,
    sites: HashMap<(Option<CodeObjectId>, u64), SiteId>,
    next_site: u32,
}

static KNOWN: LazyLock<Mutex<Known>> = LazyLock::new(Mutex::default);

pub fn code_loaded(object: &CodeObject, storage: Storage) {
    if !IS_WANTED.load(Relaxed) {
        return;
    }
    let copy = || match storage {
        // Reading it as a file fails cleanly if the program has unmapped it already.
        Storage::Memory { address, bytes } => {
            let part = FilePart {
                path: "/proc/self/mem".into(),
                offset: address,
                bytes: Some(bytes),
            };
            Image::File(part).read()
        }
        _ => None,
    };
    let in_file = FilePart::of_uri(object.uri.as_bytes()).map(Image::File);
    if let Some(image) = in_file.or_else(|| copy().map(Image::Bytes)) {
        lock(&KNOWN).images.insert(object.id, image);
    }
}

pub fn code_unloaded(id: CodeObjectId) {
    if IS_WANTED.load(Relaxed) {
        let mut known = lock(&KNOWN);
        known.images.remove(&id);
        known.sites.retain(|&(object, _), _| object != Some(id));
    }
}

/// The site of an instruction. A new one is defined, after its code object's file.
fn site(pc: u64, place: Option<Place>) -> SiteId {
    let (code_object, offset) = place.map_or((None, pc), |(id, address)| (Some(id), address));
    let mut known = lock(&KNOWN);
    if let Some(&id) = known.sites.get(&(code_object, offset)) {
        return id;
    }
    let id = SiteId(known.next_site);
    known.next_site += 1;
    known.sites.insert((code_object, offset), id);
    let image = code_object.and_then(|object| known.images.remove(&object));
    drop(known);
    if let Some((code_object, bytes)) = code_object.zip(image.and_then(Image::read)) {
        for bytes in bytes.chunks(PIECE_BYTES).map(Into::into) {
            emit::definition(CodeImage { code_object, bytes });
        }
    }
    emit::definition(Site {
        id,
        code_object,
        offset,
        ..Site::default()
    });
    id
}

/// Reports each instruction once, with the time of its first sample.
fn report(batch: Batch) {
    let mut by_instruction = BTreeMap::new();
    for (sample, place) in batch.samples {
        let (_, count) = by_instruction
            .entry((sample.pc, place))
            .or_insert((sample.time, 0));
        *count += 1;
    }
    for ((pc, place), (time, count)) in by_instruction {
        let samples = Samples {
            site: site(pc, place),
            device: batch.device,
            time: Some(Time(time)),
            count,
            ..Samples::default()
        };
        emit::activity(Topics::KERNEL, samples);
    }
    if batch.lost != 0 {
        emit::definition(Loss {
            cause: "PC samples came faster than they could be read".into(),
            count: batch.lost,
        });
    }
}
