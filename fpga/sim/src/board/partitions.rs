//! The two reconfigurable partitions, and the configuration port that fills them.

use std::slice;

use rand::rngs::SmallRng;
use rand::{RngCore, SeedableRng};

use super::SLOTS;
use super::model::Pins;
use super::module::Module;

const MAX_IMAGE_BYTES: usize = 64 << 20;

pub struct Partitions {
    modules: [Option<Module>; SLOTS],
    clocked: u8,
    image: Vec<u8>,
    noise: SmallRng,
}

fn with_response(pins: &Pins, slot: usize, write: impl FnOnce(&mut [u8])) {
    let response = pins.slot_response;
    // SAFETY: these are the slot's own bytes of the pin, and the model is not running.
    let bytes = unsafe { slice::from_raw_parts_mut(response.of(slot), response.bytes) };
    write(bytes);
}

impl Partitions {
    pub fn new() -> Self {
        Self {
            modules: [const { None }; SLOTS],
            clocked: 0,
            image: Vec::new(),
            noise: SmallRng::seed_from_u64(0),
        }
    }

    pub fn are_empty(&self) -> bool {
        self.modules.iter().all(Option::is_none)
    }

    pub fn before_edge(&mut self, pins: &Pins) {
        self.clocked = pins.slot_needs_clock.get();
        for (slot, module) in self.modules.iter_mut().enumerate() {
            if let Some(module) = module
                && self.clocked >> slot & 1 != 0
            {
                module.clock(slot);
            }
        }
    }

    pub fn after_edge(&mut self, pins: &Pins) {
        for (slot, module) in self.modules.iter().enumerate() {
            if let Some(module) = module
                && self.clocked >> slot & 1 != 0
            {
                with_response(pins, slot, |pin| pin.copy_from_slice(module.response()));
            }
        }
        self.configure(pins);
    }

    fn configure(&mut self, pins: &Pins) {
        let slot = usize::from(pins.config_slot.get());
        pins.config_done.set(false);
        pins.config_error.set(false);
        if pins.config_start.get() {
            self.modules[slot] = None;
            self.image.clear();
        }
        if pins.config_valid.get() && self.image.len() < MAX_IMAGE_BYTES {
            self.image.extend(pins.config_data.get().to_le_bytes());
            // A partition drives anything while it is rewritten. The last word stays zero, as
            // Verilator takes a port's unused bits to be.
            with_response(pins, slot, |pin| {
                let whole_words = pin.len() - 4;
                self.noise.fill_bytes(&mut pin[..whole_words]);
            });
        }
        if pins.config_finish.get() {
            match Module::new(&self.image, pins.slot_request, pins.slot_response) {
                Ok(module) => {
                    self.modules[slot] = Some(module);
                    pins.config_done.set(true);
                }
                Err(error) => {
                    eprintln!("slot {slot} refuses an image: {error:#}");
                    pins.config_error.set(true);
                }
            }
        }
    }
}
