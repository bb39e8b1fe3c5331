//! Vector ALU instructions: fetching operands and storing results, which all of them share.

use half::f16;

use crate::Cause;
use crate::host::with_vectors;
use crate::instruction::{Dpp, Input, Modifiers, Place, Rest, Select, Sgpr, Vector, Vgpr};
use crate::lanes::{LANE_IDS, LANES, Row, ZERO, bit, bits, lanes_in, signed_bits};
use crate::ops::function::{MAX_WORDS, Type, Value};
use crate::ops::math::flush;
use crate::wave::{Mode, Wave};

/// Rows that hold operands and results on their way.
#[derive(Default)]
pub struct Staging {
    inputs: Box<[Row; MAX_WORDS]>,
    low: Box<Row>,
    high: Box<Row>,
    flag: Box<Row>,
    /// `enabled` as a row. It changes far less often than it is used.
    chosen: Box<Row>,
    enabled: u64,
}

impl Staging {
    #[inline(always)]
    pub fn execute(&mut self, vector: &Vector, wave: &mut Wave) -> Result<(), Cause> {
        let mut enabled = wave.scalars.exec();
        let mut value = vector.value;
        let departures = wave.mode.departures() & vector.mode_bits;
        if vector.modifiers.is_some() || departures != 0 || wave.mode.has(Mode::INDEXING) {
            if let Some((register, _)) = &mut value {
                *register = register.plus(index_offset(wave, 3));
            }
            enabled = self.compute_rare(vector, wave, value, departures)?;
        } else if enabled != 0 {
            let mut rows = [&ZERO; MAX_WORDS];
            for ((input, staged), row) in vector.inputs.iter().zip(&mut *self.inputs).zip(&mut rows)
            {
                *row = fetch(input, 0, wave, staged).unwrap_or(staged);
            }
            vector
                .kernel
                .run(&rows, &mut self.low, &mut self.high, &mut self.flag);
        }

        if let Some(register) = vector.flag {
            wave.scalars
                .set_pair(register, self.flag.compress() & enabled);
        }
        if let Some((register, kind)) = value {
            if enabled != u64::MAX && enabled != self.enabled {
                self.chosen.expand(enabled);
                self.enabled = enabled;
            }
            store(
                wave.vectors.get_mut(register),
                &mut self.low,
                enabled,
                &self.chosen,
            );
            if kind.words() == 2 {
                store(
                    wave.vectors.get_mut(register.plus(1)),
                    &mut self.high,
                    enabled,
                    &self.chosen,
                );
            }
        }
        Ok(())
    }

    /// Computes an instruction that has modifiers, or that runs in an unusual mode. Returns the
    /// lanes to which its results apply.
    #[inline(never)]
    fn compute_rare(
        &mut self,
        vector: &Vector,
        wave: &mut Wave,
        value: Option<(Vgpr, Type)>,
        departures: u8,
    ) -> Result<u64, Cause> {
        if departures & !(Mode::F32_DENORMALS_IN | Mode::F32_DENORMALS_OUT) != 0 {
            return Err(Cause::Unsupported(format!(
                "with directed rounding, or flushing half or double denormals (float mode {:#04x})",
                wave.mode.0 as u8
            )));
        }
        let none = Modifiers::default();
        let modifiers = vector.modifiers.as_deref().unwrap_or(&none);
        let exec = wave.scalars.exec();
        let (mut enabled, mut fed) = (exec, exec);
        if let Some(dpp) = &modifiers.dpp {
            fed = fed_lanes(dpp, exec);
            enabled &= dpp.enabled & if dpp.zero_fill { u64::MAX } else { fed };
        }

        let mut rows = [&ZERO; MAX_WORDS];
        for ((input, staged), row) in vector.inputs.iter().zip(&mut *self.inputs).zip(&mut rows) {
            let dpp = modifiers.dpp.as_ref().filter(|_| input.source == 0);
            let flushes = departures & input.kind.mode_bits() & Mode::F32_DENORMALS_IN != 0;
            if let Some(direct) = fetch(input, index_offset(wave, input.source), wave, staged) {
                if dpp.is_none() && !flushes {
                    *row = direct;
                    continue;
                }
                staged.clone_from(direct);
            }
            if let Some(dpp) = dpp {
                let before = staged.clone();
                for (value, from) in staged.iter_mut().zip(dpp.from) {
                    *value = before[usize::from(from) % LANES];
                }
                lanes_in(enabled & !fed).for_each(|lane| staged[lane] = 0);
            }
            if flushes {
                flush_row(staged);
            }
            *row = staged;
        }
        vector
            .kernel
            .run(&rows, &mut self.low, &mut self.high, &mut self.flag);

        if let Some((register, kind)) = value {
            self.adjust_floats(kind, modifiers, wave.mode);
            if departures & kind.mode_bits() & Mode::F32_DENORMALS_OUT != 0 {
                flush_row(&mut self.low);
                flush_row(&mut self.high);
            }
            if let Some((field, rest)) = modifiers.field {
                match rest {
                    Rest::Zero => self.low.apply(|x| field.insert(0, x)),
                    Rest::SignExtend => self
                        .low
                        .apply(|x| (signed_bits(x, 0, field.width.into()) as u32) << field.low),
                    Rest::Keep => {
                        for (x, &old) in self.low.iter_mut().zip(wave.vectors.get(register).iter())
                        {
                            *x = field.insert(old, *x);
                        }
                    }
                }
            }
        }
        if modifiers.writes_exec {
            wave.scalars
                .set_pair(Sgpr::EXEC, self.flag.compress() & enabled);
        }
        Ok(enabled)
    }

