//! Common shapes of nursery. In each, the children run in parallel, may borrow, and have all ended by
//! the time that it returns.

use std::convert::Infallible;
use std::future::ready;

use tightloop_sync::shim::Mutex;

use super::error::Error;
use super::join::JoinHandle;
use super::nursery;

/// Every child's value, in the children's order. The first error cancels the rest.
///
/// ```
/// # #[tokio::main] async fn main() {
/// let words = ["one", "three"];
/// let lengths = words.iter().map(async |word| Ok::<_, ()>(word.len()));
/// assert_eq!(tightloop_task::nursery::join_all(lengths).await, Ok(vec![3, 5]));
/// # }
/// ```
///
/// # Cancel safety
///
/// Dropping the future drops the children, and the values that they have given.
pub async fn join_all<T: Send, E: Send>(
    children: impl IntoIterator<Item: Future<Output = Result<T, E>> + Send>,
) -> Result<Vec<T>, Error<E>> {
    let handles = nursery(|n| ready(Ok(Vec::from_iter(children.into_iter().map(|c| n.spawn(c))))));
    let value = |mut handle: JoinHandle<T>| handle.detach().expect("none failed");
    Ok(handles.await?.into_iter().map(value).collect())
}

/// The index and value of the first child to finish, or its error. The rest are cancelled.
///
/// # Cancel safety
///
/// Dropping the future drops the children.
pub async fn race<T: Send, E: Send>(
    children: impl IntoIterator<Item: Future<Output = Result<T, E>> + Send>,
) -> Result<(usize, T), Error<E>> {
    let (index, outcome) =
        contest(children, |_, outcome| Some(outcome)).await?.ok_or(Error::NoChildren)?;
    outcome.map(|value| (index, value)).map_err(|error| Error::Failed(vec![error]))
}

/// The index and value of the first child to succeed. The rest are cancelled. If all fail, their
/// errors come in the children's order.
///
/// # Cancel safety
///
/// Dropping the future drops the children.
pub async fn first_ok<T: Send, E: Send>(
    children: impl IntoIterator<Item: Future<Output = Result<T, E>> + Send>,
) -> Result<(usize, T), Error<E>> {
    let errors = Mutex::new(Vec::new());
    let judge =
        |index, outcome: Result<T, E>| outcome.map_err(|e| errors.lock().push((index, e))).ok();
    contest(children, judge).await?.ok_or_else(|| {
        let mut errors = std::mem::take(&mut *errors.lock());
        errors.sort_by_key(|(index, _)| *index);
        match errors.is_empty() {
            true => Error::NoChildren,
            false => Error::Failed(errors.into_iter().map(|(_, error)| error).collect()),
        }
    })
}

/// The first output that `judge` accepts.
async fn contest<Output, Winner: Send, E>(
    children: impl IntoIterator<Item: Future<Output = Output> + Send>,
    judge: impl Fn(usize, Output) -> Option<Winner> + Sync,
) -> Result<Option<(usize, Winner)>, Error<E>> {
    let winner = Mutex::new(None);
    let ended = nursery(|n| {
        for (index, child) in children.into_iter().enumerate() {
            let (siblings, judge, winner) = (n.clone(), &judge, &winner);
            n.spawn(async move {
                if let Some(value) = judge(index, child.await) {
                    winner.lock().get_or_insert((index, value));
                    siblings.dismiss();
                }
                Ok(())
            });
        }
        ready(Ok::<_, Infallible>(()))
    });
    // With no deadline and no errors, only cancellation from above can stop it.
    ended.await.map_err(|_| Error::Cancelled)?;
    Ok(winner.lock().take())
}
