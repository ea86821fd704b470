//! Turns the fuzzer's input into damage to valid bytes, which reaches far deeper than noise would.

use xxhash_rust::xxh3::xxh3_64;

/// Overwrites bytes of `valid`, appends `tail`, and makes the closing checksum of everything after
/// `header` match again.
pub fn forge(valid: &[u8], header: usize, edits: &[(u16, u8)], tail: &[u8]) -> Vec<u8> {
    let mut bytes = valid[..valid.len() - 8].to_vec();
    let length = bytes.len();
    edits.iter().for_each(|&(at, byte)| bytes[usize::from(at) % length] = byte);
    bytes.extend(tail);
    bytes.extend(xxh3_64(&bytes[header..]).to_le_bytes());
    bytes
}
