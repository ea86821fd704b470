//! tightloop's sockets against real libzmq: the `zmq` crate's build, and pyzmq's for CURVE.

mod curve;
mod options;
mod pairs;

use std::time::Duration;

/// Only a guard against hangs.
const LONG: Duration = Duration::from_secs(30);

fn libzmq(context: &zmq::Context, kind: zmq::SocketType) -> zmq::Socket {
    let socket = context.socket(kind).unwrap();
    socket.set_linger(0).unwrap();
    socket.set_rcvtimeo(LONG.as_millis() as i32).unwrap();
    socket.set_sndtimeo(LONG.as_millis() as i32).unwrap();
    socket
}

fn bind(socket: &zmq::Socket, endpoint: &str) -> String {
    socket.bind(endpoint).unwrap();
    socket.get_last_endpoint().unwrap().unwrap()
}
