//! A server and its clients, over loopback.

use std::time::{Duration, Instant};

use tightloop_grid::frame::Decoder;
use tightloop_grid::{Size, World};
use tightloop_net::{Dealer, Event, Router, Security};

use super::{Server, take_departed};
use crate::client::{Client, News};
use crate::protocol::{Command, Details, NEXT, Status, WATCH};
use crate::settings::Settings;

const HANG: Duration = Duration::from_secs(60);
const ANYWHERE: &str = "tcp://127.0.0.1:*";

fn settings() -> Settings {
    Settings { size: Size::new(90, 50).ok(), threads: Some(1), ..Settings::default() }
}

/// Runs `test` beside a fast server, whose endpoint it is given.
fn serving<T>(at: &str, test: impl FnOnce(&str) -> T) -> T {
    let server = Server::bind(settings(), 20.0, at, Security::null()).unwrap();
    let endpoint = server.endpoint().to_string();
    server.run_beside(|_| Ok(test(&endpoint))).unwrap()
}

fn until<T>(client: &mut Client, mut pick: impl FnMut(News, &Client) -> Option<T>) -> T {
    let start = Instant::now();
    while start.elapsed() < HANG {
        if let Some(found) = client.news(HANG).and_then(|news| pick(news, client)) {
            return found;
        }
    }
    panic!("the expected news never came");
}

fn rejoin(client: &mut Client) {
    until(client, |news, _| matches!(news, News::Connected).then_some(()));
    client.watch();
}

fn viewer(endpoint: &str) -> Client {
    let mut client = Client::connect(endpoint, Security::null()).unwrap();
    rejoin(&mut client);
    client
}

fn frame(client: &mut Client) -> (u64, Status, Option<Box<Details>>) {
    until(client, |news, client| match news {
        News::Frame(status, selected) => Some((client.picture()?.tick(), status, selected)),
        other => panic!("{other:?}"),
    })
}

fn answer(client: &mut Client, command: Command) -> Result<String, String> {
    client.send(&command).unwrap();
    until(client, |news, _| if let News::Answer(answer) = news { Some(answer) } else { None })
}

/// Checks a viewer's picture against a world run here.
fn assert_true_to(world: &mut World, client: &Client) {
    let picture = client.picture().unwrap();
    (world.ticks()..picture.tick()).for_each(|_| _ = world.tick());
    assert!(picture.rows().eq(world.rows()), "tick {}", picture.tick());
}

#[test]
fn early_and_late_viewers_see_the_true_world() {
    serving(ANYWHERE, |endpoint| {
        let mut viewers = Vec::new();
        for _ in 0..6 {
            viewers.push((viewer(endpoint), settings().world().unwrap()));
            for (client, world) in &mut viewers {
                frame(client);
                assert_true_to(world, client);
            }
        }
    });
}

#[test]
fn a_stalled_viewer_is_passed_over_and_then_gets_a_keyframe() {
    serving(ANYWHERE, |endpoint| {
        let mut stalled = Dealer::new().unwrap();
        stalled.connect(endpoint).unwrap();
        stalled.send(WATCH).unwrap();
        (0..4).for_each(|_| _ = stalled.recv_timeout(HANG).unwrap());

        let mut lively = viewer(endpoint);
        let now = (0..10).map(|_| frame(&mut lively).0).last().unwrap();
        assert!(stalled.try_recv().is_err(), "frames piled up");

        (0..4).for_each(|_| stalled.send(NEXT).unwrap());
        let message = stalled.recv_timeout(HANG).unwrap();
        assert!(Decoder::new().decode(&message[1]).unwrap().tick() >= now);
    });
}

