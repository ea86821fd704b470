//! The bare hardware, and the kernel's sockets.

use std::fs::File;
use std::hint::spin_loop;
use std::io::{Read, Write};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener, UnixStream};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::time::Duration;

use memmap2::MmapRaw;
use tempfile::NamedTempFile;
use tightloop_benches::time;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::runtime::{Builder, Runtime};

use crate::workload::{Load, checksum, lazily, respond, server, unique_name};

/// A turn counter and 24 bytes, alone in a pair of cache lines.
#[repr(C, align(128))]
struct Line {
    turn: AtomicU64,
    words: [AtomicU64; 3],
}

impl Line {
    fn write(&self, turn: u64, value: u64) {
        self.words.iter().for_each(|word| word.store(value, Relaxed));
        self.turn.store(turn, Release);
    }

    fn read(&self, turn: u64) -> u64 {
        while self.turn.load(Acquire) != turn {
            spin_loop();
        }
        self.words.iter().map(|word| word.load(Relaxed)).sum()
    }
}

/// The lines of the request and of the reply, which are the same one if `lines` is 1.
fn ends(map: &MmapRaw, lines: usize) -> (&Line, &Line) {
    // SAFETY: the mapping is an aligned page, which both processes use only through these atomics.
    let both = unsafe { &*map.as_ptr().cast::<[Line; 2]>() };
    (&both[0], &both[lines - 1])
}

pub fn serve_lines(path: &str, lines: usize) {
    let map =
        MmapRaw::map_raw(&File::options().read(true).write(true).open(path).unwrap()).unwrap();
    let (request, reply) = ends(&map, lines);
    println!("ready");
    for turn in (1..).step_by(2) {
        reply.write(turn + 1, request.read(turn));
    }
}

/// Both sides spin for ever, so the server lives only for a sample.
pub fn lines(lines: usize) -> impl FnMut(u64) -> Duration {
    move |calls| {
        let file = NamedTempFile::new_in("/dev/shm").unwrap();
        file.as_file().set_len(4096).unwrap();
        let map = MmapRaw::map_raw(file.as_file()).unwrap();
        let _child = server("lines", file.path().to_str().unwrap(), lines);
        let (request, reply) = ends(&map, lines);
        let call = |call| {
            request.write(2 * call + 1, call);
            assert_eq!(reply.read(2 * call + 2), 9 * call);
        };
        // Until the kernel has moved the two onto different cores, a call takes a time slice.
        (0..1000).for_each(call);
        time(|| (1000..1000 + calls).for_each(call))
    }
}

pub fn serve_socket(name: &str, len: usize) {
    let listener = UnixListener::bind_addr(&SocketAddr::from_abstract_name(name).unwrap()).unwrap();
    println!("ready");
    let (mut stream, mut message) = (listener.accept().unwrap().0, vec![0; len]);
    while stream.read_exact(&mut message).is_ok() {
        let answer = respond(&message);
        message.fill(answer);
        stream.write_all(&message).unwrap();
    }
}

fn connected(len: usize) -> (UnixStream, Vec<u8>, impl Sized) {
    let name = unique_name();
    let child = server("socket", &name, len);
    (
        UnixStream::connect_addr(&SocketAddr::from_abstract_name(name).unwrap()).unwrap(),
        vec![0; len],
        child,
    )
}

pub fn socket(len: usize) -> impl FnMut(u64) -> Duration {
    lazily(
        move || connected(len),
        move |(stream, message, _), calls| {
            let call = |stamp| {
                message.fill(stamp);
                stream.write_all(message).and_then(|()| stream.read_exact(message)).unwrap();
                checksum(message)
            };
            Load::of(len).run(calls, call, |checksum| checksum)
        },
    )
}

pub fn runtime() -> Runtime {
    Builder::new_current_thread().enable_io().build().unwrap()
}

pub fn socket_task(len: usize) -> impl FnMut(u64) -> Duration {
    let set_up = move || {
        let ((stream, message, child), runtime) = (connected(len), runtime());
        stream.set_nonblocking(true).unwrap();
        let stream = runtime.block_on(async { tokio::net::UnixStream::from_std(stream) }).unwrap();
        (stream, message, runtime, child)
    };
    lazily(set_up, move |(stream, message, runtime, _), calls| {
        let mut call = async |stamp| {
            message.fill(stamp);
            stream.write_all(message).await.unwrap();
            stream.read_exact(message).await.unwrap();
            checksum(message)
        };
        Load::of(len).run(calls, |stamp| runtime.block_on(call(stamp)), |checksum| checksum)
    })
}
