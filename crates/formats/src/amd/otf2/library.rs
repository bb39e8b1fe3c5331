//! The system's OTF2 library, version 3, which is loaded only when it is asked for.

#![allow(unsafe_code)]

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::ptr::null_mut;
use std::sync::LazyLock;

/// Names the library's file, if it is not on the loader's path.
pub const VARIABLE: &str = "WAVESCOPE_OTF2_LIBRARY";

/// Version 3 has the soname 10. Debian gives it a name of its own.
const NAMES: [&str; 4] = [
    "libotf2.so.10",
    "libopen-trace-format2.so.10",
    "libotf2.so",
    "libopen-trace-format2.so",
];

pub const UNDEFINED: u32 = u32::MAX;
const EVENT_CHUNK_BYTES: u64 = 256 << 10;
/// A definition must fit in one chunk.
const DEFINITION_CHUNK_BYTES: u64 = 2 << 20;
const MOST_STRING_BYTES: usize = 1 << 20;

type Handle = *mut c_void;

macro_rules! library {
    ($($name:ident $symbol:literal ($($argument:ty),*) -> $result:ty;)*) => {
        struct Library {
            $($name: unsafe extern "C" fn($($argument),*) -> $result,)*
        }

        fn load(name: &[u8]) -> Option<Library> {
            let name = CString::new(name).ok()?;
            // SAFETY: the names are C strings, the library is never closed, and the types are
            // those of its headers. Only version 3 has the function that is looked for first.
            unsafe {
                let library = libc::dlopen(name.as_ptr(), libc::RTLD_NOW);
                let find = |symbol: &CStr| {
                    let address = (!library.is_null()).then(|| libc::dlsym(library, symbol.as_ptr()));
                    address.filter(|address| !address.is_null())
                };
                find(c"OTF2_GlobalDefWriter_WriteInterComm")?;
                Some(Library {
                    $($name: std::mem::transmute::<Handle, unsafe extern "C" fn($($argument),*) -> $result>(find($symbol)?),)*
                })
            }
        }
    };
}

library! {
    open c"OTF2_Archive_Open" (*const c_char, *const c_char, u8, u64, u64, u8, u8) -> Handle;
    close c"OTF2_Archive_Close" (Handle) -> c_int;
    on_flush c"OTF2_Archive_SetFlushCallbacks" (Handle, *const FlushCallbacks, Handle) -> c_int;
    on_memory c"OTF2_Archive_SetMemoryCallbacks" (Handle, *const MemoryCallbacks, Handle) -> c_int;
    be_serial c"OTF2_Archive_SetSerialCollectiveCallbacks" (Handle) -> c_int;
    describe c"OTF2_Archive_SetDescription" (Handle, *const c_char) -> c_int;
    open_events c"OTF2_Archive_OpenEvtFiles" (Handle) -> c_int;
    open_definitions c"OTF2_Archive_OpenDefFiles" (Handle) -> c_int;
    event_writer c"OTF2_Archive_GetEvtWriter" (Handle, u64) -> Handle;
    close_event_writer c"OTF2_Archive_CloseEvtWriter" (Handle, Handle) -> c_int;
    local_writer c"OTF2_Archive_GetDefWriter" (Handle, u64) -> Handle;
    close_local_writer c"OTF2_Archive_CloseDefWriter" (Handle, Handle) -> c_int;
    global_writer c"OTF2_Archive_GetGlobalDefWriter" (Handle) -> Handle;
    close_global_writer c"OTF2_Archive_CloseGlobalDefWriter" (Handle, Handle) -> c_int;
    new_attributes c"OTF2_AttributeList_New" () -> Handle;
    delete_attributes c"OTF2_AttributeList_Delete" (Handle) -> c_int;
    add_attribute c"OTF2_AttributeList_AddStringRef" (Handle, u32, u32) -> c_int;
    enter c"OTF2_EvtWriter_Enter" (Handle, Handle, u64, u32) -> c_int;
    leave c"OTF2_EvtWriter_Leave" (Handle, Handle, u64, u32) -> c_int;
    clock c"OTF2_GlobalDefWriter_WriteClockProperties" (Handle, u64, u64, u64, u64) -> c_int;
    string c"OTF2_GlobalDefWriter_WriteString" (Handle, u32, *const c_char) -> c_int;
    attribute c"OTF2_GlobalDefWriter_WriteAttribute" (Handle, u32, u32, u32, u8) -> c_int;
    node c"OTF2_GlobalDefWriter_WriteSystemTreeNode" (Handle, u32, u32, u32, u32) -> c_int;
    group c"OTF2_GlobalDefWriter_WriteLocationGroup" (Handle, u32, u32, u8, u32, u32) -> c_int;
    location c"OTF2_GlobalDefWriter_WriteLocation" (Handle, u64, u32, u8, u64, u32) -> c_int;
    region c"OTF2_GlobalDefWriter_WriteRegion" (Handle, u32, u32, u32, u32, u8, u8, u32, u32, u32, u32) -> c_int;
    explain c"OTF2_Error_GetDescription" (c_int) -> *const c_char;
}

