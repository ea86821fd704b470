//! The ranking, the inspector and the help.

use ratatui::style::{Color, Stylize};
use ratatui::text::Line;
use ratatui::widgets::{Padding, Paragraph};
use tightloop_grid::Trait;
use tightloop_grid::frame::Picture;

use super::input::KEYS;
use super::theme::{self, ACCENT, BAD, FAINT, GOOD, GROUND, INK, WARNING, gauge, panel};
use crate::history::Census;
use crate::protocol::Details;
use crate::text::grouped;

/// The columns of the side panel, and those within its frame.
pub const WIDTH: u16 = 38;
const INNER: usize = WIDTH as usize - 4;
const LABEL: usize = 17;

pub fn ranking(census: &Census) -> Paragraph<'static> {
    let lines = census.largest.iter().map(|colony| {
        let cells = grouped(colony.population);
        let mut line =
            Line::from("■ ".fg(theme::tint(colony.colour))) + colony.name.to_string().fg(INK);
        let room = INNER.saturating_sub(line.width() + 1);
        line.push_span(format!(" {cells:>room$}").fg(FAINT));
        line
    });
    Paragraph::new(Vec::from_iter(lines)).block(panel("Colonies"))
}

/// The inspector, with its height.
pub fn inspector(details: &Details, picture: &Picture) -> (Paragraph<'static>, u16) {
    let Details { colony, centre: (x, y) } = details;
    let (profile, tint) = (&colony.profile, theme::tint(colony.profile.colour));
    let fact =
        |label: &str, value: String| Line::from(format!("{label:9}").fg(FAINT)) + value.fg(INK);
    let level = |label: &str, share: f32, value: f32, colour: Color| {
        let mut line = Line::from(format!("{label:LABEL$}").fg(FAINT));
        line.extend(gauge(share, INNER - LABEL - 6, colour));
        line + format!("{value:6.2}").fg(INK)
    };

    let parent = profile.parent.map_or("none: a founder".into(), |id| {
        let parent = picture.colonies().iter().find(|colony| colony.id == id);
        parent.map_or(format!("{id}, extinct"), |parent| parent.name.to_string())
    });
    let mood = match () {
        () if colony.dormant => "dormant",
        () if colony.stress > 0.5 => "strained",
        () => "thriving",
    };
    let mut lines = vec![
        Line::from("■ ".fg(tint)) + profile.name.to_string().fg(INK).bold().italic(),
        fact("parent", parent),
        fact("cells", format!("{}, peak {}", grouped(profile.population), grouped(colony.peak))),
        fact("around", format!("{x}, {y}")),
        fact(
            "state",
            format!("{mood}, age {}", grouped(picture.tick().saturating_sub(colony.born))),
        ),
        Line::default(),
        level("stress", colony.stress, colony.stress, BAD),
        level("biofilm", colony.biofilm, colony.biofilm, GOOD),
        level("quorum", colony.quorum(), colony.quorum(), WARNING),
        Line::default(),
    ];
    lines.extend(Trait::ALL.map(|which| {
        let (value, (least, most)) = (colony.genome[which], which.range().into_inner());
        level(which.name(), (value - least) / (most - least), value, tint)
    }));
    let height = lines.len() as u16 + 2;
    (Paragraph::new(lines).block(panel(&format!("Colony {}", profile.id))), height)
}

/// The help, with its width and height.
pub fn help() -> (Paragraph<'static>, u16, u16) {
    let lines =
        KEYS.map(|(keys, effect)| Line::from(format!("{keys:21}").fg(ACCENT)) + effect.fg(INK));
    let frame = panel("Keys").padding(Padding::symmetric(2, 1));
    (Paragraph::new(Vec::from(lines)).block(frame).bg(GROUND), 52, KEYS.len() as u16 + 4)
}
