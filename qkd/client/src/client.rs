//! What a careful SAE does, whatever the wire binding.

use qtrunk_tls::Credentials;
use tokio::time::{Instant, sleep};
use zeroize::Zeroizing;

use crate::binding::{Binding, Cause, Rejection, Status};
use crate::etsi014::Etsi014;
use crate::https::{Https, Request};
use crate::pace::{Backoff, BatchSize, Patience};
use crate::repeats::Seen;
use crate::settings::invalid;
use crate::{Error, Key, KeyId, Kind, Result, Settings, SettingsError};

const MAX_SAE_ID_BYTES: usize = 256;

/// The body of a success, or the KME's reason for giving none.
type Answer = std::result::Result<Zeroizing<Vec<u8>>, Rejection>;

/// Speaks to our KME about one peer. Dropping a call's future loses only that call's keys.
pub struct Client {
    https: Https,
    binding: Box<dyn Binding>,
    draws: BatchSize,
    collections: BatchSize,
    patience: Patience,
    backoff: Backoff,
    seen_ids: Seen,
    seen_keys: Seen,
}

impl Client {
    /// Connects only when first used.
    pub fn new(
        settings: &Settings,
        credentials: &Credentials,
        peer_sae_id: &str,
    ) -> std::result::Result<Self, SettingsError> {
        if !(1..=MAX_SAE_ID_BYTES).contains(&peer_sae_id.len()) {
            return Err(invalid("sae_id", "must have 1 to 256 bytes"));
        }
        let (endpoint, bits) = (settings.endpoint()?, settings.key_bits()?);
        let binding = Etsi014::new(&endpoint.prefix, peer_sae_id, bits, settings.method);
        Ok(Self {
            https: Https::new(endpoint, credentials),
            binding: Box::new(binding),
            draws: BatchSize::default(),
            collections: BatchSize::default(),
            patience: Patience::default(),
            backoff: Backoff::default(),
            seen_ids: Seen::default(),
            seen_keys: Seen::default(),
        })
    }

    pub async fn status(&mut self) -> Result<Status> {
        let status = match self.ask(self.binding.status()).await {
            Ok(Ok(body)) => self.binding.read_status(&body),
            Ok(Err(rejection)) => Err(failure(rejection, &[], Kind::Refused)),
            Err(error) => Err(error),
        };
        status.map_err(|error| self.advise(error))
    }

    /// Takes new keys from the pool: at least one, and at most `count`.
    pub async fn draw(&mut self, count: usize) -> Result<Vec<Key>> {
        let keys = self.draw_batch(count.max(1)).await;
        self.conclude(keys)
    }

    /// Fetches the keys that the peer drew: all of them, in the order of `ids`.
    ///
    /// After an error some may be gone from the KME, so abandon them all.
    pub async fn collect(&mut self, ids: &[KeyId]) -> Result<Vec<Key>> {
        let keys = self.collect_all(ids).await;
        self.conclude(keys)
    }

    async fn draw_batch(&mut self, wanted: usize) -> Result<Vec<Key>> {
        const SHORT_POOL: &[Cause] = &[Cause::BadRequest, Cause::Busy];
        let mut may_change_method = true;
        loop {
            let count = wanted.min(self.draws.get());
            match self.ask(self.binding.draw(count)).await? {
                Ok(body) => {
                    let mut keys = self.binding.read_keys(&body)?;
                    if keys.is_empty() {
                        return Err(Error::new(Kind::NoKeys, "the KME has no keys"));
                    }
                    keys.truncate(count);
                    self.draws.granted();
                    return Ok(keys);
                }
                Err(rejection) if self.changes_method(&rejection, &mut may_change_method) => {}
                Err(rejection) => {
                    let short = SHORT_POOL.contains(&rejection.cause);
                    if short {
                        (self.draws).refused(count, rejection.cause == Cause::BadRequest);
                    }
                    if !short || count == 1 {
                        return Err(failure(rejection, SHORT_POOL, Kind::NoKeys));
                    }
                }
            }
        }
    }

