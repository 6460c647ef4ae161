//! Prints entries, or the intervals that keys protected.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::time::{Duration, SystemTime};

use base64::prelude::{BASE64_STANDARD, Engine};
use clap::Args;
use humantime::{format_rfc3339_micros, parse_rfc3339_weak};
use qtrunk_tls::{Fingerprint, names};
use serde_json::{Map, Value, json};

type Entry = Map<String, Value>;

#[derive(Args)]
pub struct Options {
    /// A line of JSON for each entry, as it was signed
    #[arg(long)]
    json: bool,
    /// Print the interval that each key protected, in place of entries
    #[arg(long, conflicts_with = "kind")]
    keys: bool,
    /// Only this kind, such as change or alarm; may be repeated
    #[arg(long)]
    kind: Vec<String>,
    /// Only this link
    #[arg(long, value_name = "ID")]
    link: Option<String>,
    /// From this time in UTC, such as 2027-01-31 or "2027-01-31 12:00:00"
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    since: Option<SystemTime>,
    /// Up to this time
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    until: Option<SystemTime>,
}

fn parse_time(text: &str) -> Result<SystemTime, &'static str> {
    let text = text.trim().to_uppercase();
    let mut completed = ["", ":00", " 00:00:00"].into_iter();
    let time = completed.find_map(|rest| parse_rfc3339_weak(&format!("{text}{rest}")).ok());
    time.ok_or("give a time in UTC, such as \"2027-01-31 12:00:00\"")
}

pub struct Printer<W> {
    options: Options,
    out: W,
    /// The entry of the key that each line sends with.
    sending: BTreeMap<String, Entry>,
}

fn text<'a>(entry: &'a Entry, field: &str) -> &'a str {
    entry.get(field).and_then(Value::as_str).unwrap_or_default()
}

fn time(entry: &Entry, field: &str) -> Option<SystemTime> {
    parse_rfc3339_weak(text(entry, field)).ok()
}

impl<W: Write> Printer<W> {
    pub fn new(options: Options, out: W) -> Self {
        let sending = BTreeMap::new();
        Self {
            options,
            out,
            sending,
        }
    }

    pub fn take(&mut self, line: &[u8]) -> io::Result<()> {
        let mut entry: Entry = serde_json::from_slice(line)?;
        if !entry.contains_key("kind") {
            describe_signer(&mut entry);
        }
        if self.options.keys {
            return self.follow_keys(entry);
        }
        let (kinds, at) = (&self.options.kind, time(&entry, "time"));
        let is_kind = |kind: &String| kind.eq_ignore_ascii_case(text(&entry, "kind"));
        if !(kinds.is_empty() || kinds.iter().any(is_kind)) || !self.wants(&entry, at, at) {
            return Ok(());
        }
        if self.options.json {
            self.out.write_all(line)?;
            return writeln!(self.out);
        }
        self.print(entry, &["n", "time", "kind"])
    }

    pub fn finish(mut self) -> io::Result<()> {
        self.end_all(None)
    }

    fn wants(&self, entry: &Entry, from: Option<SystemTime>, to: Option<SystemTime>) -> bool {
        let options = &self.options;
        (options.link.as_deref()).is_none_or(|link| link == text(entry, "link"))
            && options.since.is_none_or(|since| to >= Some(since))
            && options.until.is_none_or(|until| from <= Some(until))
    }

    fn follow_keys(&mut self, entry: Entry) -> io::Result<()> {
        let (line, at) = (text(&entry, "line").to_owned(), time(&entry, "time"));
        let ended = match text(&entry, "kind") {
            "key" => self.sending.insert(line, entry),
            "key_end" => self.sending.remove(&line),
            // Nothing is known from there to the next key.
            "lost" => return self.end_all(time(&entry, "since")),
            _ => None,
        };
        ended.map_or(Ok(()), |key| self.print_interval(&key, at))
    }

    fn end_all(&mut self, at: Option<SystemTime>) -> io::Result<()> {
        let keys = std::mem::take(&mut self.sending);
        (keys.values()).try_for_each(|key| self.print_interval(key, at))
    }

    fn print_interval(&mut self, key: &Entry, end: Option<SystemTime>) -> io::Result<()> {
        let from = time(key, "time");
        let life = key.get("life_s").and_then(Value::as_u64);
        let life = life.map(|seconds| Duration::from_secs(seconds.min(u32::MAX.into())));
        let expiry = from.zip(life).map(|(from, life)| from + life);
        let until = end.into_iter().chain(expiry).min();
        if !self.wants(key, from, until) {
            return Ok(());
        }
        let kept = ["line", "link", "key_id", "cipher"].into_iter();
        let mut interval = Entry::from_iter(kept.map(|name| (name.into(), json!(key.get(name)))));
        for (name, time) in [("from", from), ("until", until)] {
            let time = time.map(|time| format_rfc3339_micros(time).to_string());
            interval.insert(name.into(), json!(time));
        }
        match self.options.json {
            true => writeln!(self.out, "{}", Value::from(interval)),
            false => self.print(interval, &["from", "until"]),
        }
    }

    fn print(&mut self, mut entry: Entry, columns: &[&str]) -> io::Result<()> {
        let values = columns.iter().filter_map(|name| entry.remove(*name));
        let mut words = Vec::from_iter(values.map(|value| word(&value)));
        for (name, value) in entry {
            words.push(format!("{}={}", word(&name.into()), word(&value)));
        }
        writeln!(self.out, "{}", words.join(" "))
    }
}

/// Quotes whatever could pass for another field or line, or steer a terminal.
fn word(value: &Value) -> String {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_.:/@+".contains(c);
    let pair = |(name, value): (&String, _)| format!("{}={}", word(&json!(name)), word(value));
    match value {
        Value::String(text) if !text.is_empty() && text.chars().all(is_plain) => text.clone(),
        Value::String(text) => format!("{text:?}"),
        Value::Array(items) => format!("[{}]", Vec::from_iter(items.iter().map(word)).join(" ")),
        Value::Object(map) => format!("{{{}}}", Vec::from_iter(map.iter().map(pair)).join(" ")),
        other => other.to_string(),
    }
}

fn describe_signer(entry: &mut Entry) {
    let signer = entry.remove("signer").unwrap_or_default();
    let der = BASE64_STANDARD.decode(signer["certificates"][0].as_str().unwrap_or_default());
    let der = der.unwrap_or_default();
    let fingerprint = Fingerprint::of(&der).to_string();
    entry.insert("kind".into(), "signer".into());
    entry.insert("certificate_sha256".into(), fingerprint.into());
    entry.insert("names".into(), names(&der.into()).into());
}
