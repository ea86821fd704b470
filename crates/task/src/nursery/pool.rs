//! The threads that all nurseries share: helpers, which run children, and a monitor, which notices a
//! nursery that is held up by a slow child. They start when first needed, and cost nothing when idle.

use std::cell::Cell;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError};
use std::thread::{self, Thread};
use std::time::Duration;

use tightloop_sync::CachePadded;

use super::scope::Scope;
use crate::channel::{self, Receiver, Sender};
use crate::machine::count_cores;

/// An idle helper ends after this long.
const KEEP_ALIVE: Duration = Duration::from_secs(10);
/// The monitor's period while a nursery is being polled. It takes two looks to see a hold-up.
const TICK: Duration = Duration::from_micros(300);
/// Its period while polls are too short to be seen, as in a server that is mostly waiting.
const SLOW_TICK: Duration = Duration::from_millis(1);
/// Pollers spread over this many lists, so that they seldom meet.
const BOARDS: usize = 32;

thread_local! {
    static IS_HELPER: Cell<bool> = const { Cell::new(false) };
    static BOARD: usize = {
        static NEXT: AtomicUsize = AtomicUsize::new(0);
        NEXT.fetch_add(1, Relaxed) % BOARDS
    };
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

pub(super) fn cores() -> usize {
    static CORES: LazyLock<usize> = LazyLock::new(count_cores);
    *CORES
}

pub(super) fn is_helper() -> bool {
    IS_HELPER.get()
}

/// Why a helper is wanted.
#[derive(Clone, Copy)]
pub(super) enum Urgency {
    /// To finish sooner, which takes a free core.
    Speed,
    /// Because the runners are stuck. `width` is how many tasks tokio itself could run at once.
    HeldUp { width: usize },
}

/// Helpers that have been sent and are not back.
static BUSY: AtomicUsize = AtomicUsize::new(0);
/// Helpers that are waiting, less the visits that are queued for them.
static IDLE: AtomicUsize = AtomicUsize::new(0);
static VISITS: LazyLock<Ends<Arc<Scope>>> = LazyLock::new(channel::unbounded);

type Ends<T> = (Sender<T>, Receiver<T>);

/// Loom cannot see these threads, so a model brings its own helpers.
pub(super) fn has_room(urgency: Urgency) -> bool {
    let limit = match urgency {
        _ if cfg!(tightloop_loom) => 0,
        Urgency::Speed => cores() - 1,
        Urgency::HeldUp { width } => 8 * width,
    };
    BUSY.load(Relaxed) < limit
}

/// Fails if that takes a new thread and the system refuses one.
pub(super) fn send_helper(scope: Arc<Scope>) -> bool {
    let found =
        take_idle() || thread::Builder::new().name("tightloop-helper".into()).spawn(serve).is_ok();
    if found {
        BUSY.fetch_add(1, Relaxed);
        VISITS.0.send(scope).expect("the pool's channel is never closed");
    }
    found
}

fn take_idle() -> bool {
    IDLE.fetch_update(Relaxed, Relaxed, |idle| idle.checked_sub(1)).is_ok()
}

fn serve() {
    IS_HELPER.set(true);
    loop {
        match VISITS.1.recv_timeout(KEEP_ALIVE) {
            Ok(scope) => {
                scope.help();
                IDLE.fetch_add(1, Relaxed);
                BUSY.fetch_sub(1, Relaxed);
            }
            Err(_) if take_idle() => return,
            Err(_) => {}
        }
    }
}

/// The nurseries that some threads are polling.
struct Board {
    posts: Vec<Post>,
    /// There has been a post since the monitor last looked.
    touched: bool,
}

struct Post {
    scope: Arc<Scope>,
    /// What [`Scope::inspect`] saw last.
    progress: Option<u32>,
    nudged: bool,
}

static POSTED: [CachePadded<Mutex<Board>>; BOARDS] =
    [const { CachePadded::new(Mutex::new(Board { posts: Vec::new(), touched: false })) }; BOARDS];
static MONITOR: Mutex<Option<Thread>> = Mutex::new(None);
static MONITOR_ASLEEP: AtomicBool = AtomicBool::new(true);

/// Has the monitor watch a nursery until this is dropped.
pub(super) struct Watch<'a> {
    scope: &'a Arc<Scope>,
    board: &'static Mutex<Board>,
}

pub(super) fn watch(scope: &Arc<Scope>) -> Option<Watch<'_>> {
    if cfg!(tightloop_loom) {
        return None;
    }
    let board = &POSTED[BOARD.with(|board| *board)];
    let mut posted = lock(board);
    posted.posts.push(Post { scope: scope.clone(), progress: None, nudged: false });
    posted.touched = true;
    drop(posted);
    // The monitor looks at the boards after it sets this, so their locks order the two.
    if MONITOR_ASLEEP.load(SeqCst) && MONITOR_ASLEEP.swap(false, SeqCst) {
        wake_monitor();
    }
    Some(Watch { scope, board })
}

impl Drop for Watch<'_> {
    fn drop(&mut self) {
        let posts = &mut lock(self.board).posts;
        let index = posts.iter().rposition(|post| Arc::ptr_eq(&post.scope, self.scope));
        posts.swap_remove(index.expect("only the watch removes its post"));
    }
}

#[cold]
fn wake_monitor() {
    let mut thread = lock(&MONITOR);
    match &*thread {
        Some(thread) => thread.unpark(),
        None => match thread::Builder::new().name("tightloop-monitor".into()).spawn(monitor) {
            Ok(started) => *thread = Some(started.thread().clone()),
            // The next poll tries again.
            Err(_) => MONITOR_ASLEEP.store(true, SeqCst),
        },
    }
}

fn monitor() {
    loop {
        while let Some(period) = inspect_all() {
            thread::sleep(period);
        }
        MONITOR_ASLEEP.store(true, SeqCst);
        if POSTED.iter().any(|board| lock(board).touched) {
            MONITOR_ASLEEP.store(false, SeqCst);
        }
        while MONITOR_ASLEEP.load(SeqCst) {
            thread::park();
        }
    }
}

/// Returns how soon to look again, or `None` if no nursery has been polled since the last time.
fn inspect_all() -> Option<Duration> {
    let (mut touched, mut posted) = (false, false);
    for board in &POSTED {
        let mut board = lock(board);
        touched |= std::mem::take(&mut board.touched);
        posted |= !board.posts.is_empty();
        for post in &mut board.posts {
            if post.scope.inspect(&mut post.progress)
                && !std::mem::replace(&mut post.nudged, true)
                && let Some(runtime) = &post.scope.runtime
            {
                // The worker that is held up may be the one that was minding tokio's timers and
                // sockets. Waking another makes that one take over.
                runtime.spawn(async {});
            }
        }
    }
    if posted { Some(TICK) } else { touched.then_some(SLOW_TICK) }
}
