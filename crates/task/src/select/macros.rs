//! The select macros.

/// Blocks until one of several channel operations can go ahead, does that one, and runs its arm.
///
/// | Arm | Runs when |
/// |---|---|
/// | `recv(receiver) -> outcome => ..` | a value was received, or the channel is closed and empty |
/// | `send(sender, value) -> outcome => ..` | `value` was sent, or the channel is closed |
/// | `timeout(duration) => ..` | no other arm was ready in time |
/// | `default => ..` | no other arm was ready at once |
///
/// - `outcome` is a pattern for what [`recv`](crate::channel::Receiver::recv) or
///   [`send`](crate::channel::Sender::send) returns.
/// - Exactly one arm commits. `value` is evaluated only if its arm is chosen, so otherwise it is
///   still yours.
/// - Ready arms take turns. Begin with `biased;` to prefer them from the top instead.
/// - `recv(receiver, if condition)` and `send(sender, value, if condition)` take part only if the
///   condition holds.
/// - There may be one `timeout` or `default` arm.
///
/// ```
/// use std::time::Duration;
/// use tightloop_task::{channel, select};
///
/// let (_orders, incoming) = channel::bounded::<u32>(8);
/// let (reports, archive) = channel::bounded(8);
/// select! {
///     recv(incoming) -> order => println!("{order:?}"),
///     send(reports, "idle") -> sent => sent.unwrap(),
///     timeout(Duration::from_secs(1)) => println!("stuck"),
/// }
/// assert_eq!(archive.recv(), Ok("idle"));
/// ```
///
/// # Panics
///
/// If every arm is disabled and there is no `timeout` or `default`.
#[macro_export]
macro_rules! select {
    ($($arms:tt)*) => { $crate::__select!(@start thread $($arms)*) };
}

/// [`select!`] for a task: the same arms, in an async context. It awaits by itself.
///
/// A `timeout` arm needs the `tokio` feature and tokio's timer.
///
/// ```
/// # async fn example() {
/// use tightloop_task::{channel, select_async};
///
/// let (numbers, words) = (channel::unbounded::<u32>(), channel::unbounded());
/// words.0.send("three").unwrap();
/// let text = select_async! {
///     recv(numbers.1) -> number => number.unwrap().to_string(),
///     recv(words.1) -> word => word.unwrap().to_owned(),
/// };
/// assert_eq!(text, "three");
/// # }
/// # tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(example());
/// ```
///
/// # Cancel safety
///
/// If it is dropped while waiting, no arm has committed, and any wake-up is passed on.
#[macro_export]
macro_rules! select_async {
    ($($arms:tt)*) => { $crate::__select!(@start task $($arms)*) };
}

