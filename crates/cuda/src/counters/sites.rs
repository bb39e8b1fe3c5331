//! The functions and source lines of sampled instructions.

use std::ffi::{CStr, OsStr};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::{Arc, LazyLock, Mutex};

use foldhash::HashMap;
use wavescope_probe::{emit, lock};
use wavescope_trace::{Site, SiteId, Text};

use crate::cupti::params::PcPlace;
use crate::cupti::profiler::call;
use crate::cupti::{Cupti, owned};

/// The modules that have source lines, by CUPTI's checksum.
static MODULES: LazyLock<Mutex<HashMap<u64, Arc<[u8]>>>> = LazyLock::new(Mutex::default);

/// By module, function and offset.
type Sites = HashMap<(u64, u32, u64), SiteId>;
static SITES: LazyLock<Mutex<Sites>> = LazyLock::new(Mutex::default);

/// Keeps a copy of a module that is being loaded, since its samples may come after it has gone.
pub fn add_module(cupti: &Cupti, module: &[u8]) {
    const LINES: &[u8] = b".debug_line";
    let (code, bytes) = (module.as_ptr(), module.len());
    // SAFETY: both calls are told the size of what they read.
    unsafe {
        if !libc::memmem(code.cast(), bytes, LINES.as_ptr().cast(), LINES.len()).is_null()
            && let Ok(found) = call!(cupti => ModuleSum { bytes, code })
        {
            lock(&MODULES)
                .entry(found.sum)
                .or_insert_with(|| module.into());
        }
    }
}

/// The site of a sampled instruction, which is announced if it is new.
///
/// # Safety
/// CUPTI has filled `place`.
pub unsafe fn site(cupti: &Cupti, place: &PcPlace) -> SiteId {
    let mut sites = lock(&SITES);
    let id = SiteId(sites.len() as u32 + 1);
    let key = (place.module, place.function, place.offset);
    *sites.entry(key).or_insert_with(|| {
        // SAFETY: CUPTI gives a string.
        let function = unsafe { owned(place.name) };
        let module = lock(&MODULES).get(&place.module).cloned();
        let source = module.and_then(|code| source_line(cupti, &code, &function, place.offset));
        let (file, line) = source.unzip();
        emit::definition(Site {
            id,
            code_object: None,
            function: function.to_bytes().into(),
            offset: place.offset,
            file: file.unwrap_or_default(),
            line,
        });
        id
    })
}

fn source_line(cupti: &Cupti, code: &[u8], function: &CStr, offset: u64) -> Option<(Text, u32)> {
    let (code, bytes, function) = (code.as_ptr(), code.len(), function.as_ptr());
    // SAFETY: the call is told the module's size, and gives two strings for us to free.
    let ([directory, file], line) = unsafe {
        let found = call!(cupti => SourceLine { code, function, bytes, offset }).ok()?;
        let names = [found.directory, found.file].map(|name| {
            let copy = owned(name);
            libc::free(name.cast());
            copy
        });
        (names, found.line)
    };
    let path = Path::new(OsStr::from_bytes(directory.to_bytes()));
    let path = path.join(OsStr::from_bytes(file.to_bytes()));
    (line > 0).then(|| (path.as_os_str().as_bytes().into(), line))
}
