//! Hints that start moving a cache line to this core. On processors other than x86-64 they do nothing.

const LINE: usize = 64;
/// Fewer bytes gain nothing from [`all_for_reading`] or [`claim`].
pub const SHORTEST_RUN: usize = 4 * LINE;

/// The line at `address` is about to be read.
#[inline(always)]
pub fn for_reading(address: *const u8) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch never faults, and has no effect that a program can see.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(address.cast());
    }
    let _ = address;
}

/// The line at `address` is about to be written, so other cores should give it up.
#[inline(always)]
pub fn for_writing(address: *const u8) {
    // The intrinsic would need a target feature, although every x86-64 decodes the instruction.
    #[cfg(target_arch = "x86_64")]
    // SAFETY: as above.
    unsafe {
        std::arch::asm!("prefetchw [{}]", in(reg) address.addr(), options(nostack, readonly, preserves_flags));
    }
    let _ = address;
}

/// All of `slots` are about to be read, and so slowly that the processor would not look ahead.
#[inline]
pub fn all_for_reading<T>(slots: *const [T]) {
    for offset in (0..slots.len() * size_of::<T>()).step_by(LINE) {
        for_reading(slots.cast::<u8>().wrapping_add(offset));
    }
}

/// Takes the whole cache lines among `slots` from other cores, all at once, and leaves them as they are.
///
/// A store waits its turn for its line, so a writer that publishes after every few bytes pays for one
/// line after another. [`for_writing`] is no help on processors that ignore it for a line that they
/// share, but a burst of stores is always overlapped.
///
/// # Safety
///
/// `slots` may be written, and nothing else uses them meanwhile. They need not be initialised.
#[inline]
pub unsafe fn claim<T>(slots: *mut [T]) {
    let start = slots.cast::<u8>();
    let skipped = start.addr().wrapping_neg() % LINE;
    let lines = (slots.len() * size_of::<T>()).saturating_sub(skipped) / LINE;
    for line in 0..lines {
        let address = start.wrapping_add(skipped + line * LINE);
        #[cfg(target_arch = "x86_64")]
        // SAFETY: the byte is the caller's, and keeps its value.
        unsafe {
            std::arch::asm!("or byte ptr [{}], 0", in(reg) address, options(nostack));
        }
        let _ = address;
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn claiming_changes_nothing() {
        let original = Vec::from_iter((0..1000).map(|index| index as u8 | 1));
        let mut bytes = original.clone();
        for start in 0..130 {
            // SAFETY: the bytes are borrowed exclusively.
            unsafe { super::claim(&raw mut bytes[start..1000 - start]) };
        }
        assert_eq!(bytes, original);
    }
}
