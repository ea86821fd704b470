//! The dimensions of a world.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// A width and a height, each from 1 to [`Size::MAX_SIDE`] cells.
///
/// ```
/// use tightloop_grid::Size;
///
/// assert_eq!("400x200".parse(), Size::new(400, 200));
/// assert!(Size::new(0, 200).is_err());
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "(u32, u32)", into = "(u32, u32)")]
pub struct Size {
    width: u32,
    height: u32,
}

/// Why a size was refused.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum SizeError {
    /// A side is zero or too long.
    #[error("size {0}x{1} is out of range: each side must be from 1 to {max}", max = Size::MAX_SIDE)]
    OutOfRange(u64, u64),
    /// The text is not two numbers with an `x` between them.
    #[error("size {0:?} is not WIDTHxHEIGHT, such as 400x200")]
    Malformed(String),
}

impl Size {
    /// The longest side a world can have.
    pub const MAX_SIDE: u32 = 8192;

    /// Checks both sides.
    pub fn new(width: u32, height: u32) -> Result<Self, SizeError> {
        if [width, height].iter().all(|side| (1..=Self::MAX_SIDE).contains(side)) {
            Ok(Self { width, height })
        } else {
            Err(SizeError::OutOfRange(width.into(), height.into()))
        }
    }

    /// Cells in a row.
    pub const fn width(self) -> u32 {
        self.width
    }

    /// Cells in a column.
    pub const fn height(self) -> u32 {
        self.height
    }

    /// Cells in all.
    pub const fn cells(self) -> u32 {
        self.width * self.height
    }

    /// Whether the cell at (`x`, `y`) exists.
    pub const fn contains(self, x: u32, y: u32) -> bool {
        x < self.width && y < self.height
    }

    /// The area in default worlds, and at least one. Rules that act on the world as a whole are
    /// repeated this often, so that a large world behaves like many default ones.
    pub(crate) fn regions(self) -> f32 {
        (self.cells() as f32 / Self::default().cells() as f32).max(1.0)
    }
}

impl Default for Size {
    /// 400 by 200.
    fn default() -> Self {
        Self { width: 400, height: 200 }
    }
}

impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}x{}", self.width, self.height)
    }
}

impl FromStr for Size {
    type Err = SizeError;

    fn from_str(text: &str) -> Result<Self, SizeError> {
        let side = |digits: &str| digits.trim().parse::<u64>().ok();
        let (width, height) = text
            .split_once(['x', 'X', '×'])
            .and_then(|(width, height)| side(width).zip(side(height)))
            .ok_or_else(|| SizeError::Malformed(text.to_owned()))?;
        match (width.try_into(), height.try_into()) {
            (Ok(width), Ok(height)) => Self::new(width, height),
            _ => Err(SizeError::OutOfRange(width, height)),
        }
    }
}

impl TryFrom<(u32, u32)> for Size {
    type Error = SizeError;

    fn try_from((width, height): (u32, u32)) -> Result<Self, SizeError> {
        Self::new(width, height)
    }
}

impl From<Size> for (u32, u32) {
    fn from(size: Size) -> Self {
        (size.width, size.height)
    }
}
