//! Only Linux moves `ipc://` connections to shared memory.

use std::io;

use crate::transport::{Pipe, Stream};
use crate::{Address, Options, Reason};

pub(super) enum Upgrade {}

pub(super) fn consider(_: &Options, _: Address) -> Option<Upgrade> {
    None
}

impl Upgrade {
    pub fn read(&mut self, _: &Stream, _: &mut Vec<u8>) -> io::Result<()> {
        match *self {}
    }

    pub fn advance(&mut self, _: &Stream, _: &mut Vec<u8>) -> Result<bool, Reason> {
        match *self {}
    }

    pub fn finish(self, _: Stream) -> Pipe {
        match self {}
    }
}
