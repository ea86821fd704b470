//! CURVE keys, their Z85 text, and the certificate files of pyzmq and CZMQ.

use std::fmt::{self, Debug, Display};
use std::fs::{File, OpenOptions};
use std::io::{self, Read, Write};
use std::path::Path;
use std::str::FromStr;

use dryoc::classic::crypto_core::crypto_scalarmult_base;
use dryoc::rng::copy_randombytes;
use zeroize::Zeroizing;

use crate::Error;

const Z85: &[u8; 85] =
    b"0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-:+=^!/*?&<>()[]{}@%$#";
/// Certificates are a few lines, plus whatever metadata their owner added.
const MAX_FILE: u64 = 1 << 20;

/// A CURVE public key. It parses from and displays as 40 characters of Z85.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PublicKey([u8; 32]);

impl PublicKey {
    /// Reads the public key of a `.key` or `.key_secret` file.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, Error> {
        with_certificate(path.as_ref(), |text| {
            field(text, "public-key")?.map(Self).ok_or_else(|| "it has no public-key line".into())
        })
    }

    /// The key in binary.
    pub fn as_bytes(&self) -> &[u8; 32] {
        &self.0
    }
}

impl From<[u8; 32]> for PublicKey {
    fn from(bytes: [u8; 32]) -> Self {
        Self(bytes)
    }
}

impl FromStr for PublicKey {
    type Err = Error;

    fn from_str(z85: &str) -> Result<Self, Error> {
        decode(z85).map(Self).map_err(Error::Key)
    }
}

impl Display for PublicKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&encode(&self.0))
    }
}

impl Debug for PublicKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "PublicKey(\"{self}\")")
    }
}

/// A CURVE secret key. It parses from Z85, is wiped when dropped, and `Debug` shows only its public key.
#[derive(Clone)]
pub struct SecretKey {
    secret: Zeroizing<[u8; 32]>,
    public: PublicKey,
}

impl SecretKey {
    /// A new key from the system's random source.
    pub fn generate() -> Self {
        let mut secret = Zeroizing::new([0; 32]);
        copy_randombytes(&mut *secret);
        Self::from(*secret)
    }

    /// Reads a `.key_secret` file.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, Error> {
        with_certificate(path.as_ref(), |text| {
            let secret = field(text, "secret-key")?;
            let key =
                Self::from(secret.ok_or("it has no secret-key line: use the .key_secret file")?);
            match field(text, "public-key")? {
                Some(public) if public != key.public.0 => Err("its two keys are not a pair".into()),
                _ => Ok(key),
            }
        })
    }

    /// Writes `STEM.key`, and `STEM.key_secret` for its owner's eyes only. If either exists, it fails
    /// and writes neither.
    pub fn save(&self, stem: impl AsRef<Path>) -> Result<(), Error> {
        let [public_path, secret_path] =
            ["key", "key_secret"].map(|end| stem.as_ref().with_added_extension(end));
        let keys = format!("metadata\ncurve\n    public-key = \"{}\"\n", self.public);
        let secret = Zeroizing::new(self.to_z85());
        create(&public_path, 0o644, &["#   ZeroMQ CURVE public certificate\n\n", &keys])?;
        let title = "#   ZeroMQ CURVE secret certificate: show it to nobody\n\n";
        create(&secret_path, 0o600, &[title, &keys, "    secret-key = \"", &secret, "\"\n"])
            .inspect_err(|_| _ = std::fs::remove_file(&public_path))
    }

    /// The key to give to others.
    pub fn public_key(&self) -> PublicKey {
        self.public
    }

    /// The secret as 40 characters of Z85.
    pub fn to_z85(&self) -> String {
        encode(&self.secret)
    }

    /// The secret in binary.
    pub fn as_bytes(&self) -> &[u8; 32] {
        &self.secret
    }
}

impl From<[u8; 32]> for SecretKey {
    fn from(secret: [u8; 32]) -> Self {
        let mut public = [0; 32];
        crypto_scalarmult_base(&mut public, &secret);
        Self { secret: secret.into(), public: PublicKey(public) }
    }
}

impl FromStr for SecretKey {
    type Err = Error;

    fn from_str(z85: &str) -> Result<Self, Error> {
        decode(z85).map(Self::from).map_err(Error::Key)
    }
}

impl Debug for SecretKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SecretKey").field("public", &self.public).finish_non_exhaustive()
    }
}

fn encode(key: &[u8; 32]) -> String {
    let digits =
        |&word| (0..5).rev().map(move |place| u32::from_be_bytes(word) / 85u32.pow(place) % 85);
    key.as_chunks().0.iter().flat_map(digits).map(|digit| char::from(Z85[digit as usize])).collect()
}

fn decode(z85: &str) -> Result<[u8; 32], String> {
    let z85 = z85.trim();
    let digit = |(at, c): (usize, char)| {
        let digit = Z85.iter().position(|&symbol| char::from(symbol) == c);
        digit.ok_or_else(|| format!("character {} is not Z85", at + 1))
    };
    let digits = Zeroizing::new(z85.chars().enumerate().map(digit).collect::<Result<Vec<_>, _>>()?);
    if digits.len() != 40 {
        return Err(format!("it has {} characters, not 40", digits.len()));
    }
    let mut key = [0; 32];
    for (word, digits) in key.as_chunks_mut().0.iter_mut().zip(digits.chunks(5)) {
        let value = digits.iter().fold(0, |value, &digit| value * 85 + digit as u64);
        *word = u32::try_from(value).map_err(|_| "it is not valid Z85")?.to_be_bytes();
    }
    Ok(key)
}

fn with_certificate<T>(
    path: &Path,
    parse: impl FnOnce(&str) -> Result<T, String>,
) -> Result<T, Error> {
    let read = || {
        let mut text = Zeroizing::new(String::new());
        if File::open(path)?.take(MAX_FILE).read_to_string(&mut text)? as u64 == MAX_FILE {
            return Err(io::Error::new(io::ErrorKind::FileTooLarge, "it is 1 MiB or more"));
        }
        parse(text.trim_start_matches('\u{feff}'))
            .map_err(|problem| io::Error::new(io::ErrorKind::InvalidData, problem))
    };
    read().map_err(|cause| Error::KeyFile { path: path.to_owned(), cause })
}

/// The key on the last line `name = "KEY"`: metadata, which may use any name, comes first.
fn field(certificate: &str, name: &str) -> Result<Option<[u8; 32]>, String> {
    let mut lines = certificate.rsplit(['\n', '\r']).filter_map(|line| line.split_once('='));
    let Some((_, value)) = lines.find(|(key, _)| key.trim() == name) else { return Ok(None) };
    // Z85 has no quotes or spaces, but it does have the `#` that starts a comment.
    let mut words = value.split(|c: char| c.is_whitespace() || c == '"' || c == '\'');
    let z85 = words.find(|word| !word.is_empty()).unwrap_or_default();
    decode(z85).map(Some).map_err(|problem| format!("bad {name}: {problem}"))
}

fn create(
    path: &Path,
    #[cfg_attr(not(unix), expect(unused))] mode: u32,
    text: &[&str],
) -> Result<(), Error> {
    let mut options = OpenOptions::new();
    options.write(true).create_new(true);
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, mode);
    let write = |mut file: File| text.iter().try_for_each(|text| file.write_all(text.as_bytes()));
    options
        .open(path)
        .and_then(write)
        .map_err(|cause| Error::KeyFile { path: path.to_owned(), cause })
}
