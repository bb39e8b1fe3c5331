//! Where warps are and what they wait for, from CUPTI's PC Sampling. It runs all the time, so that
//! kernels overlap as they do without it, and so a sample has neither a time nor a launch.
//! To stop it from our thread while the program launches would hang both.

use std::cell::Cell;
use std::ffi::CStr;
use std::slice;

use foldhash::HashMap;
use wavescope_probe::{Topics, emit};
use wavescope_trace::{DeviceId, Loss, Samples, Text};

use super::{declare, sites};
use crate::cupti::Cupti;
use crate::cupti::params::{PcData, PcPlace, PcSetting, PcStall};
use crate::cupti::profiler::call;

/// How many instructions one reading holds.
const PLACES: usize = 4096;
/// The same for the last, whose excess CUPTI discards.
const LAST_PLACES: usize = 32_768;

/// A multiprocessor is sampled every 2^16 cycles. At CUPTI's default rate, an H100 loses samples
/// after a third of a second, and does not say so.
const LOG_CYCLES: usize = 16;

const PERIOD: u32 = 1;
const STALLS_TO_COLLECT: u32 = 2;
const MODE: u32 = 5;
const CONTINUOUS: usize = 1;
const BUFFER: u32 = 8;

/// Memory for CUPTI to fill. A `Box` would promise the compiler that nobody else writes to it.
struct Buffer {
    data: *mut PcData,
    _places: Vec<PcPlace>,
    _stalls: Vec<PcStall>,
}

// SAFETY: its pointers lead to what it owns, and to names that CUPTI never changes.
unsafe impl Send for Buffer {}

impl Buffer {
    fn new(capacity: usize, reasons: usize) -> Self {
        let mut stalls = vec![PcStall::default(); capacity * reasons];
        let place = |stalls: &mut [PcStall]| PcPlace {
            size: size_of::<PcPlace>(),
            stalls: stalls.as_mut_ptr(),
            ..PcPlace::new()
        };
        let mut places: Vec<_> = stalls.chunks_mut(reasons).map(place).collect();
        let data = PcData {
            size: size_of::<PcData>(),
            capacity,
            places: places.as_mut_ptr(),
            ..PcData::new()
        };
        Self {
            data: Box::into_raw(data.into()),
            _places: places,
            _stalls: stalls,
        }
    }

    fn contents(&self) -> PcData {
        // SAFETY: it lives until we are dropped, and CUPTI writes to it only when it is called.
        unsafe { self.data.read() }
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        // SAFETY: it came from a box, and CUPTI has done with it.
        drop(unsafe { Box::from_raw(self.data) });
    }
}

pub struct PcSampler {
    cupti: &'static Cupti,
    context: usize,
    device: DeviceId,
    stalls: HashMap<u32, Text>,
    /// CUPTI's own, where it leaves the last samples. Reading into this one would lose some.
    last: Buffer,
    next: Buffer,
    /// All samples, and those outside the program's code.
    totals: Cell<(u64, u64)>,
}

impl PcSampler {
    /// # Safety
    /// The context lives until this is dropped.
    pub unsafe fn start(
        cupti: &'static Cupti,
        context: usize,
        device: DeviceId,
    ) -> Result<Self, String> {
        // SAFETY: the caller vouches for the context.
        let (stalls, reasons) = unsafe {
            call!(cupti => PcEnable { context })?;
            stall_reasons(cupti, context)
                .inspect_err(|_| _ = call!(cupti => PcDisable { context }))?
        };
        let mut ids: Vec<_> = stalls.keys().copied().collect();
        ids.sort_unstable();
        let sampler = Self {
            cupti,
            context,
            device,
            stalls,
            last: Buffer::new(LAST_PLACES, reasons),
            next: Buffer::new(PLACES, reasons),
            totals: Cell::default(),
        };
        let buffer = sampler.last.data.expose_provenance();
        let mut settings = [
            (
                STALLS_TO_COLLECT,
                [ids.len(), ids.as_mut_ptr().expose_provenance(), 0],
            ),
            (BUFFER, [buffer, 0, 0]),
            (PERIOD, [LOG_CYCLES, 0, 0]),
            (MODE, [CONTINUOUS, 0, 0]),
        ]
        .map(|(attribute, value)| PcSetting {
            attribute,
            status: 0,
            value,
        });
        let (count, settings) = (settings.len(), settings.as_mut_ptr());
        // SAFETY: the buffer lives until sampling is disabled, and CUPTI copies the rest.
        unsafe { call!(cupti => PcConfigure { context, count, settings }) }?;
        Ok(sampler)
    }

