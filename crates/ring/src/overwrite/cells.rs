//! Plain data kept in atomics, so that a read that races with a write is stale rather than undefined.

use std::marker::PhantomData;

use bytemuck::Pod;
use tightloop_sync::shim::atomic::Ordering::Relaxed;
use tightloop_sync::shim::atomic::{AtomicU8, AtomicU16, AtomicU32, AtomicU64};

use crate::{CreateError, buffer};

pub(super) struct Cells<T> {
    words: Words,
    _items: PhantomData<fn(T) -> T>,
}

/// The widest word that divides an item, so that no word is shared by two.
enum Words {
    One(Vec<AtomicU8>),
    Two(Vec<AtomicU16>),
    Four(Vec<AtomicU32>),
    Eight(Vec<AtomicU64>),
}

/// Evaluates `$body` with `$words` bound to whichever vector there is.
macro_rules! with_words {
    ($all:expr, $words:ident => $body:expr) => {
        match $all {
            Words::One($words) => $body,
            Words::Two($words) => $body,
            Words::Four($words) => $body,
            Words::Eight($words) => $body,
        }
    };
}

fn zeroed<W: Default>(bytes: usize) -> Result<Vec<W>, CreateError> {
    let mut words = Vec::new();
    words.try_reserve_exact(bytes / size_of::<W>()).map_err(|_| CreateError::OutOfMemory(bytes))?;
    words.resize_with(bytes / size_of::<W>(), W::default);
    Ok(words)
}

impl<T: Pod> Cells<T> {
    const WORD: usize = 1 << (size_of::<T>() | 8).trailing_zeros();
    const WORDS_PER_ITEM: usize = size_of::<T>() / Self::WORD;

    pub(super) fn new(capacity: usize) -> Result<Self, CreateError> {
        let bytes = buffer::layout::<T>(capacity)?.size();
        let words = match Self::WORD {
            1 => Words::One(zeroed(bytes)?),
            2 => Words::Two(zeroed(bytes)?),
            4 => Words::Four(zeroed(bytes)?),
            _ => Words::Eight(zeroed(bytes)?),
        };
        Ok(Self { words, _items: PhantomData })
    }

    #[inline]
    pub(super) fn store(&self, index: usize, items: &[T]) {
        let bytes = bytemuck::cast_slice::<T, u8>(items).chunks_exact(Self::WORD);
        with_words!(&self.words, words => {
            for (word, bytes) in words[index * Self::WORDS_PER_ITEM..].iter().zip(bytes) {
                word.store(bytemuck::pod_read_unaligned(bytes), Relaxed);
            }
        });
    }

    #[inline]
    pub(super) fn load(&self, index: usize, out: &mut [T]) {
        let bytes = bytemuck::cast_slice_mut::<T, u8>(out).chunks_exact_mut(Self::WORD);
        with_words!(&self.words, words => {
            for (word, bytes) in words[index * Self::WORDS_PER_ITEM..].iter().zip(bytes) {
                bytes.copy_from_slice(&word.load(Relaxed).to_ne_bytes());
            }
        });
    }
}
