use std::fs;

use crate::*;

on_every_transport!(
    curve_carries_messages_and_names_the_principal,
    a_server_admits_nobody_who_fails_its_mechanism,
    the_callback_has_the_last_word,
    only_the_same_principal_takes_an_id_over,
);

fn plain_server() -> Security {
    Security::plain_server(|_, password| password == b"sesame")
}

fn curve_carries_messages_and_names_the_principal(net: &Net) {
    let [server, client] = [(); 2].map(|()| SecretKey::generate());
    let (server_key, client_key) = (server.public_key(), client.public_key());
    let (mut router, endpoint): (Router, _) =
        net.bound(net.options().security(Security::curve_server(server, [client_key])));
    let mut dealer: Dealer = net.join(
        &router,
        &endpoint,
        net.options().security(Security::curve_client(client, server_key)),
    );
    let messages = [0, 5, 222, 223, 1000, 70_000].map(|len| ("head", numbered(len, len)));
    messages.iter().for_each(|message| dealer.send(message).unwrap());
    for message in &messages {
        let request = next(&mut router);
        assert_eq!(*request.peer().principal(), Principal::Key(client_key));
        request.reply(&request).unwrap();
        assert!(next(&mut dealer) == *message);
    }
}

fn a_server_admits_nobody_who_fails_its_mechanism(net: &Net) {
    let [server, known, stranger] = [(); 3].map(|()| SecretKey::generate());
    let curve = Security::curve_server(server.clone(), [known.public_key()]);
    let cases = [
        (plain_server(), Security::plain_client("ali", "barley"), "denied"),
        (plain_server(), Security::null(), "uses NULL security"),
        (curve.clone(), Security::null(), "uses NULL security"),
        (curve.clone(), Security::plain_client("ali", "sesame"), "uses PLAIN security"),
        (curve.clone(), Security::curve_client(stranger.clone(), server.public_key()), "denied"),
        (curve, Security::curve_client(known, stranger.public_key()), "does not open"),
    ];
    for (ours, theirs, why) in cases {
        let (mut router, endpoint): (Router, _) = net.bound(net.options().security(ours));
        let (dealer, mut events) =
            (Dealer::with(net.options().security(theirs)).unwrap(), router.events());
        dealer.connect(endpoint).unwrap();
        dealer.send("let me in").unwrap();
        let reason = ended(&mut events).to_string();
        assert!(reason.contains(why), "{reason}");
        assert_eq!(router.try_recv().unwrap_err(), RecvError::Empty);
        assert_eq!(dealer.close(Duration::ZERO), 1);
    }
}

fn the_callback_has_the_last_word(net: &Net) {
    let admits = |applicant: Applicant<'_>| match &applicant.routing_id.unwrap()[..] {
        b"panic" => std::panic::resume_unwind(Box::new(())),
        id => id == b"friend",
    };
    let (router, endpoint): (Router, _) = net.bound(net.options().authorize(admits));
    for id in ["foe", "panic"] {
        let dealer = Dealer::with(net.options().routing_id(id).no_reconnect()).unwrap();
        let mut events = dealer.events();
        dealer.connect(&endpoint).unwrap();
        assert_eq!(ended(&mut events), Reason::Refused("400".into()));
    }
    net.join::<kind::Dealer>(&router, &endpoint, net.options().routing_id("friend"));
}

fn only_the_same_principal_takes_an_id_over(net: &Net) {
    let (mut router, endpoint): (Router, _) = net.bound(net.options().security(plain_server()));
    let user = |name| {
        net.options()
            .routing_id("id")
            .no_reconnect()
            .security(Security::plain_client(name, "sesame"))
    };
    let _first: Dealer = net.join(&router, &endpoint, user("ali"));
    let (thief, mut events) = (Dealer::with(user("cassim")).unwrap(), router.events());
    thief.connect(&endpoint).unwrap();
    assert_eq!(ended(&mut events), Reason::RoutingIdTaken);

    let second: Dealer = net.join(&router, &endpoint, user("ali"));
    second.send("where is the cave?").unwrap();
    assert_eq!(second.close(LONG), 0);
    eventually(|| router.peers().is_empty());
    let _heir: Dealer = net.join(&router, &endpoint, user("cassim"));
    let request = next(&mut router);
    assert_eq!(*request.peer().principal(), Principal::User("ali".into()));
    assert_eq!(request.reply("not for cassim"), Err(SendError::UnknownPeer));
}

#[test]
fn keys_round_trip_as_text_and_as_files_however_they_were_saved() {
    let (key, directory) = (SecretKey::generate(), TempDir::new().unwrap());
    assert_eq!(key.to_z85().parse::<SecretKey>().unwrap().public_key(), key.public_key());
    // The example of the Z85 specification, four times.
    let hello: PublicKey = "HelloWorld".repeat(4).parse().unwrap();
    assert_eq!(hello.as_bytes()[..8], [0x86, 0x4F, 0xD2, 0x6F, 0xB5, 0x59, 0xF7, 0x5B]);
    assert_eq!(
        "short".parse::<PublicKey>().unwrap_err().to_string(),
        "bad CURVE key: it has 5 characters, not 40"
    );

    let [stem, public, secret] =
        ["me", "me.key", "me.key_secret"].map(|name| directory.path().join(name));
    key.save(&stem).unwrap();
    assert!(SecretKey::generate().save(&stem).is_err());
    assert_eq!(PublicKey::load(&public).unwrap(), key.public_key());
    assert!(SecretKey::load(&public).unwrap_err().to_string().contains("use the .key_secret file"));
    let text = fs::read_to_string(&secret).unwrap();
    for variant in [text.replace('\n', "  \r\n"), format!("\u{feff}{}", text.trim_end()), text] {
        fs::write(&secret, variant).unwrap();
        assert_eq!(SecretKey::load(&secret).unwrap().as_bytes(), key.as_bytes());
    }
}

#[test]
fn secrets_stay_out_of_debug() {
    let key = SecretKey::generate();
    let securities =
        [Security::curve_server_for_any_key(key.clone()), Security::plain_client("ali", "sesame")];
    let text =
        format!("{key:?} {:?}", securities.map(|security| Options::new().security(security)));
    let bytes = format!("{:?}", key.as_bytes());
    assert!(
        [&key.to_z85(), &bytes, "sesame", "115, 101"].iter().all(|secret| !text.contains(secret))
    );
}
