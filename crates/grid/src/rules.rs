//! The constants of the rules that a world can be given.

use serde::{Deserialize, Serialize};

/// A rule constant outside its range.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("rule `{name}` is {value}, but must be from 0 to {max}")]
pub struct RuleError {
    /// The field of [`Rules`].
    pub name: &'static str,
    /// Its value.
    pub value: f32,
    /// The largest value it can take.
    pub max: f32,
}

macro_rules! rules {
    ($($(#[$doc:meta])* $name:ident = $default:literal, at most $max:literal;)*) => {
        /// The main constants of the rules. Zero switches a rule off.
        ///
        /// ```
        /// use tightloop_grid::{Rules, World};
        ///
        /// let peaceful = Rules { combat: 0.0, toxin: 0.0, ..Rules::default() };
        /// let world = World::builder().rules(peaceful).build()?;
        /// # Ok::<(), tightloop_grid::BuildError>(())
        /// ```
        #[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
        #[serde(default, deny_unknown_fields)]
        pub struct Rules {
            $(
                $(#[$doc])*
                #[doc = concat!("\n\nBy default ", $default, ", and at most ", $max, ".")]
                pub $name: f32,
            )*
        }

        impl Default for Rules {
            fn default() -> Self {
                Self { $($name: $default,)* }
            }
        }

        impl Rules {
            /// Every rule switched off: a world in which nothing happens.
            pub const NONE: Self = Self { $($name: 0.0,)* };

            /// Names the first constant that is out of range.
            pub fn check(&self) -> Result<(), RuleError> {
                $(
                    if !(0.0..=$max).contains(&self.$name) {
                        let name = stringify!($name);
                        return Err(RuleError { name, value: self.$name, max: $max });
                    }
                )*
                Ok(())
            }
        }
    };
}

// The upper limits of the per-cell rules are what their 8-bit coefficients can hold.
rules! {
    /// Chance of death for each unit of nutrient that a cell is short of 0.2.
    hunger = 0.1, at most 0.9;
    /// Chance of death for each unit of toxin above 0.3.
    poison = 0.15, at most 0.9;
    /// Chance that a border cell wears out.
    border_wear = 0.01, at most 0.12;
    /// Chance that an interior cell wears out.
    interior_wear = 0.004, at most 0.12;
    /// Chance of death for each tick of age past 120.
    ageing = 0.001, at most 0.007;
    /// Nutrient that a cell with full metabolism eats.
    appetite = 0.05, at most 0.12;
    /// Nutrient that an empty cell regains.
    regrowth = 0.01, at most 0.5;
    /// Largest shift in nutrient that a passing patch of weather brings.
    weather = 0.2, at most 1.0;
    /// Scent that a cell with full output adds.
    scent = 0.3, at most 1.0;
    /// Scale of the chance to grow into an empty cell.
    growth = 8.0, at most 100.0;
    /// Toxin that a border cell with full output adds to itself; its surroundings get twice that.
    toxin = 0.06, at most 0.16;
    /// Share of the toxin that decays.
    toxin_decay = 0.05, at most 0.99;
    /// Scale of the chance to capture a cell.
    combat = 1.0, at most 10.0;
    /// Scale of the chance that a colony mutates.
    mutation = 1.0, at most 100.0;
    /// Scale of the chance that a mutation founds a species.
    speciation = 1.0, at most 100.0;
    /// Chance that a colony is checked for having come apart.
    division = 0.01, at most 1.0;
    /// Scale of the genetic distance within which touching relatives merge.
    merging = 1.0, at most 100.0;
    /// Scale of the chance that touching colonies exchange genes.
    transfer = 1.0, at most 100.0;
    /// Scale of the chance that a founder arrives.
    immigration = 1.0, at most 100.0;
}
