//! Hints that start moving a cache line to this core. Any address will do, and on processors other than
//! x86-64 they do nothing.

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
