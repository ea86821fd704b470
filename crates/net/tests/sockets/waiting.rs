use std::thread;

use crate::*;

on_every_transport!(
    one_wait_covers_sockets_events_and_a_stop,
    a_sender_is_ready_when_it_has_room,
    a_proxy_serves_requests_and_counts_lost_replies,
    a_proxy_carries_subscriptions_upstream,
    a_proxy_loses_nothing_to_a_slow_consumer,
    a_proxy_outlasts_a_client_that_never_reads,
);

fn one_wait_covers_sockets_events_and_a_stop(net: &Net) {
    let ((mut pull, push), (mut router, dealer)): ((Pull, Push), (Router, Dealer)) =
        (net.pair(net.options()), net.pair(net.options()));
    let (mut events, mut stop) = (router.events(), Stop::new());
    assert!(poll_timeout(&mut [&mut pull, &mut router, &mut events, &mut stop], SHORT).is_empty());
    let (stopper, sender) = (stop.clone(), dealer.sender());
    let causes: [Box<dyn FnOnce() + Send>; 4] = [
        Box::new(|| push.send("job").unwrap()),
        Box::new(move || sender.send("request").unwrap()),
        Box::new(move || drop(dealer)),
        Box::new(move || stopper.stop()),
    ];
    for (index, cause) in causes.into_iter().enumerate() {
        thread::scope(|scope| {
            scope.spawn(|| (thread::sleep(SHORT), cause()));
            let ready = poll(&mut [&mut pull, &mut router, &mut events, &mut stop]);
            assert_eq!(ready.iter().collect::<Vec<_>>(), [index]);
            let taken = [
                pull.try_recv().is_ok(),
                router.try_recv().is_ok(),
                events.try_recv().is_ok(),
                stop.is_stopped(),
            ];
            assert!(taken[index]);
        });
    }
}

fn a_sender_is_ready_when_it_has_room(net: &Net) {
    let (push, endpoint): (Push, _) = net.bound(net.options());
    assert!(try_poll(&mut [&mut push.sender()]).is_empty());
    let pull = Pull::with(net.options()).unwrap();
    pull.connect(endpoint).unwrap();
    assert!(poll(&mut [&mut push.sender()]).contains(0));
}

/// Runs `body` beside a proxy.
fn beside(mut proxy: Proxy<'_>, body: impl FnOnce()) -> ProxyCounters {
    let stop = Stop::new();
    thread::scope(|scope| {
        let running = scope.spawn(|| proxy.run(&stop));
        let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(body));
        stop.stop();
        outcome.unwrap();
        running.join().unwrap()
    })
}

fn a_proxy_serves_requests_and_counts_lost_replies(net: &Net) {
    let (mut front, endpoint): (Router, _) = net.bound(net.options());
    let mut client: Req = net.join(&front, &endpoint, net.options().routing_id("client"));
    let (mut back, mut worker): (Dealer, Dealer) = net.pair(net.options());
    let (mut tap, capture): (Pull, Push) = net.pair(net.options());
    let counters = beside(Proxy::new(&mut front, &mut back).capture(&capture.sender()), || {
        client.send("question").unwrap();
        assert_eq!(next(&mut worker), ["client", "", "question"]);
        worker.send(&["departed", "", "answer"]).unwrap();
        worker.send("no body").unwrap();
        worker.send(&["client", "", "answer"]).unwrap();
        assert_eq!(next(&mut client), "answer");
        ["question", "answer"]
            .iter()
            .for_each(|body| assert_eq!(next(&mut tap), ["client", "", body]));
    });
    assert_eq!((counters.forwarded, counters.returned, counters.undeliverable), (1, 1, 2));
}

fn a_proxy_carries_subscriptions_upstream(net: &Net) {
    let (mut front, mut publisher): (XSub, XPub) = net.pair(net.options());
    let (mut back, mut subscriber): (XPub, Sub) = net.pair(net.options());
    beside(Proxy::new(&mut front, &mut back), || {
        subscriber.subscribe("topic");
        assert_eq!(next(&mut publisher), "\x01topic");
        publisher.send("topical").unwrap();
        assert_eq!(next(&mut subscriber), "topical");
    });
}

fn a_proxy_loses_nothing_to_a_slow_consumer(net: &Net) {
    let ((mut front, producer), (mut back, mut consumer)): ((Pull, Push), (Push, Pull)) =
        (net.pair(net.tight()), net.pair(net.tight()));
    beside(Proxy::new(&mut front, &mut back), || {
        let sent = fill(|message| producer.send_timeout(message, SHORT));
        (0..sent).for_each(|number| assert!(next(&mut consumer) == numbered(number, 10_000)));
    });
}

fn a_proxy_outlasts_a_client_that_never_reads(net: &Net) {
    let (mut front, endpoint): (Router, _) = net.bound(net.tight());
    let [deaf, mut other]: [Dealer; 2] = [(); 2].map(|()| net.join(&front, &endpoint, net.tight()));
    let (mut back, worker): (Dealer, Dealer) = net.pair(net.tight());
    let (replies, mut requests) = worker.split();
    let closer = replies.clone();
    let working =
        thread::spawn(
            move || while requests.recv().is_ok_and(|request| replies.send(&request).is_ok()) {},
        );
    beside(Proxy::new(&mut front, &mut back), || {
        fill(|message| deaf.send_timeout(message, 5 * SHORT));
        other.send("still there?").unwrap();
        assert_eq!(next(&mut other), "still there?");
    });
    closer.close(Duration::ZERO);
    working.join().unwrap();
}
