//! What a line's key protocol leaves in the audit log.

use std::time::Duration;

use qtrunk_protocol::{Command, Failure, Link, State, Status};
use serde_json::{Value, json};

use crate::audit::Audit;

/// A peer that is away for a week must not fill the log with its excuses.
const REASONS_PER_ALARM: usize = 8;

pub(super) struct Trail {
    pub audit: Audit,
    /// The alarm for the link's state, with the link's ID and the reasons given so far.
    alarm: Option<(State, String, Vec<String>)>,
    /// The link of the latest key, until that key's end is recorded.
    keyed: Option<String>,
}

/// A command as its entry shows it, but for the outcome.
pub(super) fn describe(by: &str, command: &Command) -> Value {
    let (action, id) = match command {
        Command::Apply(Link { id, settings }) => {
            return json!({"by": by, "action": "apply", "link": id, "settings": settings});
        }
        Command::Delete(id) => ("delete", id),
        Command::Rotate(id) => ("rotate", id),
        Command::Zeroize(id) => ("zeroize", id),
        Command::Resume(id) => ("resume", id),
    };
    json!({"by": by, "action": action, "link": id})
}

impl Trail {
    pub fn new(audit: Audit) -> Self {
        Self {
            audit,
            alarm: None,
            keyed: None,
        }
    }

    pub fn answered(&self, mut change: Value, result: &Result<(), Failure>) {
        change["outcome"] = json!(result.as_ref().map_or_else(|f| &f.reason[..], |()| "done"));
        self.audit.record("change", change);
    }

    pub fn switched(&mut self, link: &Link, key_id: Option<&str>, life: Duration) {
        let (cipher, life_s) = (&link.settings.cipher, life.as_secs_f64().ceil() as u64);
        let key = json!({"link": link.id, "key_id": key_id, "cipher": cipher, "life_s": life_s});
        self.audit.record("key", key);
        self.keyed = Some(link.id.clone());
    }

    pub fn is_keyed(&self) -> bool {
        self.keyed.is_some()
    }

    pub fn stopped_sending(&mut self) {
        if let Some(link) = self.keyed.take() {
            self.audit.record("key_end", json!({"link": link}));
        }
    }

    /// `earlier` is absent at the start.
    pub fn follow(&mut self, earlier: Option<&Status>, status: &Status) {
        let id = status.link.as_ref().map(|link| link.id.as_str());
        let holds = |status: &Status| (status.zeroized, status.peer_zeroized);
        if earlier.is_none_or(|old| old.link != status.link || holds(old) != holds(status)) {
            let old_id = earlier.and_then(|old| Some(old.link.as_ref()?.id.as_str()));
            let in_force = json!({
                "link": id.or(old_id),
                "settings": status.link.as_ref().map(|link| &link.settings),
                "zeroized": status.zeroized,
                "peer_zeroized": status.peer_zeroized,
            });
            self.audit.record("link", in_force);
        }
        if earlier.is_some_and(Status::without_qkd) != status.without_qkd() {
            let raised = status.without_qkd();
            let reason = if raised {
                &status.condition.reason[..]
            } else {
                ""
            };
            self.audit.alarm(id, "without_qkd", raised, reason);
        }
        self.follow_state(id, status);
    }

    fn follow_state(&mut self, id: Option<&str>, status: &Status) {
        let (state, reason) = (status.condition.state, &status.condition.reason);
        let is_over =
            |(old, link, _): &mut (State, String, _)| (*old, Some(&link[..])) != (state, id);
        if let Some((old, link, _)) = self.alarm.take_if(is_over) {
            self.audit.alarm(Some(&link), &old.to_string(), false, "");
        }
        let Some(link) = id.filter(|_| state != State::Secured) else {
            return;
        };
        let (.., reasons) = (self.alarm).get_or_insert_with(|| (state, link.into(), Vec::new()));
        if reasons.len() < REASONS_PER_ALARM && !reasons.contains(reason) {
            reasons.push(reason.clone());
            self.audit.alarm(id, &state.to_string(), true, reason);
        }
    }
}