#[test]
#[expect(clippy::mutable_key_type, reason = "a peer is hashed by its identity")]
fn a_departure_among_missed_events_is_noticed() {
    let mut server = Router::new().unwrap();
    let (mut events, endpoint) = (server.events(), server.bind(ANYWHERE).unwrap());
    let [(_stays, stayer), (goes, goer)] = [(); 2].map(|()| {
        let client = Dealer::new().unwrap();
        client.connect(endpoint.to_string()).unwrap();
        client.send(WATCH).unwrap();
        (client, server.recv_timeout(HANG).unwrap().peer().clone())
    });
    drop(goes);
    while !matches!(events.recv_timeout(HANG).unwrap(), Event::Disconnected { .. }) {}

    let mut clients = [stayer.clone(), goer.clone()].into();
    assert_eq!(take_departed(&mut clients, Event::Missed(1), &server), [goer]);
    assert_eq!(clients, [stayer].into());
}

#[test]
fn commands_take_effect() {
    serving(ANYWHERE, |endpoint| {
        let client = &mut viewer(endpoint);
        let paused = answer(client, Command::Pause).unwrap();
        // A client that joins a paused world still gets a picture.
        let late = &mut viewer(endpoint);
        let tick = std::iter::repeat_with(|| frame(late)).find(|it| it.1.paused).unwrap().0;
        assert_eq!(paused, format!("paused at tick {tick}"));

        assert_eq!(answer(client, Command::Speed { factor: 2.0 }).unwrap(), "speed 2×");
        assert_eq!(answer(client, Command::Reset { seed: Some(9) }).unwrap(), "reset to seed 9");
        let spawn = Command::Spawn { x: 20, y: 30, name: Some("Testa prima".into()) };
        assert_eq!(answer(client, spawn).unwrap(), "spawned Testa prima #4 at 20, 30");
        answer(client, Command::Select { id: Some(4) }).unwrap();
        let (tick, status, selected) =
            std::iter::repeat_with(|| frame(client)).find(|it| it.2.is_some()).unwrap();
        assert_eq!((tick, status), (0, Status { seed: 9, paused: true, speed: 2.0 }));
        assert_eq!(selected.unwrap().centre, (20, 30));

        assert_eq!(answer(client, Command::Resume).unwrap(), "resumed at tick 0");
        let (.., selected) = std::iter::repeat_with(|| frame(late))
            .find(|(tick, status, _)| status.seed == 9 && *tick > 0)
            .unwrap();
        assert!(selected.is_none(), "a selection belongs to one viewer");
    });
}

#[test]
fn bad_commands_are_refused_in_order_with_their_reasons() {
    serving(ANYWHERE, |endpoint| {
        let long = " ".repeat(2000);
        let cases = [
            (r#"{"command":"speed","factor":101}"#, "from 0.1 to 100"),
            (r#"{"command":"spawn","x":90,"y":0}"#, "outside the 90x50 world"),
            (r#"{"command":"spawn","x":1,"y":1,"name":"\u001b[2J"}"#, "control character"),
            (r#"{"command":"spawn","x":1}"#, "missing field `y`"),
            (r#"{"command":"select","id":999999}"#, "no living colony is #999999"),
            (r#"{"command":"reset","sead":1}"#, "unknown field `sead`"),
            (r#"{"command":"explode"}"#, "unknown variant `explode`"),
            ("", "EOF"),
            (&long, "at most 1024 bytes"),
        ];
        let mut socket = Dealer::new().unwrap();
        socket.connect(endpoint).unwrap();
        cases.iter().for_each(|(request, _)| socket.send(*request).unwrap());
        for (request, reason) in cases {
            let reply = String::from_utf8(socket.recv_timeout(HANG).unwrap()[0].to_vec()).unwrap();
            assert!(reply.contains("refused") && reply.contains(reason), "{request}: {reply}");
        }
    });
}

#[cfg(unix)]
#[test]
fn a_viewer_finds_a_restarted_server() {
    let directory = tempfile::tempdir().unwrap();
    let endpoint = format!("ipc://{}/socket", directory.path().display());
    let mut client = serving(&endpoint, |endpoint| {
        let mut client = viewer(endpoint);
        frame(&mut client);
        client
    });
    until(&mut client, |news, _| matches!(news, News::Offline(_)).then_some(()));
    assert!(client.send(&Command::Pause).is_err());
    serving(&endpoint, |_| {
        rejoin(&mut client);
        frame(&mut client);
        assert_true_to(&mut settings().world().unwrap(), &client);
    });
}
