//! Sparing a sleep the programming of the hardware timer.
//!
//! The kernel programs it whenever a new timer is a core's earliest, and again in every timer
//! interrupt. In a virtual machine each of those leaves the guest, and is half the cost of a sleep. With a
//! timer for the next wake-up already pending, the interrupt's programming serves for both.

pub(crate) use imp::Pilot;

#[cfg(target_os = "linux")]
mod imp {
    use std::os::fd::OwnedFd;
    use std::time::Instant;

    use rustix::time::{
        ClockId, Itimerspec, TimerfdClockId, TimerfdFlags, TimerfdTimerFlags, Timespec,
        clock_gettime, timerfd_create, timerfd_settime,
    };

    /// Two timers that nobody reads: one is pending for this sleep while the other is set for the next.
    #[derive(Debug, Default)]
    pub(crate) struct Pilot([Option<OwnedFd>; 2]);

    impl Pilot {
        /// Announces the wake-up after the coming one. A failure or a wrong guess only costs time.
        pub(crate) fn announce(&mut self, wake: Instant) {
            self.0.swap(0, 1);
            if self.0[0].is_none() {
                self.0[0] = timerfd_create(TimerfdClockId::Monotonic, TimerfdFlags::CLOEXEC).ok();
            }
            // Read in this order, the clocks put the pilot just before the sleep's own timer.
            let now = clock_gettime(ClockId::Monotonic);
            let delay = Timespec::try_from(wake.saturating_duration_since(Instant::now())).ok();
            if let (Some(timer), Some(it_value)) =
                (&self.0[0], delay.and_then(|delay| now.checked_add(delay)))
            {
                let once = Itimerspec { it_interval: Timespec::default(), it_value };
                let _ = timerfd_settime(timer, TimerfdTimerFlags::ABSTIME, &once);
            }
        }
    }
}

#[cfg(not(target_os = "linux"))]
mod imp {
    #[derive(Debug, Default)]
    pub(crate) struct Pilot(());

    impl Pilot {
        pub(crate) fn announce(&mut self, _: std::time::Instant) {}
    }
}
