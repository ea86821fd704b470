//! Raw and text input and output.

use std::io::{self, Cursor, Read};
use std::thread;

use tightloop_sched::actors::*;
use tightloop_sched::pipeline::{Builder, Sample, Sink, Source};

use crate::support::{RATE, collect, output, random};

/// Gives three bytes at a time, as a pipe may.
struct Trickle(Cursor<Vec<u8>>);

impl Read for Trickle {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.by_ref().take(3).read(buffer)
    }
}

fn written<T: Sample, S: Sink<T>>(
    items: Vec<T>,
    sink: impl FnOnce(io::PipeWriter) -> S,
) -> Vec<u8> {
    let (mut reader, writer) = io::pipe().unwrap();
    let builder = Builder::new("test", RATE);
    builder.source(samples(items)).sink(sink(writer));
    let pipeline = builder.build().unwrap();
    let (mut bytes, run) = (Vec::new(), thread::spawn(|| pipeline.run()));
    reader.read_to_end(&mut bytes).unwrap();
    run.join().unwrap().unwrap();
    bytes
}

/// What came through before the error, and the error.
fn failure(source: impl Source<Output = f32>) -> (Vec<f32>, String) {
    let builder = Builder::new("test", RATE);
    let items = collect(builder.source(source));
    let error = builder.build().unwrap().run().unwrap_err();
    (items.iter().collect(), error.cause.to_string())
}

#[test]
fn samples_survive_a_round_trip() {
    let items = [random(3000), vec![f32::MAX, f32::MIN_POSITIVE, f32::NEG_INFINITY]].concat();
    let (raw, text) = (written(items.clone(), write_raw), written(items.clone(), write_text));
    assert_eq!(output(|builder| builder.source(read_raw::<f32>(Cursor::new(raw.clone())))), items);
    assert_eq!(
        output(|builder| builder.source(read_raw::<f32>(Trickle(Cursor::new(raw.clone()))))),
        items
    );
    assert_eq!(
        output(|builder| builder.source(read_text::<f32>(Cursor::new(text.clone())))),
        items
    );
    assert_eq!(
        output(|builder| builder.source(read_text::<f32>(Trickle(Cursor::new(text.clone()))))),
        items
    );

    let text = written(vec![Complex32::new(1.0, -2.5)], write_text);
    assert_eq!(
        output(|builder| builder.source(read_text::<Complex32>(Cursor::new(text.clone())))),
        [Complex32::new(1.0, -2.5)]
    );
    assert_eq!(
        written(vec![255_i16], |out| write_text_with(out, |out, x| write!(out, "{x:#x} "))),
        b"0xff "
    );
}

#[test]
fn text_may_be_saved_as_people_save_it() {
    let messy = "\u{feff} 1 \t+2.0\r\n\r\n3e0  \r-4";
    let utf16: Vec<u8> = messy.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [messy.as_bytes().to_vec(), utf16] {
        assert_eq!(
            output(|builder| builder.source(read_text::<f32>(Cursor::new(bytes.clone())))),
            [1.0, 2.0, 3.0, -4.0]
        );
    }
    assert_eq!(output(|builder| builder.source(read_text::<f32>(&b" \n"[..]))), []);
}

#[test]
fn bad_input_is_named_after_the_good_has_gone_through() {
    let (items, error) = failure(read_text(&b"1\n2\n\n3,5\x1b\n4"[..]));
    assert_eq!(
        (&items[..], &error[..]),
        (&[1.0, 2.0][..], r#"line 4: cannot read "3,5\u{1b}": invalid float literal"#)
    );
    let (items, error) = failure(read_text(b"1\n".chain(io::repeat(b'7'))));
    assert_eq!(
        (&items[..], &error[..]),
        (&[1.0][..], "line 2: a number is longer than 1100 bytes")
    );
    let (items, error) = failure(read_raw(&[0_u8; 7][..]));
    assert_eq!((&items[..], &error[..]), (&[0.0][..], "the input ends 3 bytes into a sample of 4"));
}
