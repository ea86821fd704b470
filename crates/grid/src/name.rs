//! Colony names.

use std::fmt;
use std::str::FromStr;

use arrayvec::ArrayString;
use serde::{Deserialize, Serialize};

use crate::random::Stream;

const GENUS_STEMS: [&str; 32] = [
    "Acid", "Aer", "Amyl", "Aqu", "Arthr", "Bacill", "Brev", "Cald", "Chlor", "Chrom", "Cry",
    "Cyan", "Dendr", "Ferr", "Flav", "Glac", "Hal", "Heli", "Lact", "Lept", "Lumin", "Myx", "Nitr",
    "Plan", "Pyr", "Rhod", "Sarc", "Spir", "Therm", "Umbr", "Vibr", "Xanth",
];
const GENUS_ENDINGS: [&str; 10] =
    ["ella", "omonas", "ococcus", "obacter", "ospora", "othrix", "omyces", "aria", "ium", "ina"];
const SPECIES_STEMS: [&str; 34] = [
    "agil", "alb", "arid", "aud", "aur", "bell", "celer", "dur", "edac", "fer", "fort", "frigid",
    "fulg", "grav", "hirsut", "ign", "lent", "lucid", "magn", "minut", "mir", "nigr", "noct",
    "pallid", "rap", "rubr", "silv", "tacit", "ten", "tox", "vag", "virid", "viv", "vor",
];
const SPECIES_ENDINGS: [&str; 8] = ["a", "us", "is", "ans", "ensis", "osa", "ax", "icum"];

/// A colony's name: up to [`Name::MAX_LEN`] bytes of printable text, stored inline.
///
/// ```
/// use tightloop_grid::Name;
///
/// assert_eq!("Vibrella vorax".parse::<Name>()?.as_str(), "Vibrella vorax");
/// assert!("\x1b[2J".parse::<Name>().is_err());
/// # Ok::<(), tightloop_grid::NameError>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "Text", into = "Text")]
pub struct Name(Text);

type Text = ArrayString<{ Name::MAX_LEN }>;

/// Why a name was refused.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum NameError {
    /// The name has no visible text.
    #[error("a name cannot be blank")]
    Blank,
    /// The name is too long.
    #[error("a name can be at most {} bytes long", Name::MAX_LEN)]
    TooLong,
    /// The name has a character that would control a terminal or reorder the text around it.
    #[error("a name cannot contain the control character {0:?}")]
    Control(char),
}

impl Name {
    /// The most bytes a name can have.
    pub const MAX_LEN: usize = 32;

    /// A Latin-like binomial, one of 87,040, the same for the same `seed`.
    pub fn generate(seed: u64) -> Self {
        let stream = &mut Stream::new(seed);
        let mut genus = Text::new();
        genus.push_str(stream.pick(&GENUS_STEMS));
        genus.push_str(stream.pick(&GENUS_ENDINGS));
        Self::species_of(genus, stream)
    }

    /// The name as text.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// A new species of the same genus, which is the first word, or as much of it as fits.
    pub(crate) fn offshoot(&self, stream: &mut Stream) -> Self {
        const LONGEST_SPECIES: usize = " frigidensis".len();
        let genus = self.0.split_whitespace().next().unwrap_or_default();
        let mut text = Text::new();
        text.push_str(&genus[..genus.floor_char_boundary(Self::MAX_LEN - LONGEST_SPECIES)]);
        Self::species_of(text, stream)
    }

    fn species_of(mut genus: Text, stream: &mut Stream) -> Self {
        genus.push(' ');
        genus.push_str(stream.pick(&SPECIES_STEMS));
        genus.push_str(stream.pick(&SPECIES_ENDINGS));
        Self(genus)
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

impl FromStr for Name {
    type Err = NameError;

    fn from_str(text: &str) -> Result<Self, NameError> {
        Text::from(text).map_err(|_| NameError::TooLong)?.try_into()
    }
}

impl TryFrom<Text> for Name {
    type Error = NameError;

    fn try_from(text: Text) -> Result<Self, NameError> {
        let rearranges = |c| matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        match text.chars().find(|&c| c.is_control() || rearranges(c)) {
            Some(control) => Err(NameError::Control(control)),
            None if text.trim().is_empty() => Err(NameError::Blank),
            None => Ok(Self(text)),
        }
    }
}

impl From<Name> for Text {
    fn from(name: Name) -> Self {
        name.0
    }
}
