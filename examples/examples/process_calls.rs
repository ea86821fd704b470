//! Starts a second process, calls it through shared memory, kills it, and sees that it has gone.
//!
//! `cargo run --release -p tightloop-examples --example process_calls`

#[cfg(target_os = "linux")]
fn main() -> anyhow::Result<()> {
    use std::io::{BufRead, BufReader};
    use std::process::{self, Command, Stdio};
    use std::time::Instant;
    use std::{env, io, thread};

    use tightloop::shm::{Client, Server};

    const CALLS: u32 = 100_000;

    if let Some(name) = env::args().nth(1) {
        let mut server = Server::<[u64; 2], u64>::bind(&name)?;
        println!("ready");
        thread::spawn(move || server.serve(|[a, b]| a + b));
        // Our input closes when the parent ends, however it does.
        io::read_to_string(io::stdin())?;
        return Ok(());
    }

    let name = format!("adder-{}", process::id());
    let mut command = Command::new(env::current_exe()?);
    let mut server = command.arg(&name).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
    BufReader::new(server.stdout.take().expect("it is piped")).read_line(&mut String::new())?;

    let client = Client::<[u64; 2], u64>::connect(&name)?;
    let start = Instant::now();
    let sum = (1..=CALLS).try_fold(0, |sum, n| client.call(&[sum, n.into()]))?;
    println!("the sum is {sum}, at {:?} a call", start.elapsed() / CALLS);

    server.kill()?;
    server.wait()?;
    if let Err(error) = client.call(&[1, 1]) {
        println!("after kill -9: {error}");
    }
    Ok(())
}

#[cfg(not(target_os = "linux"))]
fn main() -> anyhow::Result<()> {
    anyhow::bail!("shared-memory calls need Linux")
}
