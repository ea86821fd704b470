//! Where sockets meet.

use std::fmt::{self, Display};
use std::net::{Ipv4Addr, SocketAddr};
use std::path::PathBuf;
use std::str::FromStr;

use crate::Error;

/// The longest name that fits a Unix socket address.
const MAX_IPC_NAME: usize = if cfg!(target_os = "linux") { 107 } else { 103 };

/// An address to bind or connect to, written as libzmq writes it.
///
/// | Text | Meaning |
/// |---|---|
/// | `tcp://127.0.0.1:5555`, `tcp://[::1]:5555`, `tcp://example.org:5555` | an address or a host name |
/// | `tcp://*:5555` | every IPv4 interface (bind only); `tcp://[::]:5555` adds IPv6 |
/// | `tcp://127.0.0.1:*`, `tcp://127.0.0.1:0` | a free port (bind only) |
/// | `ipc:///run/app.sock`, `ipc://app.sock` | a Unix socket |
/// | `ipc://@app` | a Unix socket in Linux's abstract namespace |
/// | `inproc://name` | a socket of the same [`Context`](crate::Context) |
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Endpoint(pub(crate) Place);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Place {
    Tcp(SocketAddr),
    Host(String, u16),
    Path(PathBuf),
    Abstract(String),
    Inproc(String),
}

impl Endpoint {
    /// The port of a `tcp://` endpoint.
    pub fn port(&self) -> Option<u16> {
        match self.0 {
            Place::Tcp(address) => Some(address.port()),
            Place::Host(_, port) => Some(port),
            _ => None,
        }
    }

    /// Parses an endpoint to connect to, which leaves nothing to choose.
    pub(crate) fn remote(text: &str) -> Result<Self, Error> {
        let endpoint: Self = text.parse()?;
        let problem = match endpoint.port() {
            Some(0) => "the port is a wildcard, which only bind takes",
            Some(_) if text.starts_with("tcp://*:") => "the host is `*`, which only bind takes",
            _ => return Ok(endpoint),
        };
        Err(Error::Endpoint { endpoint: text.to_owned(), problem: problem.to_owned() })
    }
}

impl FromStr for Endpoint {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let place = match text.split_once("://") {
            _ if text.contains(char::is_control) => Err("it contains a control character".into()),
            Some(("tcp", address)) => parse_tcp(address),
            Some(("ipc", name)) => parse_ipc(name),
            Some(("inproc", "")) => Err("the name is empty".into()),
            Some(("inproc", name)) => Ok(Place::Inproc(name.to_owned())),
            Some((other, _)) => Err(format!("the transport {other:?} is not tcp, ipc or inproc")),
            None => Err("the transport is missing: start with tcp://, ipc:// or inproc://".into()),
        };
        place.map(Self).map_err(|problem| Error::Endpoint { endpoint: text.to_owned(), problem })
    }
}

fn parse_tcp(address: &str) -> Result<Place, String> {
    let parts = address.rsplit_once(':').filter(|(_, port)| !port.ends_with(']'));
    let (host, port) = parts.ok_or("the port is missing")?;
    let port = match port {
        "*" => 0,
        _ => port.parse().map_err(|_| format!("the port {port:?} is not `*` or 0 to 65535"))?,
    };
    if host == "*" {
        return Ok(Place::Tcp((Ipv4Addr::UNSPECIFIED, port).into()));
    }
    if let Ok(address) = format!("{host}:{port}").parse() {
        return Ok(Place::Tcp(address));
    }
    let in_name = |c: char| c.is_ascii_alphanumeric() || "-._".contains(c);
    let fault = match host {
        "" => "is empty",
        _ if host.contains(';') => "has a source address, which is not supported",
        _ if host.contains([':', '[']) => "is not an IPv6 address in brackets",
        _ if host.chars().all(|c| c.is_ascii_digit() || c == '.') => "is not an IPv4 address",
        _ if !host.chars().all(in_name) => "is not a host name",
        _ => return Ok(Place::Host(host.to_owned(), port)),
    };
    Err(format!("the host {host:?} {fault}"))
}

fn parse_ipc(name: &str) -> Result<Place, String> {
    let abstract_name = name.strip_prefix('@');
    match abstract_name.unwrap_or(name).len() {
        _ if !cfg!(unix) => Err("the transport ipc needs Unix".into()),
        _ if name == "*" => Err("the path is `*`, which is not supported: name one".into()),
        0 => Err("the path is empty".into()),
        len if len > MAX_IPC_NAME => {
            Err(format!("the path has {len} bytes, and {MAX_IPC_NAME} fit"))
        }
        _ => match abstract_name {
            Some(_) if !cfg!(target_os = "linux") => Err("an abstract name needs Linux".into()),
            Some(name) => Ok(Place::Abstract(name.to_owned())),
            None => Ok(Place::Path(name.into())),
        },
    }
}

impl Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Place::Tcp(address) => write!(f, "tcp://{address}"),
            Place::Host(host, port) => write!(f, "tcp://{host}:{port}"),
            Place::Path(path) => write!(f, "ipc://{}", path.display()),
            Place::Abstract(name) => write!(f, "ipc://@{name}"),
            Place::Inproc(name) => write!(f, "inproc://{name}"),
        }
    }
}

#[cfg(unix)]
impl Place {
    pub fn unix_address(&self) -> std::io::Result<socket2::SockAddr> {
        match self {
            Self::Path(path) => socket2::SockAddr::unix(path),
            Self::Abstract(name) => socket2::SockAddr::unix(format!("\0{name}")),
            _ => Err(std::io::ErrorKind::InvalidInput.into()),
        }
    }
}
