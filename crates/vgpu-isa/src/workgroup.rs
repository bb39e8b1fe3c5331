//! A workgroup in progress.

use crate::code::RecentPages;
use crate::execute::{Lds, Machine, Observer, Staging, Stop};
use crate::host::IeeeArithmetic;
use crate::instruction::{Sgpr, Vgpr};
use crate::lanes::LANES;
use crate::memory::Translator;
use crate::wave::{Status, Wave};
use crate::{Dispatch, Fault, Location, Memory};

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

/// The state of one workgroup. Reuse it: it keeps its allocations from one start to the next.
#[derive(Default)]
pub struct Workgroup {
    /// Those that this workgroup does not need have ended.
    waves: Vec<Wave>,
    lds: Lds,
    staging: Staging,
    pages: RecentPages,
    id: [u32; 3],
    location: Location,
    /// Whether it has yet to run.
    is_fresh: bool,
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
        (self.id, self.location, self.is_fresh) = (id, dispatch.location(index), true);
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
                wave.location = self.location;
                set_scalars(wave, dispatch, id, waves);
                set_lanes(wave, dispatch, shape);
            }
        }
        self.lds.resize(launch.group_segment_size);
    }

    /// Its place in the grid.
    pub fn id(&self) -> [u32; 3] {
        self.id
    }

    /// Where it appears to run.
    pub fn location(&self) -> Location {
        self.location
    }

    /// Runs about `budget` more instructions. `dispatch` is the one given to [`Self::start`].
    pub fn run(
        &mut self,
        dispatch: &Dispatch,
        memory: &dyn Memory,
        budget: u64,
        mut observer: Option<&mut Observer>,
    ) -> Result<Progress, Fault> {
        let _arithmetic = IeeeArithmetic::enter();
        self.pages.refresh(&dispatch.code);
        if std::mem::take(&mut self.is_fresh)
            && let Some(observer) = &mut observer
        {
            for wave in self
                .waves
                .iter()
                .filter(|wave| wave.status == Status::Ready)
            {
                observer.counts.add_wave(wave.scalars.exec().count_ones());
            }
        }
        let mut machine = Machine {
            dispatch,
            memory: Translator::new(memory),
            lds: &mut self.lds,
            staging: &mut self.staging,
            observer,
            executed: 0,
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
                        .run_observed(wave, &mut self.pages, budget.clamp(1, TURN))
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
            if machine.executed >= budget {
                return Ok(Progress::Yielded);
            }
        }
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