    /// Reports the samples that CUPTI has ready.
    pub fn read(&mut self) {
        loop {
            let (context, data) = (self.context, self.next.data);
            // SAFETY: the context is live, and the buffer has the room that it states.
            let read = unsafe { call!(self.cupti => PcRead { context, data }) };
            let data = self.next.contents();
            if data.overflow != 0 {
                return declare(
                    "samples came faster than CUPTI could read them; leave it a core".into(),
                );
            }
            if let Err(cause) = read {
                return declare(cause);
            }
            self.report(&data);
            if data.remaining == 0 || data.count == 0 {
                return;
            }
        }
    }

    fn report(&self, data: &PcData) {
        let (all, foreign) = self.totals.get();
        self.totals
            .set((all + data.samples, foreign + data.foreign));
        if data.dropped > 0 {
            emit::definition(Loss {
                cause: "pc-samples-dropped".into(),
                count: data.dropped,
            });
        }
        // SAFETY: CUPTI has filled that many places, each with as many stalls as it says.
        unsafe {
            for place in slice::from_raw_parts(data.places, data.count.min(data.capacity)) {
                let site = sites::site(self.cupti, place);
                for stall in slice::from_raw_parts(place.stalls, place.count) {
                    if let Some(name) = self.stalls.get(&stall.id).filter(|_| stall.samples > 0) {
                        let samples = Samples {
                            site,
                            device: Some(self.device),
                            time: None,
                            stall: name.clone(),
                            count: stall.samples.into(),
                        };
                        emit::activity(Topics::KERNEL, samples);
                    }
                }
            }
        }
    }
}

/// The reasons of which each sample has exactly one, by id, and how many there are in all.
///
/// # Safety
/// The context is live.
unsafe fn stall_reasons(
    cupti: &Cupti,
    context: usize,
) -> Result<(HashMap<u32, Text>, usize), String> {
    const NAME_BYTES: usize = 128;
    let mut count = 0;
    // SAFETY: the caller vouches for the context.
    unsafe { call!(cupti => PcStallCount { context, count: &raw mut count }) }?;
    let (mut ids, mut names) = (vec![0; count], vec![[0; NAME_BYTES]; count]);
    let mut pointers: Vec<_> = names.iter_mut().map(|name| name.as_mut_ptr()).collect();
    // SAFETY: there is room for that many, and a name has the length that the header sets.
    unsafe {
        call!(cupti => PcStallNames {
            context,
            count,
            ids: ids.as_mut_ptr(),
            names: pointers.as_mut_ptr(),
        })
    }?;
    let reason = |(id, name): (u32, &[u8; NAME_BYTES])| {
        let name = CStr::from_bytes_until_nul(name).ok()?.to_str().ok()?;
        let name = name.strip_prefix("smsp__pcsamp_warps_issue_stalled_")?;
        (!name.ends_with("_not_issued")).then(|| (id, name.into()))
    };
    let reasons = ids.into_iter().zip(&names).filter_map(reason);
    Ok((reasons.collect(), count.max(1)))
}

impl Drop for PcSampler {
    fn drop(&mut self) {
        self.read();
        // SAFETY: the context is live.
        match unsafe { call!(self.cupti => PcDisable { context: self.context }) } {
            Ok(_) => self.report(&self.last.contents()),
            Err(cause) => declare(cause),
        }
        let (all, foreign) = self.totals.get();
        let percent = foreign * 100 / all.max(1);
        if percent >= 10 {
            let message = format!(
                "{percent}% of the samples are left out, since they fell in code of the driver's \
                 or CUPTI's; compare samples within a kernel, and kernels by their times"
            );
            emit::note("foreign-samples", message);
        }
    }
}