static LIBRARY: LazyLock<Option<Library>> = LazyLock::new(|| match std::env::var_os(VARIABLE) {
    Some(name) => load(name.as_bytes()),
    None => NAMES.iter().find_map(|name| load(name.as_bytes())),
});

pub fn is_present() -> bool {
    LIBRARY.is_some()
}

#[repr(C)]
struct FlushCallbacks {
    before: extern "C" fn(Handle, u8, u64, Handle, bool) -> u8,
    after: Option<extern "C" fn()>,
}

#[repr(C)]
struct MemoryCallbacks {
    allocate: unsafe extern "C" fn(Handle, u8, u64, *mut Handle, u64) -> Handle,
    free: unsafe extern "C" fn(Handle, u8, u64, *mut Handle, bool),
}

extern "C" fn always_flush(_: Handle, _: u8, _: u64, _: Handle, _: bool) -> u8 {
    1
}

/// Each buffer gets one chunk. Refusing it another makes the library write that one out.
unsafe extern "C" fn allocate(_: Handle, _: u8, _: u64, chunk: *mut Handle, bytes: u64) -> Handle {
    // SAFETY: the library passes a place for our use, which starts as null.
    unsafe {
        if !(*chunk).is_null() {
            return null_mut();
        }
        *chunk = libc::malloc(bytes as usize);
        *chunk
    }
}

unsafe extern "C" fn free(_: Handle, _: u8, _: u64, chunk: *mut Handle, _: bool) {
    // SAFETY: the place holds null, or what `allocate` put there.
    unsafe { libc::free(chunk.replace(null_mut())) }
}

static FLUSH: FlushCallbacks = FlushCallbacks {
    before: always_flush,
    after: None,
};
static MEMORY: MemoryCallbacks = MemoryCallbacks { allocate, free };

/// A global definition. Names are references to strings.
pub enum Definition<'a> {
    Clock {
        first: u64,
        length: u64,
    },
    String(u32, &'a str),
    /// The only attribute, whose values are strings.
    Attribute {
        name: u32,
    },
    /// The only node of the system tree.
    Node {
        name: u32,
        class: u32,
    },
    /// Group 0 is the process, and the others are its GPUs.
    Group {
        id: u32,
        name: u32,
    },
    Location {
        id: usize,
        name: u32,
        group: u32,
    },
    Region {
        id: u32,
        name: u32,
        role: u8,
        paradigm: u8,
    },
}

/// An archive that is being written. Every handle in it is valid until it is dropped.
pub struct Archive {
    library: &'static Library,
    archive: Handle,
    attributes: Handle,
    /// The writer of each location, and how many events it has had.
    locations: Vec<(Handle, u64)>,
}

fn c_string(text: &str) -> CString {
    let text = &text[..text.floor_char_boundary(MOST_STRING_BYTES)];
    CString::new(text.replace('\0', "\u{fffd}")).unwrap_or_default()
}

fn made(handle: Handle) -> io::Result<Handle> {
    let refused = || io::Error::other("the OTF2 library could not make a file");
    Some(handle)
        .filter(|handle| !handle.is_null())
        .ok_or_else(refused)
}

impl Archive {
    pub fn create(folder: &Path, name: &str, description: &str) -> io::Result<Self> {
        let library = LIBRARY.as_ref().ok_or(io::ErrorKind::NotFound)?;
        let (folder, name) = (CString::new(folder.as_os_str().as_bytes())?, c_string(name));
        let (write, posix, uncompressed) = (0, 1, 1);
        // SAFETY: the strings outlive the calls, the callbacks are static, and handles are checked.
        unsafe {
            let archive = made((library.open)(
                folder.as_ptr(),
                name.as_ptr(),
                write,
                EVENT_CHUNK_BYTES,
                DEFINITION_CHUNK_BYTES,
                posix,
                uncompressed,
            ))?;
            let this = Self {
                library,
                archive,
                attributes: made((library.new_attributes)())?,
                locations: Vec::new(),
            };
            this.check((library.on_flush)(archive, &FLUSH, null_mut()))?;
            this.check((library.on_memory)(archive, &MEMORY, null_mut()))?;
            this.check((library.be_serial)(archive))?;
            this.check((library.describe)(archive, c_string(description).as_ptr()))?;
            this.check((library.open_events)(archive))?;
            this.check((library.open_definitions)(archive))?;
            Ok(this)
        }
    }

