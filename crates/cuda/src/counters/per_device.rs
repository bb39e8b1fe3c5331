//! Counters for a whole GPU, from CUPTI's PM Sampling. The GPU takes the samples by itself.

use std::time::{Duration, UNIX_EPOCH};

use wavescope_probe::{Audience, Topics, clock};
use wavescope_trace::{Device, DeviceId, Reading, Span, Time};

use super::chip::Scope;
use super::declare;
use super::plan::Plan;
use crate::activity::probe_times;
use crate::cupti::Cupti;
use crate::cupti::profiler::call;

const BUFFER_BYTES: usize = 64 << 20;
const SAMPLES_PER_IMAGE: u32 = 512;

/// How long the end of the program is put off for the last sample.
const LONGEST_WAIT: Duration = Duration::from_secs(1);

const TRIGGER_BY_CYCLES: u32 = 0;
const TRIGGER_BY_TIME: u32 = 1;
const IMAGE_IS_FULL: u32 = 1;

pub struct DeviceCounter {
    cupti: &'static Cupti,
    pub device: DeviceId,
    sampler: usize,
    plan: Plan,
    image: Vec<u8>,
    interval: Duration,
    /// `None` until sampling has begun.
    began: Option<Beginning>,
}

/// When sampling began, by each clock that a sample's times may be on. They are on the one that we
/// gave CUPTI, unless that was given for activity records alone, as in later releases.
#[derive(Clone, Copy)]
struct Beginning {
    ours: Time,
    wall_ns: u64,
    boottime: Time,
}

impl Beginning {
    fn now() -> Self {
        Self {
            ours: clock::now(),
            wall_ns: UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos() as u64,
            boottime: clock::boottime(),
        }
    }

    /// The first sample reaches back to before the beginning, and is cut there.
    fn time(self, stamp: u64) -> Time {
        match stamp > self.wall_ns / 2 {
            true => Time(self.boottime.0 + stamp.saturating_sub(self.wall_ns)),
            false => probe_times()(stamp).max(self.ours),
        }
    }
}

impl DeviceCounter {
    pub fn start(cupti: &'static Cupti, gpu: &Device, interval: Duration) -> Result<Self, String> {
        let plan = Plan::new(cupti, gpu, Scope::Device)?;
        if plan.schedule.passes > 1 {
            return Err("the GPU cannot read them all at once; ask for fewer".into());
        }
        let ns = interval.as_nanos() as u64;
        let (trigger, period) = match gpu.architecture.as_bytes() {
            // These have no timer for it. Each sample tells how long it really was.
            b"sm_75" | b"sm_80" => (TRIGGER_BY_CYCLES, ns * u64::from(gpu.clock_mhz) / 1000),
            _ => (TRIGGER_BY_TIME, ns),
        };
        // SAFETY: CUPTI checks the number.
        let sampler = unsafe { call!(cupti => PmEnable { device: gpu.id.0 as usize }) }?.sampler;
        let mut counter = Self {
            cupti,
            device: gpu.id,
            sampler,
            plan,
            image: Vec::new(),
            interval,
            began: None,
        };
        let (config, names) = (&counter.plan.schedule.config, counter.plan.schedule.names());
        // SAFETY: the handle is live, and each call is told the size of what it is given.
        unsafe {
            call!(cupti => PmConfigure {
                sampler,
                config_bytes: config.len(),
                config: config.as_ptr(),
                buffer_bytes: BUFFER_BYTES,
                interval: period,
                trigger,
            })?;
            let (count, samples) = (names.len(), SAMPLES_PER_IMAGE);
            let size = call!(cupti => PmImageSize {
                sampler,
                names: names.as_ptr(),
                count,
                samples,
            })?;
            counter.image = vec![0; size.bytes];
            call!(cupti => PmStart { sampler })?;
        }
        counter.began = Some(Beginning::now());
        Ok(counter)
    }

    /// Reports the samples that have been taken.
    pub fn read(&mut self) {
        while self.read_image().map_err(declare) == Ok(true) {}
    }

    /// True if there is more.
    fn read_image(&mut self) -> Result<bool, String> {
        let (cupti, sampler) = (self.cupti, self.sampler);
        let (image, image_bytes) = (self.image.as_mut_ptr(), self.image.len());
        // SAFETY: the handle is live, and each call is told the image's size.
        let (decoded, count) = unsafe {
            call!(cupti => PmImageClear { sampler, bytes: image_bytes, image })?;
            let decoded = call!(cupti => PmDecode { sampler, image, image_bytes })?;
            (decoded, call!(cupti => PmCount { image, image_bytes })?)
        };
        if decoded.overflow != 0 {
            declare("samples came faster than they could be read; give a longer --interval".into());
        }
        let audience = Audience::of(Topics::KERNEL);
        let began = self.began.unwrap_or_else(Beginning::now);
        for index in 0..count.complete {
            // SAFETY: as above.
            let times = unsafe { call!(cupti => PmTimes { sampler, image, image_bytes, index }) }?;
            let reading = Reading {
                device: Some(self.device),
                span: Span::new(began.time(times.start), began.time(times.end)),
                ..Reading::default()
            };
            let counts = self.plan.read(&self.image, index)?;
            counts.report(Scope::Device, audience, &reading);
        }
        Ok(decoded.reason == IMAGE_IS_FULL && count.complete > 0)
    }
}

impl Drop for DeviceCounter {
    fn drop(&mut self) {
        let (cupti, sampler) = (self.cupti, self.sampler);
        if self.began.is_some() {
            // An interval that is cut short gives no sample.
            std::thread::sleep(self.interval.min(LONGEST_WAIT));
            // SAFETY: the handle is live.
            let _ = unsafe { call!(cupti => PmStop { sampler }) }.map_err(declare);
            self.read();
        }
        // SAFETY: the handle is live, and is not used again.
        let _ = unsafe { call!(cupti => PmDisable { sampler }) };
    }
}
