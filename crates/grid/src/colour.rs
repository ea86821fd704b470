//! Colony colours.

use serde::{Deserialize, Serialize};

use crate::random::Stream;

/// A colony's colour. It is kept as hue, saturation and value so that it stays vivid as it drifts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Colour {
    /// The angle on the colour wheel, in 256ths of a turn from red.
    pub hue: u8,
    /// From grey at 0 to pure at 255.
    pub saturation: u8,
    /// From black at 0 to bright at 255.
    pub value: u8,
}

impl Colour {
    /// Any hue at saturation 0.7 to 1 and value 0.6 to 1, the same for the same `seed`.
    pub fn generate(seed: u64) -> Self {
        let stream = &mut Stream::new(seed);
        Self::vivid(stream.bits() as u8, stream)
    }

    /// The red, green and blue channels.
    pub fn rgb(self) -> [u8; 3] {
        let (saturation, value) = (u32::from(self.saturation), u32::from(self.value));
        [5, 3, 1].map(|sector| {
            let angle = (sector * 256 + u32::from(self.hue) * 6) % (6 * 256);
            let fade = angle.min(1024_u32.saturating_sub(angle)).min(256);
            (value - value * saturation * fade / (255 * 256)) as u8
        })
    }

    /// The colour of a child: near enough to show the family, far enough to tell them apart.
    pub(crate) fn offshoot(self, stream: &mut Stream) -> Self {
        let turn = 12 + stream.below(44) as i8;
        let turn = if stream.chance(0.5) { turn } else { -turn };
        Self::vivid(self.hue.wrapping_add_signed(turn), stream)
    }

    /// The colour after a mutation.
    pub(crate) fn drifted(self, stream: &mut Stream) -> Self {
        Self { hue: self.hue.wrapping_add_signed(stream.below(3) as i8 - 1), ..self }
    }

    fn vivid(hue: u8, stream: &mut Stream) -> Self {
        Self { hue, saturation: 179 + stream.below(77) as u8, value: 153 + stream.below(103) as u8 }
    }
}
