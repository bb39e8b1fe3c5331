//! A workgroup in progress.

use crate::code::RecentPages;
use crate::execute::{Lds, Machine, Staging, Stop};
use crate::host::IeeeArithmetic;
use crate::instruction::{Sgpr, Vgpr};
use crate::lanes::LANES;
use crate::memory::Translator;
use crate::wave::{Status, Wave};
use crate::{Dispatch, Fault, Memory};

/// The most instructions that a wave runs before the next has its turn. Waves may spin on each other.
const TURN: u64 = 4096;

/// Why [`Workgroup::run`] returned.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Progress {
    /// Every wave has ended.
    Finished,
    /// The budget is spent.
    Yielded,
    /// Every wave that could run is waiting (`s_sleep`) for another workgroup or for the host.
    /// Start or resume other workgroups before this one.
    Waiting,
}

/// Exact counts of the work done.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counts {
    /// Waves started.
    pub waves: u64,
    /// Instructions executed, each counted once for its wave.
    pub instructions: u64,
    /// Bytes that active lanes loaded from global memory. An atomic operation loads and stores.
    pub bytes_loaded: u64,
    /// Bytes that active lanes stored to global memory.
    pub bytes_stored: u64,
}

/// The state of one workgroup. Reuse it: it keeps its allocations from one start to the next.
#[derive(Default)]
pub struct Workgroup {
    /// Those that this workgroup does not need have ended.
    waves: Vec<Wave>,
    lds: Lds,
    staging: Staging,
    pages: RecentPages,
    counts: Counts,
}

impl Workgroup {
    /// Becomes workgroup `index` (below [`Dispatch::workgroups`]; x varies fastest) of `dispatch`.
    pub fn start(&mut self, dispatch: &Dispatch, index: u64) {
        let launch = &dispatch.launch;
        let [across, down, _] = launch
            .workgroup_counts()
            .map(|count| u64::from(count.max(1)));
        let id = [index % across, index / across % down, index / across / down].map(|id| id as u32);
        // The last workgroup in each dimension may be short.
        let shape = [0, 1, 2].map(|i| {
            let full = u32::from(launch.workgroup[i]);
            launch.grid[i]
                .saturating_sub(id[i].saturating_mul(full))
                .min(full)
        });
        let waves = shape.iter().product::<u32>().div_ceil(LANES as u32);
        if self.waves.len() < waves as usize {
            self.waves.resize_with(waves as usize, Wave::default);
        }
        for (number, wave) in (0..).zip(&mut self.waves) {
            wave.status = if number < waves {
                Status::Ready
            } else {
                Status::Ended
            };
            if number < waves {
                wave.number = number;
                wave.unit = (index % u64::from(launch.compute_units.max(1))) as u32;
                set_scalars(wave, dispatch, id, waves);
                set_lanes(wave, dispatch, shape);
            }
        }
        self.lds.resize(launch.group_segment_size);
        self.counts.waves += u64::from(waves);
    }

    /// Runs about `budget` more instructions. `dispatch` is the one given to [`Self::start`].
    pub fn run(
        &mut self,
        dispatch: &Dispatch,
        memory: &dyn Memory,
        budget: u64,
    ) -> Result<Progress, Fault> {
        let _arithmetic = IeeeArithmetic::enter();
        self.pages.refresh(&dispatch.code);
        let limit = self.counts.instructions.saturating_add(budget);
        let mut machine = Machine {
            dispatch,
            memory: Translator::new(memory),
            lds: &mut self.lds,
            staging: &mut self.staging,
            counts: &mut self.counts,
        };
        loop {
            let mut advanced = false;
            for wave in &mut self.waves {
                if matches!(wave.status, Status::AtGlobalBarrier(round) if dispatch.has_passed(round))
                {
                    wave.status = Status::Ready;
                }
                if wave.status == Status::Ready {
                    let stop = machine
                        .run(wave, &mut self.pages, budget.clamp(1, TURN))
                        .map_err(|cause| Fault {
                            cause,
                            pc: wave.pc,
                            offset: wave.pc.wrapping_sub(dispatch.descriptor.entry) as i64,
                        })?;
                    advanced |= stop != Stop::Sleep;
                }
            }
            // Waves that have ended do not hold up a barrier.
            if self
                .waves
                .iter()
                .all(|wave| matches!(wave.status, Status::AtBarrier | Status::Ended))
            {
                let mut finished = true;
                for wave in self
                    .waves
                    .iter_mut()
                    .filter(|wave| wave.status == Status::AtBarrier)
                {
                    (wave.status, finished) = (Status::Ready, false);
                }
                if finished {
                    return Ok(Progress::Finished);
                }
            }
            if !advanced {
                return Ok(Progress::Waiting);
            }
            if machine.counts.instructions >= limit {
                return Ok(Progress::Yielded);
            }
        }
    }

    /// The work done since the last call.
    pub fn take_counts(&mut self) -> Counts {
        std::mem::take(&mut self.counts)
    }
}

/// Gives a wave of the workgroup `id` all that is the same in each of its lanes.
fn set_scalars(wave: &mut Wave, dispatch: &Dispatch, id: [u32; 3], waves: u32) {
    let Dispatch {
        launch, descriptor, ..
    } = dispatch;
    wave.pc = descriptor.first_instruction;
    wave.mode = descriptor.mode;
    // Hardware allocates private memory by the KiB for each wave.
    wave.private
        .resize(launch.private_segment_size.next_multiple_of(16));
    wave.scalars.load(&descriptor.user_registers);
    let info = u32::from(wave.number == 0) << 31 | waves;
    let ids = id.into_iter().zip(descriptor.workgroup_ids);
    let system = ids.chain([
        (info, descriptor.workgroup_info),
        (0, descriptor.private_offset),
    ]);
    for (register, (value, _)) in
        (descriptor.user_registers.len() as u8..).zip(system.filter(|(_, wanted)| *wanted))
    {
        wave.scalars.set(Sgpr(register), value);
    }
    for (offset, base) in [(0, launch.lds_aperture), (4, launch.private_aperture)] {
        wave.scalars.set_pair(Sgpr::APERTURES.plus(offset), base);
        wave.scalars
            .set_pair(Sgpr::APERTURES.plus(offset + 2), base | u64::from(u32::MAX));
    }
}

/// Turns on the lanes that have a work-item, and gives each its id: ten bits for each dimension.
fn set_lanes(wave: &mut Wave, dispatch: &Dispatch, [width, height, depth]: [u32; 3]) {
    let first = wave.number * LANES as u32;
    let active = (width * height * depth - first).min(LANES as u32);
    wave.scalars
        .set_pair(Sgpr::EXEC, u64::MAX >> (LANES as u32 - active));
    let wanted = u32::MAX >> 32_u32.saturating_sub(10 * dispatch.descriptor.item_dimensions);
    let (mut x, mut y, mut z) = (
        first % width,
        first / width % height,
        first / width / height,
    );
    for id in wave.vectors.get_mut(Vgpr(0)).iter_mut() {
        *id = (x | y << 10 | z << 20) & wanted;
        x += 1;
        if x == width {
            (x, y, z) = if y + 1 == height {
                (0, 0, z + 1)
            } else {
                (0, y + 1, z)
            };
        }
    }
}
