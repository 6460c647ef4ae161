//! The log: one line an event, on standard error.

use std::fmt::Display;
use std::io::{self, Write};
use std::time::{Duration, Instant};

/// A log that cannot be written is no reason to stop keying.
pub fn say(text: impl Display) {
    let text = text.to_string().replace(char::is_control, " ");
    let _ = io::stderr().write_all(format!("qtrunk-agent: {text}\n").as_bytes());
}

/// A log for events whose rate others decide.
pub struct Throttled {
    subject: String,
    window_start: Instant,
    lines: u32,
}

impl Throttled {
    const WINDOW: Duration = Duration::from_secs(10);
    const LINES: u32 = 50;

    pub fn new(subject: String) -> Self {
        Self {
            subject,
            window_start: Instant::now(),
            lines: 0,
        }
    }

    pub fn say(&mut self, text: impl Display) {
        let subject = &self.subject;
        if self.window_start.elapsed() >= Self::WINDOW {
            if self.lines > Self::LINES {
                let dropped = self.lines - Self::LINES;
                say(format_args!("{subject}: {dropped} events were not logged"));
            }
            self.window_start = Instant::now();
            self.lines = 0;
        }
        self.lines = self.lines.saturating_add(1);
        if self.lines <= Self::LINES {
            say(format_args!("{subject}: {text}"));
        }
    }
}
