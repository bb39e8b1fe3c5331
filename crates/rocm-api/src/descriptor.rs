//! Register counts from a kernel descriptor, the 64 bytes that a dispatch packet points at.

/// The registers that the hardware allocates to each wave of a kernel. The counts are those that
/// the kernel uses, rounded up to the architecture's granule.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Registers {
    /// Ordinary vector registers per lane.
    pub vector: u32,
    /// Accumulation (matrix) registers per lane.
    pub accumulation: u32,
    /// Scalar registers per wave.
    pub scalar: u32,
    /// Lanes per wave: 32 or 64.
    pub wave_size: u32,
}

/// Decodes a descriptor for an architecture such as `gfx90a`, `gfx942:xnack-` or `gfx11-generic`.
/// `None` if that is not one of gfx9 to gfx12.
pub fn decode(arch: &str, descriptor: &[u8; 64]) -> Option<Registers> {
    let (words, _) = descriptor.as_chunks::<4>();
    let [resources3, resources1, properties] =
        [11, 12, 14].map(|index| u32::from_le_bytes(words[index]));
    let vector_granules = (resources1 & 0x3f) + 1;
    // The field counts in eights, but gfx9 allocates in sixteens.
    let gfx9_scalar = ((resources1 >> 6 & 0xf) / 2 + 1) * 16;
    let gfx9 = |vector, accumulation| Registers {
        vector,
        accumulation,
        scalar: gfx9_scalar,
        wave_size: 64,
    };

    Some(match Family::of(arch)? {
        Family::Gcn => gfx9(vector_granules * 4, 0),
        Family::TwinFiles => gfx9(vector_granules * 4, vector_granules * 4),
        Family::UnifiedFile => {
            let first_accumulator = ((resources3 & 0x3f) + 1) * 4;
            gfx9(
                first_accumulator,
                (vector_granules * 8).saturating_sub(first_accumulator),
            )
        }
        Family::Rdna { wave32_granule } => {
            let wave32 = properties & 1 << 10 != 0;
            let (wave_size, granule) = if wave32 {
                (32, wave32_granule)
            } else {
                (64, wave32_granule / 2)
            };
            // Every wave gets all the scalar registers, and the descriptor's field is reserved.
            Registers {
                vector: vector_granules * granule,
                accumulation: 0,
                scalar: 128,
                wave_size,
            }
        }
    })
}

enum Family {
    /// gfx9 with no accumulation registers.
    Gcn,
    /// gfx908, where a wave gets as many accumulation registers as vector registers.
    TwinFiles,
    /// gfx90a, gfx94x and gfx950, where one allocation is split between the two.
    UnifiedFile,
    /// gfx10 and later.
    Rdna { wave32_granule: u32 },
}

impl Family {
    fn of(arch: &str) -> Option<Self> {
        let name = arch.split(':').next()?.strip_prefix("gfx")?;
        // A processor's name ends with one digit each for its minor version and its stepping.
        let (major, rest) = match name.split_once('-') {
            Some(generic) => generic,
            None => name.split_at_checked(name.len().checked_sub(2)?)?,
        };
        Some(match (major, rest.as_bytes()) {
            ("9", b"08") => Self::TwinFiles,
            ("9", b"0a" | [b'4' | b'5', ..]) => Self::UnifiedFile,
            ("9", _) => Self::Gcn,
            ("12", [b'5', ..]) => Self::Rdna { wave32_granule: 16 },
            ("10" | "11" | "12", _) => Self::Rdna { wave32_granule: 8 },
            _ => return None,
        })
    }
}
