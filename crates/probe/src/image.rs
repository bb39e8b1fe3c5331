//! Loaded objects as they lie in memory.
//!
//! Opening a library to ask about it would run its constructors if they have yet to run, perhaps
//! in the middle of the start-up that they depend on. Reading its tables has no effect at all.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Release};

const PAGE: u64 = 4096;

/// Tags of the dynamic section.
const PLT_RELOCATION_BYTES: u64 = 2;
const HASH: u64 = 4;
const STRINGS: u64 = 5;
const SYMBOLS: u64 = 6;
const RELOCATIONS: u64 = 7;
const RELOCATION_BYTES: u64 = 8;
const PLT_RELOCATIONS: u64 = 23;
const GNU_HASH: u64 = 0x6fff_fef5;

/// The relocations that store an imported function's address: `GLOB_DAT` and `JUMP_SLOT`.
const IMPORTS: [u32; 2] = [6, 7];

#[repr(C)]
struct Relocation {
    offset: u64,
    kind: u32,
    symbol: u32,
    addend: i64,
}

/// The program, or one of its libraries.
pub struct Image<'a> {
    /// Its file, as the loader found it. Empty for the program.
    pub path: &'a CStr,
    base: u64,
    segments: &'a [libc::Elf64_Phdr],
}

/// The answers that `ask` gives for the loaded objects, in the order of loading. It runs under the
/// loader's lock, and must load nothing.
pub fn gather<T>(mut ask: impl FnMut(&Image<'_>) -> Option<T>) -> Vec<T> {
    type Visit<'a> = &'a mut dyn FnMut(&Image<'_>);

    unsafe extern "C" fn step(
        info: *mut libc::dl_phdr_info,
        _: usize,
        visit: *mut c_void,
    ) -> c_int {
        // SAFETY: the loader passes a valid description, whose name ends in NUL and whose headers
        // are as many as it says. `visit` is the one below.
        unsafe {
            let info = &*info;
            if !info.dlpi_name.is_null() && !info.dlpi_phdr.is_null() {
                (*visit.cast::<Visit<'_>>())(&Image {
                    path: CStr::from_ptr(info.dlpi_name),
                    base: info.dlpi_addr,
                    segments: std::slice::from_raw_parts(info.dlpi_phdr, info.dlpi_phnum.into()),
                });
            }
        }
        0
    }

    let mut answers = Vec::new();
    let mut visit: Visit<'_> = &mut |image| answers.extend(ask(image));
    // SAFETY: `step` is given the type that it expects, which outlives the call.
    unsafe { libc::dl_iterate_phdr(Some(step), (&raw mut visit).cast()) };
    answers
}

impl Image<'_> {
    /// Whether its file's name begins with `prefix`.
    pub fn is_named(&self, prefix: &str) -> bool {
        let file = self.path.to_bytes().rsplit(|&byte| byte == b'/').next();
        file.is_some_and(|file| file.starts_with(prefix.as_bytes()))
    }

    /// Whether `address` lies within it.
    pub fn holds(&self, address: usize) -> bool {
        self.ranges(libc::PT_LOAD)
            .any(|range| range.contains(&(address as u64)))
    }

    /// The address of a function that it exports itself.
    pub fn definition(&self, name: &CStr) -> Option<usize> {
        self.candidates(name)?.find_map(|index| {
            let (symbol, its_name) = self.symbol(index)?;
            (symbol.st_shndx != 0 && its_name == name)
                .then_some((self.base + symbol.st_value) as usize)
        })
    }

    /// Whether it takes this function from another object.
    pub fn imports(&self, name: &CStr) -> bool {
        self.slots(name).next().is_some()
    }

    /// Sends its calls of an imported function to `replacement`. False if that cannot be done.
    ///
    /// # Safety
    /// The loader has relocated it, and `replacement` is a function of the same signature.
    pub unsafe fn redirect(&self, name: &CStr, replacement: usize) -> bool {
        let write = |slot: u64| {
            let page = slot - slot % PAGE;
            let mut sealed = self.ranges(libc::PT_GNU_RELRO);
            let is_sealed = sealed.any(|range| range.start <= slot && page + PAGE <= range.end);
            let protect = |access| {
                !is_sealed
                    // SAFETY: the page is this object's data, and ends with the protection that it had.
                    || unsafe { libc::mprotect(page as *mut c_void, PAGE as usize, access) } == 0
            };
            protect(libc::PROT_READ | libc::PROT_WRITE) && {
                // SAFETY: the slot is an aligned word, and is now writable.
                unsafe { AtomicUsize::from_ptr(slot as *mut usize) }.store(replacement, Release);
                protect(libc::PROT_READ)
            }
        };
        self.imports(name) && self.slots(name).all(write)
    }

    fn ranges(&self, kind: u32) -> impl Iterator<Item = Range<u64>> {
        let segments = self
            .segments
            .iter()
            .filter(move |segment| segment.p_type == kind);
        segments.map(|segment| {
            let start = self.base.wrapping_add(segment.p_vaddr);
            start..start + segment.p_memsz
        })
    }

    fn tag(&self, tag: u64) -> Option<u64> {
        let entries = self.ranges(libc::PT_DYNAMIC).next()?.step_by(16);
        // SAFETY: the dynamic section is pairs of words, and stays mapped.
        let entries = entries.map(|at| unsafe { (at as *const [u64; 2]).read() });
        let mut entries = entries.take_while(|&[found, _]| found != 0);
        entries.find_map(|[found, value]| (found == tag).then_some(value))
    }

    /// The loader makes these addresses absolute, except where the section is read-only.
    fn table<T>(&self, tag: u64) -> Option<*const T> {
        let value = self.tag(tag)?;
        Some(if self.holds(value as usize) {
            value
        } else {
            self.base.wrapping_add(value)
        } as *const T)
    }

    fn symbol(&self, index: u32) -> Option<(&libc::Elf64_Sym, &CStr)> {
        let (symbols, strings) = (
            self.table::<libc::Elf64_Sym>(SYMBOLS)?,
            self.table::<c_char>(STRINGS)?,
        );
        // SAFETY: the index comes from this object's own tables, which the loader trusts too.
        unsafe {
            let symbol = &*symbols.add(index as usize);
            Some((symbol, CStr::from_ptr(strings.add(symbol.st_name as usize))))
        }
    }

    /// The symbols among which one of this name would be.
    fn candidates(&self, name: &CStr) -> Option<Range<u32>> {
        // SAFETY: each word that is read lies within the table, by the table's own header.
        let word = |table: *const u32, index: u32| unsafe { table.add(index as usize).read() };
        let Some(table) = self.table(GNU_HASH) else {
            return Some(0..word(self.table(HASH)?, 1));
        };
        let [buckets, first_hashed, filter_words] = [0, 1, 2].map(|index| word(table, index));
        let bytes = name.to_bytes().iter();
        let hash = bytes.fold(5381u32, |hash, &byte| {
            hash.wrapping_mul(33).wrapping_add(byte.into())
        });
        let first_bucket = 4 + 2 * filter_words;
        let first = word(table, first_bucket + hash.checked_rem(buckets)?);
        (first != 0).then_some(())?;
        let ends_chain =
            |index: &u32| word(table, first_bucket + buckets + index - first_hashed) & 1 != 0;
        Some(first..(first..).find(ends_chain)? + 1)
    }

    /// Where it keeps the address of an imported function.
    fn slots(&self, name: &CStr) -> impl Iterator<Item = u64> {
        let tables = [
            (RELOCATIONS, RELOCATION_BYTES),
            (PLT_RELOCATIONS, PLT_RELOCATION_BYTES),
        ];
        let tables = tables.into_iter().filter_map(|(start, bytes)| {
            let count = self.tag(bytes)? as usize / size_of::<Relocation>();
            // SAFETY: the dynamic section says that there are so many, and they stay mapped.
            Some(unsafe { std::slice::from_raw_parts(self.table::<Relocation>(start)?, count) })
        });
        let imports = tables
            .flatten()
            .filter(|relocation| IMPORTS.contains(&relocation.kind));
        let named = imports.filter(move |import| {
            self.symbol(import.symbol)
                .is_some_and(|(_, its_name)| its_name == name)
        });
        named.map(|import| self.base + import.offset)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn definitions_are_those_that_the_loader_finds() {
        // SAFETY: the name ends in NUL.
        let expected = unsafe { libc::dlsym(libc::RTLD_DEFAULT, c"getppid".as_ptr()) } as usize;
        let found =
            gather(|image| Some((image.definition(c"getppid")?, image.is_named("libc.so"))));
        assert_eq!(found, [(expected, true)]);
        assert_eq!(gather(|image| image.definition(c"no_such_function")), []);
    }

    #[test]
    fn an_import_can_be_redirected() {
        extern "C" fn host_id() -> libc::c_long {
            42
        }
        let ours = host_id as *const () as usize;
        let redirected = gather(|image| {
            image
                .holds(ours)
                // SAFETY: the program is running, and the signatures agree.
                .then(|| unsafe { image.redirect(c"gethostid", ours) })
        });
        assert_eq!(redirected, [true]);
        #[inline(never)]
        fn ask() -> libc::c_long {
            // SAFETY: the function takes no arguments.
            unsafe { libc::gethostid() }
        }
        assert_eq!(ask(), 42);
    }
}
