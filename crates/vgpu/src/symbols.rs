//! Kernels' names, read from the code objects that the runtime has loaded.

use wavescope_vgpu_isa::Memory;
use zerocopy::FromBytes;

use crate::device::Bus;
use crate::memory::PAGE;

const PT_DYNAMIC: u32 = 2;
const DT_HASH: u64 = 4;
const DT_STRTAB: u64 = 5;
const DT_SYMTAB: u64 = 6;

#[derive(FromBytes)]
#[repr(C)]
struct Segment {
    kind: u32,
    _flags: u32,
    _offset: u64,
    address: u64,
    _rest: [u64; 4],
}

#[derive(FromBytes)]
#[repr(C)]
struct Symbol {
    name: u32,
    _kind_and_section: u32,
    address: u64,
    _size: u64,
}

/// The mangled name of the kernel with this descriptor. The HSA runtime's own copy and fill
/// kernels have none: they are bare code, with no code object around them.
pub(crate) fn kernel_name(bus: &Bus, descriptor: u64) -> Option<String> {
    let pages = bus.span(descriptor)?.start / PAGE..=descriptor / PAGE;
    let mut starts = pages.rev().map(|page| page * PAGE);
    let base = starts.find(|&start| bus.read(start) == Ok(*b"\x7fELF"))?;
    let at = |offset: u64| base.wrapping_add(offset);

    let (headers, count): (u64, u16) = (bus.read(at(32)).ok()?, bus.read(at(56)).ok()?);
    let mut segments = array::<Segment>(bus, at(headers)).take(count.into());
    let dynamic = segments.find(|segment| segment.kind == PT_DYNAMIC)?;
    let table = |wanted| {
        let entries = array::<[u64; 2]>(bus, at(dynamic.address));
        let mut entries = entries.take_while(|&[tag, _]| tag != 0);
        entries.find_map(|[tag, offset]| (tag == wanted).then_some(at(offset)))
    };
    let [_buckets, count]: [u32; 2] = bus.read(table(DT_HASH)?).ok()?;
    let strings = table(DT_STRTAB)?;
    let symbols = array::<Symbol>(bus, table(DT_SYMTAB)?).take(count as usize);
    symbols
        .filter(|symbol| at(symbol.address) == descriptor)
        .find_map(|symbol| {
            let bytes = array::<u8>(bus, strings.wrapping_add(symbol.name.into()));
            let name: Vec<u8> = bytes.take_while(|&byte| byte != 0).collect();
            Some(String::from_utf8_lossy(name.strip_suffix(b".kd")?).into_owned())
        })
}

/// The items from `start` to the end of what is mapped.
fn array<T: FromBytes>(bus: &Bus, start: u64) -> impl Iterator<Item = T> {
    (0..).map_while(move |index| {
        bus.read(start.wrapping_add(index * size_of::<T>() as u64))
            .ok()
    })
}
