//! Allocations, and the table that translates GPU addresses to host addresses.
//!
//! Memory that the driver provides lies in one sparse file. The runtime maps parts of it at their
//! GPU addresses, often with no access rights, so the devices have a view of their own. Memory that
//! the program provides (pinned memory) is used in place, and has a GPU address that may differ
//! from its host address. Devices reach it at both, because programs count on the two being the
//! same, as they are under a driver that shares the address space.

use std::collections::BTreeMap;
use std::ops::Range;
use std::os::fd::RawFd;
use std::ptr;

use wavescope_vgpu_isa::Span;

use crate::Errno;
use crate::topology::Node;

pub(crate) const PAGE: u64 = 4096;
/// The GPU addresses that memory can be given.
pub(crate) const ADDRESSES: Range<u64> = 0x1_0000..1 << 47;
/// The size of the sparse file. Offsets are never reused.
pub(crate) const FILE_BYTES: u64 = 1 << 60;
/// The doorbells of all devices, at the start of the file. Nothing reads them.
pub(crate) const DOORBELL_BYTES: u64 = 8192;
const FIRST_OFFSET: u64 = 1 << 30;

/// The driver's name for an allocation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[repr(transparent)]
pub(crate) struct Handle(pub u64);

/// Host memory behind an allocation.
pub(crate) struct Pages {
    host: usize,
    len: u64,
    /// Where they lie in the sparse file; `None` for the program's own pages.
    pub offset: Option<u64>,
}

impl Pages {
    /// The program's own pages, which must exist.
    pub fn pin(host: u64, len: u64) -> Result<Self, Errno> {
        // SAFETY: with `MS_ASYNC`, `msync` only checks that the range is mapped.
        if unsafe { libc::msync(host as *mut _, len as usize, libc::MS_ASYNC) } != 0 {
            return Err(Errno(libc::EFAULT));
        }
        Ok(Self {
            host: host as usize,
            len,
            offset: None,
        })
    }
}

impl Drop for Pages {
    fn drop(&mut self) {
        if self.offset.is_some() {
            // SAFETY: this is our own mapping, and spans do not outlive a borrow of the table.
            unsafe {
                libc::madvise(self.host as *mut _, self.len as usize, libc::MADV_REMOVE);
                libc::munmap(self.host as *mut _, self.len as usize);
            }
        }
    }
}

pub(crate) struct Allocation {
    pub address: u64,
    pub pages: Pages,
    pub writable: bool,
    /// The index of the device whose memory it takes up; `None` for host memory.
    pub owner: Option<u32>,
}

impl Allocation {
    pub fn addresses(&self) -> Range<u64> {
        self.address..self.address + self.pages.len
    }
}

/// An entry of one device's page table.
#[derive(Clone, Copy)]
struct Mapping {
    handle: Handle,
    host: usize,
    len: u64,
    writable: bool,
    is_pinned: bool,
}

/// Every allocation of the process, and where each device sees them.
pub(crate) struct AddressSpace {
    allocations: BTreeMap<Handle, Allocation>,
    /// For each device, by first GPU address.
    tables: Vec<BTreeMap<u64, Mapping>>,
    /// What every device sees, by first GPU address, and how often each has been mapped there.
    views: BTreeMap<u64, (Mapping, u32)>,
    /// For each device, the bytes of its memory that are not allocated.
    available: Vec<u64>,
    next_handle: u64,
    next_offset: u64,
}

impl AddressSpace {
    pub fn new(nodes: &[Node]) -> Self {
        Self {
            allocations: BTreeMap::new(),
            tables: vec![BTreeMap::new(); nodes.len()],
            views: BTreeMap::new(),
            available: nodes.iter().map(|node| node.memory_bytes).collect(),
            next_handle: 1,
            next_offset: FIRST_OFFSET,
        }
    }

    /// Fresh, zeroed pages of the sparse file.
    pub fn new_pages(&mut self, file: RawFd, len: u64) -> Result<Pages, Errno> {
        let offset = self.next_offset;
        let end = offset.checked_add(len).filter(|&end| end <= FILE_BYTES);
        let end = end.ok_or(Errno(libc::ENOMEM))?;
        let (access, size) = (libc::PROT_READ | libc::PROT_WRITE, len as usize);
        // SAFETY: the kernel chooses the address, so no other mapping is disturbed.
        let host = unsafe {
            libc::mmap(
                ptr::null_mut(),
                size,
                access,
                libc::MAP_SHARED,
                file,
                offset as i64,
            )
        };
        if host == libc::MAP_FAILED {
            return Err(Errno::last());
        }
        // SAFETY: the range was just mapped. A core dump would fill in all of its holes.
        unsafe { libc::madvise(host, size, libc::MADV_DONTDUMP) };
        self.next_offset = end.next_multiple_of(PAGE);
        Ok(Pages {
            host: host as usize,
            len,
            offset: Some(offset),
        })
    }

