//! Reads what one of HIP's own copy or fill kernels is about to do from its arguments.
//!
//! That is the only source for a graph's copies and fills. The kernels have kept their names and
//! changed their arguments, so each layout is recognised by whether the values make sense in it.
//! One that fits none gives a piece of unknown size, never a guess.

use wavescope_trace::Symbol;

use super::transfer::Piece;

const MAX_WORDS: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Kind {
    Copy,
    CopyAligned,
    CopyRectangle,
    CopyRectangleAligned,
    CopyImage,
    Fill,
    FillRectangle,
    FillImage,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Blit {
    kind: Kind,
    /// How many words of arguments there are to read.
    words: usize,
}

/// Source, destination and length.
type Extent = (u64, u64, u64);

impl Blit {
    pub fn of(symbol: &Symbol) -> Option<Self> {
        let kind = match symbol.name.as_bytes().strip_prefix(b"__amd_rocclr_")? {
            b"copyBuffer" => Kind::Copy,
            b"copyBufferAligned" => Kind::CopyAligned,
            b"copyBufferRect" => Kind::CopyRectangle,
            b"copyBufferRectAligned" => Kind::CopyRectangleAligned,
            b"fillBufferAligned" => Kind::Fill,
            b"fillBufferAligned2D" => Kind::FillRectangle,
            name if name.starts_with(b"copy") => Kind::CopyImage,
            name if name.starts_with(b"fill") => Kind::FillImage,
            _ => return None,
        };
        let words = (symbol.argument_bytes.unwrap_or(0) as usize)
            .div_ceil(8)
            .min(MAX_WORDS);
        Some(Self { kind, words })
    }

    /// # Safety
    /// `arguments` is the argument block of a launch of this kernel.
    pub unsafe fn piece(self, arguments: u64) -> Piece {
        let words = std::array::from_fn(|index| {
            // SAFETY: the word lies within the block, which is aligned to 16 bytes.
            (index < self.words)
                .then(|| unsafe { crate::args::pointee(arguments + 8 * index as u64) })
                .flatten()
                .unwrap_or(0)
        });
        let (source, destination, bytes) = match self.kind.extent(words) {
            Some((source, destination, bytes)) => (source, destination, Some(bytes)),
            None => (0, 0, None),
        };
        match self.kind {
            Kind::Fill | Kind::FillRectangle | Kind::FillImage => Piece::fill(destination, bytes),
            _ => Piece::copy(source, destination, bytes),
        }
    }
}

impl Kind {
    fn extent(self, words: [u64; MAX_WORDS]) -> Option<Extent> {
        let low = |index: usize| words[index] & 0xffff_ffff;
        let [source, destination, ..] = words;
        // Origins and lengths count units of `unit` bytes.
        let scaled = |from: u64, to: u64, length: u64, unit: u64| {
            let at = |base: u64, origin: u64| base.checked_add(origin.checked_mul(unit)?);
            Some((
                at(source, from)?,
                at(destination, to)?,
                length.checked_mul(unit)?,
            ))
        };
        let volume = || words[12].checked_mul(words[13])?.checked_mul(words[14]);
        match self {
            // HIP 6.1 and later: length, remainder and unit, then the end of the whole units.
            Self::Copy
                if destination.checked_add(words[2])?.checked_sub(low(3)) == Some(words[4]) =>
            {
                Some((source, destination, words[2]))
            }
            // Before: origins, the number of 4-byte words plus one, and the bytes left over.
            Self::Copy if low(5) < 4 && words[4] < 1 << 40 => {
                scaled(words[2], words[3], words[4].checked_sub(1)? * 4 + low(5), 1)
            }
            Self::CopyAligned => scaled(words[2], words[3], words[4], low(5)),
            Self::CopyRectangle => scaled(words[6], words[10], volume()?, 1),
            Self::CopyRectangleAligned => scaled(words[6], words[10], volume()?, words[15]),
            // HIP 6.1 and later: start, pattern, its size and alignment, then the end.
            Self::Fill if words[0] != 0 && words[1] != 0 => {
                Some((0, words[0], words[3].checked_sub(words[0])?))
            }
            Self::Fill => typed_fill(words, words[7].checked_mul(low(5))?),
            Self::FillRectangle => typed_fill(words, words[7].checked_mul(words[8])?),
            _ => None,
        }
    }
}

/// A fill that has four pointers, to units of 1, 2, 4 and 8 bytes, of which it uses one.
fn typed_fill(words: [u64; MAX_WORDS], units: u64) -> Option<Extent> {
    let mut used = (0..4).filter(|&index| words[index] != 0);
    let index = used
        .next()
        .filter(|_| used.next().is_none() && words[4] != 0)?;
    let unit = 1u64 << index;
    Some((
        0,
        words[index].checked_add(words[6].checked_mul(unit)?)?,
        units.checked_mul(unit)?,
    ))
}
