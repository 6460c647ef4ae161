//! A module's known-answer test, through the shell's test port.

use qtrunk_engine::{Cipher, Direction, Result};

use crate::bus::Access::{self, Read, Write};
use crate::device::{Device, shift_in};
use crate::keys;
use crate::registers::{beat_kind, test_data, test_offer, test_result, test_status};

const BEAT_BYTES: usize = 64;
const BEAT_WORDS: usize = BEAT_BYTES / 4;

fn offer(place: u32, kind: u32, data: &[u8]) -> impl Iterator<Item = Access> {
    let beat = test_offer::KIND.put(kind) | test_offer::BYTES.put(data.len() as u32);
    shift_in(test_data::AT, data, BEAT_WORDS).chain([
        Write(test_offer::AT, place | beat),
        test_status::WAITING.becomes(test_status::AT, 0),
    ])
}

/// Whether the next beat from the module is of this kind, and starts with `expected`.
fn returns(device: &Device, kind: u32, expected: &[u8]) -> Result<bool> {
    let mut accesses = vec![
        test_status::RESULT_VALID.becomes(test_status::AT, 1),
        Read(test_status::AT),
    ];
    accesses.extend([Read(test_result::AT); BEAT_WORDS]);
    let Some(values) = device.attempt(&accesses)? else {
        return Ok(false);
    };
    let data: Vec<u8> = values[1..]
        .iter()
        .flat_map(|word| word.to_le_bytes())
        .collect();
    let length = test_status::RESULT_BYTES.get(values[0]) as usize;
    Ok(test_status::RESULT_KIND.get(values[0]) == kind
        && (kind == beat_kind::TRAILER || length == expected.len())
        && data.starts_with(expected))
}

fn passes_one_way(
    device: &Device,
    slot: usize,
    cipher: &Cipher,
    direction: Direction,
) -> Result<bool> {
    let answer = &cipher.self_test;
    let (input, output) = match direction {
        Direction::Transmit => (&answer.plaintext, &answer.ciphertext),
        Direction::Receive => (&answer.ciphertext, &answer.plaintext),
    };
    let place =
        test_offer::SLOT.put(slot as u32) | test_offer::DIRECTION.put(keys::way_code(direction));
    let cell: Vec<Access> = shift_in(test_data::AT, &answer.nonce, answer.nonce.len() / 4)
        .chain(offer(place, beat_kind::HEADER, &answer.associated_data))
        .chain(
            input
                .chunks(BEAT_BYTES)
                .flat_map(|beat| offer(place, beat_kind::PAYLOAD, beat)),
        )
        .chain(offer(place, beat_kind::TRAILER, &[]))
        .collect();
    if !keys::install_for_test(device, direction, slot, cipher)? || device.attempt(&cell)?.is_none()
    {
        return Ok(false);
    }
    for beat in output.chunks(BEAT_BYTES) {
        if !returns(device, beat_kind::PAYLOAD, beat)? {
            return Ok(false);
        }
    }
    returns(device, beat_kind::TRAILER, &answer.tag)
}

/// A module that hangs fails too.
pub fn passes(device: &Device, slot: usize, cipher: &Cipher) -> Result<bool> {
    Ok(passes_one_way(device, slot, cipher, Direction::Transmit)?
        && passes_one_way(device, slot, cipher, Direction::Receive)?)
}
