//! `--config`.

use tightloop_grid::{Rules, World};

use crate::Desk;

const CONFIG: &str =
    "size = \"60x40\"\ncolonies = 7\nseed = 3\nticks = 30\n\n[rules]\ngrowth = 4\n";

#[test]
fn a_file_sets_the_world_however_it_was_saved_and_flags_win() {
    let builder = World::builder().size("60x40".parse().unwrap()).founders(7).seed(3);
    let mut world = builder.rules(Rules { growth: 4.0, ..Rules::default() }).build().unwrap();
    let mut hash_at = |tick| {
        (world.ticks()..tick).for_each(|_| _ = world.tick());
        format!("hash {:016x}", world.hash())
    };
    let desk = Desk::new();
    for text in [CONFIG.to_owned(), format!("\u{feff}{}", CONFIG.replace('\n', "  \r\n"))] {
        desk.write("c.toml", text);
        assert_eq!(desk.ok("run --config c.toml --save w"), hash_at(30));
    }
    assert_eq!(desk.ok("run --config c.toml --ticks 40"), hash_at(40));
    assert_eq!(desk.ok("run --config c.toml --resume w"), hash_at(60));

    desk.write("other.toml", "[rules]\ncombat = 0");
    desk.refuses("run --config other.toml --resume w", "other `rules`");
}

#[test]
fn an_unknown_key_or_a_bad_value_is_named() {
    let desk = Desk::new();
    for (text, cause) in [
        ("sede = 1", "unknown field `sede`"),
        ("[rules]\ngrowht = 1", "unknown field `growht`"),
        ("[rules]\ncombat = 11", "c.toml: rule `combat` is 11, but must be from 0 to 10"),
        ("[rules]\ncombat = nan", "rule `combat` is NaN"),
        ("seed = \"one\"", "seed = \"one\""),
        ("ticks = -1", "ticks = -1"),
        ("size = \"0x1\"", "from 1 to 8192"),
        ("threads = 0", "c.toml: `threads` is 0"),
        ("seed = \x1b[2J", r"\u{1b}[2J"),
        ("seed =\u{a0}1", r"seed =\u{a0}1"),
        (&"#".repeat(2 << 20), "at most 1 MiB"),
    ] {
        desk.write("c.toml", text);
        desk.refuses("run --config c.toml", cause);
    }
    desk.write("c.toml", b"\xff\xfes\0");
    desk.refuses("run --config c.toml", "not UTF-8");
}
