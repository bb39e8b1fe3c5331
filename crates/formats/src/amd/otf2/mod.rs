//! An OTF2 archive, for Vampir and its like.

pub mod library;

use std::borrow::Cow;
use std::ffi::OsString;
use std::path::PathBuf;
use std::{fs, io};

use foldhash::HashMap;
use tempfile::TempPath;

use super::domain::Group;
use super::lanes::{Lanes, Timeline, Track};
use super::run::{Detail, Marker, NameId, Row, Scope};
use super::statistics::Statistics;
use super::{Files, Sink};
use library::{Archive, Definition};

const DRAFT: &str = "draft";

mod role {
    pub const FUNCTION: u8 = 1;
    pub const DATA_TRANSFER: u8 = 30;
    pub const ALLOCATE: u8 = 35;
    pub const DEALLOCATE: u8 = 36;
}

mod paradigm {
    pub const USER: u8 = 1;
    pub const CUDA: u8 = 5;
    pub const HIP: u8 = 23;
}

pub struct Otf2<'a> {
    files: &'a Files<'a>,
    folder: PathBuf,
    lanes: Lanes<Events<'a>>,
    events: Events<'a>,
}

/// Definitions are written last, so they wait here.
struct Events<'a> {
    scope: &'a Scope<'a>,
    archive: Archive,
    strings: Vec<Cow<'a, str>>,
    definitions: Vec<Definition<'static>>,
    /// The region, and the string of its category.
    regions: HashMap<(Group, NameId), (u32, u32)>,
    categories: HashMap<Group, u32>,
    /// The location group of each GPU.
    groups: HashMap<usize, u32>,
    paradigm: u8,
}

impl<'a> Otf2<'a> {
    pub fn new(scope: &'a Scope, files: &'a Files) -> io::Result<Self> {
        let folder = files.scratch_folder()?;
        let caveats: Vec<_> = scope.caveats.iter().map(ToString::to_string).collect();
        let is_cuda = scope.agents.in_use().any(|agent| agent.vendor == "NVIDIA");
        let mut events = Events {
            scope,
            archive: Archive::create(&folder, DRAFT, &caveats.join("\n"))?,
            strings: Vec::new(),
            definitions: Vec::new(),
            regions: HashMap::default(),
            categories: HashMap::default(),
            groups: HashMap::default(),
            paradigm: if is_cuda {
                paradigm::CUDA
            } else {
                paradigm::HIP
            },
        };
        events.definitions = vec![
            Definition::Attribute {
                name: events.string("category"),
            },
            Definition::Node {
                name: events.string(scope.file().host().to_string()),
                class: events.string("node"),
            },
            Definition::Group {
                id: 0,
                name: events.string(scope.command().join(" ")),
            },
        ];
        Ok(Self {
            files,
            folder,
            lanes: Lanes::new(),
            events,
        })
    }
}

impl<'a> Events<'a> {
    fn string(&mut self, text: impl Into<Cow<'a, str>>) -> u32 {
        self.strings.push(text.into());
        self.strings.len() as u32 - 1
    }

    #[cold]
    fn define_region(&mut self, row: &Row) -> (u32, u32) {
        let (group, id) = (row.domain.group(), self.regions.len() as u32);
        let (role, paradigm) = match row.detail {
            Detail::Marker(_) => (role::FUNCTION, paradigm::USER),
            Detail::Copy(_) => (role::DATA_TRANSFER, self.paradigm),
            Detail::Memory(memory, _) if memory.is_free => (role::DEALLOCATE, self.paradigm),
            Detail::Memory(..) => (role::ALLOCATE, self.paradigm),
            _ => (role::FUNCTION, self.paradigm),
        };
        let name = self.string(self.scope.names.get(row.name));
        self.definitions.push(Definition::Region {
            id,
            name,
            role,
            paradigm,
        });
        let known = self.categories.get(&group).copied();
        let category = known.unwrap_or_else(|| self.string(group.category()));
        self.categories.insert(group, category);
        self.regions.insert((group, row.name), (id, category));
        (id, category)
    }
}

impl Timeline for Events<'_> {
    type Lane = usize;
    type Slice = u32;

    fn lane(&mut self, track: Track, number: usize) -> io::Result<usize> {
        let mut group = 0;
        if let Track::Stream(agent, _) | Track::Queue(agent, _) = track {
            let next = self.groups.len() as u32 + 1;
            group = *self.groups.entry(agent).or_insert(next);
            if group == next {
                let agent = &self.scope.agents.0[agent];
                let name = self.string(format!("{}, {}", agent.label, agent.product));
                self.definitions.push(Definition::Group { id: group, name });
            }
        }
        let (id, name) = (
            self.archive.add_location()?,
            self.string(track.name(number, self.scope)),
        );
        self.definitions
            .push(Definition::Location { id, name, group });
        Ok(id)
    }

    fn enter(&mut self, lane: usize, row: &Row) -> io::Result<u32> {
        let known = self.regions.get(&(row.domain.group(), row.name)).copied();
        let (region, category) = known.unwrap_or_else(|| self.define_region(row));
        self.archive.enter(lane, row.start, region, category)?;
        Ok(region)
    }

    fn leave(&mut self, lane: usize, time: u64, region: u32) -> io::Result<()> {
        self.archive.leave(lane, time, region)
    }
}

impl Sink for Otf2<'_> {
    fn row(&mut self, row: &Row) -> io::Result<()> {
        match (row.detail, Track::of(row, self.events.scope)) {
            // A mark is no region, and rocprofv3 leaves it out too.
            (Detail::Marker(Marker::Mark), _) | (_, None) => Ok(()),
            (_, Some(track)) => self.lanes.add(&mut self.events, track, row),
        }
    }

    fn finish(mut self: Box<Self>, _: &Statistics) -> io::Result<()> {
        // Readers refuse an archive that has no location.
        if self.lanes.is_empty() {
            self.events.lane(Track::Thread(self.events.scope.pid), 0)?;
        }
        self.lanes.finish(&mut self.events)?;
        let Events {
            scope,
            archive,
            strings,
            definitions,
            ..
        } = self.events;
        let [first, last] = scope.span();
        let clock = Definition::Clock {
            first,
            length: last - first,
        };
        let strings = strings
            .iter()
            .zip(0..)
            .map(|(text, id)| Definition::String(id, text));
        archive.finish([clock].into_iter().chain(strings).chain(definitions))?;

        // Readers find the other parts by the name of the anchor file.
        let mut stem = self.files.path("_results.otf2");
        if stem
            .extension()
            .is_some_and(|extension| extension == "otf2")
        {
            stem.set_extension("");
        }
        let adopt =
            |draft: PathBuf, path| self.files.name_as(TempPath::try_from_path(draft)?, path);
        for extension in ["otf2", "def"] {
            let draft = self.folder.join(DRAFT).with_extension(extension);
            adopt(draft, stem.with_added_extension(extension))?;
        }
        let parts = fs::read_dir(self.folder.join(DRAFT))?.map(|part| Ok(part?.file_name()));
        for part in parts.collect::<io::Result<Vec<OsString>>>()? {
            adopt(self.folder.join(DRAFT).join(&part), stem.join(part))?;
        }
        Ok(())
    }
}
