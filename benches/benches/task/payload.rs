//! What is sent: the numbers `0..n`, in values of several shapes.

/// A value that carries a number.
pub trait Payload: Send + Unpin + 'static {
    /// The bits of the number that it can hold.
    const MASK: u64 = u64::MAX;

    fn new(number: u64) -> Self;

    /// Reads every cache line of the value.
    fn number(&self) -> u64;
}

impl Payload for u64 {
    #[inline]
    fn new(number: u64) -> Self {
        number
    }

    #[inline]
    fn number(&self) -> u64 {
        *self
    }
}

impl Payload for u32 {
    const MASK: u64 = u32::MAX as u64;

    #[inline]
    fn new(number: u64) -> Self {
        number as u32
    }

    #[inline]
    fn number(&self) -> u64 {
        (*self).into()
    }
}

impl Payload for u8 {
    const MASK: u64 = u8::MAX as u64;

    #[inline]
    fn new(number: u64) -> Self {
        number as u8
    }

    #[inline]
    fn number(&self) -> u64 {
        (*self).into()
    }
}

impl<const WORDS: usize> Payload for [u64; WORDS] {
    #[inline]
    fn new(number: u64) -> Self {
        [number; WORDS]
    }

    #[inline]
    fn number(&self) -> u64 {
        std::hint::black_box(self).iter().step_by(8).fold(0, |number, word| number | word)
    }
}

impl Payload for String {
    fn new(number: u64) -> Self {
        number.to_string()
    }

    fn number(&self) -> u64 {
        self.parse().unwrap()
    }
}

impl Payload for Box<u64> {
    fn new(number: u64) -> Self {
        number.into()
    }

    fn number(&self) -> u64 {
        **self
    }
}

/// What receivers have seen.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Tally {
    count: u64,
    sum: u64,
}

impl Tally {
    #[inline]
    pub fn add(&mut self, payload: &impl Payload) {
        self.count += 1;
        self.sum = self.sum.wrapping_add(payload.number());
    }

    pub fn merge(self, other: Self) -> Self {
        Self { count: self.count + other.count, sum: self.sum.wrapping_add(other.sum) }
    }

    pub fn check<P: Payload>(self, n: u64) {
        let below = |n: u128| n * n.saturating_sub(1) / 2;
        let (count, period) = (u128::from(n), u128::from(P::MASK) + 1);
        let sum = (count / period * below(period) + below(count % period)) as u64;
        assert_eq!(self, Self { count: n, sum });
    }
}
