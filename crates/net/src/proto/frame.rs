//! Frames: a flags byte, a length of one or eight bytes, and a body.

pub(crate) const MORE: u8 = 0x01;
pub(crate) const LONG: u8 = 0x02;
pub(crate) const COMMAND: u8 = 0x04;

pub(crate) const SHORT_HEADER: usize = 2;
pub(crate) const LONG_HEADER: usize = 9;

/// The first byte of a subscription that travels as a message.
pub(crate) const SUBSCRIBE: u8 = 1;
/// The first byte of a cancellation that travels as a message.
pub(crate) const CANCEL: u8 = 0;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Header {
    pub flags: u8,
    /// The length of the header itself.
    pub size: usize,
    /// The length that it claims for the body, saturated.
    pub len: usize,
}

impl Header {
    /// The header at the start of `bytes`, if all of it is there.
    #[inline]
    pub fn parse(bytes: &[u8]) -> Option<Self> {
        let &[flags, len] = bytes.first_chunk()?;
        if flags & LONG == 0 {
            return Some(Self { flags, size: SHORT_HEADER, len: len.into() });
        }
        let len = u64::from_be_bytes(*bytes[1..].first_chunk()?);
        Some(Self { flags, size: LONG_HEADER, len: len.try_into().unwrap_or(usize::MAX) })
    }
}

/// The length on the wire of a frame whose body is `len` bytes.
#[inline]
pub(crate) const fn wire_len(len: usize) -> usize {
    len.saturating_add(if len > u8::MAX as usize { LONG_HEADER } else { SHORT_HEADER })
}

/// Gives `put` the shortest header for a body of `len` bytes.
#[inline(always)]
pub(crate) fn put_header(flags: u8, len: usize, mut put: impl FnMut(&[u8])) {
    if let Ok(len) = u8::try_from(len) {
        put(&[flags, len]);
    } else {
        let mut header = [flags | LONG; LONG_HEADER];
        header[1..].copy_from_slice(&(len as u64).to_be_bytes());
        put(&header);
    }
}

/// Appends one frame whose body is `pieces` joined.
pub(crate) fn append(out: &mut Vec<u8>, flags: u8, pieces: &[&[u8]]) {
    let len = pieces.iter().map(|piece| piece.len()).sum();
    put_header(flags, len, |header| out.extend_from_slice(header));
    pieces.iter().for_each(|piece| out.extend_from_slice(piece));
}

pub(crate) fn append_command(out: &mut Vec<u8>, name: &str, data: &[u8]) {
    append(out, COMMAND, &[&[name.len() as u8], name.as_bytes(), data]);
}

/// Splits a field with a one-byte length, such as a command's name, from what follows it.
pub(crate) fn split_short(bytes: &[u8]) -> Option<(&[u8], &[u8])> {
    let (&len, rest) = bytes.split_first()?;
    rest.split_at_checked(len.into())
}

/// The flags and body of each frame in a run of whole frames.
#[derive(Clone, Debug)]
pub(crate) struct Frames<'a>(pub &'a [u8]);

impl<'a> Iterator for Frames<'a> {
    type Item = (u8, &'a [u8]);

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        let header = Header::parse(self.0)?;
        let (body, rest) = self.0[header.size..].split_at(header.len);
        self.0 = rest;
        Some((header.flags, body))
    }
}

/// The first message in a run of whole messages, and the total length of its parts.
#[inline(always)]
pub(crate) fn first_message(bytes: &[u8]) -> (&[u8], usize) {
    if let Some(&[0, len]) = bytes.first_chunk() {
        return (&bytes[..SHORT_HEADER + usize::from(len)], len.into());
    }
    let (mut frames, mut payload) = (Frames(bytes), 0);
    for (flags, body) in frames.by_ref() {
        payload += body.len();
        if flags & MORE == 0 {
            break;
        }
    }
    (&bytes[..bytes.len() - frames.0.len()], payload)
}
