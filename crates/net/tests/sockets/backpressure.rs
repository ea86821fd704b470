use std::thread;

use crate::*;

on_every_transport!(
    a_full_peer_refuses_and_nothing_is_lost,
    a_client_that_never_reads_holds_up_nobody,
    nor_does_one_that_comes_back_under_its_id,
    a_router_that_floods_a_worker_still_takes_its_replies,
    a_blocked_sender_wakes_when_the_peer_leaves,
    a_publisher_counts_what_it_drops,
    a_lossless_publisher_waits,
    heartbeats_survive_back_pressure_and_idleness,
);

fn a_full_peer_refuses_and_nothing_is_lost(net: &Net) {
    let (router, endpoint): (Router, _) = net.bound(net.tight());
    let mut stalled: Dealer = net.join(&router, &endpoint, net.tight().routing_id("stalled"));
    let mut lively: Dealer = net.join(&router, &endpoint, net.tight().routing_id("lively"));
    let mut sent = fill(|message| router.send_to_timeout("stalled", message, SHORT));
    while router.try_send_to("stalled", &numbered(sent, 10_000)) != Err(SendError::Full) {
        sent += 1;
    }
    router.send_to("lively", "unhindered").unwrap();
    assert_eq!(next(&mut lively), "unhindered");
    (0..sent).for_each(|number| assert!(next(&mut stalled) == numbered(number, 10_000)));
    assert_eq!(stalled.recv_timeout(SHORT).unwrap_err(), RecvError::Timeout);
}

#[test]
fn the_marks_count_messages_and_bytes_exactly() {
    let net = Net::new(Transport::Inproc);
    for (mark, fits) in [(HighWaterMark::messages(700), 700), (HighWaterMark::bytes(102 * 50), 50)]
    {
        let push = Push::with(net.options().send_high_water_mark(mark)).unwrap();
        push.connect(net.vacant()).unwrap();
        assert_eq!((0..).take_while(|_| push.try_send(&[0; 100]).is_ok()).count(), fits);
        assert_eq!(push.close(Duration::ZERO), fits);
    }
}

fn a_client_that_never_reads_holds_up_nobody(net: &Net) {
    let (mut router, endpoint): (Router, _) = net.bound(net.tight());
    let [mut deaf, mut other]: [Dealer; 2] =
        [(); 2].map(|()| net.join(&router, &endpoint, net.tight()));
    thread::scope(|scope| {
        scope.spawn(|| {
            loop {
                let request = next(&mut router);
                if request == "stop" {
                    break;
                }
                request.reply(&request).unwrap();
            }
        });
        let sent = fill(|message| deaf.send_timeout(message, 5 * SHORT));
        other.send("still there?").unwrap();
        assert_eq!(next(&mut other), "still there?");
        (0..sent).for_each(|number| assert!(next(&mut deaf) == numbered(number, 10_000)));
        other.send("stop").unwrap();
    });
}

fn nor_does_one_that_comes_back_under_its_id(net: &Net) {
    let (mut router, endpoint): (Router, _) = net.bound(net.tight());
    let options = net.tight().routing_id("deaf").no_reconnect();
    let first: Dealer = net.join(&router, &endpoint, options.clone());
    (0..40).for_each(|_| first.send("small request").unwrap());
    assert_eq!(first.close(LONG), 0);
    eventually(|| router.peers().is_empty());
    let _second: Dealer = net.join(&router, &endpoint, options);
    let large_reply = vec![0; 4 << 20];
    let answered = std::iter::from_fn(|| {
        let id = router.recv_timeout(5 * SHORT).ok()?.routing_id().clone();
        router.send_to_timeout(id, &large_reply, LONG).unwrap();
        Some(())
    });
    assert!((3..40).contains(&answered.count()));
}

fn a_router_that_floods_a_worker_still_takes_its_replies(net: &Net) {
    let (router, endpoint): (Router, _) = net.bound(net.tight());
    let worker: Dealer = net.join(&router, &endpoint, net.tight().routing_id("worker"));
    let ((jobs, mut results), (to_router, mut from_router)) = (router.split(), worker.split());
    thread::scope(|scope| {
        scope.spawn(|| {
            (0..1000).for_each(|job| jobs.send_to("worker", &numbered(job, 10_000)).unwrap())
        });
        scope.spawn(|| {
            for _ in 0..1000 {
                let job = from_router.recv_timeout(LONG).unwrap();
                (0..3).for_each(|_| to_router.send(&job).unwrap());
            }
        });
        (0..3000).for_each(|result| {
            assert!(results.recv_timeout(LONG).unwrap() == numbered(result / 3, 10_000))
        });
    });
}

fn a_blocked_sender_wakes_when_the_peer_leaves(net: &Net) {
    let (router, endpoint): (Router, _) = net.bound(net.tight());
    let dealer: Dealer = net.join(&router, &endpoint, net.tight().routing_id("leaver"));
    fill(|message| router.send_to_timeout("leaver", message, SHORT));
    thread::scope(|scope| {
        let blocked =
            scope.spawn(|| (0..).find_map(|_| router.send_to("leaver", &[0; 10_000]).err()));
        thread::sleep(SHORT);
        drop(dealer);
        assert_eq!(blocked.join().unwrap(), Some(SendError::UnknownPeer));
    });
}

fn subscribed(net: &Net, options: Options) -> (XPub, Sub) {
    let (mut publisher, mut subscriber): (XPub, Sub) = net.pair(options);
    subscriber.subscribe("");
    assert_eq!(next(&mut publisher), [1]);
    (publisher, subscriber)
}

fn a_publisher_counts_what_it_drops(net: &Net) {
    let (publisher, mut subscriber) = subscribed(net, net.tight());
    let sent = (1..20_000)
        .find(|_| publisher.send(&[0; 10_000]).is_ok() && publisher.dropped() == 100)
        .unwrap();
    assert_eq!(publisher.peers()[0].counters().messages_dropped, 100);
    (100..sent).for_each(|_| _ = next(&mut subscriber));
    assert_eq!(subscriber.recv_timeout(SHORT).unwrap_err(), RecvError::Timeout);
}

fn a_lossless_publisher_waits(net: &Net) {
    let (publisher, mut subscriber) = subscribed(net, net.tight().lossless(true));
    let sent = fill(|message| publisher.send_timeout(message, SHORT));
    (0..sent).for_each(|number| assert!(next(&mut subscriber) == numbered(number, 10_000)));
    assert_eq!(publisher.dropped(), 0);
}

fn heartbeats_survive_back_pressure_and_idleness(net: &Net) {
    let (interval, timeout) = (Duration::from_millis(20), Duration::from_millis(1500));
    let (mut pull, push): (Pull, Push) =
        net.pair(net.tight().heartbeat(interval, timeout).heartbeat_ttl(timeout));
    let events = [pull.events(), push.events()];
    let sent = fill(|message| push.send_timeout(message, SHORT));
    thread::sleep(timeout + 10 * interval);
    (0..sent).for_each(|number| assert!(next(&mut pull) == numbered(number, 10_000)));
    thread::sleep(timeout + 10 * interval);
    events.into_iter().for_each(|mut events| assert_eq!(events.try_recv(), Err(RecvError::Empty)));
}