    /// Applies the output modifier and the clamp.
    fn adjust_floats(&mut self, kind: Type, modifiers: &Modifiers, mode: Mode) {
        // Hardware ignores the output modifier in IEEE mode, and where denormals are kept.
        let scales = modifiers.scale != 0
            && !mode.has(Mode::IEEE)
            && mode.departures() & kind.mode_bits() & 0xa0 != 0;
        if !scales && !modifiers.clamp {
            return;
        }
        let adjust = |x: f64| {
            let x = if scales {
                x * 2_f64.powi(modifiers.scale.into()) + 0.0
            } else {
                x
            };
            match () {
                () if !modifiers.clamp => x,
                () if x.is_nan() && mode.has(Mode::DX10_CLAMP) => 0.0,
                () => x.clamp(0.0, 1.0),
            }
        };
        let (half, single) = (
            |x: f16| f16::from_f64(adjust(x.into())),
            |x: f32| adjust(x.into()) as f32,
        );
        for (low, high) in self.low.iter_mut().zip(self.high.iter_mut()) {
            [*low, *high] = match kind {
                Type::F16 => half(Value::from_words(*low, *high)).to_words(),
                Type::F32 => single(Value::from_words(*low, *high)).to_words(),
                Type::PackedF16 => <[f16; 2]>::from_words(*low, *high).map(half).to_words(),
                Type::PackedF32 => <[f32; 2]>::from_words(*low, *high).map(single).to_words(),
                _ => adjust(Value::from_words(*low, *high)).to_words(),
            };
        }
    }
}

/// Stores the `enabled` lanes of a result. `chosen` is the same as a row, unless all are enabled.
#[inline(always)]
fn store(row: &mut Box<Row>, result: &mut Box<Row>, enabled: u64, chosen: &Row) {
    if enabled == u64::MAX {
        std::mem::swap(row, result)
    } else {
        row.blend(result, chosen)
    }
}

/// Returns the row that already holds `input`, or else builds it in `staged`.
#[inline(always)]
fn fetch<'a>(input: &Input, offset: u16, wave: &'a Wave, staged: &mut Row) -> Option<&'a Row> {
    match input.place {
        Place::Vector(register) if !input.modified => {
            return Some(wave.vectors.get(register.plus(offset)));
        }
        Place::Scalar(word) if !input.modified => staged.0 = [wave.scalars.word(word); LANES],
        _ => with_vectors(
            #[inline(always)]
            || stage(input, offset, wave, staged),
        ),
    }
    None
}

#[inline(always)]
fn stage(input: &Input, offset: u16, wave: &Wave, staged: &mut Row) {
    match input.place {
        Place::Vector(register) => modify(*input, wave.vectors.get(register.plus(offset)), staged),
        Place::Scalar(word) => {
            staged.0 = [signs(*input, select(input.select, wave.scalars.word(word))); LANES]
        }
        Place::Mask(words) => staged.expand(wave.scalars.words(words)),
        Place::LaneId => staged.clone_from(&LANE_IDS),
    }
}

#[inline(always)]
fn modify(input: Input, row: &Row, staged: &mut Row) {
    staged.0 = row.0;
    // Each arm names its selection again, so that its loop has no branch in it.
    match input.select {
        Select::Whole => {}
        Select::Field {
            field,
            signed: false,
        } => staged.apply(|x| {
            select(
                Select::Field {
                    field,
                    signed: false,
                },
                x,
            )
        }),
        Select::Field {
            field,
            signed: true,
        } => staged.apply(|x| {
            select(
                Select::Field {
                    field,
                    signed: true,
                },
                x,
            )
        }),
        Select::Halves(upper) => staged.apply(|x| select(Select::Halves(upper), x)),
        Select::Widen { .. } => widen(input.select, staged),
    }
    if input.clear | input.flip != 0 {
        staged.apply(|x| signs(input, x));
    }
}

#[inline(never)]
fn widen(selection: Select, row: &mut Row) {
    row.apply(|x| select(selection, x));
}

#[inline(always)]
fn select(selection: Select, word: u32) -> u32 {
    let half = |high: bool| bits(word, 16 * u32::from(high), 16);
    match selection {
        Select::Whole => word,
        Select::Field {
            field,
            signed: false,
        } => bits(word, field.low.into(), field.width.into()),
        Select::Field {
            field,
            signed: true,
        } => signed_bits(word, field.low.into(), field.width.into()) as u32,
        Select::Halves([low, high]) => half(low) | half(high) << 16,
        Select::Widen { high } => f16::from_bits(half(high) as u16).to_f32().to_bits(),
    }
}

#[inline(always)]
fn signs(input: Input, word: u32) -> u32 {
    word & !input.clear ^ input.flip
}

fn flush_row(row: &mut Row) {
    row.apply(|x| flush(f32::from_bits(x)).to_bits());
}

/// What `s_set_gpr_idx_on` adds to the register of a source (0 to 2) or of the destination (3).
fn index_offset(wave: &Wave, operand: u8) -> u16 {
    let m0 = wave.scalars.get(Sgpr::M0);
    if wave.mode.has(Mode::INDEXING) && bit(m0, 12 + u32::from(operand)) {
        m0 as u16 & 0xff
    } else {
        0
    }
}

/// The lanes whose DPP source exists and is active.
fn fed_lanes(dpp: &Dpp, exec: u64) -> u64 {
    if exec == u64::MAX {
        return dpp.fed;
    }
    lanes_in(dpp.fed & exec).fold(0, |fed, lane| fed | (exec >> dpp.from[lane] & 1) << lane)
}
