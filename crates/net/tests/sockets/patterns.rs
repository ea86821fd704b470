use crate::*;

on_every_transport!(
    req_and_rep_alternate,
    req_retries_and_discards_stale_replies,
    rep_returns_the_envelope_and_skips_what_has_none,
    subscribers_get_their_topics_once,
    xpub_reports_first_and_last_subscribers,
    subscriptions_are_sent_again_after_a_reconnect,
    a_pair_has_one_peer,
    mismatched_types_are_refused,
);

fn req_and_rep_alternate(net: &Net) {
    let (mut rep, mut req): (Rep, Req) = net.pair(net.options());
    assert_eq!(req.recv().unwrap_err(), RecvError::NoRequest);
    for number in 0..50 {
        req.send(&("", numbered(number, 4))).unwrap();
        let request = next(&mut rep);
        let parts = request.parts();
        request.reply(&("re", parts)).unwrap();
        assert_eq!(next(&mut req), ("re", "", numbered(number, 4)));
    }
    assert_eq!(req.try_recv().unwrap_err(), RecvError::NoRequest);
}

fn req_retries_and_discards_stale_replies(net: &Net) {
    let (mut router, mut req): (Router, Req) = net.pair(net.options());
    for attempt in ["first", "second"] {
        assert_eq!(req.request_timeout(attempt, SHORT).unwrap_err(), RecvError::Timeout.into());
    }
    req.send("third").unwrap();
    for attempt in 0..3 {
        let request = next(&mut router);
        assert!(attempt > 0 || request == ["", "first"]);
        request.reply(&request).unwrap();
    }
    assert_eq!(next(&mut req), "third");
}

fn rep_returns_the_envelope_and_skips_what_has_none(net: &Net) {
    let (mut rep, mut dealer): (Rep, Dealer) = net.pair(net.options());
    dealer.send("no delimiter").unwrap();
    dealer.send(&["hop 1", "hop 2", "", "body"]).unwrap();
    let request = next(&mut rep);
    assert_eq!(request, "body");
    request.reply("answer").unwrap();
    assert_eq!(next(&mut dealer), ["hop 1", "hop 2", "", "answer"]);
}

fn subscribers_get_their_topics_once(net: &Net) {
    let (mut publisher, endpoint): (XPub, _) = net.bound(net.options());
    let [mut cats, mut dogs]: [Sub; 2] =
        [(); 2].map(|()| net.join(&publisher, &endpoint, net.options()));
    ["cat", "ca", "cat"].iter().for_each(|topic| cats.subscribe(topic));
    dogs.subscribe("dog");
    (0..3).for_each(|_| _ = next(&mut publisher));
    ["c", "cats", "dogs", "cab", "catnip"]
        .iter()
        .for_each(|topic| publisher.send(&[topic, "news"]).unwrap());
    assert_eq!(next(&mut dogs), ["dogs", "news"]);
    assert_eq!(next(&mut cats), ["cats", "news"]);
    ["ca", "cat"].iter().for_each(|topic| cats.unsubscribe(topic));
    assert_eq!(next(&mut cats), ["catnip", "news"]);
    assert_eq!(next(&mut publisher), "\0ca");
    assert_eq!(dogs.peers()[0].counters().messages_received, 1);
}

fn xpub_reports_first_and_last_subscribers(net: &Net) {
    for verbose in [false, true] {
        let (mut publisher, endpoint): (XPub, _) = net.bound(net.options().verbose(verbose));
        let subscribers: [XSub; 2] =
            [(); 2].map(|()| net.join(&publisher, &endpoint, net.options()));
        for (index, subscriber) in subscribers.iter().enumerate() {
            subscriber.send("\x01topic").unwrap();
            subscriber.send("upstream").unwrap();
            if verbose || index == 0 {
                assert_eq!(next(&mut publisher), "\x01topic");
            }
            assert_eq!(next(&mut publisher), "upstream");
        }
        drop(subscribers);
        (0..=usize::from(verbose)).for_each(|_| assert_eq!(next(&mut publisher), "\0topic"));
        assert_eq!(publisher.recv_timeout(SHORT).unwrap_err(), RecvError::Timeout);
    }
}

fn subscriptions_are_sent_again_after_a_reconnect(net: &Net) {
    let (mut subscriber, endpoint) = (Sub::with(net.options()).unwrap(), net.vacant());
    subscriber.subscribe("topic");
    subscriber.connect(&endpoint).unwrap();
    for life in ["topic 1", "topic 2"] {
        let publisher = Pub::with(net.options()).unwrap();
        publisher.bind(&endpoint).unwrap();
        eventually(|| {
            publisher.send(life).is_ok() && subscriber.try_recv().is_ok_and(|news| news == life)
        });
    }
}

fn a_pair_has_one_peer(net: &Net) {
    let (mut server, endpoint): (Pair, _) = net.bound(net.options());
    let first: Pair = net.join(&server, &endpoint, net.options());
    let (second, mut events) = (Pair::with(net.options()).unwrap(), server.events());
    second.connect(&endpoint).unwrap();
    second.send("second").unwrap();
    assert_eq!(ended(&mut events), Reason::AlreadyPaired);
    first.send("first").unwrap();
    assert_eq!(next(&mut server), "first");
    drop(first);
    assert_eq!(next(&mut server), "second");
}

fn mismatched_types_are_refused(net: &Net) {
    let (router, endpoint): (Router, _) = net.bound(net.options());
    let (push, mut events) = (Push::with(net.options()).unwrap(), router.events());
    push.connect(endpoint).unwrap();
    assert_eq!(ended(&mut events).to_string(), "a ROUTER socket cannot talk to a PUSH");
}
