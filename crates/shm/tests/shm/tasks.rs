//! The tokio calls.

use std::sync::Arc;
use std::time::Duration;

use tightloop_shm::{Error, Options};
use tokio::task::JoinSet;
use tokio::time::timeout;

use crate::support::{Echo, HANG, pair, pattern};

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn tasks_and_threads_share_a_client_of_an_async_server() {
    let (mut server, client) = pair();
    let stopper = server.stopper();
    let serving = tokio::spawn(async move {
        while let Ok(request) = server.recv_async().await {
            let len = request.len();
            tokio::spawn(
                async move { request.reply_with(len, |from, to| to.copy_from_slice(from)) },
            );
        }
    });
    let (client, mut callers) = (Arc::new(client), JoinSet::new());
    for caller in 0..300 {
        let (client, request) = (client.clone(), pattern(caller % 120, caller as u64));
        if caller % 100 == 0 {
            callers.spawn_blocking(move || {
                (0..300).all(|_| client.call(&request).unwrap() == request)
            });
        } else {
            callers.spawn(async move {
                for _ in 0..10 {
                    assert_eq!(client.call_async(&request).await.unwrap(), request);
                }
                true
            });
        }
    }
    assert_eq!(timeout(HANG, callers.join_all()).await.unwrap(), [true; 300]);
    stopper.stop();
    timeout(HANG, serving).await.unwrap().unwrap();
}

#[tokio::test]
async fn a_cancelled_or_neglected_call_harms_no_other() {
    let (mut server, client) = pair();
    let moment = Duration::from_millis(2);
    assert!(timeout(moment, server.recv_async()).await.is_err());
    assert!(timeout(moment, client.call_async(b"cancelled")).await.is_err());
    let mut neglected = Box::pin(client.call_async(b"neglected"));
    assert!(timeout(moment, &mut neglected).await.is_err());
    let serve = async {
        for _ in 0..3 {
            let request = server.recv_async().await.unwrap();
            let reply = request.to_ascii_uppercase();
            tokio::time::sleep(moment).await;
            request.reply(&reply).unwrap();
        }
    };
    let (reply, ()) =
        timeout(HANG, async { tokio::join!(client.call_async(b"last"), serve) }).await.unwrap();
    assert_eq!(reply.unwrap(), b"LAST");
    assert_eq!(neglected.await.unwrap(), b"NEGLECTED");

    let (outcome, ()) = tokio::join!(client.call_async(b"orphan"), async { drop(server) });
    assert!(matches!(outcome, Err(Error::PeerGone)));
}

#[test]
fn a_client_outlives_a_runtime() {
    let echo = Echo::start(&Options::new().wait(tightloop_shm::Wait::Park));
    let client = echo.client();
    for _ in 0..3 {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build().unwrap();
        (0..50).for_each(|_| {
            assert_eq!(runtime.block_on(client.call_async(b"again")).unwrap(), b"again")
        });
    }
}
