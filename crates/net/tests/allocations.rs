//! Messages allocate nothing, once the buffer pools have filled.
#![cfg(not(tightloop_loom))]

use allocation_counter::measure;
use tightloop_net::{Dealer, Router};

#[test]
fn echoing_multipart_messages_allocates_next_to_nothing() {
    const ROUNDS: usize = 100;
    const BURST: usize = 500;
    for endpoint in ["tcp://127.0.0.1:*", "inproc://echo"] {
        let (mut router, mut dealer) = (Router::new().unwrap(), Dealer::new().unwrap());
        dealer.connect(router.bind(endpoint).unwrap()).unwrap();
        let round = |_| {
            (0..BURST).for_each(|_| dealer.send(&("head", [7; 100])).unwrap());
            for _ in 0..BURST {
                let request = router.recv().unwrap();
                request.reply(&request).unwrap();
            }
            (0..BURST).for_each(|_| assert_eq!(dealer.recv().unwrap(), ("head", [7; 100])));
        };
        // A sleep allocates, as does a buffer that the context's thread took away.
        let allocations = measure(|| (0..ROUNDS).for_each(round)).count_total as usize;
        assert!(allocations < ROUNDS * BURST / 5, "{allocations} over {endpoint}");
    }
}
