//! Random numbers that depend only on the seed, the tick and who is asking, never on the order in
//! which threads ask.

/// The fractional part of the golden ratio, SplitMix64's increment.
const GOLDEN: u64 = 0x9e37_79b9_7f4a_7c15;

/// What a stream is for. Each purpose draws its own numbers, so switching one rule off leaves the
/// luck of the others alone. The discriminants are part of every world's history.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Purpose {
    Founding = 1,
    Cells = 2,
    Weather = 3,
    Mutation = 4,
    Speciation = 5,
    Division = 6,
    Transfer = 7,
    Immigration = 8,
    Identity = 9,
}

/// The source of every stream of one tick.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Dice(u64);

impl Dice {
    pub fn new(seed: u64, tick: u64) -> Self {
        Self(scramble(scramble(seed) ^ tick))
    }

    /// The stream that `subject` (a colony's id, a chunk's number) uses for `purpose`.
    #[inline]
    pub fn stream(self, purpose: Purpose, subject: u64) -> Stream {
        Stream::new(self.0 ^ ((purpose as u64) << 56) ^ subject)
    }
}

/// A SplitMix64 generator. It is written out here because a world's history must not change with
/// the version of a dependency.
#[derive(Clone, Debug)]
pub(crate) struct Stream(u64);

impl Stream {
    #[inline]
    pub fn new(seed: u64) -> Self {
        Self(scramble(seed))
    }

    #[inline]
    pub fn bits(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(GOLDEN);
        scramble(self.0)
    }

    /// Uniform on 0..1.
    #[inline]
    pub fn unit(&mut self) -> f32 {
        (self.bits() >> 40) as i32 as f32 / (1 << 24) as f32
    }

    /// Uniform on `low..high`.
    #[inline]
    pub fn between(&mut self, low: f32, high: f32) -> f32 {
        low + (high - low) * self.unit()
    }

    /// Uniform on `-reach..reach`.
    #[inline]
    pub fn jitter(&mut self, reach: f32) -> f32 {
        self.between(-reach, reach)
    }

    #[inline]
    pub fn chance(&mut self, probability: f32) -> bool {
        self.unit() < probability
    }

    /// Uniform on `0..bound`.
    #[inline]
    pub fn below(&mut self, bound: u32) -> u32 {
        (((self.bits() >> 32) * u64::from(bound)) >> 32) as u32
    }

    /// One of the two whole numbers around `mean`, with that mean.
    pub fn count(&mut self, mean: f32) -> u32 {
        (mean + self.unit()) as u32
    }

    pub fn pick<T: Copy>(&mut self, items: &[T]) -> T {
        items[self.below(items.len() as u32) as usize]
    }
}

/// A 16-bit draw as a number on 0..1.
#[inline(always)]
pub(crate) fn unit(draw: u16) -> f32 {
    f32::from(draw) / 65536.0
}

/// Four 16-bit draws for the `cell`th cell under `key`, for the price of one wide multiplication.
#[inline(always)]
pub(crate) fn draws(key: u64, cell: usize) -> [u16; 4] {
    let state = key.wrapping_add((cell as u64).wrapping_mul(GOLDEN));
    let product = u128::from(state) * u128::from(state ^ 0xe703_7ed1_a0b4_28db);
    let bits = (product >> 64) as u64 ^ product as u64;
    [bits as u16, (bits >> 16) as u16, (bits >> 32) as u16, (bits >> 48) as u16]
}

#[inline]
fn scramble(mut x: u64) -> u64 {
    x = (x ^ (x >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    x = (x ^ (x >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    x ^ (x >> 31)
}
