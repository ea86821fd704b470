use tokio::runtime::{Builder, Runtime};
use tokio::time::timeout;

use crate::*;

on_every_transport!(
    tasks_echo_a_stream_on_either_runtime,
    cancelled_calls_lose_and_repeat_nothing,
    a_socket_moves_between_runtimes_and_threads,
    requests_pass_an_async_proxy,
);

fn one_thread() -> Runtime {
    Builder::new_current_thread().enable_all().build().unwrap()
}

fn run<T>(runtime: &Runtime, work: impl Future<Output = T>) -> T {
    runtime.block_on(async { timeout(LONG, work).await.unwrap() })
}

fn tasks_echo_a_stream_on_either_runtime(net: &Net) {
    let len = |number: usize| if number % 500 == 499 { 700_000 } else { number % 3000 };
    for runtime in
        [one_thread(), Builder::new_multi_thread().worker_threads(2).enable_all().build().unwrap()]
    {
        let (mut router, dealer): (Router, Dealer) = net.pair(net.tight());
        let (sender, mut receiver) = dealer.split();
        runtime.spawn(async move {
            while let Ok(request) = router.recv_async().await {
                request.reply_async(&request).await.unwrap();
            }
        });
        runtime.spawn(async move {
            for number in 0..3000 {
                sender.send_async(&numbered(number, len(number))).await.unwrap();
            }
        });
        run(&runtime, async {
            for number in 0..3000 {
                assert!(receiver.recv_async().await.unwrap() == numbered(number, len(number)));
            }
            assert_eq!(receiver.close_async(LONG).await, 0);
        });
    }
}

/// Polls `future` once.
async fn once<T>(future: impl Future<Output = T>) -> Option<T> {
    tokio::select! { biased; value = future => Some(value), () = std::future::ready(()) => None }
}

fn cancelled_calls_lose_and_repeat_nothing(net: &Net) {
    let (mut pull, push): (Pull, Push) = net.pair(net.tight());
    run(&one_thread(), async {
        assert!(once(pull.recv_async()).await.is_none());
        let mut sent = 0;
        while timeout(SHORT, push.send_async(&numbered(sent, 100_000))).await.is_ok() {
            sent += 1;
        }
        let (mut received, total) = (0, sent + 100);
        while received < total {
            if sent < total && once(push.send_async(&numbered(sent, 100_000))).await.is_some() {
                sent += 1;
            }
            if let Some(message) = once(pull.recv_async()).await {
                assert!(message.unwrap() == numbered(received, 100_000));
                received += 1;
            }
            tokio::task::yield_now().await;
        }
    });
}

fn a_socket_moves_between_runtimes_and_threads(net: &Net) {
    let (mut pull, push): (Pull, Push) = net.pair(net.options());
    for _ in 0..3 {
        std::thread::scope(|scope| {
            scope.spawn(|| {
                (0..2).for_each(|_| (std::thread::sleep(SHORT), push.send("late").unwrap()).1)
            });
            run(&one_thread(), async { assert_eq!(pull.recv_async().await.unwrap(), "late") });
            assert_eq!(next(&mut pull), "late");
        });
    }
}

fn requests_pass_an_async_proxy(net: &Net) {
    let ((mut front, mut req), (mut back, mut rep)): ((Router, Req), (Dealer, Rep)) =
        (net.pair(net.options()), net.pair(net.options()));
    let (runtime, stop) = (one_thread(), Stop::new());
    let (mut stopped, for_proxy, mut events) = (stop.clone(), stop.clone(), req.events());
    let proxy =
        runtime.spawn(async move { Proxy::new(&mut front, &mut back).run_async(&for_proxy).await });
    runtime.spawn(async move {
        while !poll_async(&mut [&mut stopped, &mut rep]).await.contains(0) {
            rep.try_recv().unwrap().reply("pong").unwrap();
        }
    });
    run(&runtime, async {
        for _ in 0..100 {
            assert_eq!(req.request_async("ping").await.unwrap(), "pong");
        }
        stop.stop();
        assert_eq!(proxy.await.unwrap().returned, 100);
        assert!(matches!(events.recv_async().await, Ok(Event::Disconnected { .. })));
    });
}
