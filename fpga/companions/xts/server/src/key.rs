//! Reads the key file, and drives the bridge's key registers.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;
use zeroize::Zeroizing;

use crate::model::Model;

const KEY_BYTES: usize = 64;

pub fn read(path: &Path) -> Result<Zeroizing<Vec<u8>>> {
    // With room to spare the vector never moves, and so leaves no copy behind.
    let mut key = Zeroizing::new(Vec::with_capacity(4 * KEY_BYTES));
    File::open(path)?
        .take(KEY_BYTES as u64 + 1)
        .read_to_end(&mut key)?;
    match key.len() {
        KEY_BYTES => Ok(key),
        short if short < KEY_BYTES => bail!("a key is {KEY_BYTES} raw bytes, not {short}"),
        _ => bail!("a key is {KEY_BYTES} raw bytes, and this file is longer"),
    }
}

/// The layout that is generated from qt_xts_regs.rdl.
pub struct Registers(Value);

impl Registers {
    pub fn load(layout: &Path) -> Result<Self> {
        Ok(Self(serde_json::from_reader(File::open(layout)?)?))
    }

    fn number(&self, pointer: &str) -> Result<u64> {
        let found = self.0.pointer(pointer).and_then(Value::as_u64);
        found.with_context(|| format!("the register layout has no {pointer}"))
    }

    fn reaches(&self, model: &mut Model, state: &str) -> Result<bool> {
        let field = |part: &str| self.number(&format!("/status/fields/key/{part}"));
        let (low, code) = (field("low")?, field(&format!("codes/{state}"))?);
        let mask = (1 << field("width")?) - 1;
        Ok(model.poll(self.number("/status/address")?, mask << low, code << low))
    }

    pub fn erase(&self, model: &mut Model) -> Result<()> {
        let erase = 1u32 << self.number("/command/fields/erase/low")?;
        model.write(self.number("/command/address")?, &erase.to_le_bytes())?;
        ensure!(
            self.reaches(model, "empty")?,
            "the bridge did not erase its key"
        );
        Ok(())
    }

    pub fn install(&self, model: &mut Model, key: &[u8]) -> Result<()> {
        self.erase(model)?;
        model.write(self.number("/key/address")?, key)?;
        if !self.reaches(model, "ready")? {
            ensure!(
                self.reaches(model, "refused")?,
                "the bridge did not take the key"
            );
            bail!("the key's two halves are equal, which XTS forbids");
        }
        Ok(())
    }
}
