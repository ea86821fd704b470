//! Samples as text.

use std::fmt::Display;
use std::io::{self, BufRead, BufReader, BufWriter, ErrorKind, Read, Write};
use std::marker::PhantomData;
use std::str::FromStr;

use encoding_rs_io::DecodeReaderBytesBuilder;

use crate::BoxError;
use crate::pipeline::{Sample, Sink, Source};

/// Room for the longest `f64` written out in full.
const MAX_WORD: usize = 1100;

/// Reads numbers that white space separates, until the end of `reader`. Anything else is an error
/// that names its line, after the numbers before it have gone on.
///
/// A reader that can block, such as a terminal, blocks the pipeline's thread.
pub fn read_text<T: Sample + FromStr<Err: Display>>(
    reader: impl Read + Send + 'static,
) -> impl Source<Output = T> {
    let text = BufReader::new(DecodeReaderBytesBuilder::new().build(reader));
    ReadText { text, word: Vec::with_capacity(MAX_WORD), line: 1, _items: PhantomData }
}

struct ReadText<R, T> {
    text: BufReader<R>,
    /// What has come so far of the next number.
    word: Vec<u8>,
    line: u64,
    _items: PhantomData<T>,
}

impl<R: Read, T: FromStr<Err: Display>> ReadText<R, T> {
    /// Reads on, and returns whether the word is complete. It is then empty only at the end.
    fn scan(&mut self) -> Result<bool, BoxError> {
        let mut bytes = match self.text.fill_buf() {
            Ok([]) => return Ok(true),
            Ok(bytes) => bytes,
            Err(error) if error.kind() == ErrorKind::Interrupted => return Ok(false),
            Err(error) => return Err(error.into()),
        };
        let buffered = bytes.len();
        if self.word.is_empty() {
            let space;
            (space, bytes) = bytes.split_at(buffered - bytes.trim_ascii_start().len());
            self.line += space.iter().filter(|&&byte| byte == b'\n').count() as u64;
        }
        let len = bytes.iter().position(u8::is_ascii_whitespace).unwrap_or(bytes.len());
        if self.word.len() + len > MAX_WORD {
            return Err(
                format!("line {}: a number is longer than {MAX_WORD} bytes", self.line).into()
            );
        }
        self.word.extend(&bytes[..len]);
        let left = bytes.len() - len;
        self.text.consume(buffered - left);
        Ok(left > 0)
    }

    fn next(&mut self) -> Result<Option<T>, BoxError> {
        let word = String::from_utf8_lossy(&self.word);
        let not_a_number = |cause| format!("line {}: cannot read {word:?}: {cause}", self.line);
        let item =
            (!word.is_empty()).then(|| word.trim().parse()).transpose().map_err(not_a_number)?;
        self.word.clear();
        Ok(item)
    }
}

impl<R: Read + Send + 'static, T: Sample + FromStr<Err: Display>> Source for ReadText<R, T> {
    type Output = T;

    fn fill(&mut self, output: &mut [T]) -> Result<Option<usize>, BoxError> {
        let mut filled = 0;
        // With something to hand on, do not wait for more.
        while filled < output.len() && (filled == 0 || !self.text.buffer().is_empty()) {
            match self.scan().and_then(|complete| complete.then(|| self.next()).transpose()) {
                Ok(None) => {}
                Ok(Some(Some(item))) => {
                    output[filled] = item;
                    filled += 1;
                }
                Err(error) if filled == 0 => return Err(error),
                // A bad word stays where it is, for the next call to meet.
                Err(_) | Ok(Some(None)) => break,
            }
        }
        Ok((filled > 0).then_some(filled))
    }
}

/// Writes each sample on a line, with the digits that read back as the same value.
pub fn write_text<T: Sample + Display>(writer: impl Write + Send + 'static) -> impl Sink<T> {
    write_text_with(writer, |out, item| writeln!(out, "{item}"))
}

/// [`write_text`] in a form of your own, such as `|out, x| writeln!(out, "{x:e}")`.
pub fn write_text_with<T: Sample>(
    writer: impl Write + Send + 'static,
    format: impl FnMut(&mut dyn Write, T) -> io::Result<()> + Send + 'static,
) -> impl Sink<T> {
    WriteText(BufWriter::new(writer), format)
}

struct WriteText<W: Write, F>(BufWriter<W>, F);

impl<T: Copy, W, F> Sink<T> for WriteText<W, F>
where
    W: Write + Send + 'static,
    F: FnMut(&mut dyn Write, T) -> io::Result<()> + Send + 'static,
{
    fn consume(&mut self, input: &[T]) -> Result<Option<usize>, BoxError> {
        input.iter().try_for_each(|&item| self.1(&mut self.0, item))?;
        self.0.flush()?;
        Ok(Some(input.len()))
    }
}
