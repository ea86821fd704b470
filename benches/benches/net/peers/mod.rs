//! The rivals, each in its best documented set-up.

mod libzmq;
mod monocoque;
mod omq;
mod rzmq;

pub use self::libzmq::Libzmq;
pub use self::monocoque::Monocoque;
pub use self::omq::{Omq, OmqInproc, OmqShm};
pub use self::rzmq::Rzmq;
use crate::workload::{HEAD, Job, Kind};

/// The parts of a message, from a ROUTER's routing id to the body.
fn parts<'a>(job: &Job, body: &'a [u8]) -> impl Iterator<Item = &'a [u8]> {
    let id = (job.client == Kind::Router).then_some(crate::workload::SERVER);
    let head: &[&[u8]] = if job.multipart { &HEAD } else { &[] };
    id.into_iter().chain(head.iter().copied()).chain([body])
}
