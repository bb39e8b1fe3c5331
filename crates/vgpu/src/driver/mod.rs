//! The driver's state in one process, and the two calls that reach it.

mod buffers;
mod drm;
mod kfd;

use std::ffi::{c_int, c_ulong, c_void};
use std::fs::File;
use std::io::{self, Write};
use std::ops::Range;
use std::os::fd::{AsRawFd, FromRawFd, IntoRawFd, OwnedFd, RawFd};
use std::sync::RwLock;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{AcqRel, Acquire};
use std::{mem, process, ptr};

use crate::device::{Bus, Device};
use crate::events::Events;
use crate::memory::{AddressSpace, FILE_BYTES};
use crate::queue::{Activity, Queue, Worker};
use crate::scheduler::Scheduler;
use crate::topology::{GpuId, Node};
use crate::{Config, Error, machine};

/// Why a driver call failed, as a value for `errno`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Errno(pub c_int);

const INVALID: Errno = Errno(libc::EINVAL);

impl Errno {
    pub(crate) fn last() -> Self {
        io::Error::last_os_error().into()
    }
}

impl From<io::Error> for Errno {
    fn from(error: io::Error) -> Self {
        Self(error.raw_os_error().unwrap_or(libc::EIO))
    }
}

/// What the runtime's calls change, and the devices' threads read.
struct State {
    memory: AddressSpace,
    queues: Vec<Queue>,
    /// The GPU address of the events' mailboxes.
    mailboxes: u64,
    /// Whether the runtime has announced itself. One that does expects the newer kind of exception.
    runtime_enabled: bool,
}

/// Like the kernel's, this state lasts as long as the process, however often the runtime restarts.
struct Driver {
    pid: u32,
    config: Config,
    /// The sparse file behind all memory. Every open device file is a duplicate of it.
    file: OwnedFd,
    identity: FileIdentity,
    devices: Vec<Device>,
    /// A device thread holds this for one queue's turn, so a call that unmaps memory or destroys a
    /// queue waits until nothing uses it. It comes before a queue's locks, and those before the
    /// events' lock.
    state: RwLock<State>,
    events: Events,
    scheduler: Scheduler,
}

/// A forked child finds its parent's driver here, touches none of its locks, and makes its own.
static DRIVER: AtomicPtr<Driver> = AtomicPtr::new(ptr::null_mut());

type FileIdentity = (libc::dev_t, libc::ino_t);

fn identify(fd: RawFd) -> Option<FileIdentity> {
    // SAFETY: a `stat` is plain numbers, and `fstat` checks the descriptor.
    unsafe {
        let mut stat: libc::stat = mem::zeroed();
        (libc::fstat(fd, &mut stat) == 0).then_some((stat.st_dev, stat.st_ino))
    }
}

/// Opens `/dev/kfd` or a render node. The runtime tells them apart only by the calls it makes.
pub fn open_device() -> Result<RawFd, Errno> {
    let seen = DRIVER.load(Acquire);
    let driver = match Driver::of_this_process(seen) {
        Some(driver) if identify(driver.file.as_raw_fd()) == Some(driver.identity) => driver,
        // The program has closed descriptors that were not its own.
        Some(_) => return Err(Errno(libc::EBADF)),
        None => {
            let driver = Driver::new().map_err(|error| {
                let _ = writeln!(io::stderr(), "virtual GPU: {error}");
                Errno(libc::ENODEV)
            })?;
            let driver = Box::into_raw(Box::new(driver));
            if DRIVER
                .compare_exchange(seen, driver, AcqRel, Acquire)
                .is_err()
            {
                // SAFETY: another thread came first, so this one was never shared.
                drop(unsafe { Box::from_raw(driver) });
            }
            return open_device();
        }
    };
    Ok(driver.file.try_clone()?.into_raw_fd())
}

/// Answers an `ioctl`, or returns `None` if `fd` is no device file of this process.
///
/// # Safety
/// `argument` must be what the kernel's driver would require for `request`.
pub unsafe fn ioctl(
    fd: RawFd,
    request: c_ulong,
    argument: *mut c_void,
) -> Option<Result<(), Errno>> {
    let [number, family, ..] = request.to_le_bytes();
    let answer = match family {
        b'K' => kfd::ioctl,
        b'd' => drm::ioctl,
        _ => return None,
    };
    let driver = Driver::of_this_process(DRIVER.load(Acquire))?;
    let call = Call {
        driver,
        fd,
        size: (request >> 16 & 0x3fff) as usize,
        argument,
    };
    // SAFETY: the caller vouches for the argument.
    (identify(fd)? == driver.identity).then(|| unsafe { answer(number, call) })
}

