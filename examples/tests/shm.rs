//! The shared-memory example, run as a user would.
#![cfg(target_os = "linux")]

use tightloop_examples::{example, printed};

#[test]
fn calls_are_answered_until_the_server_is_killed() {
    let output = printed(&mut example("process_calls"));
    assert!(output.contains("the sum is 5000050000,"), "{output}");
    assert!(
        output.contains(&format!("after kill -9: {}", tightloop::shm::Error::PeerGone)),
        "{output}"
    );
}