/// `@parse` moves arms into a list, `@arms` nests their operations, and `@match` unpacks the output.
#[doc(hidden)]
#[macro_export]
macro_rules! __select {
    (@start $caller:ident biased; $($rest:tt)*) => {
        $crate::__select!(@parse ($caller $crate::__select_support::InOrder) [] [] $($rest)*)
    };
    (@start $caller:ident $($rest:tt)*) => {
        $crate::__select!(@parse ($caller {
            use $crate::__select_support::Turn;
            ::std::thread_local!(static TURN: Turn = const { Turn::new() });
            &TURN
        }) [] [] $($rest)*)
    };

    (@parse $how:tt $arms:tt $fallback:tt , $($rest:tt)*) => {
        $crate::__select!(@parse $how $arms $fallback $($rest)*)
    };
    (@parse $how:tt $arms:tt [] default => $($rest:tt)*) => {
        $crate::__select!(@body $how $arms [] (default) $($rest)*)
    };
    (@parse $how:tt $arms:tt [] timeout($timeout:expr) => $($rest:tt)*) => {
        $crate::__select!(@body $how $arms [] (timeout $timeout) $($rest)*)
    };
    (@parse $how:tt $arms:tt $fallback:tt $kind:ident $on:tt -> $outcome:pat => $($rest:tt)*) => {
        $crate::__select!(@body $how $arms $fallback (channel $kind $on $outcome) $($rest)*)
    };
    (@parse ($caller:ident $turn:expr) [$($arms:tt)*] $fallback:tt) => {
        $crate::__select!(@run $caller $fallback [$($arms)*]
            $crate::__select_support::Driver::new($crate::__select!(@arms $($arms)*), $turn))
    };
    (@parse $($unknown:tt)*) => {
        ::core::compile_error!(
            "expected `recv(receiver) -> outcome => ..`, `send(sender, value) -> outcome => ..`, \
             or at most one of `timeout(duration) => ..` and `default => ..`"
        )
    };

    (@body $how:tt $arms:tt $fallback:tt $head:tt { $($body:tt)* } $($rest:tt)*) => {
        $crate::__select!(@add $how $arms $fallback $head { $($body)* } $($rest)*)
    };
    (@body $how:tt $arms:tt $fallback:tt $head:tt $body:expr $(, $($rest:tt)*)?) => {
        $crate::__select!(@add $how $arms $fallback $head $body $($($rest)*)?)
    };
    (@add $how:tt [$($arms:tt)*] $fallback:tt (channel $($head:tt)*) $body:tt $($rest:tt)*) => {
        $crate::__select!(@parse $how [$($arms)* ($($head)* => $body)] $fallback $($rest)*)
    };
    (@add $how:tt $arms:tt [] $head:tt $body:tt $($rest:tt)*) => {
        $crate::__select!(@parse $how $arms [$head $body] $($rest)*)
    };

    (@arms) => { () };
    (@arms (recv ($receiver:expr $(, if $enabled:expr)?) $($arm:tt)*) $($rest:tt)*) => {(
        $crate::__select_support::RecvArm::new(&$receiver, true $(& $enabled)?),
        $crate::__select!(@arms $($rest)*),
    )};
    (@arms (send ($sender:expr, $value:expr $(, if $enabled:expr)?) $($arm:tt)*) $($rest:tt)*) => {(
        $crate::__select_support::SendArm::new(&$sender, true $(& $enabled)?),
        $crate::__select!(@arms $($rest)*),
    )};

    (@run thread [] [$($arms:tt)*] $driver:expr) => {{
        let (_, output) = $driver.block();
        $crate::__select!(@match output $($arms)*)
    }};
    (@run task [] [$($arms:tt)*] $driver:expr) => {{
        let (_, output) = $driver.suspend().await;
        $crate::__select!(@match output $($arms)*)
    }};
    (@run $caller:ident [(default) $body:tt] $arms:tt $driver:expr) => {
        $crate::__select!(@otherwise $body $arms $driver.now())
    };
    (@run thread [(timeout $timeout:tt) $body:tt] $arms:tt $driver:expr) => {
        $crate::__select!(@otherwise $body $arms $driver.block_for($timeout))
    };
    (@run task [(timeout $timeout:tt) $body:tt] $arms:tt $driver:expr) => {
        $crate::__select!(@otherwise $body $arms $driver.suspend_for($timeout).await)
    };
    (@otherwise $body:tt [$($arms:tt)*] $chosen:expr) => {{
        let chosen = $chosen;
        match chosen {
            ::core::option::Option::Some((_, output)) => $crate::__select!(@match output $($arms)*),
            ::core::option::Option::None => $body,
        }
    }};

    (@match $output:ident) => { match $output {} };
    (@match $output:ident ($kind:ident $on:tt $outcome:pat => $body:tt) $($rest:tt)*) => {
        match $output {
            $crate::__select_support::Either::First(ready) => {
                match $crate::__select!(@finish $kind $on ready) {
                    $outcome => $body,
                }
            }
            $crate::__select_support::Either::Rest(later) => $crate::__select!(@match later $($rest)*),
        }
    };
    (@finish recv $on:tt $ready:ident) => { $ready };
    (@finish send ($sender:expr, $value:expr $(, if $enabled:expr)?) $ready:ident) => {
        $crate::__select_support::send($ready, $value)
    };
}
