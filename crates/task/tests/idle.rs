//! Waiting uses no CPU. This has a process to itself, so that it can count that of every thread.
#![cfg(all(target_os = "linux", feature = "tokio", not(tightloop_loom)))]

mod support;

use std::time::Duration;
use std::{fs, thread};

use tightloop_task::channel::bounded;
use tightloop_task::{nursery, select};

/// Whether all the other threads are asleep, and how often they have left a core.
fn others() -> (bool, u64) {
    let this = fs::canonicalize("/proc/thread-self").unwrap();
    let threads = fs::read_dir(this.parent().unwrap()).unwrap().map(|entry| entry.unwrap().path());
    let statuses = threads.filter(|thread| *thread != this).map(|thread| thread.join("status"));
    let statuses = String::from_iter(statuses.flat_map(fs::read_to_string));
    let switches = statuses.lines().filter_map(|line| line.split_once("ctxt_switches:"));
    (!statuses.contains("(running)"), switches.map(|(_, n)| n.trim().parse::<u64>().unwrap()).sum())
}

#[test]
fn blocked_threads_parked_children_and_the_pool_do_not_run() {
    let ((queue, queued), (full, _unread), (_unwritten, met)) =
        (bounded::<()>(8), bounded(0), bounded::<()>(0));
    let (started, has_started) = bounded(4);
    thread::scope(|scope| {
        scope.spawn(|| queued.recv());
        scope.spawn(|| full.send(()));
        scope.spawn(|| select! { recv(queued) -> _ => {}, recv(met) -> _ => {} });
        let child = async || {
            // Slow enough to bring in the monitor and a helper.
            thread::sleep(support::MOMENT);
            started.send(()).unwrap();
            queued.recv_async().await
        };
        scope.spawn(move || {
            nursery::block_on(async |n| Ok([(); 4].map(|()| n.spawn(child())))).is_ok()
        });
        assert_eq!(has_started.iter().take(4).count(), 4);
        support::eventually(|| {
            let before = others();
            thread::sleep(Duration::from_millis(500));
            before.0 && others() == before
        });
        queue.close();
        full.close();
    });
}
