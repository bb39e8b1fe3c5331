//! HIP and CUDA's driver, whose functions differ in little but their names.

use std::ffi::{CStr, CString, c_char, c_void};
use std::path::Path;
use std::ptr;

use anyhow::{Context, Result, anyhow, bail, ensure};
use wavescope_probe::libraries::Library;
use wavescope_trace::Direction;

use super::Obstacle;
use super::functions::{call, status};
use crate::Vendor;
use crate::plan::Grid;

const NO_DEVICE: i32 = 100;
/// From the CUDA toolkit's copy of the driver's library, which is only for linking.
const STUB_LIBRARY: i32 = 34;
const NON_BLOCKING: u32 = 1;
const MAPPED: u32 = 2;
const HIP_COHERENT: u32 = 0x4000_0000;

/// A stream of the runtime's.
#[derive(Clone, Copy)]
pub struct Stream(usize);

/// A kernel that has been loaded.
#[derive(Clone, Copy)]
pub struct Function(usize);

pub struct Runtime {
    vendor: Vendor,
    library: Library,
}

/// Calls the function that has the first name in HIP and the second in CUDA. Unsafe, as [`call`] is.
macro_rules! either {
    ($runtime:expr, $hip:literal | $cuda:literal $($arguments:tt)*) => {
        call!($runtime.library, $runtime.vendor.choose($hip, $cuda) $($arguments)*)
    };
}

impl Runtime {
    pub fn open(vendor: Vendor, file: &Path) -> Result<Self> {
        let library = Library::open(file).map_err(|cause| {
            anyhow!(Obstacle(format!(
                "the runtime cannot be loaded ({cause}); put the directory of a working one on \
                 LD_LIBRARY_PATH"
            )))
        })?;
        Ok(Self { vendor, library })
    }

    /// Gives the number of GPUs, which is not 0.
    pub fn start(&self) -> Result<u32> {
        let (init, mut count) = (self.vendor.choose(c"hipInit", c"cuInit"), 0);
        // SAFETY: as in the headers. The calls only write the number.
        let status = unsafe {
            let started = status!(self.library, init, 0 => u32)?;
            let counter = self
                .vendor
                .choose(c"hipGetDeviceCount", c"cuDeviceGetCount");
            let counted = status!(self.library, counter, &mut count => &mut u32)?;
            // HIP with no GPU fails to start with another error, and then counts none.
            if counted == NO_DEVICE {
                counted
            } else {
                started
            }
        };
        let is_stub = self.vendor == Vendor::Nvidia && status == STUB_LIBRARY;
        if is_stub || status == NO_DEVICE || (status, count) == (0, 0) {
            let text = "the runtime finds no GPU; `wavescope doctor` says why";
            bail!(Obstacle(text.into()));
        }
        ensure!(
            status == 0,
            "{} gave error {status}",
            init.to_string_lossy()
        );
        Ok(count)
    }

    pub fn version(&self) -> Result<String> {
        let mut n = 0;
        // SAFETY: as in the headers. The call only writes the number.
        unsafe {
            either!(self, c"hipRuntimeGetVersion" | c"cuDriverGetVersion", &mut n => &mut u32)
        }?;
        Ok(match self.vendor {
            Vendor::Amd => format!(
                "HIP {}.{}.{}",
                n / 10_000_000,
                n / 100_000 % 100,
                n % 100_000
            ),
            Vendor::Nvidia => format!("CUDA {}.{}", n / 1000, n % 1000 / 10),
        })
    }

    /// Makes it the GPU of this thread's later calls.
    pub fn choose(&self, gpu: u32) -> Result<()> {
        let (library, device, mut context) = (&self.library, self.device(gpu)?, 0);
        // SAFETY: as in the headers. The context is the driver's own, and is never released.
        unsafe {
            if self.vendor == Vendor::Amd {
                return call!(library, c"hipSetDevice", gpu => u32);
            }
            call!(library, c"cuDevicePrimaryCtxRetain", &mut context => &mut usize, device => i32)?;
            call!(library, c"cuCtxSetCurrent", context => usize)
        }
    }

    fn device(&self, gpu: u32) -> Result<i32> {
        let mut device = 0;
        // SAFETY: as in the headers. The call only writes the number.
        unsafe {
            either!(self, c"hipDeviceGet" | c"cuDeviceGet", &mut device => &mut i32, gpu => u32)
        }?;
        Ok(device)
    }

    pub fn pci_address(&self, gpu: u32) -> Result<String> {
        let (device, mut text) = (self.device(gpu)?, [0; 64]);
        // SAFETY: as in the headers. The call is told less than the buffer's length.
        unsafe {
            either!(self, c"hipDeviceGetPCIBusId" | c"cuDeviceGetPCIBusId",
                text.as_mut_ptr() => *mut u8, 63 => i32, device => i32)
        }?;
        Ok(CStr::from_bytes_until_nul(&text)?
            .to_string_lossy()
            .to_lowercase())
    }

