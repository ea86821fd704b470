//! Meeting: the server sends one message with the file, and the client takes it or hangs up. So a
//! server never waits for a client.

use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::time::{Duration, Instant};

use bytemuck::{Pod, Zeroable, bytes_of, bytes_of_mut};
use rustix::event::PollFlags;
use rustix::io::Errno;
use rustix::net::sockopt::{Timeout, set_socket_timeout};
use rustix::net::{self, AddressFamily, SocketAddrUnix, SocketFlags, SocketType};
use rustix::process::geteuid;
use tightloop_sync::deadline_after;
use tightloop_sync::shim::Mutex;

use crate::lane::{Lane, await_events};
use crate::layout::{FILE_LEN, Side, VERSION};
use crate::{Error, Message, Options, descriptor, segment};

const PREFIX: &str = "tightloop-shm/";
/// What an abstract socket address has room for.
pub(crate) const MAX_NAME: usize = 107 - PREFIX.len();
const MAGIC: [u8; 8] = *b"TLOOPSHM";

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Greeting {
    magic: [u8; 8],
    layout: u32,
    /// Zero, or the `errno` for which the client is turned away.
    refusal: i32,
    contract: Contract,
}

/// What client and server must agree on, as text padded with zeros.
#[derive(Clone, Copy, PartialEq, Eq, Pod, Zeroable)]
#[repr(transparent)]
pub(crate) struct Contract([u8; 1024]);

impl Contract {
    pub(crate) fn of<Q: Message + ?Sized, R: Message + ?Sized>(options: &Options) -> Self {
        let text = format!("version {}: {} -> {}", options.version, Q::describe(), R::describe());
        let mut contract = Self::zeroed();
        contract.0.iter_mut().zip(text.bytes()).for_each(|(byte, value)| *byte = value);
        contract
    }

    fn text(&self) -> String {
        String::from_utf8_lossy(&self.0).trim_end_matches('\0').into()
    }
}

/// Who is at the other end of a connection, as the kernel saw it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Credentials {
    pub(crate) process: u32,
    pub(crate) user: u32,
}

impl Credentials {
    /// rustix's call cannot represent the process id 0, which a peer in another namespace has.
    pub(crate) fn of(socket: &OwnedFd) -> io::Result<Self> {
        let mut peer = libc::ucred { pid: 0, uid: 0, gid: 0 };
        let (socket, mut len) = (socket.as_raw_fd(), size_of_val(&peer) as libc::socklen_t);
        // SAFETY: the pointers are to this option's type and to its size.
        let failed = unsafe {
            libc::getsockopt(
                socket,
                libc::SOL_SOCKET,
                libc::SO_PEERCRED,
                (&raw mut peer).cast(),
                &mut len,
            )
        };
        if failed != 0 {
            return Err(io::Error::last_os_error());
        }
        Ok(Self { process: peer.pid as u32, user: peer.uid })
    }
}

/// A connection, at either end.
pub(crate) struct Connection {
    pub(crate) lane: Lane,
    pub(crate) peer: Credentials,
    pub(crate) options: Options,
    /// A socket on which the two can meet again with their roles swapped.
    back_channel: Mutex<Option<OwnedFd>>,
}

impl Connection {
    pub(crate) fn take_back_channel(&self) -> Result<OwnedFd, Error> {
        self.back_channel.lock().take().ok_or(Error::BackChannelTaken)
    }
}

fn address(name: &str) -> Result<SocketAddrUnix, Error> {
    if !(1..=MAX_NAME).contains(&name.len()) {
        return Err(Error::Name(name.into()));
    }
    Ok(SocketAddrUnix::new_abstract_name(format!("{PREFIX}{name}").as_bytes())?)
}

fn socket(flags: SocketFlags) -> Result<OwnedFd, Errno> {
    net::socket_with(AddressFamily::UNIX, SocketType::STREAM, SocketFlags::CLOEXEC | flags, None)
}

pub(crate) fn listen(name: &str) -> Result<OwnedFd, Error> {
    let listener = socket(SocketFlags::NONBLOCK)?;
    match net::bind(&listener, &address(name)?) {
        Err(Errno::ADDRINUSE) => return Err(Error::NameTaken(name.into())),
        outcome => outcome?,
    }
    net::listen(&listener, i32::MAX)?;
    Ok(listener)
}

pub(crate) fn dial(name: &str, options: &Options) -> Result<OwnedFd, Error> {
    let (socket, address) = (socket(SocketFlags::empty())?, address(name)?);
    // This bounds the wait for room in a stopped server's backlog. Zero would mean no bound.
    let timeout = options.connect_timeout.max(Duration::from_micros(1));
    set_socket_timeout(&socket, Timeout::Send, Some(timeout))?;
    match rustix::io::retry_on_intr(|| net::connect(&socket, &address)) {
        Ok(()) => Ok(socket),
        Err(Errno::CONNREFUSED) => Err(Error::NoServer(name.into())),
        Err(Errno::AGAIN) => Err(Error::Timeout),
        Err(errno) => Err(errno.into()),
    }
}

