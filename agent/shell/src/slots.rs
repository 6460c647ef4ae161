//! Which module is in which slot, and how one gets there.

use std::borrow::Cow;
use std::sync::Mutex;
use std::time::Instant;

use qtrunk_engine::{Cipher, Error, LoadTimes, Manifest, Result};

use crate::bus::Access::{self, Read, Write};
use crate::card::Clearings;
use crate::device::{Device, lock, shift_in};
use crate::registers::{
    config_data, slot_action, slot_command, slot_identity, slot_state, slot_status,
};
use crate::{keys, self_test};

pub const SLOTS: usize = slot_status::AT.len();
/// Key changes get their turn on the bus between pieces of an image.
const PIECE_BYTES: usize = 2048;

fn command(slot: usize, action: u32) -> Access {
    let value = slot_command::ACTION.put(action) | slot_command::SLOT.put(slot as u32);
    Write(slot_command::AT, value)
}

fn reaches(slot: usize, state: u32) -> Access {
    slot_status::STATE.becomes(slot_status::AT[slot], state)
}

/// The slot's state, and its module's identity.
fn look(device: &Device, slot: usize) -> Result<[u32; 2]> {
    device.exchange(&[Read(slot_status::AT[slot]), Read(slot_identity::AT[slot])])
}

fn serves(device: &Device, slot: usize, manifest: &Manifest) -> Result<bool> {
    Ok(look(device, slot)? == [slot_state::READY, manifest.identity])
}

/// Reads until the slot has left `state`, and gives the state that it is then in.
fn leaves(device: &Device, slot: usize, state: u32, usually_for: u32) -> Result<u32> {
    if look(device, slot)?[0] == state {
        device.attempt(&[reaches(slot, usually_for)])?;
    }
    Ok(look(device, slot)?[0])
}

fn isolate(device: &Device, slot: usize) -> Result<()> {
    device.perform(&[command(slot, slot_action::ISOLATE)])?;
    match leaves(device, slot, slot_state::CLOSING, slot_state::ISOLATED)? {
        slot_state::ISOLATED | slot_state::FAILED => Ok(()),
        _ => Err(Error::Fault(format!("slot {slot} does not empty"))),
    }
}

/// Returns whether the configuration port accepted the image.
fn configure(device: &Device, slot: usize, image: &[u8]) -> Result<bool> {
    device.perform(&[
        command(slot, slot_action::BEGIN_LOAD),
        reaches(slot, slot_state::LOADING),
    ])?;
    for piece in image.chunks(PIECE_BYTES) {
        let words = shift_in(config_data::AT, piece, piece.len().div_ceil(4));
        device.perform(&words.collect::<Vec<_>>())?;
    }
    device.perform(&[command(slot, slot_action::END_LOAD)])?;
    Ok(leaves(device, slot, slot_state::CHECKING, slot_state::ISOLATED)? == slot_state::ISOLATED)
}

fn load_and_test(
    device: &Device,
    slot: usize,
    manifest: &Manifest,
    image: &[u8],
    clearings: Option<&Clearings>,
) -> Result<LoadTimes> {
    let refuse = |reason: String| Error::Load {
        module: manifest.name.clone(),
        reason,
    };
    let start = Instant::now();
    isolate(device, slot)?;
    let stream = match clearings {
        Some(clearings) => Cow::Owned(clearings.stream(device, slot, image)?.map_err(refuse)?),
        None => Cow::Borrowed(image),
    };
    if !configure(device, slot, &stream)? {
        return Err(refuse("the configuration port refused its image".into()));
    }
    device.perform(&[
        command(slot, slot_action::TEST),
        reaches(slot, slot_state::TESTING),
    ])?;
    let [_, identity] = look(device, slot)?;
    if identity != manifest.identity {
        return Err(refuse(format!(
            "it shows identity {identity:#010x}, and its manifest says {:#010x}",
            manifest.identity
        )));
    }
    let load = start.elapsed();
    for cipher in &manifest.ciphers {
        if !self_test::passes(device, slot, cipher)? {
            return Err(Error::SelfTest(cipher.name.clone()));
        }
    }
    device.perform(&[
        command(slot, slot_action::COMMISSION),
        reaches(slot, slot_state::READY),
    ])?;
    Ok(LoadTimes {
        load,
        self_test: start.elapsed() - load,
    })
}

pub struct Modules {
    /// Those that this driver has been shown and their slots, the latest asked for last.
    known: Mutex<Vec<(usize, Manifest)>>,
    /// A simulated board needs none.
    clearings: Option<Clearings>,
}

impl Modules {
    pub fn new(clearings: Option<Clearings>) -> Self {
        let known = Mutex::default();
        Self { known, clearings }
    }

    /// Runs `action` with the cipher's slot, which no load takes meanwhile.
    pub fn with(
        &self,
        device: &Device,
        name: &str,
        action: impl FnOnce(usize, &Cipher) -> Result<()>,
    ) -> Result<()> {
        for (slot, manifest) in lock(&self.known).iter().rev() {
            if let Some(cipher) = manifest.ciphers.iter().find(|cipher| cipher.name == name)
                && serves(device, *slot, manifest)?
            {
                return action(*slot, cipher);
            }
        }
        Err(Error::UnknownCipher(name.into()))
    }

    pub fn load(&self, device: &Device, manifest: &Manifest, image: &[u8]) -> Result<LoadTimes> {
        for slot in 0..SLOTS {
            if serves(device, slot, manifest)? {
                self.note(slot, manifest);
                return Ok(LoadTimes::default());
            }
        }
        self.load_into(device, self.vacate(device)?, manifest, image)
    }

    /// Replaces whatever the slot holds, keys included.
    pub fn load_into(
        &self,
        device: &Device,
        slot: usize,
        manifest: &Manifest,
        image: &[u8],
    ) -> Result<LoadTimes> {
        let result = load_and_test(device, slot, manifest, image, self.clearings.as_ref());
        match result {
            Ok(_) => self.note(slot, manifest),
            Err(_) => isolate(device, slot)?,
        }
        result
    }

    fn note(&self, slot: usize, manifest: &Manifest) {
        let mut modules = lock(&self.known);
        modules.retain(|(held, _)| *held != slot);
        modules.push((slot, manifest.clone()));
    }

    /// Picks the slot without keys that was asked for longest ago, and forgets its module.
    fn vacate(&self, device: &Device) -> Result<usize> {
        let mut modules = lock(&self.known);
        let mut slots: Vec<usize> = (0..SLOTS).collect();
        slots.sort_by_key(|slot| modules.iter().position(|(held, _)| held == slot));
        for slot in slots {
            if !keys::any_in(device, slot)? {
                modules.retain(|(held, _)| *held != slot);
                return Ok(slot);
            }
        }
        Err(Error::SlotsBusy)
    }
}
