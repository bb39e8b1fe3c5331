//! Instructions that move values between lanes.

use crate::instruction::{CrossLane, Vgpr};
use crate::lanes::{LANES, ZERO, bit, bits, for_lanes, lanes_in};
use crate::wave::Wave;

pub fn execute(operation: &CrossLane, wave: &mut Wave) {
    let exec = wave.scalars.exec();
    match *operation {
        CrossLane::Read {
            destination,
            source,
            lane,
        } => {
            let lane = lane.map_or(exec.trailing_zeros(), |lane| wave.scalars.word(lane));
            wave.scalars
                .set(destination, wave.vectors.get(source)[lane as usize % LANES]);
        }
        CrossLane::Write {
            destination,
            value,
            lane,
        } => {
            wave.vectors.get_mut(destination)[wave.scalars.word(lane) as usize % LANES] =
                wave.scalars.word(value);
        }
        CrossLane::Swap(a, b) => {
            let old = wave.vectors.get(a).clone();
            pull(wave, a, b, |lane| lane);
            let row = wave.vectors.get_mut(b);
            lanes_in(exec).for_each(|lane| row[lane] = old[lane]);
        }
        CrossLane::Permute {
            pull: pulls,
            destination,
            address,
            offset,
            source,
        } => {
            let addresses = wave.vectors.get(address).clone();
            let other =
                |lane: usize| addresses[lane].wrapping_add(offset.into()) as usize / 4 % LANES;
            if pulls {
                return pull(wave, destination, source, other);
            }
            let (mut received, values) = (ZERO.clone(), wave.vectors.get(source));
            lanes_in(exec).for_each(|lane| received[other(lane)] = values[lane]);
            let row = wave.vectors.get_mut(destination);
            lanes_in(exec).for_each(|lane| row[lane] = received[lane]);
        }
        CrossLane::Swizzle {
            destination,
            source,
            pattern,
        } => {
            pull(wave, destination, source, |lane| {
                swizzle(pattern.into(), lane as u32) as usize
            });
        }
    }
}

/// Each active lane reads the lane that `other` names, or zero if that one is not active.
#[inline(always)]
fn pull(wave: &mut Wave, destination: Vgpr, source: Vgpr, other: impl Fn(usize) -> usize) {
    let exec = wave.scalars.exec();
    let mut values = wave.vectors.get(source).clone();
    lanes_in(!exec).for_each(|lane| values[lane] = 0);
    let row = wave.vectors.get_mut(destination);
    for_lanes(exec, |lane| row[lane] = values[other(lane) % LANES]);
}

/// The lane that `lane` reads under a pattern of `ds_swizzle_b32`.
fn swizzle(pattern: u32, lane: u32) -> u32 {
    let [mask, second, third] = [0, 5, 10].map(|at| bits(pattern, at, 5));
    let within_half = match pattern {
        // A reordering for the fast Fourier transform.
        0xe000.. => (lane.reverse_bits() >> 27 >> mask.count_ones()) | lane & mask,
        0xc000.. => {
            let rotated = if bit(pattern, 10) {
                lane.wrapping_sub(second)
            } else {
                lane + second
            };
            lane & mask | rotated & !mask
        }
        0x8000.. => lane & !3 | bits(pattern, 2 * (lane & 3), 2),
        _ => (lane & mask | second) ^ third,
    };
    lane & 32 | within_half & 31
}