    pub fn insert(&mut self, allocation: Allocation) -> Result<Handle, Errno> {
        if let Some(owner) = allocation.owner {
            let available = &mut self.available[owner as usize];
            *available = available
                .checked_sub(allocation.pages.len)
                .ok_or(Errno(libc::ENOMEM))?;
        }
        let handle = Handle(self.next_handle);
        self.next_handle += 1;
        self.allocations.insert(handle, allocation);
        Ok(handle)
    }

    pub fn get(&self, handle: Handle) -> Result<&Allocation, Errno> {
        self.allocations.get(&handle).ok_or(Errno(libc::EINVAL))
    }

    /// Frees an allocation, and returns the addresses that it had.
    pub fn free(&mut self, handle: Handle) -> Result<Range<u64>, Errno> {
        for device in 0..self.tables.len() {
            self.unmap(handle, device as u32)?;
        }
        self.views.retain(|_, (view, _)| view.handle != handle);
        let allocation = self
            .allocations
            .remove(&handle)
            .ok_or(Errno(libc::EINVAL))?;
        if let Some(owner) = allocation.owner {
            self.available[owner as usize] += allocation.pages.len;
        }
        Ok(allocation.addresses())
    }

    pub fn map(&mut self, handle: Handle, device: u32) -> Result<(), Errno> {
        let &Allocation {
            address,
            ref pages,
            writable,
            ..
        } = self.get(handle)?;
        if address == 0 {
            return Err(Errno(libc::EINVAL));
        }
        let mapping = Mapping {
            handle,
            host: pages.host,
            len: pages.len,
            writable,
            is_pinned: pages.offset.is_none(),
        };
        self.tables[device as usize].insert(address, mapping);
        Ok(())
    }

    /// Takes an allocation out of a device's table, and returns the addresses that it had.
    pub fn unmap(&mut self, handle: Handle, device: u32) -> Result<Range<u64>, Errno> {
        let addresses = self.get(handle)?.addresses();
        let table = &mut self.tables[device as usize];
        if table
            .get(&addresses.start)
            .is_some_and(|mapping| mapping.handle == handle)
        {
            table.remove(&addresses.start);
        }
        Ok(addresses)
    }

    /// Shows an allocation, from `offset` on, to every device at `addresses`.
    pub fn add_view(
        &mut self,
        handle: Handle,
        offset: u64,
        addresses: Range<u64>,
        writable: bool,
    ) -> Result<(), Errno> {
        let (pages, len) = (&self.get(handle)?.pages, addresses.end - addresses.start);
        if offset.saturating_add(len) > pages.len {
            return Err(Errno(libc::EINVAL));
        }
        let host = pages.host + offset as usize;
        let new = Mapping {
            handle,
            host,
            len,
            writable,
            is_pinned: false,
        };
        let (view, count) = self.views.entry(addresses.start).or_insert((new, 0));
        if (view.host, view.len) != (host, len) {
            return Err(Errno(libc::EINVAL));
        }
        view.writable |= writable;
        *count += 1;
        Ok(())
    }

    pub fn remove_view(&mut self, address: u64) -> Result<(), Errno> {
        let (_, count) = self.views.get_mut(&address).ok_or(Errno(libc::ENOENT))?;
        *count -= 1;
        if *count == 0 {
            self.views.remove(&address);
        }
        Ok(())
    }

    pub fn available(&self, device: u32) -> u64 {
        self.available[device as usize]
    }

    /// The mapping through which a device reaches `address`.
    pub fn span(&self, device: u32, address: u64) -> Option<Span> {
        let table = &self.tables[device as usize];
        let holds = |&(start, mapping): &(u64, &Mapping)| address.wrapping_sub(start) < mapping.len;
        let nearest = table.range(..=address).next_back();
        let pinned = table.values().filter(|mapping| mapping.is_pinned);
        let view = self.views.range(..=address).next_back();
        let (start, mapping) = (nearest
            .map(|(&start, mapping)| (start, mapping))
            .into_iter())
        .chain(view.map(|(&start, (view, _))| (start, view)))
        .chain(pinned.map(|mapping| (mapping.host as u64, mapping)))
        .find(holds)?;
        Some(Span {
            start,
            len: mapping.len,
            host: mapping.host as *mut u8,
            writable: mapping.writable,
        })
    }
}
