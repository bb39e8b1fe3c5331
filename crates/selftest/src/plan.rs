//! The known work: what the program does on each GPU, and so what the trace has to hold.

use std::fmt;
use std::time::Duration;

use wavescope_trace::Direction;

/// The size of the input, which is enough for a runtime to use its copy engines. The result's is twice that.
pub const BYTES: usize = 1 << 20;
pub const WORDS: usize = BYTES / 4;
/// What the result's buffer is filled with.
pub const FILLER: u8 = 0x5a;
const STEPS: u32 = 100;
/// How many of the words the steps change. They are few, to spare the virtual GPU.
const STEPPED_WORDS: u32 = 1 << 14;
/// For how long the host keeps [`Kernel::Hold`] running.
pub const HOLD: Duration = Duration::from_millis(100);

/// The ranges within [`outer_range`], in order.
pub const RANGES: [&str; 3] = ["allocate", "launch", "wait"];

/// The name of the range that encloses all work on one GPU.
pub fn outer_range(gpu: u32) -> String {
    format!("GPU {gpu}")
}

/// Whose GPUs and runtime.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Vendor {
    /// Through HIP.
    Amd,
    /// Through CUDA's driver.
    Nvidia,
}

impl Vendor {
    /// As people write it.
    pub fn name(self) -> &'static str {
        self.choose("AMD", "NVIDIA")
    }

    pub(crate) fn choose<T>(self, amd: T, nvidia: T) -> T {
        match self {
            Self::Amd => amd,
            Self::Nvidia => nvidia,
        }
    }
}

/// The kernels, whose sources say what they do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kernel {
    Step,
    Hold,
    Empty,
}

impl Kernel {
    pub const ALL: [Self; 3] = [Self::Step, Self::Hold, Self::Empty];

    pub fn name(self) -> &'static str {
        match self {
            Self::Step => "selftest_step",
            Self::Hold => "selftest_hold",
            Self::Empty => "selftest_empty",
        }
    }
}

/// The geometry of a launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Grid {
    pub blocks: [u32; 3],
    pub threads: [u32; 3],
    pub shared_bytes: u32,
}

impl Grid {
    const fn new(blocks: [u32; 3], threads: [u32; 3], shared_bytes: u32) -> Self {
        Self {
            blocks,
            threads,
            shared_bytes,
        }
    }

    pub fn waves(self, wave_size: u32) -> u32 {
        let product = |sizes: [u32; 3]| sizes.iter().product::<u32>();
        product(self.blocks) * product(self.threads).div_ceil(wave_size.max(1))
    }
}

impl fmt::Display for Grid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [blocks, threads] = [self.blocks, self.threads].map(|[x, y, z]| format!("{x}x{y}x{z}"));
        write!(f, "{blocks} of {threads}, {} B shared", self.shared_bytes)
    }
}

/// What one call asks of the GPU.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    /// The number is the kernel's second argument.
    Launch(Kernel, Grid, u32),
    Copy(Direction, usize),
    Fill(usize),
}

impl Action {
    /// The function that asks for it.
    pub fn call(self, vendor: Vendor) -> &'static str {
        match self {
            Self::Launch(..) => vendor.choose("hipModuleLaunchKernel", "cuLaunchKernel"),
            Self::Copy(..) => vendor.choose("hipMemcpyAsync", "cuMemcpyAsync"),
            Self::Fill(_) => vendor.choose("hipMemsetD8Async", "cuMemsetD8Async"),
        }
    }
}

/// How many streams the plan uses.
pub const STREAMS: usize = 2;

/// Each action with its stream, in the order of the calls. Counting may run a kernel again or hold
/// back the host, so a run that is counted leaves out the kernel that waits for the host.
pub fn actions(is_counted: bool) -> Vec<(usize, Action)> {
    let step = |amount| {
        let grid = Grid::new([STEPPED_WORDS / 256, 1, 1], [256, 1, 1], 0);
        Action::Launch(Kernel::Step, grid, amount)
    };
    // Its patience only ends it if the host has gone: that is minutes on a GPU.
    let hold = Action::Launch(Kernel::Hold, Grid::new([1; 3], [1; 3], 0), 1 << 27);
    let mut first = vec![
        Action::Copy(Direction::HostToDevice, BYTES),
        Action::Fill(2 * BYTES),
    ];
    first.extend((0..STEPS / 2).map(step));
    first.extend((!is_counted).then_some(hold));
    first.extend((STEPS / 2..STEPS).map(step));
    first.push(Action::Copy(Direction::DeviceToDevice, BYTES));
    first.push(Action::Copy(Direction::DeviceToHost, 2 * BYTES));

    let second = [
        Grid::new([7, 1, 1], [100, 1, 1], 0),
        Grid::new([5, 3, 1], [16, 8, 1], 1024),
        Grid::new([4, 3, 2], [8, 4, 6], 4096),
    ];
    let second = second.map(|grid| (1, Action::Launch(Kernel::Empty, grid, 0)));
    (first.into_iter().map(|action| (0, action)).chain(second)).collect()
}

/// The words that go to the GPU.
pub fn input() -> Vec<u32> {
    (0..WORDS as u32).collect()
}

/// The words that have to come back.
pub fn output() -> Vec<u32> {
    let step = |word: u32, amount| word.wrapping_mul(3).wrapping_add(amount);
    let mut words = input();
    for word in &mut words[..STEPPED_WORDS as usize] {
        *word = (0..STEPS).fold(*word, step);
    }
    words.resize(2 * WORDS, u32::from_ne_bytes([FILLER; 4]));
    words
}
