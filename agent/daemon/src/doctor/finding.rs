//! The result of one check.

use std::fmt;

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Verdict {
    Ok,
    Skip,
    Warn,
    Fail,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Finding {
    pub verdict: Verdict,
    pub subject: String,
    text: String,
    advice: String,
}

/// Every verdict but `Ok` comes with what to do about it.
macro_rules! with_advice {
    ($($name:ident => $verdict:ident),*) => {$(
        pub fn $name(subject: &str, text: impl ToString, advice: impl ToString) -> Self {
            Self {
                verdict: Verdict::$verdict,
                advice: advice.to_string(),
                ..Self::ok(subject, text)
            }
        }
    )*};
}

impl Finding {
    pub fn ok(subject: &str, text: impl ToString) -> Self {
        Self {
            verdict: Verdict::Ok,
            subject: subject.into(),
            text: text.to_string(),
            advice: String::new(),
        }
    }

    with_advice!(skip => Skip, warn => Warn, fail => Fail);
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let verdict = match self.verdict {
            Verdict::Ok => "ok",
            Verdict::Skip => "skip",
            Verdict::Warn => "WARN",
            Verdict::Fail => "FAIL",
        };
        let [subject, text, advice] = [&self.subject, &self.text, &self.advice]
            .map(|text| text.replace(char::is_control, " "));
        write!(f, "{verdict:<6}{subject}: {text}")?;
        match advice.is_empty() {
            true => Ok(()),
            false => write!(f, "\n      {advice}"),
        }
    }
}
