//! Requests and replies.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::thread;
use std::time::Duration;

use tightloop_shm::{Client, Error, Event, MAX_IN_FLIGHT, MAX_PAYLOAD, Options, Server, Wait};

use crate::support::{Echo, HANG, pair, pattern, unique_name};

#[test]
fn payloads_of_every_class_of_size_come_back() {
    let echo = Echo::start(&Options::new());
    let client = echo.client();
    for len in [0, 1, 55, 56, 57, 4096, 4097, 5000, 1 << 20, 9000, 64 << 20, 3] {
        let request = pattern(len, len as u64);
        let reply = client.call(&request).unwrap();
        assert!(reply == request && reply.as_ptr().addr().is_multiple_of(8), "{len} bytes");
    }
    assert_eq!(client.call_with(100, |bytes| bytes.fill(7)).unwrap(), [7; 100]);
}

#[test]
fn a_payload_past_the_limit_costs_only_its_call() {
    let (mut server, client) = pair();
    let error = client.call_with(MAX_PAYLOAD + 1, |_| unreachable!()).unwrap_err();
    assert!(matches!(error, Error::TooLarge(len) if len == MAX_PAYLOAD + 1));
    let pending = client.start(b"much, please").unwrap();
    let refused = server.recv().unwrap().reply_with(usize::MAX, |_, _| unreachable!());
    assert!(matches!((refused, pending.wait()), (Err(Error::TooLarge(_)), Err(Error::Unanswered))));
}

#[test]
fn a_panic_while_writing_sends_nothing() {
    let (mut server, client) = pair();
    assert!(
        catch_unwind(AssertUnwindSafe(|| client.start_with(100, |_| panic!("no ink")))).is_err()
    );
    let pending = client.start(b"next").unwrap();
    let request = server.recv().unwrap();
    assert_eq!(&*request, b"next");
    assert!(
        catch_unwind(AssertUnwindSafe(|| request.reply_with(9, |_, _| panic!("no ink")))).is_err()
    );
    assert!(matches!(pending.wait(), Err(Error::Unanswered)));
}

#[test]
fn calls_arrive_in_order_and_are_answered_in_any() {
    let (mut server, client) = pair();
    let (mut random, mut in_flight, mut received) = (fastrand::Rng::with_seed(1), Vec::new(), 0);
    let payload = |number: u64| pattern([8, 100, 5000][number as usize % 3], number);
    for started in (0..3000).step_by(30) {
        let pending: Vec<_> =
            (started..started + 30).map(|number| client.start(&payload(number)).unwrap()).collect();
        for pending in pending {
            let request = server.try_recv().unwrap();
            assert!(*request == payload(received) && !pending.is_ready());
            in_flight.push((received, pending, request));
            received += 1;
        }
        random.shuffle(&mut in_flight);
        for (number, pending, request) in in_flight.drain(random.usize(..30)..) {
            request.reply(&payload(number + 1)).unwrap();
            assert!(pending.is_ready() && pending.wait().unwrap() == payload(number + 1));
        }
    }
    assert!(matches!(server.try_recv(), Err(Error::Empty)));
    assert!(matches!(server.recv_timeout(Duration::from_millis(2)), Err(Error::Timeout)));
}

#[test]
fn kept_replies_never_block_a_call() {
    let echo = Echo::start(&Options::new());
    let client = echo.client();
    let replies: Vec<_> = (0..300).map(|seed| client.call(&pattern(200, seed)).unwrap()).collect();
    assert!(matches!(client.start(&[]), Err(Error::Busy)));
    assert!((0..).zip(replies).all(|(seed, reply)| reply == pattern(200, seed)));
    let pending: Vec<_> = (0..MAX_IN_FLIGHT).map(|_| client.start(b"held").unwrap()).collect();
    assert!(matches!(client.start(&[]), Err(Error::Busy)));
    assert_eq!(client.call(b"whole").unwrap(), b"whole");
    assert!(pending.into_iter().all(|pending| pending.wait().unwrap() == b"held"));
}

#[test]
fn a_late_reply_never_reaches_a_later_call() {
    for wait in [Wait::Adaptive, Wait::Spin, Wait::Park] {
        let name = unique_name();
        let mut server: Server = Server::bind(&name).unwrap();
        let client: Client = Options::new().wait(wait).connect(&name).unwrap();
        let mut late = Vec::new();
        let error = loop {
            match client.call_timeout(b"slow", Duration::from_micros(100)).unwrap_err() {
                Error::Timeout => late.push(server.recv().unwrap()),
                error => break error,
            }
        };
        assert!(matches!(error, Error::Busy) && late.len() >= MAX_IN_FLIGHT);
        while let Some(request) = late.pop() {
            request.reply(b"late").unwrap();
            let pending = client.start(b"prompt");
            if let Ok(pending) = pending {
                server.recv().unwrap().reply(b"prompt").unwrap();
                assert_eq!(pending.wait_timeout(HANG).unwrap(), b"prompt");
            } else {
                assert!(late.len() >= MAX_IN_FLIGHT);
            }
        }
    }
}

