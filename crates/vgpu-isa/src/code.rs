//! Decoded code, shared by all the threads of a device.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use crate::decode::decode;
use crate::instruction::Instruction;
use crate::memory::Translator;
use crate::{Arch, Cause};

/// Bytes of machine code in a [`Page`].
pub(crate) const PAGE_BYTES: u64 = 1024;

/// A slot for each word of some code, filled when an instruction there is first executed.
pub(crate) struct Page([OnceLock<Instruction>; PAGE_BYTES as usize / 4]);

impl Page {
    /// The instruction at `pc`, which is in this page.
    #[inline(always)]
    pub fn instruction(
        &self,
        pc: u64,
        arch: Arch,
        memory: &mut Translator,
    ) -> Result<&Instruction, Cause> {
        let slot = &self.0[(pc % PAGE_BYTES / 4) as usize];
        match slot.get() {
            Some(instruction) => Ok(instruction),
            None => fill(slot, pc, arch, memory),
        }
    }
}

#[cold]
fn fill<'a>(
    slot: &'a OnceLock<Instruction>,
    pc: u64,
    arch: Arch,
    memory: &mut Translator,
) -> Result<&'a Instruction, Cause> {
    let (first, second) = (memory.word(pc)?, memory.word(pc.wrapping_add(4)));
    let (_, instruction) = decode(arch, [first, *second.as_ref().unwrap_or(&0)]);
    if instruction.size > 4 {
        second?;
    }
    Ok(slot.get_or_init(|| instruction))
}

/// The decoded form of the code that a device has run.
pub struct CodeCache {
    pub(crate) arch: Arch,
    /// By address divided by [`PAGE_BYTES`].
    pages: Mutex<BTreeMap<u64, Arc<Page>>>,
    /// Changes whenever pages are dropped. No two caches ever have the same.
    version: AtomicU64,
}

fn new_version() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    NEXT.fetch_add(1, Ordering::Relaxed)
}

impl CodeCache {
    /// An empty cache for a device with this instruction set.
    pub fn new(arch: Arch) -> Self {
        Self {
            arch,
            pages: Mutex::default(),
            version: new_version().into(),
        }
    }

    /// Forgets the code in a range of GPU addresses. Call it when memory is unmapped, and with
    /// `0..u64::MAX` when the runtime flushes the instruction cache.
    pub fn invalidate(&self, addresses: Range<u64>) {
        if addresses.is_empty() {
            return;
        }
        // An instruction that starts just before the range may reach into it.
        let numbers =
            addresses.start.saturating_sub(4) / PAGE_BYTES..addresses.end.div_ceil(PAGE_BYTES);
        let mut pages = self.pages.lock().unwrap_or_else(PoisonError::into_inner);
        if pages.extract_if(numbers, |_, _| true).count() > 0 {
            self.version.store(new_version(), Ordering::Release);
        }
    }

    #[cold]
    fn page(&self, number: u64) -> Arc<Page> {
        let mut pages = self.pages.lock().unwrap_or_else(PoisonError::into_inner);
        pages
            .entry(number)
            .or_insert_with(|| Arc::new(Page([const { OnceLock::new() }; _])))
            .clone()
    }
}

type NumberedPage = (u64, Arc<Page>);

/// The pages that one workgroup has used, which it finds again without a lock.
pub(crate) struct RecentPages {
    version: u64,
    pages: Box<[Option<NumberedPage>; 256]>,
}

impl Default for RecentPages {
    fn default() -> Self {
        Self {
            version: 0,
            pages: Box::new([const { None }; _]),
        }
    }
}

impl RecentPages {
    /// Forgets everything, unless `cache` is as it was the last time.
    pub fn refresh(&mut self, cache: &CodeCache) {
        let version = cache.version.load(Ordering::Acquire);
        if std::mem::replace(&mut self.version, version) != version {
            self.pages.fill(None);
        }
    }

    /// The page that holds `pc`.
    #[inline(always)]
    pub fn page(&mut self, cache: &CodeCache, pc: u64) -> &Page {
        let number = pc / PAGE_BYTES;
        let slot = &mut self.pages[usize::from(number as u8)];
        slot.take_if(|(held, _)| *held != number);
        &slot.get_or_insert_with(|| (number, cache.page(number))).1
    }
}
