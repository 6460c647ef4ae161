//! The client against the emulator, and against scripted replies that no KME should give.

mod emulator;
mod quirks;
mod scripted;

use qtrunk_qkd::{Client, Key, KeyId, Kind, Result};

fn ids(keys: &[Key]) -> Vec<KeyId> {
    keys.iter().map(|key| key.id.clone()).collect()
}

#[track_caller]
fn assert_same(drawn: &[Key], collected: &[Key]) {
    assert_eq!(ids(drawn), ids(collected));
    assert!(drawn.iter().zip(collected).all(|(a, b)| a.bytes == b.bytes));
}

/// Draws up to `count` keys at one end, and demands the same ones at the other.
async fn share(master: &mut Client, slave: &mut Client, count: usize) -> Vec<Key> {
    let drawn = master.draw(count).await.unwrap();
    assert_same(&drawn, &slave.collect(&ids(&drawn)).await.unwrap());
    drawn
}

#[track_caller]
fn assert_fails<T: std::fmt::Debug>(result: Result<T>, kind: Kind, words: &str) -> String {
    let error = result.unwrap_err();
    let message = error.to_string();
    assert!(error.kind == kind && message.contains(words), "{error:?}");
    assert!(!error.retry_after.is_zero() && !message.contains('\n'));
    message
}
