//! Memory that is allocated with no address and given one later, as `hipMemMap` does.
//!
//! The runtime exports it from KFD as a file, imports that into the render node, and maps it there.
//! libdrm takes all our render nodes for one, so every device sees such a mapping.

use std::fs::File;
use std::mem::ManuallyDrop;
use std::os::fd::{FromRawFd, IntoRawFd, RawFd};
use std::os::unix::fs::FileExt;

use zerocopy::IntoBytes;

use super::{Driver, Errno, INVALID, memory_file};
use crate::memory::{ADDRESSES, Handle, PAGE};

#[repr(C)]
pub(super) struct Export {
    handle: Handle,
    _flags: u32,
    file: RawFd,
}

/// The file has the memory's size, and holds only the process's id and the handle.
pub(super) fn export(driver: &Driver, args: &mut Export) -> Result<(), Errno> {
    let addresses = driver
        .state
        .read()
        .unwrap()
        .memory
        .get(args.handle)?
        .addresses();
    let file = memory_file(addresses.end - addresses.start)?;
    file.write_all_at([driver.pid.into(), args.handle.0].as_bytes(), 0)?;
    args.file = file.into_raw_fd();
    Ok(())
}

#[repr(C)]
pub(super) struct Import {
    handle: u32,
    _flags: u32,
    file: RawFd,
}

pub(super) fn import(driver: &Driver, args: &mut Import) -> Result<(), Errno> {
    if args.file < 0 {
        return Err(Errno(libc::EBADF));
    }
    // SAFETY: the descriptor is only read from, and stays the caller's.
    let file = ManuallyDrop::new(unsafe { File::from_raw_fd(args.file) });
    let mut contents = [0_u64; 2];
    file.read_exact_at(contents.as_mut_bytes(), 0)?;
    let [pid, handle] = contents;
    // Processes share no memory.
    args.handle = (u32::try_from(handle).ok())
        .filter(|_| pid == driver.pid.into())
        .ok_or(INVALID)?;
    Ok(())
}

/// In: a handle. Out: the offset at which the host can map that memory.
pub(super) fn host_offset(driver: &Driver, value: &mut u64) -> Result<(), Errno> {
    let memory = &driver.state.read().unwrap().memory;
    let allocation = memory.get(Handle(*value & u64::from(u32::MAX)))?;
    *value = allocation.pages.offset.ok_or(INVALID)?;
    Ok(())
}

#[repr(C)]
pub(super) struct Place {
    handle: u32,
    _padding: u32,
    operation: u32,
    flags: u32,
    address: u64,
    offset: u64,
    bytes: u64,
}

pub(super) fn place(driver: &Driver, args: &mut Place) -> Result<(), Errno> {
    const MAP: u32 = 1;
    const UNMAP: u32 = 2;
    const WRITABLE: u32 = 1 << 2;
    let &mut Place {
        address,
        offset,
        bytes,
        ..
    } = args;
    let fits = ADDRESSES.contains(&address) && bytes <= ADDRESSES.end - address;
    if !fits || !(address | offset | bytes).is_multiple_of(PAGE) {
        return Err(INVALID);
    }
    let (handle, addresses) = (Handle(args.handle.into()), address..address + bytes);
    let memory = &mut driver.state.write().unwrap().memory;
    match args.operation {
        MAP => memory.add_view(
            handle,
            offset,
            addresses.clone(),
            args.flags & WRITABLE != 0,
        )?,
        UNMAP => memory.remove_view(address)?,
        _ => return Err(INVALID),
    }
    driver.forget_code(addresses);
    Ok(())
}
