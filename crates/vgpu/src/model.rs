//! The GPUs that can be modelled.

use wavescope_vgpu_isa::Arch;

/// A product whose topology and instruction set the virtual GPU takes on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Model {
    /// AMD Instinct MI210: gfx90a, one die.
    #[default]
    Mi210,
    /// AMD Instinct MI300X: gfx942, eight compute dies (XCCs).
    Mi300x,
}

/// The facts about a whole, unpartitioned product.
pub(crate) struct Spec {
    pub name: &'static str,
    pub arch: Arch,
    pub gfx_target_version: u32,
    pub pci_device: u32,
    pub pci_revision: u32,
    pub xccs: u32,
    pub engines_per_xcc: u32,
    /// Compute units built into each shader engine, disabled ones included.
    pub units_per_engine: u32,
    /// Compute units that are enabled as sold.
    pub units: u32,
    pub xgmi_copy_engines: u32,
    pub clock_mhz: u32,
    /// The rate of the counter that timestamps come from.
    pub tick_hz: u64,
    pub memory_bytes: u64,
    /// The width of the memory bus, in bits, and its clock.
    pub memory_bits: u32,
    pub memory_mhz: u32,
    /// The slices of each XCC's L2 cache.
    pub l2_channels: u32,
    pub l1_kib: u32,
    pub l2_kib: u32,
}

impl Model {
    pub(crate) const ALL: [Self; 2] = [Self::Mi210, Self::Mi300x];

    pub(crate) fn spec(self) -> &'static Spec {
        match self {
            Self::Mi210 => &Spec {
                name: "mi210",
                arch: Arch::Gfx90a,
                gfx_target_version: 90010,
                pci_device: 0x740f,
                pci_revision: 2,
                xccs: 1,
                engines_per_xcc: 8,
                units_per_engine: 14,
                units: 104,
                xgmi_copy_engines: 3,
                clock_mhz: 1700,
                tick_hz: 25_000_000,
                memory_bytes: 64 << 30,
                memory_bits: 4096,
                memory_mhz: 1600,
                l2_channels: 32,
                l1_kib: 16,
                l2_kib: 8192,
            },
            Self::Mi300x => &Spec {
                name: "mi300x",
                arch: Arch::Gfx942,
                gfx_target_version: 90402,
                pci_device: 0x74a1,
                pci_revision: 0,
                xccs: 8,
                engines_per_xcc: 4,
                units_per_engine: 10,
                units: 304,
                xgmi_copy_engines: 14,
                clock_mhz: 2100,
                tick_hz: 100_000_000,
                memory_bytes: 192 << 30,
                memory_bits: 8192,
                memory_mhz: 1300,
                l2_channels: 16,
                l1_kib: 32,
                l2_kib: 4096,
            },
        }
    }
}
