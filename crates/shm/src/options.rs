//! Settings for binding and connecting.

use std::time::Duration;

use rustix::process::geteuid;
use tightloop_sync::Wait;

use crate::{Client, Error, Message, Server};

/// Settings for a [`Server`] or a [`Client`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub struct Options {
    pub(crate) wait: Wait,
    pub(crate) version: u32,
    pub(crate) connect_timeout: Duration,
    users: Vec<u32>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            wait: Wait::default(),
            version: 0,
            connect_timeout: Duration::from_secs(10),
            users: Vec::new(),
        }
    }
}

impl Options {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets how blocking calls wait.
    pub fn wait(self, wait: Wait) -> Self {
        Self { wait, ..self }
    }

    /// Sets the version of your own protocol, 0 by default, on which client and server must agree. Raise
    /// it when a type changes but keeps its name and size.
    pub fn version(self, version: u32) -> Self {
        Self { version, ..self }
    }

    /// Sets how long a connect waits for a server that is bound but does not answer: 10 s by default.
    pub fn connect_timeout(self, connect_timeout: Duration) -> Self {
        Self { connect_timeout, ..self }
    }

    /// Accepts a peer with this user id, besides our own. Its payloads are copied, not lent.
    pub fn allow_user(mut self, user: u32) -> Self {
        self.users.push(user);
        self
    }

    /// [`Server::bind`] with these settings.
    pub fn bind<Q: Message + ?Sized, R: Message + ?Sized>(
        &self,
        name: &str,
    ) -> Result<Server<Q, R>, Error> {
        Server::bind_with(name, self)
    }

    /// [`Client::connect`] with these settings.
    pub fn connect<Q: Message + ?Sized, R: Message + ?Sized>(
        &self,
        name: &str,
    ) -> Result<Client<Q, R>, Error> {
        Client::connect_with(name, self)
    }

    /// Whether `user` is our own, if it is allowed at all.
    pub(crate) fn trusts(&self, user: u32) -> Result<bool, Error> {
        let ours = user == geteuid().as_raw();
        (ours || self.users.contains(&user)).then_some(ours).ok_or(Error::Denied(user))
    }
}