#[test]
fn more_threads_than_slots_share_one_client() {
    for (wait, threads, calls) in
        [(Wait::Adaptive, 4, 2000), (Wait::Park, 4, 2000), (Wait::Park, 200, 20)]
    {
        let options = Options::new().wait(wait);
        let echo = Echo::start(&options);
        let client: &Client = &options.connect(&echo.name).unwrap();
        thread::scope(|scope| {
            for thread in 0..threads {
                scope.spawn(move || {
                    for call in 0..calls {
                        let request = pattern(call % 90, (thread * calls + call) as u64);
                        assert_eq!(client.call_timeout(&request, HANG).unwrap(), request);
                    }
                });
            }
        });
    }
}

#[test]
fn idle_clients_are_served_while_another_keeps_the_server_busy() {
    let echo = Echo::start(&Options::new());
    let (busy, idle): (_, Vec<_>) = (echo.client(), (0..70).map(|_| echo.client()).collect());
    for round in 0..3_u8 {
        (0..9000).for_each(|_| assert_eq!(busy.call(b"busy").unwrap(), b"busy"));
        let pending: Vec<_> = idle.iter().map(|client| client.start(&[round]).unwrap()).collect();
        while !pending.iter().all(|pending| pending.is_ready()) {
            busy.call(b"busy").unwrap();
        }
        assert!(pending.into_iter().all(|pending| pending.wait().unwrap() == [round]));
    }
}

#[test]
fn a_clients_last_requests_come_before_its_going() {
    let (mut server, client) = pair();
    drop((client.start(b"one"), client.start(b"two")));
    drop(client);
    let Event::Connected(peer) = server.recv_event().unwrap() else { panic!("not connected") };
    assert_eq!(peer.process(), std::process::id());
    assert_eq!((&*server.recv().unwrap(), &*server.recv().unwrap()), (&b"one"[..], &b"two"[..]));
    assert!(matches!(server.recv_event().unwrap(), Event::PeerGone(gone) if gone == peer));
    assert!(!peer.is_connected());
}

#[test]
fn the_server_can_call_a_client_that_is_calling_it() {
    let (mut server, client) = pair();
    let mut back = client.back_channel::<u32, u64>().unwrap();
    assert!(matches!(client.back_channel::<u32, u64>(), Err(Error::BackChannelTaken)));
    thread::scope(|scope| {
        scope.spawn(|| back.serve(|&number| u64::from(number) * 2));
        scope.spawn(move || {
            let request = server.recv().unwrap();
            let doubled =
                request.peer().connect::<u32, u64>().unwrap().call(&request[0].into()).unwrap();
            request.reply(&[doubled as u8]).unwrap();
        });
        assert_eq!(client.call(&[21]).unwrap(), [42]);
    });
    assert!(matches!(back.recv(), Err(Error::PeerGone)));
    assert!(matches!(client.call(&[]), Err(Error::PeerGone)) && !client.is_connected());
}

#[cfg(feature = "serde")]
#[test]
fn serde_values_cross_and_absurd_nesting_is_refused() {
    use tightloop_shm::Serde;

    mod sender {
        /// Encodes as a list nested as deep as it has ones.
        #[derive(serde::Deserialize)]
        pub struct List(pub usize);

        impl serde::Serialize for List {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                use serde::ser::SerializeTuple;
                let mut bytes = serializer.serialize_tuple(self.0 + 1)?;
                (0..=self.0)
                    .try_for_each(|level| bytes.serialize_element(&u8::from(level < self.0)))?;
                bytes.end()
            }
        }
    }
    #[derive(serde::Serialize, serde::Deserialize)]
    struct List(Option<Box<List>>);

    let name = unique_name();
    let mut server = Server::<Serde<List>, Serde<Vec<String>>>::bind(&name).unwrap();
    let client = Client::<Serde<sender::List>, Serde<Vec<String>>>::connect(&name).unwrap();
    let [deep, shallow] = [1_000_000, 100].map(|depth| client.start(&sender::List(depth)).unwrap());
    let (list, responder) = server.recv().unwrap().into_parts();
    let depth = std::iter::successors(list.0.as_ref(), |list| list.0.as_ref()).count();
    responder.reply(&vec!["level".into(); depth]).unwrap();
    assert!(matches!(deep.wait(), Err(Error::Unreadable)));
    assert_eq!(shallow.wait().unwrap(), ["level"; 100]);
}
