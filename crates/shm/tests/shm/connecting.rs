//! Names, versions and types.

use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener};
use std::time::Duration;

use tightloop_shm::{Client, Error, Options, Server};

use crate::support::unique_name;

#[test]
fn a_request_is_there_as_soon_as_it_is_started() {
    let name = unique_name();
    let mut server = <Server>::bind(&name).unwrap();
    for _ in 0..200 {
        let client = <Client>::connect(&name).unwrap();
        let _pending = client.start(b"first").unwrap();
        assert_eq!(&*server.try_recv().unwrap(), b"first");
    }
}

#[test]
fn names_are_checked() {
    let name = unique_name();
    assert!(matches!(<Client>::connect(&name), Err(Error::NoServer(_))));
    let _server = <Server>::bind(&name).unwrap();
    assert!(matches!(<Server>::bind(&name), Err(Error::NameTaken(_))));
    for name in ["", &"x".repeat(94)] {
        assert!(matches!(<Server>::bind(name), Err(Error::Name(_))));
    }
    <Server>::bind(&format!("{:x<93}", unique_name())).unwrap();
}

#[test]
fn a_wrong_version_or_type_is_an_error_at_connect() {
    let name = unique_name();
    let _server = Server::<[u32; 2], [u8]>::bind(&name).unwrap();
    assert_eq!(
        Client::<u64, [u8]>::connect(&name).unwrap_err().to_string(),
        "the server has \"version 0: [u32; 2] of 8 bytes -> bytes\", \
         but the client has \"version 0: u64 of 8 bytes -> bytes\""
    );
    let newer = Options::new().version(1).connect::<[u32; 2], [u8]>(&name);
    assert!(matches!(newer, Err(Error::Mismatch(_))));
    Client::<[u32; 2], [u8]>::connect(&name).unwrap();
}

#[test]
fn a_server_that_never_greets_times_out() {
    let name = unique_name();
    let address = SocketAddr::from_abstract_name(format!("tightloop-shm/{name}")).unwrap();
    let _silent = UnixListener::bind_addr(&address).unwrap();
    let client =
        Options::new().connect_timeout(Duration::from_millis(20)).connect::<[u8], [u8]>(&name);
    assert!(matches!(client, Err(Error::Timeout)));
}
