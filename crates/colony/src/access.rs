//! Who may connect to a server, and how.

use std::net::SocketAddr;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::Args;
use tightloop_net::{Endpoint, PublicKey, SecretKey, Security};

pub const DEFAULT_ENDPOINT: &str = "tcp://127.0.0.1:7420";

#[derive(Args, Debug)]
pub struct ServerAccess {
    /// Where to listen. Beyond loopback, this needs --key or --insecure
    #[arg(long, value_name = "ENDPOINT", default_value = DEFAULT_ENDPOINT)]
    pub bind: String,
    /// Encrypt with this CURVE secret key, from `colony keygen`
    #[arg(long, value_name = "FILE", requires = "allow")]
    key: Option<PathBuf>,
    /// Admit the viewer with this public key; repeat for more
    #[arg(long, value_name = "FILE", requires = "key")]
    allow: Vec<PathBuf>,
    /// Let anyone who can reach the address watch and control the world, unencrypted
    #[arg(long, conflicts_with = "key")]
    insecure: bool,
}

impl ServerAccess {
    pub fn security(&self) -> Result<Security> {
        if let Some(key) = &self.key {
            let clients = self.allow.iter().map(PublicKey::load).collect::<Result<Vec<_>, _>>()?;
            return Ok(Security::curve_server(SecretKey::load(key)?, clients));
        }
        ensure!(
            self.insecure || is_local(&self.bind.parse()?),
            "anyone who can reach {} could control the world: give --key and --allow (see `colony \
             keygen`), or --insecure",
            self.bind
        );
        Ok(Security::null())
    }
}

/// Whether only this machine can reach `endpoint`. Host names could resolve to anything.
fn is_local(endpoint: &Endpoint) -> bool {
    endpoint.to_string().strip_prefix("tcp://").is_none_or(|address| {
        address.starts_with("localhost:")
            || address.parse().is_ok_and(|it: SocketAddr| it.ip().to_canonical().is_loopback())
    })
}

#[derive(Args, Debug)]
pub struct ClientAccess {
    /// Your CURVE secret key, from `colony keygen`
    #[arg(long, value_name = "FILE", requires = "server_key")]
    key: Option<PathBuf>,
    /// The server's public key
    #[arg(long, value_name = "FILE", requires = "key")]
    server_key: Option<PathBuf>,
}

impl ClientAccess {
    pub fn security(&self) -> Result<Security> {
        Ok(match self.key.as_ref().zip(self.server_key.as_ref()) {
            Some((own, server)) => {
                Security::curve_client(SecretKey::load(own)?, PublicKey::load(server)?)
            }
            None => Security::null(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_loopback_counts_as_local() {
        for text in [DEFAULT_ENDPOINT, "tcp://[::1]:1", "tcp://localhost:1", "inproc://a"] {
            assert!(is_local(&text.parse().unwrap()), "{text}");
        }
        for host in ["*", "0.0.0.0", "[::]", "192.0.2.1", "localhost.example", "127.example"] {
            assert!(!is_local(&format!("tcp://{host}:1").parse().unwrap()), "{host}");
        }
    }
}
