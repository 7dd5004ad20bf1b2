//! Where in a text any of many long patterns may be. Every pattern has at least [`SHORTEST`] bytes, so it is enough to
//! look at four bytes in every five. An automaton must step through each byte, and is several times slower.

use std::collections::HashMap;

use fixedbitset::FixedBitSet;

/// A shorter value would be found by chance.
pub const SHORTEST: usize = 8;
const PROBE_BYTES: usize = 4;
const STRIDE: usize = SHORTEST - PROBE_BYTES + 1;
const FILTER_BITS: u32 = 18;

type Probe = [u8; PROBE_BYTES];

pub struct Probes {
    /// Rules out nearly all others, at less cost than the map.
    filter: FixedBitSet,
    /// The position of each pattern that has the probe, and where it has it.
    patterns: HashMap<Probe, Vec<(usize, usize)>>,
}

impl Probes {
    /// They are taken from the middle, since many values begin and end alike, as certificates do.
    pub fn of<'a>(patterns: impl Iterator<Item = &'a [u8]>) -> Self {
        let mut probes = Self { filter: FixedBitSet::with_capacity(1 << FILTER_BITS), patterns: HashMap::new() };
        for (position, pattern) in patterns.enumerate() {
            let middle = pattern.len().saturating_sub(SHORTEST) / 2;
            for (offset, probe) in pattern.array_windows().enumerate().skip(middle).take(STRIDE) {
                probes.filter.insert(slot_of(*probe));
                probes.patterns.entry(*probe).or_default().push((position, offset));
            }
        }
        probes
    }

    /// Calls `each` with the position of a pattern, and where in the text it would begin. It leaves none out.
    pub fn for_each_candidate(&self, text: &[u8], mut each: impl FnMut(usize, usize)) {
        let mut at = 0;
        while let Some(probe) = text.get(at..).and_then(<[u8]>::first_chunk) {
            if self.filter.contains(slot_of(*probe)) {
                let patterns = self.patterns.get(probe).into_iter().flatten();
                patterns.filter(|(_, offset)| *offset <= at).for_each(|(pattern, offset)| each(*pattern, at - offset));
            }
            at += STRIDE;
        }
    }
}

/// Fibonacci hashing.
fn slot_of(probe: Probe) -> usize {
    (u32::from_le_bytes(probe).wrapping_mul(0x9e37_79b9) >> (u32::BITS - FILTER_BITS)) as usize
}
