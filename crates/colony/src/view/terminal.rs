//! Taking the terminal over, and giving it back however the program ends.

use std::io::{self, BufWriter, IsTerminal, Stdout};
use std::{panic, process};

use anyhow::{Result, ensure};
use ratatui::Terminal;
use ratatui::backend::CrosstermBackend;
use ratatui::crossterm::event::{DisableMouseCapture, EnableMouseCapture};
use ratatui::crossterm::terminal::{self, EnterAlternateScreen, LeaveAlternateScreen};
use ratatui::crossterm::{cursor, execute};

use crate::interrupt;

/// Enough for a whole screen, so that the terminal never shows half of one.
const BUFFER: usize = 1 << 20;

pub struct Session {
    pub terminal: Terminal<CrosstermBackend<BufWriter<Stdout>>>,
}

impl Session {
    pub fn start() -> Result<Self> {
        ensure!(io::stdout().is_terminal(), "the viewer needs a terminal; `colony run` does not");
        // The signal cannot be left to the main loop: reading a terminal that has hung up never ends.
        ctrlc::set_handler(|| {
            let _no_more_drawing = io::stdout().lock();
            restore();
            process::exit(interrupt::EXIT_CODE.into());
        })?;
        let report = panic::take_hook();
        panic::set_hook(Box::new(move |panic| {
            restore();
            report(panic);
        }));

        let backend = CrosstermBackend::new(BufWriter::with_capacity(BUFFER, io::stdout()));
        let session = Self { terminal: Terminal::new(backend)? };
        terminal::enable_raw_mode()?;
        execute!(io::stdout(), EnterAlternateScreen, EnableMouseCapture)?;
        Ok(session)
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        restore();
    }
}

/// Does its work only once: leaving the alternate screen again would move the cursor back over a
/// panic's message. There is nothing to be done about failures.
fn restore() {
    if terminal::is_raw_mode_enabled().unwrap_or(true) {
        _ = execute!(io::stdout(), DisableMouseCapture, LeaveAlternateScreen, cursor::Show);
        _ = terminal::disable_raw_mode();
    }
}
