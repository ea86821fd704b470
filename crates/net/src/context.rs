//! The background thread that sockets share, and the scope of inproc names.

use std::fmt::{self, Debug};
use std::sync::{Arc, Mutex, PoisonError};

use crate::Error;
use crate::reactor::{Notice, Reactor};

/// One background thread and one set of `inproc://` names; cheap to clone.
///
/// Sockets share the process's context unless [`Options::context`](crate::Options::context) gives
/// them another. The thread ends when the context and its sockets are gone.
#[derive(Clone)]
pub struct Context(Arc<Running>);

struct Running(Arc<Reactor>);

impl Drop for Running {
    fn drop(&mut self) {
        self.0.post(Notice::Stop);
    }
}

impl Context {
    /// Starts a context.
    pub fn new() -> Result<Self, Error> {
        Ok(Self(Arc::new(Running(Reactor::start().map_err(Error::System)?))))
    }

    pub(crate) fn shared() -> Result<Self, Error> {
        static SHARED: Mutex<Option<Context>> = Mutex::new(None);
        match &mut *SHARED.lock().unwrap_or_else(PoisonError::into_inner) {
            Some(context) => Ok(context.clone()),
            none => Ok(none.insert(Self::new()?).clone()),
        }
    }

    pub(crate) fn reactor(&self) -> &Arc<Reactor> {
        &self.0.0
    }
}

impl Debug for Context {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Context").finish_non_exhaustive()
    }
}
