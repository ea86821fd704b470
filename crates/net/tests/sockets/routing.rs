use crate::*;

on_every_transport!(
    a_router_reaches_peers_by_id_and_reports_unknown_ones,
    a_restarted_peer_takes_its_id_over,
    a_probe_announces_a_peer,
    a_router_can_name_the_peer_that_it_connects_to,
    routers_that_connect_to_each_other_stay_connected,
    a_dealer_takes_its_peers_in_turn,
    receiving_is_fair,
    a_newcomer_does_not_wait_for_a_backlog,
    a_disconnect_follows_the_last_message,
);

fn a_router_reaches_peers_by_id_and_reports_unknown_ones(net: &Net) {
    let (mut router, endpoint): (Router, _) = net.bound(net.options());
    let mut named: Dealer = net.join(&router, &endpoint, net.options().routing_id("named"));
    let mut anonymous: Dealer = net.join(&router, &endpoint, net.options());
    anonymous.send("who am I").unwrap();
    let id = next(&mut router).routing_id().clone();
    assert_eq!((id.len(), id[0]), (5, 0));
    router.send_to(&id, "you").unwrap();
    router.send_to("named", "and you").unwrap();
    assert_eq!(next(&mut anonymous), "you");
    assert_eq!(next(&mut named), "and you");
    assert_eq!(router.send_to("nobody", "hello"), Err(SendError::UnknownPeer));

    let (thief, mut events) =
        (Dealer::with(net.options().routing_id(&id)).unwrap(), router.events());
    thief.connect(&endpoint).unwrap();
    assert_eq!(ended(&mut events), Reason::RoutingIdTaken);
}

fn a_restarted_peer_takes_its_id_over(net: &Net) {
    let (mut router, endpoint): (Router, _) = net.bound(net.options());
    let options = net.options().routing_id("worker").no_reconnect();
    let old: Dealer = net.join(&router, &endpoint, options.clone());
    old.send("from the old").unwrap();
    let mut events = router.events();
    let mut new: Dealer = net.join(&router, &endpoint, options);
    new.send("from the new").unwrap();
    let request = next(&mut router);
    assert_eq!(request, "from the old");
    request.reply("to whoever has the id").unwrap();
    assert_eq!(next(&mut router), "from the new");
    assert_eq!(next(&mut new), "to whoever has the id");
    assert_eq!(ended(&mut events), Reason::Replaced);
}

fn a_probe_announces_a_peer(net: &Net) {
    let (mut router, endpoint): (Router, _) = net.bound(net.options());
    let _dealer: Dealer = net.join(&router, &endpoint, net.options().routing_id("me").probe(true));
    let probe = next(&mut router);
    assert_eq!((&probe.routing_id()[..], probe.to_vecs()), (&b"me"[..], vec![vec![]]));
}

fn a_router_can_name_the_peer_that_it_connects_to(net: &Net) {
    let (client, endpoint) = (Router::with(net.options()).unwrap(), net.vacant());
    client.connect_as(&endpoint, "server").unwrap();
    assert!(matches!(client.connect_as(&endpoint, "server"), Err(Error::RoutingIdTaken(_))));
    client.send_to("server", "early").unwrap();
    let mut server = Router::with(net.options()).unwrap();
    server.bind(&endpoint).unwrap();
    let request = next(&mut server);
    assert_eq!(request, "early");
    request.reply("late").unwrap();
    assert_eq!(&next(&mut { client }).routing_id()[..], b"server");
}

fn routers_that_connect_to_each_other_stay_connected(net: &Net) {
    let [(a, at_a), (mut b, at_b)]: [(Router, _); 2] =
        ["a", "b"].map(|id| net.bound(net.options().routing_id(id)));
    let mut events = a.events();
    a.connect(at_b).unwrap();
    b.connect(at_a).unwrap();
    assert_ne!(connected(&mut events), connected(&mut events));
    a.send_to("b", "hello").unwrap();
    assert_eq!(next(&mut b), "hello");
    assert_eq!(events.recv_timeout(SHORT), Err(RecvError::Timeout));
}

fn a_dealer_takes_its_peers_in_turn(net: &Net) {
    let (dealer, endpoint): (Dealer, _) = net.bound(net.options());
    assert_eq!(dealer.try_send("nobody yet"), Err(SendError::Full));
    let workers: [Dealer; 3] = [(); 3].map(|()| net.join(&dealer, &endpoint, net.options()));
    (0..900).for_each(|number| dealer.send(&numbered(number, 4)).unwrap());
    for (first, mut worker) in workers.into_iter().enumerate() {
        (first..900)
            .step_by(3)
            .for_each(|number| assert_eq!(next(&mut worker), numbered(number, 4)));
    }
}

fn receiving_is_fair(net: &Net) {
    let (mut pull, endpoint): (Pull, _) = net.bound(net.options());
    for name in ["a", "b", "c"] {
        let push: Push = net.join(&pull, &endpoint, net.options());
        (0..100).for_each(|_| push.send(name).unwrap());
        assert_eq!(push.close(LONG), 0);
    }
    eventually(|| pull.peers().is_empty());
    for _ in 0..100 {
        let mut round = [(); 3].map(|()| next(&mut pull)[0][0]);
        round.sort_unstable();
        assert_eq!(&round, b"abc");
    }
}

fn a_newcomer_does_not_wait_for_a_backlog(net: &Net) {
    let (mut pull, endpoint): (Pull, _) = net.bound(net.options());
    let [heavy, light]: [Push; 2] = [(); 2].map(|()| net.join(&pull, &endpoint, net.options()));
    light.send("light").unwrap();
    next(&mut pull);
    (0..5000).for_each(|_| heavy.send("heavy").unwrap());
    next(&mut pull);
    light.send("light").unwrap();
    let slowly = |_: &_| {
        std::thread::sleep(Duration::from_millis(2));
        next(&mut pull) == "light"
    };
    assert!((0..2000).find(slowly).is_some());
}

fn a_disconnect_follows_the_last_message(net: &Net) {
    let (mut router, endpoint): (Router, _) = net.bound(net.options());
    let dealer: Dealer = net.join(&router, &endpoint, net.options().routing_id("leaver"));
    let mut events = router.events();
    (0..50).for_each(|number| dealer.send(&numbered(number, 4)).unwrap());
    assert_eq!(dealer.close(LONG), 0);
    eventually(|| router.peers().is_empty());
    for number in 0..50 {
        assert_eq!(events.try_recv(), Err(RecvError::Empty));
        let request = next(&mut router);
        assert_eq!(request, numbered(number, 4));
        assert_eq!(request.reply("too late"), Err(SendError::UnknownPeer));
    }
    let Ok(Event::Disconnected { peer, reason, unsent }) = events.recv_timeout(LONG) else {
        panic!()
    };
    assert_eq!((&peer.routing_id()[..], reason, unsent), (&b"leaver"[..], Reason::PeerClosed, 0));
}
