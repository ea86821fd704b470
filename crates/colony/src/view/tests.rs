//! The viewer on a pretend terminal, with a real server.

use std::time::{Duration, Instant};

use ratatui::Terminal;
use ratatui::backend::TestBackend;
use ratatui::crossterm::event::{
    Event, KeyCode, KeyModifiers, MouseButton, MouseEvent, MouseEventKind,
};
use tightloop_grid::Size;
use tightloop_net::Security;

use super::Viewer;
use crate::client::{Client, News};
use crate::serve::Server;
use crate::settings::Settings;

fn viewing(size: Size, test: impl FnOnce(&mut Viewer)) {
    let settings = Settings { size: Some(size), threads: Some(1), ..Settings::default() };
    let server = Server::bind(settings, 1.0, "tcp://127.0.0.1:*", Security::null()).unwrap();
    let client = Client::connect(&server.endpoint().to_string(), Security::null()).unwrap();
    let mut viewer = Viewer::new(client);
    assert!(screen(&mut viewer, 80, 24).contains("waiting for a world"));
    let session = |_: &dyn Fn() -> bool| {
        expect(&mut viewer, "occupied");
        test(&mut viewer);
        Ok(())
    };
    server.run_beside(session).unwrap();
    expect(&mut viewer, "OFFLINE");
}

fn screen(viewer: &mut Viewer, width: u16, height: u16) -> String {
    let mut terminal = Terminal::new(TestBackend::new(width, height)).unwrap();
    terminal.draw(|frame| viewer.draw(frame)).unwrap();
    terminal.backend().buffer().content().iter().map(|cell| cell.symbol()).collect()
}

/// Lets the viewer run until `text` is on its screen.
fn expect(viewer: &mut Viewer, text: &str) {
    let start = Instant::now();
    while let Some(shown) = Some(screen(viewer, 120, 36)).filter(|shown| !shown.contains(text)) {
        assert!(start.elapsed() < Duration::from_secs(30), "{text:?} is not in {shown:?}");
        viewer.catch_up(Duration::from_millis(100));
    }
}

fn press(viewer: &mut Viewer, key: KeyCode) {
    viewer.react(&Event::Key(key.into()));
}

#[test]
fn keys_and_clicks_control_the_world_and_the_view() {
    viewing(Size::new(120, 60).unwrap(), |viewer| {
        expect(viewer, "Populations");
        for (key, text) in [
            (' ', "PAUSED"),
            (']', "speed 2×"),
            ('R', "seed 2"),
            ('+', "zoom 1.4×"),
            ('s', "spawned"),
            ('?', "centre on the selection"),
            ('x', "PAUSED"),
        ] {
            press(viewer, KeyCode::Char(key));
            expect(viewer, text);
        }
        expect(viewer, "occupied 1%");

        let (column, row) = viewer.camera.middle().into();
        for kind in [MouseEventKind::Down, MouseEventKind::Up].map(|it| it(MouseButton::Left)) {
            let modifiers = KeyModifiers::NONE;
            viewer.react(&Event::Mouse(MouseEvent { kind, column, row, modifiers }));
        }
        expect(viewer, "Colony #6");
        expect(viewer, "aggression");
        (0..3).for_each(|_| press(viewer, KeyCode::PageDown));
        expect(viewer, "north-east");
        press(viewer, KeyCode::Tab);
        expect(viewer, "Colony #1");
        press(viewer, KeyCode::Esc);
        expect(viewer, " Colonies ");
        press(viewer, KeyCode::Char('q'));
        assert!(viewer.quit);
    });
}

#[test]
fn any_world_fits_any_terminal() {
    for (width, height) in [(1, 1), (8192, 1), (1, 8192)] {
        viewing(Size::new(width, height).unwrap(), |viewer| {
            for key in [KeyCode::Tab, KeyCode::Char('+'), KeyCode::Left, KeyCode::Char('?')] {
                press(viewer, key);
                viewer.catch_up(Duration::from_millis(50));
                for (columns, rows) in [(0, 0), (1, 1), (3, 40), (40, 3), (76, 22), (200, 50)] {
                    let cells = screen(viewer, columns, rows).chars().count();
                    assert_eq!(cells, usize::from(columns * rows));
                }
            }
        });
    }
}

#[test]
fn a_server_cannot_send_escape_codes_to_the_terminal() {
    viewing(Size::new(20, 20).unwrap(), |viewer| {
        viewer.hear(News::Answer(Err("a\x1b[2Jb".into())));
        assert!(screen(viewer, 80, 24).contains(r"a\u{1b}[2Jb"));
    });
}
