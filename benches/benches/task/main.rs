//! Channels, select and nurseries.

mod channel_rows;
mod channels;
mod payload;
mod selects;
#[cfg(feature = "peers-task")]
mod task_peers;
mod task_rows;
mod tasks;

use tightloop_benches::{Row, Suite, child, go};

use crate::tasks::Spawner;

fn main() {
    if let Some(words) = child::role() {
        return match Vec::from_iter(words.iter().map(String::as_str))[..] {
            ["footprint", "nursery"] => Spawner::Nursery.print_footprint(),
            #[cfg(feature = "peers-task")]
            ["footprint", "tokio"] => Spawner::Tokio.print_footprint(),
            #[cfg(feature = "peers-task")]
            ["crossfire", n] => channel_rows::print_crossfire_on_one_core(n.parse().unwrap()),
            _ => panic!("no role is called {words:?}"),
        };
    }
    let mut suite = Suite::new();
    channel_rows::blocking(suite.table("Channels"));
    channel_rows::between_tasks(suite.table("Channels between tasks"));
    channel_rows::select(suite.table("Select"));
    channel_rows::untuned(suite.table("Channels: untuned inputs"));
    task_rows::spawning(suite.table("Nurseries"));
    task_rows::conversing(suite.table("Nurseries: round trips"));
    task_rows::serving(suite.table("Nurseries against tokio::spawn"));
    task_rows::against_go(suite.table("Tasks and channels against Go"));
    task_rows::untuned(suite.table("Nurseries: untuned inputs"));
    suite.run();
}

/// Names `row`'s peers, and enters them if this build has them.
macro_rules! peers {
    ($row:expr, $($name:literal => $routine:expr),+ $(,)?) => {
        $row.peers([$($name),+]);
        #[cfg(feature = "peers-task")]
        $row$(.peer($name, $routine))+;
    };
}
use peers;

/// Names Go as a peer, and enters `go/task` with these words if it can run.
fn go_peer(row: &mut Row, words: &str) {
    row.peers(["Go"]);
    if cfg!(feature = "peers-task") && go::available() {
        row.peer("Go", go::program("task", &Vec::from_iter(words.split(' '))));
    }
}
