use std::sync::atomic::AtomicBool;
use std::thread;

use crate::*;

on_every_transport!(
    every_size_and_shape_comes_back,
    a_stream_arrives_whole_and_in_order,
    a_burst_goes_out_with_no_further_call,
    a_busy_sender_holds_up_no_other_burst,
    long_messages_keep_their_place,
    one_thread_may_send_more_than_a_transport_holds,
    cloned_senders_keep_their_own_order,
    limits_refuse_on_sending,
    limits_end_only_the_offender,
    counters_follow_the_traffic,
);

fn every_size_and_shape_comes_back(net: &Net) {
    let (mut router, mut dealer): (Router, Dealer) = net.pair(net.options());
    let sizes = [0, 1, 255, 256, 3000, 32 << 10, 300_000, 5 << 20];
    let mut messages: Vec<_> = sizes.iter().map(|&len| Message::new(&numbered(len, len))).collect();
    messages.push(sizes.iter().map(|&len| numbered(len, len)).collect());
    messages.push((0..5000).map(|part| numbered(part, part % 40)).collect());
    for message in &messages {
        dealer.send(message).unwrap();
        let request = next(&mut router);
        assert!(request == *message);
        request.reply(&request).unwrap();
        assert!(next(&mut dealer) == *message);
    }
    assert_eq!(dealer.try_recv().unwrap_err(), RecvError::Empty);
    assert_eq!(dealer.recv_timeout(SHORT).unwrap_err(), RecvError::Timeout);
}

fn a_stream_arrives_whole_and_in_order(net: &Net) {
    let len =
        |number: usize| if number % 1000 == 999 { number * 7 % 400_000 } else { number * 31 % 300 };
    for options in [net.options(), net.tight().wait(Wait::Park)] {
        let (mut pull, push): (Pull, Push) = net.pair(options);
        thread::scope(|scope| {
            scope.spawn(|| {
                (0..20_000).for_each(|number| push.send(&numbered(number, len(number))).unwrap())
            });
            (0..20_000)
                .for_each(|number| assert!(next(&mut pull) == numbered(number, len(number))));
        });
    }
}

fn a_burst_goes_out_with_no_further_call(net: &Net) {
    let (mut pull, push): (Pull, Push) = net.pair(net.options().wait(Wait::Park));
    let (done, wait) = std::sync::mpsc::channel();
    thread::scope(|scope| {
        scope.spawn(move || {
            for burst in 1..60 {
                (0..burst * burst).for_each(|_| push.send("x").unwrap());
                wait.recv().unwrap();
            }
        });
        for burst in 1..60 {
            (0..burst * burst).for_each(|_| assert_eq!(next(&mut pull), "x"));
            done.send(()).unwrap();
        }
    });
}

fn a_busy_sender_holds_up_no_other_burst(net: &Net) {
    let options = net.options().context(&Context::new().unwrap()).wait(Wait::Park);
    let [(mut pull, push), (mut drain, busy)]: [(Pull, Push); 2] =
        [(); 2].map(|()| net.pair(options.clone()));
    let done = AtomicBool::new(false);
    thread::scope(|scope| {
        scope.spawn(|| {
            while !done.load(Ordering::Relaxed) {
                busy.send("noise").unwrap();
            }
            busy.send("end").unwrap();
        });
        scope.spawn(|| while next(&mut drain) != "end" {});
        for _ in 0..10 {
            // The thread ends without ever waiting, so only the backstop can flush.
            scope.spawn(|| (0..100).for_each(|_| push.send("x").unwrap()));
            (0..100).for_each(|_| assert_eq!(next(&mut pull), "x"));
        }
        done.store(true, Ordering::Relaxed);
    });
}

fn long_messages_keep_their_place(net: &Net) {
    let lengths = [5 << 20, 9, 5 << 20, 6 << 20, 5 << 20, 1 << 20, 9, 600_000, 5 << 20];
    let options = net.options().send_high_water_mark(HighWaterMark::UNLIMITED);
    let (mut pull, push): (Pull, Push) = net.pair(options);
    let messages = || lengths.into_iter().enumerate().map(|(number, len)| numbered(number, len));
    messages().for_each(|message| push.try_send(&message).unwrap());
    messages().for_each(|message| assert!(next(&mut pull) == message));
}

fn one_thread_may_send_more_than_a_transport_holds(net: &Net) {
    let (mut pull, push): (Pull, Push) =
        net.pair(net.tight().recv_high_water_mark(HighWaterMark::UNLIMITED));
    (0..300).for_each(|number| push.send_timeout(&numbered(number, 50_000), LONG).unwrap());
    (0..300).for_each(|number| assert!(next(&mut pull) == numbered(number, 50_000)));
}

fn cloned_senders_keep_their_own_order(net: &Net) {
    let (mut router, dealer): (Router, Dealer) = net.pair(net.options());
    let (sender, mut receiver) = dealer.split();
    thread::scope(|scope| {
        for name in 0..3u8 {
            let sender = sender.clone();
            scope.spawn(move || {
                (0..5000).for_each(|number| sender.send(&([name], numbered(number, 8))).unwrap())
            });
        }
        scope.spawn(|| {
            for _ in 0..15_000 {
                let request = next(&mut router);
                request.reply(&request).unwrap();
            }
        });
        let mut counts = [0; 3];
        for _ in 0..15_000 {
            let echo = receiver.recv_timeout(LONG).unwrap();
            let count = &mut counts[usize::from(echo[0][0])];
            assert_eq!(echo[1], numbered(*count, 8));
            *count += 1;
        }
    });
}

fn limits_refuse_on_sending(net: &Net) {
    let (mut pull, push): (Pull, Push) = net.pair(net.options().max_message_size(10).max_parts(2));
    for _ in 0..3 {
        push.send(&["01234", "56789"]).unwrap();
        assert_eq!(push.send(&["01234", "56789a"]), Err(SendError::TooLarge));
        assert_eq!(push.send(&["", "", ""]), Err(SendError::TooManyParts));
        assert_eq!(push.send(&Message::default()), Err(SendError::NoParts));
    }
    (0..3).for_each(|_| assert_eq!(next(&mut pull), ["01234", "56789"]));
}

fn limits_end_only_the_offender(net: &Net) {
    let (mut pull, endpoint): (Pull, _) =
        net.bound(net.options().max_message_size(10).max_parts(2));
    let [good, large, many]: [Push; 3] =
        [(); 3].map(|()| net.join(&pull, &endpoint, net.options()));
    let mut events = pull.events();
    large.send("01234567890").unwrap();
    assert_eq!(pull.recv_timeout(SHORT).unwrap_err(), RecvError::Timeout);
    good.send("fine").unwrap();
    assert_eq!(next(&mut pull), "fine");
    assert_eq!(ended(&mut events), Reason::TooLarge { limit: 10 });
    many.send(&["", "", ""]).unwrap();
    assert_eq!(pull.recv_timeout(SHORT).unwrap_err(), RecvError::Timeout);
    assert_eq!(ended(&mut events), Reason::TooManyParts { limit: 2 });
}

fn counters_follow_the_traffic(net: &Net) {
    let (mut pull, push): (Pull, Push) = net.pair(net.options());
    (0..1000).for_each(|_| push.send(&["ab", "cde"]).unwrap());
    (0..999).for_each(|_| _ = next(&mut pull));
    let counters = next(&mut pull).peer().counters();
    assert_eq!((counters.messages_received, counters.bytes_received), (1000, 5000));
    let peer = push.peers().remove(0);
    eventually(|| (peer.counters().messages_sent, peer.counters().bytes_sent) == (1000, 5000));
}
