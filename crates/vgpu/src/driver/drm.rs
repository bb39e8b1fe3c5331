//! The render node's calls: just enough for libdrm to open a device, name it, and map memory.

use std::ffi::c_int;

use zerocopy::{FromZeros, Immutable, IntoBytes};

use super::{Call, Driver, Errno, INVALID, buffers};

/// # Safety
/// The argument, and the pointers in it, must be what the kernel's driver would require.
pub(super) unsafe fn ioctl(number: u8, call: Call) -> Result<(), Errno> {
    // SAFETY: each handler takes its call's argument, which is plain numbers.
    unsafe {
        match number {
            0x00 => call.with(version),
            0x05 => call.with(client),
            // Closes a handle, which here is only another name for KFD's.
            0x09 => Ok(()),
            0x2e => call.with(buffers::import),
            0x41 => call.with(buffers::host_offset),
            0x45 => call.with(info),
            0x48 => call.with(buffers::place),
            _ => Err(INVALID),
        }
    }
}

/// Fills as much of the caller's buffer as there is data for.
///
/// # Safety
/// `buffer` must be null, or point to `room` writable bytes.
unsafe fn copy_out(buffer: *mut u8, room: usize, data: &[u8]) {
    if !buffer.is_null() {
        // SAFETY: no more than `room` bytes are written.
        unsafe { buffer.copy_from(data.as_ptr(), room.min(data.len())) };
    }
}

#[repr(C)]
struct Text {
    len: usize,
    buffer: *mut u8,
}

#[repr(C)]
struct Version {
    numbers: [c_int; 3],
    texts: [Text; 3],
}

fn version(_: &Driver, args: &mut Version) -> Result<(), Errno> {
    args.numbers = [3, 54, 0];
    for (text, value) in args
        .texts
        .iter_mut()
        .zip(["amdgpu", "0", "Wavescope virtual GPU"])
    {
        // SAFETY: the caller states the room in each buffer.
        unsafe { copy_out(text.buffer, text.len, value.as_bytes()) };
        text.len = value.len();
    }
    Ok(())
}

fn client(_: &Driver, [_index, authenticated]: &mut [c_int; 2]) -> Result<(), Errno> {
    *authenticated = 1;
    Ok(())
}

#[repr(C)]
struct Info {
    answer: *mut u8,
    room: u32,
    query: u32,
}

/// The start of `drm_amdgpu_info_device`.
#[derive(FromZeros, IntoBytes, Immutable)]
#[repr(C)]
struct DeviceInfo {
    device_id: u32,
    _revisions: [u32; 2],
    pci_revision: u32,
    family: u32,
    shader_engines: u32,
    arrays_per_engine: u32,
    counter_khz: u32,
    engine_khz: u64,
    _memory_khz: u64,
    active_units: u32,
    _always_on_units: u32,
    /// The enabled units of engine `e`, at `[e % 4][e / 4]`.
    unit_masks: [[u32; 4]; 4],
}

const FAMILY_AI: u32 = 141;

fn info(driver: &Driver, args: &mut Info) -> Result<(), Errno> {
    let answer = match args.query {
        0x00 => 1u32.as_bytes().to_vec(), // acceleration works
        0x03 | 0x15 => Vec::new(),        // no graphics engines; registers that read as zero
        0x16 => device_info(driver).as_bytes().to_vec(),
        _ => return Err(INVALID),
    };
    let room = args.room as usize;
    // SAFETY: the caller states the room in its buffer.
    unsafe {
        copy_out(args.answer, room, &vec![0; room]);
        copy_out(args.answer, room, &answer);
    }
    Ok(())
}

/// All the devices of a machine are alike.
fn device_info(driver: &Driver) -> DeviceInfo {
    let (spec, node) = (driver.config.model.spec(), driver.devices[0].node);
    let mut info = DeviceInfo {
        device_id: spec.pci_device,
        pci_revision: spec.pci_revision,
        family: FAMILY_AI,
        shader_engines: spec.engines_per_xcc,
        arrays_per_engine: 1,
        counter_khz: (spec.tick_hz / 1000) as u32,
        engine_khz: u64::from(spec.clock_mhz) * 1000,
        active_units: node.units,
        ..DeviceInfo::new_zeroed()
    };
    for unit in 0..node.units / node.xccs {
        let engine = (unit % spec.engines_per_xcc) as usize;
        info.unit_masks[engine % 4][engine / 4] |= 1 << (unit / spec.engines_per_xcc);
    }
    info
}
