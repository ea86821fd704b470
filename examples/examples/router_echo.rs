//! A ROUTER that sends every message back to its sender.
//!
//! ```text
//! cargo run --release -p tightloop-examples --example router_echo -- tcp://127.0.0.1:0
//! ```
//!
//! The first line that it prints is the endpoint that it bound. The loop needs no care for clients
//! that leave, send garbage or never read: each costs only its own connection.

use anyhow::bail;
use tightloop::net::{Router, SendError};

fn main() -> anyhow::Result<()> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let [endpoint] = &arguments[..] else {
        bail!("usage: router_echo ENDPOINT, such as tcp://127.0.0.1:0");
    };
    let mut router = Router::new()?;
    println!("{}", router.bind(endpoint)?);
    loop {
        let request = router.recv()?;
        match request.reply(&request) {
            // A client may leave before its echo.
            Ok(()) | Err(SendError::UnknownPeer) => {}
            Err(error) => return Err(error.into()),
        }
    }
}
