//! Channels with any number of senders and receivers, for threads and tasks alike.
//!
//! | Constructor | A send waits until |
//! |---|---|
//! | [`bounded(n)`](bounded) | fewer than `n` values are queued |
//! | [`unbounded()`](unbounded) | never |
//! | [`rendezvous()`](rendezvous), or `bounded(0)` | a receiver is waiting |
//!
//! Both ends can be cloned, or shared by reference. A channel closes when either end calls `close`
//! or loses its last handle. Sends then fail and hand their value back, while receivers first get
//! what is queued.
//!
//! ```
//! use tightloop_task::channel;
//!
//! let (sender, receiver) = channel::bounded(16);
//! for worker in 0..4 {
//!     let sender = sender.clone();
//!     std::thread::spawn(move || sender.send(worker * 10));
//! }
//! drop(sender);
//! assert_eq!(receiver.iter().sum::<u32>(), 60);
//! ```
//!
//! If the values are not `Send`, neither end can be moved to another thread or shared with one:
//!
//! ```compile_fail,E0277
//! let (sender, _) = tightloop_task::channel::unbounded::<std::rc::Rc<u8>>();
//! std::thread::spawn(move || drop(sender));
//! ```
//!
//! ```compile_fail,E0277
//! let (_, receiver) = tightloop_task::channel::unbounded::<std::rc::Rc<u8>>();
//! std::thread::scope(|scope| drop(scope.spawn(|| receiver.len())));
//! ```
//!
//! A borrow cannot be queued for longer than its owner lives:
//!
//! ```compile_fail,E0597
//! let (sender, receiver) = tightloop_task::channel::unbounded::<&str>();
//! {
//!     let text = String::new();
//!     sender.send(&text);
//! }
//! receiver.recv();
//! ```
//!
//! ```compile_fail
//! # use tightloop_task::channel::Sender;
//! fn shorten<'short>(sender: Sender<&'static str>) -> Sender<&'short str> {
//!     sender
//! }
//! ```

mod error;
mod queue;
mod receiver;
mod rendezvous;
mod segment;
mod sender;
mod shared;
pub(crate) mod wait;

pub(crate) use error::Refusal;
pub use error::{
    RecvError, RecvTimeoutError, SendError, SendTimeoutError, TryRecvError, TrySendError,
};
pub use receiver::{IntoIter, Iter, Receiver, RecvFuture, TryIter};
pub use sender::{Permit, SendFuture, Sender};
use tightloop_sync::Wait;

use self::shared::Channel;

/// A channel that queues at most `capacity` values. With 0 it is a [`rendezvous`].
///
/// Any capacity is allowed: above 4 MiB, memory is taken only as values are queued.
pub fn bounded<T>(capacity: usize) -> (Sender<T>, Receiver<T>) {
    Builder::bounded(capacity).build()
}

/// A channel whose sends never wait. It gives its memory back as values are received.
pub fn unbounded<T>() -> (Sender<T>, Receiver<T>) {
    Builder::unbounded().build()
}

/// A channel without a queue: a send completes only when it meets a receive.
///
/// If that receive is a future and is then dropped, the value stays first in line for the next.
pub fn rendezvous<T>() -> (Sender<T>, Receiver<T>) {
    bounded(0)
}

/// A channel with options.
///
/// ```
/// use tightloop_task::{Wait, channel};
///
/// let (sender, receiver) = channel::Builder::bounded(64).wait(Wait::Park).build();
/// sender.send("hello").unwrap();
/// assert_eq!(receiver.recv(), Ok("hello"));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct Builder {
    capacity: Option<usize>,
    wait: Wait,
}

impl Builder {
    /// See [`bounded`].
    pub fn bounded(capacity: usize) -> Self {
        Self { capacity: Some(capacity), wait: Wait::default() }
    }

    /// See [`unbounded`].
    pub fn unbounded() -> Self {
        Self { capacity: None, wait: Wait::default() }
    }

    /// Sets how blocking calls wait. Async calls do not spin, except for a microsecond or two while
    /// another thread is streaming to them; with [`Wait::Park`], never.
    pub fn wait(self, wait: Wait) -> Self {
        Self { wait, ..self }
    }

    /// Makes the channel.
    #[inline]
    pub fn build<T>(self) -> (Sender<T>, Receiver<T>) {
        let channel = Channel::new(self.capacity, self.wait);
        (Sender::new(channel.clone()), Receiver::new(channel))
    }
}
