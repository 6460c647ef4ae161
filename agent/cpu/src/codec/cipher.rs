//! The ciphers, from libraries.

use std::array;
use std::sync::LazyLock;

use aes_gcm::aead::consts::U12;
use aes_gcm::{AeadInOut, AesGcm, KeyInit};
use ascon_aead::AsconAead128;
use aws_lc_rs::aead::{self, Aad, LessSafeKey, Nonce, UnboundKey};
use camellia::Camellia256;
use qtrunk_engine::{Cipher, Error, Result};
use zeroize::Zeroizing;

use super::cell::TAG_BYTES;

const XOR_KEY_BYTES: usize = 32;
const NO_TAG: [u8; TAG_BYTES] = [0; TAG_BYTES];

/// The ciphers as the FPGA's modules describe them.
pub fn ciphers() -> &'static [Cipher] {
    const MODULES: &[&str] = &[
        include_str!("../../../../bitstream-library/aes-gcm/module.toml"),
        include_str!("../../../../bitstream-library/camellia-gcm/module.toml"),
        include_str!("../../../../bitstream-library/ascon/module.toml"),
        include_str!("../../../../bitstream-library/xor/module.toml"),
        include_str!("../../../../bitstream-library/plain/module.toml"),
    ];

    static CIPHERS: LazyLock<Vec<Cipher>> = LazyLock::new(|| {
        let read = |text: &&str| described_in(text).expect("a built-in module.toml is valid");
        MODULES.iter().flat_map(read).collect()
    });
    &CIPHERS
}

fn described_in(module: &str) -> Option<Vec<Cipher>> {
    let mut ciphers = toml::from_str::<toml::Table>(module)
        .ok()?
        .remove("ciphers")?;
    for cipher in ciphers.as_array_mut()? {
        // Long hexadecimal strings run over several lines.
        for (_, hex) in cipher.get_mut("self_test")?.as_table_mut()? {
            *hex = String::from_iter(hex.as_str()?.split_whitespace()).into();
        }
    }
    ciphers.try_into().ok()
}

/// An expanded key. It lies on the heap, so that a move leaves no copy, and is erased on drop.
pub struct Key(Box<Expanded>);

#[allow(clippy::large_enum_variant)]
enum Expanded {
    Aes(LessSafeKey),
    Camellia(AesGcm<Camellia256, U12>),
    Ascon(AsconAead128),
    Xor(Zeroizing<[u8; XOR_KEY_BYTES]>),
    Plain,
}

impl Key {
    pub fn new(cipher: &str, key: &[u8]) -> Result<Self> {
        let unknown = || Error::UnknownCipher(cipher.to_owned());
        let described = ciphers().iter().find(|known| known.name == cipher);
        let expected = described.ok_or_else(unknown)?.key_bytes;
        let aes = |algorithm| {
            let key = UnboundKey::new(algorithm, key).ok()?;
            Some(Expanded::Aes(LessSafeKey::new(key)))
        };
        let expanded = match cipher {
            _ if key.len() != expected => None,
            "aes-128-gcm" => aes(&aead::AES_128_GCM),
            "aes-192-gcm" => aes(&aead::AES_192_GCM),
            "aes-256-gcm" => aes(&aead::AES_256_GCM),
            "camellia-256-gcm" => KeyInit::new_from_slice(key).ok().map(Expanded::Camellia),
            "ascon-aead128" => KeyInit::new_from_slice(key).ok().map(Expanded::Ascon),
            "xor" => key.try_into().ok().map(Zeroizing::new).map(Expanded::Xor),
            "plain" => Some(Expanded::Plain),
            _ => return Err(unknown()),
        };
        expanded
            .map(Box::new)
            .map(Self)
            .ok_or_else(|| Error::KeyLength {
                cipher: cipher.to_owned(),
                expected,
                got: key.len(),
            })
    }

    /// Encrypts in place, and returns the tag. GCM uses the first 12 bytes of the nonce.
    pub fn seal(&self, nonce: &[u8; 16], associated: &[u8], data: &mut [u8]) -> [u8; TAG_BYTES] {
        let tag = match &*self.0 {
            Expanded::Aes(key) => {
                let nonce = Nonce::assume_unique_for_key(gcm_nonce(nonce));
                key.seal_in_place_separate_tag(nonce, Aad::from(associated), data)
                    .ok()
                    .and_then(|tag| tag.as_ref().try_into().ok())
            }
            Expanded::Camellia(key) => key
                .encrypt_inout_detached(&gcm_nonce(nonce).into(), associated, data.into())
                .ok()
                .map(Into::into),
            Expanded::Ascon(key) => key
                .encrypt_inout_detached(nonce.into(), associated, data.into())
                .ok()
                .map(Into::into),
            Expanded::Xor(key) => {
                xor(key, data);
                Some(NO_TAG)
            }
            Expanded::Plain => Some(NO_TAG),
        };
        tag.expect("a cipher refuses only messages of many gigabytes")
    }

    /// Decrypts in place, and returns whether the tag is right. If not, `data` is worthless.
    #[must_use]
    pub fn open(
        &self,
        nonce: &[u8; 16],
        associated: &[u8],
        data: &mut [u8],
        tag: &[u8; TAG_BYTES],
    ) -> bool {
        match &*self.0 {
            Expanded::Aes(key) => {
                let nonce = Nonce::assume_unique_for_key(gcm_nonce(nonce));
                key.open_in_place_separate_tag(nonce, Aad::from(associated), tag, data)
                    .is_ok()
            }
            Expanded::Camellia(key) => {
                let nonce = gcm_nonce(nonce).into();
                key.decrypt_inout_detached(&nonce, associated, data.into(), tag.into())
                    .is_ok()
            }
            Expanded::Ascon(key) => key
                .decrypt_inout_detached(nonce.into(), associated, data.into(), tag.into())
                .is_ok(),
            Expanded::Xor(_) | Expanded::Plain => self.seal(nonce, associated, data) == *tag,
        }
    }

    /// Runs a cipher's known answer in both directions.
    pub fn self_test(cipher: &Cipher) -> Result<()> {
        let test = &cipher.self_test;
        let (nonce, associated) = (&test.nonce, &test.associated_data);
        let key = Self::new(&cipher.name, &test.key)?;
        let mut data = test.plaintext.clone();
        let passed = key.seal(nonce, associated, &mut data) == test.tag
            && data == test.ciphertext
            && key.open(nonce, associated, &mut data, &test.tag)
            && data == test.plaintext;
        match passed {
            true => Ok(()),
            false => Err(Error::SelfTest(cipher.name.clone())),
        }
    }
}

fn gcm_nonce(nonce: &[u8; 16]) -> [u8; 12] {
    let [short @ .., _, _, _, _] = *nonce;
    short
}

fn xor(key: &[u8; XOR_KEY_BYTES], data: &mut [u8]) {
    // Whole blocks by value become vector code.
    let (blocks, rest) = data.as_chunks_mut::<XOR_KEY_BYTES>();
    for block in blocks {
        *block = array::from_fn(|at| block[at] ^ key[at]);
    }
    rest.iter_mut().zip(key).for_each(|(byte, k)| *byte ^= k);
}
