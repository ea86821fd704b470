//! What an audio callback relies on: no allocation, no lock and no blocking, with the other side asleep.

use allocation_counter::measure;
use tightloop_ring::*;

#[test]
fn a_reader_costs_at_most_256_bytes() {
    let make = |readers| drop(broadcast::ring::<u64>(1000, readers).unwrap());
    let bytes = |readers| measure(|| make(readers)).bytes_total as usize;
    bytes(1);
    assert!(bytes(1) <= 8000 + 1024);
    assert!((bytes(101) - bytes(1)) / 100 + size_of::<broadcast::Reader<u64>>() <= 256);
}

#[cfg(target_os = "linux")]
mod callback {
    use std::sync::mpsc;
    use std::{fs, thread};

    use super::*;

    fn status(task: &str, field: &str) -> String {
        let status = fs::read_to_string(format!("/proc/{task}/status")).unwrap();
        status.lines().find_map(|line| line.strip_prefix(field)).unwrap().trim().into()
    }

    /// Runs `callback` each time that `other_side` has fallen asleep. A thread that blocks, or waits for a
    /// lock, makes a voluntary context switch.
    fn beside_a_sleeper(other_side: impl FnOnce() + Send + 'static, mut callback: impl FnMut()) {
        let (tell, told) = mpsc::channel();
        thread::spawn(move || {
            tell.send(fs::read_link("/proc/thread-self").unwrap()).unwrap();
            other_side();
        });
        let sleeper = told.recv().unwrap();
        let mut blocked = 0;
        for _ in 0..200 {
            while !status(sleeper.to_str().unwrap(), "State:").starts_with('S') {
                thread::yield_now();
            }
            let switches = status("thread-self", "voluntary_ctxt_switches:");
            assert_eq!(measure(&mut callback), Default::default());
            blocked += usize::from(status("thread-self", "voluntary_ctxt_switches:") != switches);
        }
        // Reading /proc, or paging the code in, can itself block now and then.
        assert!(blocked < 10, "blocked in {blocked} of 200 callbacks");
    }

    #[test]
    fn writes_wake_a_reader() {
        let (mut writer, mut reader) = broadcast::ring::<f32>(4096, 1).unwrap();
        beside_a_sleeper(
            move || reader.iter().for_each(drop),
            || {
                writer.try_push(1.0).unwrap();
                writer.try_push_slice(&[2.0; 8]).unwrap();
                writer.try_reserve(8).unwrap().commit_all();
            },
        );
        let (mut writer, mut reader) = overwrite::ring::<f32>(4, 1).unwrap();
        beside_a_sleeper(
            move || while reader.pop().is_ok() {},
            || writer.push_all(&[1.0; 9]).unwrap(),
        );
    }

    #[test]
    fn reads_wake_a_writer() {
        let (mut writer, mut reader) = spsc::ring::<f32>(4096).unwrap();
        writer.push_all(&[0.0; 4096]).unwrap();
        beside_a_sleeper(
            move || while writer.push(1.0).is_ok() {},
            || {
                reader.try_pop().unwrap();
                reader.try_pop_slice(&mut [0.0; 8]).unwrap();
                reader.try_peek(8).unwrap().consume_all();
            },
        );
    }
}
