//! A connection to a server, which comes back by itself when it breaks.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use tightloop_grid::Size;
use tightloop_grid::frame::{DecodeError, Decoder, Picture};
use tightloop_net::{Dealer, Event, Events, Security};

use crate::protocol::{self, Command, Details, NEXT, Notice, Status, WATCH};

/// Something that a client has heard.
#[derive(Debug)]
pub enum News {
    Connected,
    /// There is no connection, for this reason.
    Offline(String),
    /// There is a new [picture](Client::picture).
    Frame(Status, Option<Box<Details>>),
    /// A command was accepted or refused, or a message made no sense.
    Answer(Result<String, String>),
}

pub struct Client {
    pub endpoint: String,
    socket: Dealer,
    events: Events,
    decoder: Decoder,
}

impl Client {
    /// Starts to connect. The server need not be there yet.
    pub fn connect(endpoint: &str, security: Security) -> Result<Self> {
        // A command must fail while there is no connection, rather than take effect much later.
        let largest = Size::new(Size::MAX_SIDE, Size::MAX_SIDE)?;
        let socket = Dealer::with(protocol::options(security, largest).immediate(true))?;
        let events = socket.events();
        socket.connect(endpoint)?;
        Ok(Self { endpoint: endpoint.into(), socket, events, decoder: Decoder::new() })
    }

    /// What the last frame showed.
    pub fn picture(&self) -> Option<&Picture> {
        self.decoder.picture()
    }

    /// Sends a command, whose answer will come as news.
    pub fn send(&self, command: &Command) -> Result<()> {
        // JSON has no way to say these, so the server could not name what is wrong.
        if let Command::Speed { factor } = *command
            && !factor.is_finite()
        {
            protocol::checked_speed(factor)?;
        }
        self.socket.try_send(&protocol::to_json(command)).ok().context("not connected")
    }

    /// Asks for frames, starting with a keyframe. If the connection has broken, this is to be done
    /// again on [`News::Connected`].
    pub fn watch(&self) {
        _ = self.socket.try_send(WATCH);
    }

    /// Waits so long for news.
    pub fn news(&mut self, timeout: Duration) -> Option<News> {
        tightloop_net::poll_timeout(&mut [&mut self.events, &mut self.socket], timeout);
        while let Ok(event) = self.events.try_recv() {
            match event {
                Event::Connected(_) => return Some(News::Connected),
                Event::Disconnected { reason, .. }
                | Event::HandshakeFailed { reason, .. }
                | Event::ConnectFailed { reason, .. } => {
                    return Some(News::Offline(reason.to_string()));
                }
                _ => {}
            }
        }
        let message = self.socket.try_recv().ok()?;
        let (status, selected) = match serde_json::from_slice(&message[0]) {
            Ok(Notice::Frame { status, selected }) => (status, selected),
            Ok(Notice::Accepted { detail }) => return Some(News::Answer(Ok(detail))),
            Ok(Notice::Refused { reason }) => return Some(News::Answer(Err(reason))),
            Err(error) => return Some(News::Answer(Err(format!("not a colony server: {error}")))),
        };
        let decoded = self.decoder.decode(message.get(1).unwrap_or_default()).map(drop);
        let lost = decoded == Err(DecodeError::NeedKeyframe);
        _ = self.socket.try_send(if lost { WATCH } else { NEXT });
        Some(match decoded {
            Ok(()) => News::Frame(status, selected),
            Err(error) => News::Answer(Err(error.to_string())),
        })
    }

    /// Sends one command on a new connection, and waits for its answer.
    pub fn ask(mut self, command: &Command) -> Result<String> {
        const PATIENCE: Duration = Duration::from_secs(30);
        loop {
            match self.news(PATIENCE).with_context(|| format!("{} is silent", self.endpoint))? {
                News::Connected => self.send(command)?,
                News::Offline(reason) => bail!("no answer from {}: {reason}", self.endpoint),
                News::Answer(Ok(detail)) => return Ok(detail),
                News::Answer(Err(reason)) => bail!("refused: {reason}"),
                News::Frame(..) => {}
            }
        }
    }
}