    async fn collect_all(&mut self, ids: &[KeyId]) -> Result<Vec<Key>> {
        const NOT_YET: &[Cause] = &[Cause::NotFound, Cause::BadRequest, Cause::Busy];
        let mut found: Vec<Option<Key>> = ids.iter().map(|_| None).collect();
        let mut may_change_method = true;
        let mut waits = Backoff::default();
        let mut missed_at: Option<Instant> = None;
        loop {
            let missing: Vec<usize> = (0..ids.len())
                .filter(|&index| found[index].is_none())
                .take(self.collections.get().min(self.binding.max_ids()))
                .collect();
            if missing.is_empty() {
                let wait = missed_at.map(|at| at.elapsed());
                self.patience.came_after(wait.unwrap_or_default());
                return Ok(found.into_iter().flatten().collect());
            }
            let asked: Vec<&KeyId> = missing.iter().map(|&index| &ids[index]).collect();
            let error = match self.ask(self.binding.collect(&asked)).await? {
                Ok(body) => {
                    let keys = self.binding.read_keys(&body)?;
                    if !keys.is_empty() {
                        place(keys, ids, missing, &mut found)?;
                        self.collections.granted();
                        continue;
                    }
                    Error::new(Kind::NotFound, "the KME gave none of the keys asked for")
                }
                Err(rejection) if self.changes_method(&rejection, &mut may_change_method) => {
                    continue;
                }
                Err(rejection) => {
                    if rejection.cause == Cause::BadRequest {
                        self.collections.refused(asked.len(), true);
                        if asked.len() > 1 {
                            continue;
                        }
                    }
                    failure(rejection, NOT_YET, Kind::NotFound)
                }
            };
            if error.kind != Kind::NotFound {
                return Err(error);
            }
            let now = Instant::now();
            let deadline = *missed_at.get_or_insert(now) + self.patience.get();
            if now >= deadline {
                self.patience.ran_out();
                return Err(error);
            }
            sleep(waits.next().min(deadline - now)).await;
        }
    }

    async fn ask(&mut self, request: Request) -> Result<Answer> {
        let reply = self.https.send(request).await?;
        Ok(match reply.status.is_success() {
            true => Ok(reply.body),
            false => Err(self.binding.read_rejection(&reply)),
        })
    }

    fn changes_method(&mut self, rejection: &Rejection, allowed: &mut bool) -> bool {
        rejection.cause == Cause::WrongMethod
            && std::mem::take(allowed)
            && self.binding.change_method()
    }

    /// Every key passes here on its way to the caller.
    fn conclude(&mut self, keys: Result<Vec<Key>>) -> Result<Vec<Key>> {
        let checked = keys.and_then(|keys| {
            keys.iter().try_for_each(|key| self.check(key))?;
            self.backoff = Backoff::default();
            Ok(keys)
        });
        checked.map_err(|error| self.advise(error))
    }

    fn check(&mut self, key: &Key) -> Result<()> {
        let (id, bytes) = (&key.id, key.bytes.len());
        let fault = if !(Key::MIN_BYTES..=Key::MAX_BYTES).contains(&bytes) {
            format!(
                "gave a key of {} bits, where 256 to 8192 are usable",
                bytes * 8
            )
        } else if key.bytes.iter().all(|&byte| byte == key.bytes[0]) {
            format!("gave a key that is one byte over and over, with the ID {id}")
        } else if !self.seen_ids.insert(id.as_str().as_bytes()) {
            format!("repeated the key ID {id}")
        } else if !self.seen_keys.insert(&key.bytes) {
            format!("repeated an earlier key under the ID {id}")
        } else {
            return Ok(());
        };
        Err(Error::faulty(format!("the KME {fault}")))
    }

    fn advise(&mut self, mut error: Error) -> Error {
        error.retry_after = self.backoff.next();
        error
    }
}

/// The `expected` causes are the call's ordinary way to fail, and become `kind`.
fn failure(rejection: Rejection, expected: &[Cause], kind: Kind) -> Error {
    let kind = match rejection.cause {
        cause if expected.contains(&cause) => kind,
        Cause::Busy | Cause::Broken => Kind::Unreachable,
        _ => Kind::Refused,
    };
    Error::new(kind, rejection.message)
}

/// Files each key under the ID that asked for it, which the KME may give back in another case.
fn place(
    keys: Vec<Key>,
    ids: &[KeyId],
    mut missing: Vec<usize>,
    found: &mut [Option<Key>],
) -> Result<()> {
    for key in keys {
        let exact = |&index: &usize| ids[index] == key.id;
        let alike = |&index: &usize| ids[index].as_str().eq_ignore_ascii_case(key.id.as_str());
        let position = (missing.iter().position(exact))
            .or_else(|| missing.iter().position(alike))
            .ok_or_else(|| Error::faulty(format!("the KME gave the key {} unasked", key.id)))?;
        let index = missing.remove(position);
        let id = ids[index].clone();
        found[index] = Some(Key { id, ..key });
    }
    Ok(())
}
