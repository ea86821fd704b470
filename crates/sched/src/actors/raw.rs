//! Samples as their bytes, in this machine's order and with no header.

use std::io::{BufReader, ErrorKind, Read, Write};
use std::marker::PhantomData;

use bytemuck::{Pod, cast_slice, cast_slice_mut};

use crate::BoxError;
use crate::pipeline::{Sample, Sink, Source};

/// Reads samples until the end of `reader`. A partial sample there is an error.
///
/// A reader that can block, such as a pipe, blocks the pipeline's thread.
pub fn read_raw<T: Sample + Pod>(reader: impl Read + Send + 'static) -> impl Source<Output = T> {
    ReadRaw {
        reader: BufReader::new(reader),
        partial: Vec::with_capacity(size_of::<T>()),
        _items: PhantomData,
    }
}

struct ReadRaw<R, T> {
    reader: BufReader<R>,
    /// The start of the next sample.
    partial: Vec<u8>,
    _items: PhantomData<T>,
}

impl<R: Read + Send + 'static, T: Sample + Pod> Source for ReadRaw<R, T> {
    type Output = T;

    fn fill(&mut self, output: &mut [T]) -> Result<Option<usize>, BoxError> {
        let (bytes, size) = (cast_slice_mut::<T, u8>(output), size_of::<T>().max(1));
        let mut filled = self.partial.len();
        bytes[..filled].copy_from_slice(&self.partial);
        while filled < size {
            match self.reader.read(&mut bytes[filled..]) {
                Ok(0) if filled == 0 => return Ok(None),
                Ok(0) => {
                    return Err(
                        format!("the input ends {filled} bytes into a sample of {size}").into()
                    );
                }
                Ok(read) => filled += read,
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) => return Err(error.into()),
            }
        }
        self.partial.clear();
        self.partial.extend(&bytes[filled / size * size..filled]);
        Ok(Some(filled / size))
    }
}

/// Writes each batch of samples at once, and flushes at the end.
pub fn write_raw<T: Sample + Pod>(writer: impl Write + Send + 'static) -> impl Sink<T> {
    WriteRaw(writer)
}

struct WriteRaw<W>(W);

impl<W: Write + Send + 'static, T: Pod> Sink<T> for WriteRaw<W> {
    fn consume(&mut self, input: &[T]) -> Result<Option<usize>, BoxError> {
        self.0.write_all(cast_slice(input))?;
        Ok(Some(input.len()))
    }

    fn finish(&mut self) -> Result<(), BoxError> {
        Ok(self.0.flush()?)
    }
}