    #[inline]
    fn check(&self, status: c_int) -> io::Result<()> {
        if status == 0 {
            return Ok(());
        }
        // SAFETY: it returns null or a static C string.
        let cause = unsafe {
            let cause = (self.library.explain)(status);
            (!cause.is_null()).then(|| CStr::from_ptr(cause).to_string_lossy())
        };
        Err(io::Error::other(format!(
            "OTF2: {}",
            cause.unwrap_or_default()
        )))
    }

    pub fn add_location(&mut self) -> io::Result<usize> {
        let id = self.locations.len();
        // SAFETY: the archive is open.
        let writer = made(unsafe { (self.library.event_writer)(self.archive, id as u64) })?;
        self.locations.push((writer, 0));
        Ok(id)
    }

    /// `category` is the string that is the attribute's value.
    #[inline]
    pub fn enter(
        &mut self,
        location: usize,
        time: u64,
        region: u32,
        category: u32,
    ) -> io::Result<()> {
        let (writer, events) = &mut self.locations[location];
        *events += 2;
        let writer = *writer;
        // SAFETY: the handles are valid. Writing an event empties the list.
        unsafe {
            self.check((self.library.add_attribute)(self.attributes, 0, category))?;
            self.check((self.library.enter)(writer, self.attributes, time, region))
        }
    }

    #[inline]
    pub fn leave(&mut self, location: usize, time: u64, region: u32) -> io::Result<()> {
        // SAFETY: the writer is valid, and the attributes may be null.
        self.check(unsafe {
            (self.library.leave)(self.locations[location].0, null_mut(), time, region)
        })
    }

    pub fn finish<'a>(
        mut self,
        definitions: impl Iterator<Item = Definition<'a>>,
    ) -> io::Result<()> {
        let (library, archive) = (self.library, self.archive);
        // SAFETY: each writer is closed once and not used again, and strings outlive the calls.
        unsafe {
            for (id, &(writer, _)) in self.locations.iter().enumerate() {
                self.check((library.close_event_writer)(archive, writer))?;
                let local = made((library.local_writer)(archive, id as u64))?;
                self.check((library.close_local_writer)(archive, local))?;
            }
            let writer = made((library.global_writer)(archive))?;
            // Of both groups and locations, type 1 is the host's and type 2 an accelerator's.
            let sort = |group: u32| 1 + u8::from(group > 0);
            let string_type = 11;
            for definition in definitions {
                self.check(match definition {
                    Definition::Clock { first, length } => {
                        (library.clock)(writer, 1_000_000_000, first, length, u64::MAX)
                    }
                    Definition::String(id, text) => {
                        (library.string)(writer, id, c_string(text).as_ptr())
                    }
                    Definition::Attribute { name } => {
                        (library.attribute)(writer, 0, name, name, string_type)
                    }
                    Definition::Node { name, class } => {
                        (library.node)(writer, 0, name, class, UNDEFINED)
                    }
                    Definition::Group { id, name } => (library.group)(
                        writer,
                        id,
                        name,
                        sort(id),
                        0,
                        if id == 0 { UNDEFINED } else { 0 },
                    ),
                    Definition::Location { id, name, group } => (library.location)(
                        writer,
                        id as u64,
                        name,
                        sort(group),
                        self.locations[id].1,
                        group,
                    ),
                    Definition::Region {
                        id,
                        name,
                        role,
                        paradigm,
                    } => (library.region)(
                        writer, id, name, name, UNDEFINED, role, paradigm, 0, UNDEFINED, 0, 0,
                    ),
                })?;
            }
            self.check((library.close_global_writer)(archive, writer))?;
            self.archive = null_mut();
            self.check((library.close)(archive))
        }
    }
}

impl Drop for Archive {
    fn drop(&mut self) {
        // SAFETY: the handles are valid, and not used again. `finish` leaves the archive null.
        unsafe {
            (self.library.delete_attributes)(self.attributes);
            if !self.archive.is_null() {
                (self.library.close)(self.archive);
            }
        }
    }
}