/// A greeting that is yet to be sent, so that the server can learn of a client before that can call.
pub(crate) struct Welcome {
    contract: Contract,
    back_channel: OwnedFd,
}

impl Welcome {
    pub(crate) fn send(self, lane: &Lane) -> Result<(), Error> {
        let passed = [lane.file(), self.back_channel.as_fd()];
        send(lane.socket(), &self.contract, 0, &passed).map_err(|error| match error.kind() {
            io::ErrorKind::BrokenPipe => Error::PeerGone,
            _ => error.into(),
        })
    }
}

fn send(
    socket: BorrowedFd<'_>,
    contract: &Contract,
    refusal: i32,
    passed: &[BorrowedFd<'_>],
) -> io::Result<()> {
    let greeting = Greeting { magic: MAGIC, layout: VERSION, refusal, contract: *contract };
    descriptor::send(socket, bytes_of(&greeting), passed).map(drop)
}

/// The server's half. A client that cannot be served is told why.
pub(crate) fn greet(
    socket: OwnedFd,
    peer: Credentials,
    contract: &Contract,
    options: &Options,
) -> Result<(Connection, Welcome), Error> {
    let prepare = || {
        let trusted = options.trusts(peer.user)?;
        let pair =
            net::socketpair(AddressFamily::UNIX, SocketType::STREAM, SocketFlags::CLOEXEC, None)?;
        Ok((Lane::map(segment::create_file(FILE_LEN)?)?, trusted, pair))
    };
    let (mapping, trusted, (ours, theirs)) = prepare().inspect_err(|error| {
        let errno = match error {
            Error::Denied(_) => Errno::ACCESS,
            Error::Io(error) if error.kind() == io::ErrorKind::FileTooLarge => Errno::FBIG,
            Error::Io(error) => Errno::from_io_error(error).unwrap_or(Errno::NOMEM),
            _ => Errno::NOMEM,
        };
        let _ = send(socket.as_fd(), contract, errno.raw_os_error(), &[]);
    })?;
    let lane = Lane::new(mapping, socket, Side::Server, trusted);
    let back_channel = Mutex::new(Some(ours));
    let connection = Connection { lane, peer, options: options.clone(), back_channel };
    Ok((connection, Welcome { contract: *contract, back_channel: theirs }))
}

/// The client's half.
pub(crate) fn be_greeted(
    socket: OwnedFd,
    peer: Credentials,
    contract: &Contract,
    options: &Options,
) -> Result<Connection, Error> {
    let trusted = options.trusts(peer.user)?;
    let deadline = deadline_after(options.connect_timeout);
    while !await_events(socket.as_fd(), PollFlags::IN, deadline) {
        if deadline.is_some_and(|deadline| Instant::now() >= deadline) {
            return Err(Error::Timeout);
        }
    }
    let (mut greeting, mut passed) = (Greeting::zeroed(), Vec::new());
    let len = match descriptor::receive(&socket, bytes_of_mut(&mut greeting), &mut passed) {
        Ok(0) => return Err(Error::PeerGone),
        Err(error) if error.kind() == io::ErrorKind::ConnectionReset => {
            return Err(Error::PeerGone);
        }
        outcome => outcome?,
    };
    greeting.check(len, contract)?;
    let [file, back_channel]: [OwnedFd; 2] = passed.try_into().map_err(|_| {
        io::Error::other(
            "the server's descriptors did not arrive: this process may have too many open",
        )
    })?;
    segment::check_file(file.as_fd(), FILE_LEN)?;
    let lane = Lane::new(Lane::map(file)?, socket, Side::Client, trusted);
    Ok(Connection {
        lane,
        peer,
        options: options.clone(),
        back_channel: Mutex::new(Some(back_channel)),
    })
}

impl Greeting {
    fn check(&self, len: usize, contract: &Contract) -> Result<(), Error> {
        let mismatch = |theirs, ours| {
            Err(Error::Mismatch(
                format!("the server has {theirs:?}, but the client has {ours:?}").into(),
            ))
        };
        if self.magic != MAGIC {
            Err(Error::Protocol("its greeting is not tightloop's"))
        } else if self.layout != VERSION {
            mismatch(format!("layout {}", self.layout), format!("layout {VERSION}"))
        } else if len != size_of::<Self>() {
            Err(Error::Protocol("its greeting is cut short"))
        } else if self.refusal == Errno::ACCESS.raw_os_error() {
            Err(Error::Denied(geteuid().as_raw()))
        } else if self.refusal != 0 {
            let cause = io::Error::from_raw_os_error(self.refusal);
            Err(io::Error::new(cause.kind(), format!("the server cannot take a client: {cause}"))
                .into())
        } else if self.contract != *contract {
            mismatch(self.contract.text(), contract.text())
        } else {
            Ok(())
        }
    }
}
