//! The socket types, as values and as markers that decide which methods a socket has.

use std::fmt::{self, Debug, Display};

mod sealed {
    pub trait Sealed {}
}

/// A socket type.
pub trait Kind: sealed::Sealed + Debug + Send + Sync + 'static {
    /// The type as a value.
    const TYPE: SocketType;
}

/// A type whose sends name no peer.
pub trait Sends: Outbound {}

/// A type that can send at any time, so that it has a [`Sender`](crate::Sender).
pub trait Outbound: Kind {}

/// A type that can receive.
pub trait Receives: Kind {}

/// A type that keeps no state between a receive and a send, so that it can serve in a
/// [`Proxy`](crate::Proxy).
pub trait Relays: Kind {}

macro_rules! kinds {
    ($($kind:ident $name:literal: $($ability:ident)*;)*) => {
        /// The type of a socket, as ZMTP names it.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum SocketType {
            $(#[doc = $name] $kind,)*
        }

        impl SocketType {
            pub(crate) const ALL: &[Self] = &[$(Self::$kind),*];

            /// The name on the wire.
            pub const fn name(self) -> &'static str {
                match self {
                    $(Self::$kind => $name,)*
                }
            }
        }

        $(
            #[doc = concat!("Marks a [`", stringify!($kind), "`](crate::", stringify!($kind), ") socket.")]
            #[derive(Clone, Copy, Debug)]
            pub enum $kind {}

            impl sealed::Sealed for $kind {}

            impl Kind for $kind {
                const TYPE: SocketType = SocketType::$kind;
            }

            $(impl $ability for $kind {})*
        )*
    };
}

kinds! {
    Router "ROUTER": Outbound Receives Relays;
    Dealer "DEALER": Outbound Sends Receives Relays;
    Req "REQ": Receives;
    Rep "REP": Receives;
    Pub "PUB": Outbound Sends Relays;
    Sub "SUB": Receives Relays;
    XPub "XPUB": Outbound Sends Receives Relays;
    XSub "XSUB": Outbound Sends Receives Relays;
    Push "PUSH": Outbound Sends Relays;
    Pull "PULL": Receives Relays;
    Pair "PAIR": Outbound Sends Receives Relays;
}

impl SocketType {
    /// Whether sockets of these two types can be connected.
    pub const fn accepts(self, peer: Self) -> bool {
        matches!(
            (self, peer),
            (Self::Req | Self::Dealer, Self::Rep | Self::Router)
                | (Self::Rep | Self::Router, Self::Req | Self::Dealer)
                | (Self::Dealer, Self::Dealer)
                | (Self::Router, Self::Router)
                | (Self::Pub | Self::XPub, Self::Sub | Self::XSub)
                | (Self::Sub | Self::XSub, Self::Pub | Self::XPub)
                | (Self::Push, Self::Pull)
                | (Self::Pull, Self::Push)
                | (Self::Pair, Self::Pair)
        )
    }

    pub(crate) fn from_name(name: &[u8]) -> Option<Self> {
        Self::ALL.iter().copied().find(|kind| kind.name().as_bytes() == name)
    }

    /// Whether it sends to each peer in turn.
    pub(crate) const fn balances(self) -> bool {
        matches!(self, Self::Dealer | Self::Req | Self::Push | Self::Pair)
    }

    pub(crate) const fn sends(self) -> bool {
        !matches!(self, Self::Sub | Self::Pull)
    }

    pub(crate) const fn receives(self) -> bool {
        !matches!(self, Self::Pub | Self::Push)
    }

    pub(crate) const fn publishes(self) -> bool {
        matches!(self, Self::Pub | Self::XPub)
    }
}

impl Display for SocketType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
