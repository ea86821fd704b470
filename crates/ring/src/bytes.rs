//! Rings of bytes as blocking streams.

use std::io::{self, BufRead, Read, Write};

use crate::{Error, Flavor, Reader, Writer};

/// Fails with [`io::ErrorKind::BrokenPipe`] when no reader is left.
impl<F: Flavor> Write for Writer<u8, F> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        Ok(self.push_slice(bytes)?)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// The stream ends when the writer has gone.
impl<F: Flavor> Read for Reader<u8, F> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        match self.pop_slice(out) {
            Err(Error::Closed) => Ok(0),
            outcome => Ok(outcome?),
        }
    }
}

impl<F: Flavor> BufRead for Reader<u8, F> {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        match self.peek(1..) {
            Err(Error::Closed) => Ok(&[]),
            outcome => Ok(outcome?.into_slices().0),
        }
    }

    fn consume(&mut self, count: usize) {
        if let Ok(filled) = self.try_peek(0..=count) {
            filled.consume_all();
        }
    }
}