    /// What to compile for, such as `gfx90a:sramecc+:xnack-`. NVIDIA's driver needs no telling.
    pub fn target(&self, gpu: u32) -> Result<Option<String>> {
        if self.vendor == Vendor::Nvidia {
            return Ok(None);
        }
        #[repr(align(8))]
        struct Properties([u8; 8192]);
        let mut properties = Properties([0; _]);
        // SAFETY: as in the headers. The buffer is several times as large as either struct.
        let mut ask = |name| unsafe {
            call!(self.library, name, &mut properties => &mut Properties, gpu => u32)
        };
        ask(c"hipGetDevicePropertiesR0600").or_else(|_| ask(c"hipGetDeviceProperties"))?;
        // `gcnArchName` moves between releases. It is the only such text after the product's name.
        let fields = &properties.0[256..];
        let start = fields.windows(3).position(|text| text == b"gfx");
        let name = &fields[start.context("HIP does not name the GPU's architecture")?..];
        Ok(Some(CStr::from_bytes_until_nul(name)?.to_str()?.into()))
    }

    /// Loads code from [`compile`](super::compile), for good, and finds these kernels in it.
    pub fn load(&self, code: &[u8], names: &[&str]) -> Result<Vec<Function>> {
        let mut module = 0;
        // SAFETY: as in the headers. The code is a whole object, or text that ends in NUL.
        unsafe {
            either!(self, c"hipModuleLoadData" | c"cuModuleLoadData",
                &mut module => &mut usize, code.as_ptr() => *const u8)
        }?;
        let find = |&name: &&str| {
            let (name, mut function) = (CString::new(name)?, 0);
            // SAFETY: as in the headers. The name ends in NUL.
            unsafe {
                either!(self, c"hipModuleGetFunction" | c"cuModuleGetFunction",
                    &mut function => &mut usize, module => usize, name.as_ptr() => *const c_char)
            }?;
            Ok(Function(function))
        };
        names.iter().map(find).collect()
    }

    pub fn stream(&self) -> Result<Stream> {
        let mut stream = 0;
        // SAFETY: as in the headers. The call only writes the handle.
        unsafe {
            either!(self, c"hipStreamCreateWithFlags" | c"cuStreamCreate",
                &mut stream => &mut usize, NON_BLOCKING => u32)
        }?;
        Ok(Stream(stream))
    }

    /// Memory of the GPU's own, which is never freed.
    pub fn allocate(&self, bytes: usize) -> Result<*mut u32> {
        let mut memory = ptr::null_mut();
        // SAFETY: as in the headers. The call only writes the address.
        unsafe {
            either!(self, c"hipMalloc" | c"cuMemAlloc_v2", &mut memory => &mut *mut u32, bytes => usize)
        }?;
        Ok(memory)
    }

    /// Memory of the host's that a running kernel shares, which is never freed.
    pub fn allocate_shared(&self, bytes: usize) -> Result<*mut u32> {
        let (mut memory, flags) = (
            ptr::null_mut(),
            MAPPED | self.vendor.choose(HIP_COHERENT, 0),
        );
        // SAFETY: as in the headers. The call only writes the address, of that many bytes.
        unsafe {
            either!(self, c"hipHostMalloc" | c"cuMemHostAlloc",
                &mut memory => &mut *mut u32, bytes => usize, flags => u32)?;
            memory.cast::<u8>().write_bytes(0, bytes);
        }
        Ok(memory)
    }

    /// # Safety
    /// Both ends are that long and where `direction` says, and are left alone until a wait.
    pub unsafe fn copy(
        &self,
        [from, to]: [*mut u32; 2],
        bytes: usize,
        direction: Direction,
        stream: Stream,
    ) -> Result<()> {
        let kind = match direction {
            Direction::HostToDevice => 1,
            Direction::DeviceToHost => 2,
            _ => 3,
        };
        // SAFETY: as in the headers. The caller vouches for the memory.
        unsafe {
            match self.vendor {
                Vendor::Amd => call!(self.library, c"hipMemcpyAsync",
                    to => *mut u32, from => *mut u32, bytes => usize, kind => u32, stream.0 => usize),
                Vendor::Nvidia => call!(self.library, c"cuMemcpyAsync",
                    to => *mut u32, from => *mut u32, bytes => usize, stream.0 => usize),
            }
        }
    }

    /// # Safety
    /// `to` is the GPU's memory, and that long.
    pub unsafe fn fill(&self, to: *mut u32, value: u8, bytes: usize, stream: Stream) -> Result<()> {
        // SAFETY: as in the headers. The caller vouches for the memory.
        unsafe {
            either!(self, c"hipMemsetD8Async" | c"cuMemsetD8Async",
                to => *mut u32, value => u8, bytes => usize, stream.0 => usize)
        }
    }

    /// # Safety
    /// `memory` is all that the kernel touches with this grid.
    pub unsafe fn launch(
        &self,
        function: Function,
        grid: Grid,
        (mut memory, mut number): (*mut u32, u32),
        stream: Stream,
    ) -> Result<()> {
        let mut arguments = [(&raw mut memory).cast(), (&raw mut number).cast()];
        let ([x, y, z], [width, height, depth]) = (grid.blocks, grid.threads);
        // SAFETY: as in the headers. Each of our kernels takes an address and a number.
        unsafe {
            either!(self, c"hipModuleLaunchKernel" | c"cuLaunchKernel", function.0 => usize,
                x => u32, y => u32, z => u32, width => u32, height => u32, depth => u32,
                grid.shared_bytes => u32, stream.0 => usize,
                arguments.as_mut_ptr() => *mut *mut c_void, 0 => usize)
        }
    }

    pub fn wait(&self, stream: Stream) -> Result<()> {
        // SAFETY: as in the headers. A stream is never destroyed.
        unsafe {
            either!(self, c"hipStreamSynchronize" | c"cuStreamSynchronize", stream.0 => usize)
        }
    }
}
