//! `colony view`: a served world in the terminal.

mod camera;
mod chart;
mod input;
mod map;
mod panels;
mod screen;
mod terminal;
#[cfg(test)]
mod tests;
mod theme;

use std::time::{Duration, Instant};

use anyhow::Result;
use ratatui::crossterm::event;
use ratatui::layout::Position;

use self::camera::Camera;
use self::terminal::Session;
use crate::client::{Client, News};
use crate::history::{Census, History};
use crate::protocol::{Command, Details, Status};

/// How long the keyboard is watched before the socket gets its turn.
const TURN: Duration = Duration::from_millis(10);
/// How long an answer stays on the screen.
const ANSWER_TIME: Duration = Duration::from_secs(3);

/// All that is on the screen.
struct Viewer {
    client: Client,
    /// Why there is no connection, unless there is one.
    offline: Option<String>,
    status: Status,
    selected: Option<Box<Details>>,
    history: History,
    /// The last answer, and when it came.
    answer: Option<(Result<String, String>, Instant)>,
    camera: Camera,
    /// Where the mouse button is being held, and whether it has moved since it went down.
    grip: Option<(Position, bool)>,
    /// The lines of the inspector that are above its top.
    scroll: u16,
    show_panels: bool,
    show_help: bool,
    /// Whether something else has written on the screen, so that all of it must be drawn again.
    soiled: bool,
    quit: bool,
}

/// Shows what `client` is sent, until the user quits or it is `done`.
pub fn watch(client: Client, done: impl Fn() -> bool) -> Result<()> {
    let mut session = Session::start()?;
    let (mut viewer, mut changed) = (Viewer::new(client), true);
    while !viewer.quit && !done() {
        if std::mem::take(&mut viewer.soiled) {
            session.terminal.clear()?;
        }
        if changed {
            session.terminal.draw(|frame| viewer.draw(frame))?;
        }
        changed = event::poll(TURN)?;
        while event::poll(Duration::ZERO)? {
            viewer.react(&event::read()?);
        }
        changed |= viewer.catch_up(Duration::ZERO);
    }
    Ok(())
}

impl Viewer {
    fn new(client: Client) -> Self {
        Self {
            client,
            offline: Some("connecting".into()),
            status: Status::default(),
            selected: None,
            history: History::default(),
            answer: None,
            camera: Camera::default(),
            grip: None,
            scroll: 0,
            show_panels: true,
            show_help: false,
            soiled: false,
            quit: false,
        }
    }

    /// Takes in the news, waiting so long for the first. Says whether the screen is now out of date.
    fn catch_up(&mut self, mut timeout: Duration) -> bool {
        /// A server that keeps talking must not lock the keyboard.
        const MOST: usize = 8;

        let mut changed = self.answer.take_if(|(_, came)| came.elapsed() > ANSWER_TIME).is_some();
        for _ in 0..MOST {
            let Some(news) = self.client.news(std::mem::take(&mut timeout)) else { break };
            self.hear(news);
            changed = true;
        }
        changed
    }

    fn hear(&mut self, news: News) {
        match news {
            News::Connected => {
                self.offline = None;
                self.client.watch();
            }
            News::Offline(reason) => self.offline = Some(reason),
            News::Answer(answer) => self.tell(answer),
            News::Frame(status, selected) => {
                let Some(picture) = self.client.picture() else { return };
                if status.seed != self.status.seed {
                    self.history = History::default();
                }
                let colonies = picture.colonies();
                self.history.slide(Census::take(picture.tick(), colonies.iter().copied()));
                let gone = self.selected.as_ref().map(|details| details.colony.profile);
                let gone = gone.filter(|last| colonies.iter().all(|colony| colony.id != last.id));
                if let Some(colony) = gone.filter(|_| selected.is_none()) {
                    self.tell(Ok(format!("{} is no more", colony.name)));
                }
                (self.status, self.selected) = (status, selected);
            }
        }
    }

    fn tell(&mut self, answer: Result<String, String>) {
        self.answer = Some((answer, Instant::now()));
    }

    fn command(&mut self, command: &Command) {
        if let Err(error) = self.client.send(command) {
            self.tell(Err(error.to_string()));
        }
    }
}
