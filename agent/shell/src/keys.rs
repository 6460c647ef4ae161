//! The key table's commands and status.

use std::time::Duration;

use qtrunk_engine::{Cipher, Direction, Error, KeyState, KeyStatus, Number, Result};
use zeroize::Zeroizing;

use crate::bus::Access::{self, Read, Write};
use crate::device::{Device, Field, shift_in};
use crate::registers::key_status::*;
use crate::registers::{
    cells_sent, key_action, key_command, key_data, key_lifetime, key_state, protection, way,
};

const KEY_WORDS: usize = 8;
const STATES: [[Field; 4]; 2] = [
    [TRANSMIT_0, TRANSMIT_1, TRANSMIT_2, TRANSMIT_3],
    [RECEIVE_0, RECEIVE_1, RECEIVE_2, RECEIVE_3],
];
const SETTLED: Access = BUSY.becomes(AT, 0);
pub const ERASED: Access = protection::ERASING.becomes(protection::AT, 0);

pub fn way_code(direction: Direction) -> u32 {
    match direction {
        Direction::Transmit => way::TRANSMIT,
        Direction::Receive => way::RECEIVE,
    }
}

fn state_field(direction: Direction, number: Number) -> Field {
    STATES[way_code(direction) as usize][number.index()]
}

fn command(action: u32, direction: Direction, number: Number) -> u32 {
    key_command::ACTION.put(action)
        | key_command::DIRECTION.put(way_code(direction))
        | key_command::ASSOCIATION.put(number.index() as u32)
}

/// Stages a key, gives `command` for it, and returns the status once the module has it.
fn deliver(device: &Device, command: u32, slot: usize, cipher: &Cipher, key: &[u8]) -> Result<u32> {
    if key.len() != cipher.key_bytes || key.len() > 4 * KEY_WORDS {
        return Err(Error::KeyLength {
            cipher: cipher.name.clone(),
            expected: cipher.key_bytes.min(4 * KEY_WORDS),
            got: key.len(),
        });
    }
    let place =
        key_command::SLOT.put(slot as u32) | key_command::VARIANT.put(cipher.variant.into());
    let mut accesses = Zeroizing::new(Vec::with_capacity(KEY_WORDS + 4));
    accesses.push(SETTLED);
    accesses.extend(shift_in(key_data::AT, key, KEY_WORDS));
    accesses.extend([Write(key_command::AT, command | place), SETTLED, Read(AT)]);
    let [status] = device.exchange(&accesses)?;
    Ok(status)
}

pub fn install(
    device: &Device,
    direction: Direction,
    number: Number,
    slot: usize,
    cipher: &Cipher,
    key: &[u8],
) -> Result<()> {
    let state = state_field(direction, number);
    let [before] = device.exchange(&[Read(AT)])?;
    if state.get(before) == key_state::DRAINING {
        device.perform(&[state.becomes(AT, key_state::FREE)])?;
    }
    let command = command(key_action::INSTALL, direction, number);
    let status = deliver(device, command, slot, cipher, key)?;
    match (REFUSED.is_set(status), state.get(status)) {
        (false, key_state::LIVE) => Ok(()),
        (true, key_state::LIVE) => Err(Error::NumberInUse(direction, number)),
        _ => Err(Error::Fault(format!("slot {slot} did not take a key"))),
    }
}

/// Gives a slot under test the key of a known answer. Returns whether the shell allowed it.
pub fn install_for_test(
    device: &Device,
    direction: Direction,
    slot: usize,
    cipher: &Cipher,
) -> Result<bool> {
    let command = command(key_action::TEST, direction, Number::ALL[0]);
    let status = deliver(device, command, slot, cipher, &cipher.self_test.key)?;
    Ok(!REFUSED.is_set(status))
}

pub fn send_with(device: &Device, number: Number, lifetime: Duration) -> Result<()> {
    let ticks = lifetime.as_millis().clamp(1, u32::MAX.into()) as u32;
    let send = command(key_action::SEND, Direction::Transmit, number);
    let [status] = device.exchange(&[
        SETTLED,
        Write(key_lifetime::AT, ticks),
        Write(key_command::AT, send),
        SETTLED,
        Read(AT),
    ])?;
    match REFUSED.is_set(status) {
        true => Err(Error::NoKey(number)),
        false => Ok(()),
    }
}

pub fn erase(device: &Device, direction: Direction, number: Number) -> Result<()> {
    device.perform(&[
        Write(
            key_command::AT,
            command(key_action::ERASE, direction, number),
        ),
        state_field(direction, number).becomes(AT, key_state::FREE),
    ])?;
    Ok(())
}

pub fn zeroize(device: &Device) -> Result<()> {
    let zeroize = key_command::ACTION.put(key_action::ZEROIZE);
    device.perform(&[Write(key_command::AT, zeroize), ERASED])?;
    Ok(())
}

/// Fails once for each upset. The shell has then erased its keys, and takes commands again.
pub fn report_upset(device: &Device) -> Result<()> {
    let [guard] = device.exchange(&[Read(protection::AT)])?;
    if !protection::UPSET.is_set(guard) {
        return Ok(());
    }
    let acknowledge = key_command::ACTION.put(key_action::ACKNOWLEDGE);
    device.perform(&[ERASED, Write(key_command::AT, acknowledge)])?;
    let reason = "an upset damaged a key or its control, and the shell erased all keys";
    Err(Error::Fault(reason.into()))
}

pub fn status(device: &Device) -> Result<KeyStatus> {
    let [status, cells_sent, guard] =
        device.exchange(&[Read(AT), Read(cells_sent::AT), Read(protection::AT)])?;
    if protection::UPSET.is_set(guard) {
        report_upset(device)?;
    }
    let [transmit, receive] = STATES.map(|fields| {
        fields.map(|field| match field.get(status) {
            key_state::FREE => KeyState::Free,
            key_state::DRAINING => KeyState::Draining,
            _ => KeyState::Live,
        })
    });
    let number = |valid: Field, number: Field| {
        Number::new(number.get(status)).filter(|_| valid.is_set(status))
    };
    Ok(KeyStatus {
        transmit,
        receive,
        sending: number(SENDING, SEND_NUMBER),
        cells_sent,
        receiving: number(RECEIVING, RECEIVE_NUMBER),
    })
}

/// Whether `slot` holds a key that is not on its way out.
pub fn any_in(device: &Device, slot: usize) -> Result<bool> {
    let [status] = device.exchange(&[Read(AT)])?;
    Ok(STATES.as_flattened().iter().zip(0..).any(|(state, key)| {
        matches!(state.get(status), key_state::LIVE | key_state::LOADING)
            && (SLOTS.get(status) >> key & 1) as usize == slot
    }))
}
