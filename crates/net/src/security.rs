//! Who may connect, and whether the traffic is encrypted.

use std::collections::HashSet;
use std::fmt::{self, Debug};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use zeroize::Zeroizing;

use crate::{Address, PublicKey, Reason, RoutingId, SecretKey, SocketType};

/// A security mechanism and a role in it, for [`Options::security`](crate::Options::security).
///
/// The role has nothing to do with who binds. A socket talks only to peers that use its mechanism.
#[derive(Clone, Default)]
pub struct Security(pub(crate) Mechanism);

type Verify = dyn Fn(&str, &[u8]) -> bool + Send + Sync;

#[derive(Clone, Default)]
pub(crate) enum Mechanism {
    #[default]
    Null,
    PlainClient {
        username: String,
        password: Zeroizing<Vec<u8>>,
    },
    PlainServer(Arc<Verify>),
    CurveClient {
        secret: SecretKey,
        server: PublicKey,
    },
    CurveServer {
        secret: SecretKey,
        clients: ClientKeys,
    },
}

#[derive(Clone)]
pub(crate) enum ClientKeys {
    Any,
    Only(Arc<HashSet<PublicKey>>),
}

impl Security {
    /// No authentication and no encryption, the default.
    pub fn null() -> Self {
        Self(Mechanism::Null)
    }

    /// A PLAIN client. Its name and password, of up to 255 bytes each, travel unencrypted.
    pub fn plain_client(username: impl Into<String>, password: impl Into<Vec<u8>>) -> Self {
        Self(Mechanism::PlainClient { username: username.into(), password: password.into().into() })
    }

    /// A PLAIN server that admits a client if `verify(username, password)` says so. It runs as
    /// [`Options::authorize`](crate::Options::authorize) does.
    pub fn plain_server(verify: impl Fn(&str, &[u8]) -> bool + Send + Sync + 'static) -> Self {
        Self(Mechanism::PlainServer(Arc::new(verify)))
    }

    /// A CURVE client that talks only to the holder of `server`'s secret key.
    pub fn curve_client(secret: SecretKey, server: PublicKey) -> Self {
        Self(Mechanism::CurveClient { secret, server })
    }

    /// A CURVE server that admits only `clients`.
    pub fn curve_server(secret: SecretKey, clients: impl IntoIterator<Item = PublicKey>) -> Self {
        let clients = ClientKeys::Only(Arc::new(clients.into_iter().collect()));
        Self(Mechanism::CurveServer { secret, clients })
    }

    /// A CURVE server that admits anyone who knows its public key, unless
    /// [`Options::authorize`](crate::Options::authorize) objects.
    pub fn curve_server_for_any_key(secret: SecretKey) -> Self {
        Self(Mechanism::CurveServer { secret, clients: ClientKeys::Any })
    }
}

impl Debug for Security {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Security({}{})", self.0.name(), if self.0.is_server() { " server" } else { "" })
    }
}

impl Mechanism {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Null => "NULL",
            Self::PlainClient { .. } | Self::PlainServer(_) => "PLAIN",
            Self::CurveClient { .. } | Self::CurveServer { .. } => "CURVE",
        }
    }

    pub fn is_server(&self) -> bool {
        matches!(self, Self::PlainServer(_) | Self::CurveServer { .. })
    }
}

/// Who a peer proved to be.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Principal {
    /// Nobody: the mechanism is NULL, or the peer is a PLAIN server.
    Anonymous,
    /// A PLAIN client with this name.
    User(String),
    /// The holder of this CURVE key.
    Key(PublicKey),
}

/// A peer that has passed the security mechanism and awaits
/// [`Options::authorize`](crate::Options::authorize).
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Applicant<'a> {
    /// Who it proved to be.
    pub principal: &'a Principal,
    /// Where it is.
    pub address: Address,
    /// The routing id that it asks for.
    pub routing_id: Option<&'a RoutingId>,
    /// The type of its socket.
    pub socket_type: SocketType,
}

/// Asks the user's callback, for which a panic means no.
pub(crate) fn consult(admits: impl FnOnce() -> bool) -> Result<(), Reason> {
    match catch_unwind(AssertUnwindSafe(admits)) {
        Ok(true) => Ok(()),
        Ok(false) | Err(_) => Err(Reason::Denied),
    }
}