/// One `ioctl` in progress.
struct Call {
    driver: &'static Driver,
    fd: RawFd,
    size: usize,
    argument: *mut c_void,
}

impl Call {
    /// Gives the argument to a handler. Arguments grow with time, so `T` may be only its start.
    ///
    /// # Safety
    /// The argument must point to `size` writable bytes, and any bytes must make a `T`.
    unsafe fn with<T>(
        self,
        handler: impl FnOnce(&'static Driver, &mut T) -> Result<(), Errno>,
    ) -> Result<(), Errno> {
        let argument = self.argument.cast::<T>();
        if self.size < size_of::<T>() || argument.is_null() || !argument.is_aligned() {
            return Err(INVALID);
        }
        // SAFETY: it is large enough and aligned, and the caller vouches for the rest.
        handler(self.driver, unsafe { &mut *argument })
    }
}

impl Driver {
    fn of_this_process(driver: *const Self) -> Option<&'static Self> {
        // SAFETY: a driver that was stored in `DRIVER` is never freed.
        unsafe { driver.as_ref() }.filter(|driver| driver.pid == process::id())
    }

    fn new() -> crate::Result<Self> {
        let config = machine::current_config()?;
        let (file, identity) = sparse_file().map_err(|cause| Error::File {
            action: "create the devices' memory, a huge sparse file (try `ulimit -f unlimited`)"
                .into(),
            cause,
        })?;
        let nodes = Node::all(&config);
        Ok(Self {
            pid: process::id(),
            file,
            identity,
            devices: nodes
                .iter()
                .map(|&node| Device::new(&config, node))
                .collect(),
            state: RwLock::new(State {
                memory: AddressSpace::new(&nodes),
                queues: Vec::new(),
                mailboxes: 0,
                runtime_enabled: false,
            }),
            events: Events::default(),
            scheduler: Scheduler::default(),
            config,
        })
    }

    fn device(&self, id: GpuId) -> Result<&Device, Errno> {
        let device = self
            .devices
            .iter()
            .find(|device| device.node.gpu_id() == id);
        device.ok_or(INVALID)
    }

    /// Has every device forget the code that it decoded at these addresses.
    fn forget_code(&self, addresses: Range<u64>) {
        for device in &self.devices {
            device.code.invalidate(addresses.clone());
        }
    }

    fn start_threads(&'static self) -> io::Result<()> {
        let cores = || std::thread::available_parallelism().map_or(1, usize::from);
        let threads = self
            .config
            .threads
            .map_or_else(cores, |threads| threads as usize);
        self.scheduler.start(threads, |worker| self.pass(worker))
    }

    /// Gives each queue one turn.
    fn pass(&self, worker: &mut Worker) -> Activity {
        let turns = (0..).map_while(|index| {
            let state = self.state.read().unwrap();
            let queue: &Queue = state.queues.get(index)?;
            let bus = Bus {
                config: &self.config,
                device: &self.devices[queue.device as usize],
                memory: &state.memory,
                events: &self.events,
                mailboxes: state.mailboxes,
            };
            Some(queue.turn(&bus, worker))
        });
        turns.max().unwrap_or(Activity::Idle)
    }
}

fn sparse_file() -> io::Result<(OwnedFd, FileIdentity)> {
    let mut limit = libc::rlimit {
        rlim_cur: 0,
        rlim_max: 0,
    };
    // SAFETY: the pointer is to a live `rlimit`.
    unsafe { libc::getrlimit(libc::RLIMIT_FSIZE, &mut limit) };
    // Going past the limit would end the program with a signal.
    if limit.rlim_cur < FILE_BYTES {
        return Err(io::ErrorKind::FileTooLarge.into());
    }
    let file = memory_file(FILE_BYTES)?;
    let identity = identify(file.as_raw_fd()).ok_or_else(io::Error::last_os_error)?;
    Ok((file.into(), identity))
}

/// A file of zeros, which takes up no memory until it is written.
fn memory_file(bytes: u64) -> io::Result<File> {
    // SAFETY: the name is a C string.
    let fd = unsafe { libc::memfd_create(c"wavescope-vgpu".as_ptr(), libc::MFD_CLOEXEC) };
    if fd < 0 {
        return Err(io::Error::last_os_error());
    }
    // SAFETY: the descriptor is new, and nobody else's.
    let file = unsafe { File::from_raw_fd(fd) };
    file.set_len(bytes)?;
    Ok(file)
}
