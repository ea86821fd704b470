use std::thread;

use crate::*;

on_every_transport!(
    a_dropped_socket_delivers_first,
    a_socket_dropped_before_it_connects_delivers_too,
    close_counts_exactly_what_a_stalled_peer_did_not_get,
    closing_wakes_the_other_handles,
    a_queue_outlives_its_connection,
    unbind_and_disconnect_send_what_they_have,
);

fn a_dropped_socket_delivers_first(net: &Net) {
    // The PINGs would reset a connection that was simply closed.
    let (mut pull, endpoint): (Pull, _) =
        net.bound(net.tight().heartbeat(Duration::from_millis(1), LONG));
    let push: Push = net.join(&pull, &endpoint, net.options().linger(LONG));
    thread::spawn(move || {
        (0..700).for_each(|number| push.send(&numbered(number, 10_000)).unwrap())
    });
    thread::sleep(SHORT);
    (0..700).for_each(|number| assert!(next(&mut pull) == numbered(number, 10_000)));
}

fn a_socket_dropped_before_it_connects_delivers_too(net: &Net) {
    let (mut pull, endpoint): (Pull, _) = net.bound(net.options());
    let push = Push::with(net.options()).unwrap();
    push.connect(endpoint).unwrap();
    push.send("fire and forget").unwrap();
    assert_eq!(push.close(LONG), 0);
    assert_eq!(next(&mut pull), "fire and forget");
}

fn close_counts_exactly_what_a_stalled_peer_did_not_get(net: &Net) {
    let (mut pull, push): (Pull, Push) = net.pair(net.tight());
    let mut events = pull.events();
    let padding = [0; 300_000];
    let sent = fill(|message| push.send_timeout(&(message, &padding), 5 * SHORT));
    let unsent = push.close(SHORT);
    assert!((1..=8).contains(&unsent), "{unsent}");
    (0..sent - unsent).for_each(|number| assert!(next(&mut pull)[0] == numbered(number, 10_000)));
    assert_eq!(pull.try_recv().unwrap_err(), RecvError::Empty);
    assert_eq!(ended(&mut events), Reason::PeerClosed);
}

fn closing_wakes_the_other_handles(net: &Net) {
    let (dealer, endpoint): (Dealer, _) = net.bound(net.options());
    let (mut events, (sender, mut receiver)) = (dealer.events(), dealer.split());
    thread::scope(|scope| {
        scope.spawn(|| assert_eq!(receiver.recv().unwrap_err(), RecvError::Closed));
        scope.spawn(|| assert_eq!(sender.send("to nobody"), Err(SendError::Closed)));
        scope.spawn(|| assert_eq!(events.recv(), Err(RecvError::Closed)));
        thread::sleep(SHORT);
        assert_eq!(sender.clone().close(LONG), 0);
    });
    assert!(matches!(sender.connect(&endpoint), Err(Error::Closed)));
    Dealer::new().unwrap().bind(endpoint).unwrap();
}

fn a_queue_outlives_its_connection(net: &Net) {
    let (push, endpoint) = (Push::with(net.options()).unwrap(), net.vacant());
    let mut events = push.events();
    push.connect(&endpoint).unwrap();
    for life in 0..3 {
        (0..100).for_each(|number| push.send(&numbered(life + number, 50)).unwrap());
        let mut pull = Pull::with(net.options()).unwrap();
        pull.bind(&endpoint).unwrap();
        (0..100).for_each(|number| assert_eq!(next(&mut pull), numbered(life + number, 50)));
        drop(pull);
        assert_eq!(ended(&mut events), Reason::PeerClosed);
    }
    push.send("never").unwrap();
    push.disconnect(&endpoint).unwrap();
    let abandoned =
        |event| if let Event::Abandoned { unsent, .. } = event { Some(unsent) } else { None };
    assert_eq!(await_event(&mut events, abandoned), 1);

    let immediate = Push::with(net.options().immediate(true)).unwrap();
    immediate.connect(endpoint).unwrap();
    assert_eq!(immediate.try_send("not yet"), Err(SendError::Full));
}

fn unbind_and_disconnect_send_what_they_have(net: &Net) {
    let options = net.options().linger(LONG);
    let (mut server, endpoint): (Dealer, _) = net.bound(options.clone());
    let other = server.bind(net.endpoint()).unwrap();
    let leaver: Dealer = net.join(&server, &endpoint, options.clone());
    let mut events = server.events();
    (0..100).for_each(|_| leaver.send("parting").unwrap());
    leaver.disconnect(&endpoint).unwrap();
    assert_eq!(leaver.try_send("no route"), Err(SendError::Full));
    assert!(matches!(leaver.disconnect(&endpoint), Err(Error::UnknownEndpoint(_))));
    (0..100).for_each(|_| assert_eq!(next(&mut server), "parting"));
    assert_eq!(ended(&mut events), Reason::PeerClosed);

    let mut evicted: Dealer = net.join(&server, &endpoint, options.clone());
    server.send("farewell").unwrap();
    server.unbind(&endpoint).unwrap();
    assert_eq!(next(&mut evicted), "farewell");
    assert_eq!(ended(&mut events), Reason::Closed);
    net.join::<kind::Dealer>(&server, &other, options);
}
