//! A tokio server that answers each line in capitals, and shuts down gracefully.
//!
//! ```text
//! cargo run --release -p tightloop-examples --example graceful_server -- 127.0.0.1:0
//! ```
//!
//! The first line that it prints is the address that it bound. On Ctrl-C it stops accepting, finishes
//! the replies that are under way, says goodbye to every client, and prints how many lines it answered.
//! A client that does not read gets a grace period, and is then cut off.

use std::io;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use anyhow::{Context, bail};
use tightloop::task::nursery::{Builder, Error, Nursery, shield};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::time::sleep;

const GRACE: Duration = Duration::from_secs(2);
/// A longer line is answered in pieces, so that no client can fill the server's memory.
const PIECE: u64 = 64 << 10;

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let [address] = &arguments[..] else {
        bail!("usage: graceful_server ADDRESS, such as 127.0.0.1:0");
    };
    let listener =
        TcpListener::bind(address).await.with_context(|| format!("cannot bind {address}"))?;
    #[cfg(unix)]
    let mut ctrl_c = tokio::signal::unix::signal(tokio::signal::unix::SignalKind::interrupt())?;
    #[cfg(windows)]
    let mut ctrl_c = tokio::signal::windows::ctrl_c()?;
    println!("{}", listener.local_addr()?);

    let answered = AtomicU64::new(0);
    let server = Builder::new().cancel_on(ctrl_c.recv()).run(|n| accept(n, listener, &answered));
    match server.await {
        Err(Error::Cancelled) => println!("answered {} lines", answered.into_inner()),
        outcome => outcome?,
    }
    Ok(())
}

/// Cancellation drops this where it waits, and the listener with it.
async fn accept<'env>(
    nursery: Nursery<'env, io::Error>,
    listener: TcpListener,
    answered: &'env AtomicU64,
) -> io::Result<()> {
    loop {
        match listener.accept().await {
            // The shield lets a connection see the cancellation, and end in its own time.
            Ok((client, _)) => {
                drop(nursery.spawn(shield(serve(nursery.clone(), client, answered))))
            }
            Err(error) => {
                // Usually there are no descriptors left, until a client leaves.
                eprintln!("cannot accept: {error}");
                sleep(Duration::from_millis(100)).await;
            }
        }
    }
}

/// Never fails, since one client's trouble must not cancel the others.
async fn serve(
    server: Nursery<'_, io::Error>,
    client: TcpStream,
    answered: &AtomicU64,
) -> io::Result<()> {
    let out_of_time = async {
        server.cancelled().await;
        sleep(GRACE).await;
    };
    tokio::select! {
        outcome = converse(&server, client, answered) => {
            outcome.unwrap_or_else(|error| eprintln!("lost a client: {error}"));
        }
        () = out_of_time => eprintln!("cut a client off"),
    }
    Ok(())
}

async fn converse(
    server: &Nursery<'_, io::Error>,
    client: TcpStream,
    answered: &AtomicU64,
) -> io::Result<()> {
    let (mut client, mut line) = (BufReader::new(client), Vec::new());
    // Only the wait for a request is cut short, never a reply.
    while let Some(read) =
        server.until_cancelled((&mut client).take(PIECE).read_until(b'\n', &mut line)).await
    {
        if read? == 0 {
            return Ok(());
        }
        line.make_ascii_uppercase();
        client.write_all(&line).await?;
        answered.fetch_add(line.ends_with(b"\n").into(), Relaxed);
        line.clear();
    }
    client.write_all(b"goodbye\n").await?;
    client.shutdown().await?;
    // Closing with requests unread would reset the connection, and could lose the last replies.
    tokio::io::copy(&mut client, &mut tokio::io::sink()).await.map(drop)
}
