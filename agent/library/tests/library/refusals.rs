use qtrunk_library::{MAX_IMAGE_BYTES, MAX_MANIFEST_BYTES, MAX_SIGNATURE_BYTES};
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};
use serde_json::{Value, json};

use crate::fixture::{Bundle, Site, assert_says, manifest, serving, target};

#[test]
fn each_fault_has_its_own_reason_and_changes_nothing() {
    let site = Site::new();
    let library = site.open();
    site.release(2).add_to(&library).unwrap();
    let changed = |change: fn(&mut Bundle)| {
        let mut bundle = site.release(3);
        change(&mut bundle);
        bundle
    };
    let with = |pointer: &str, value: Value| {
        let mut manifest = manifest("demo", 3);
        *manifest.pointer_mut(pointer).unwrap() = value;
        site.sign(&manifest)
    };
    let cases = [
        (changed(|b| b.signature.clear()), "unsigned"),
        (changed(|b| b.manifest.push(b' ')), "manifest was altered"),
        (changed(|b| b.image[5] ^= 1), "image of module demo was alt"),
        (changed(|b| b.image.push(0)), "image of module demo was alt"),
        (
            changed(|b| b.image.truncate(9)),
            "truncated: 9 of 800 bytes",
        ),
        (
            changed(|b| b.signature.truncate(30)),
            "signature is malformed",
        ),
        (
            changed(|b| b.signature = br#"{"format": 1, "a\nb": 1}"#.into()),
            "signature is malformed",
        ),
        (
            changed(|b| b.signature = br#"{"format": 2, "new": 1}"#.into()),
            "signature has format 2",
        ),
        (
            changed(|b| b.signature = vec![b'['; MAX_SIGNATURE_BYTES]),
            "signature is malformed",
        ),
        (
            changed(|b| b.signature.resize(MAX_SIGNATURE_BYTES + 1, b' ')),
            "larger than the limit",
        ),
        (
            changed(|b| b.manifest.resize(MAX_MANIFEST_BYTES + 1, b' ')),
            "larger than the limit",
        ),
        (Site::new().release(3), "another signer"),
        (
            site.release(1),
            "version 1 of module demo is older than version 2",
        ),
        (
            with("/target/shell", json!("00".repeat(8))),
            "another shell, 0000",
        ),
        (
            with("/target/board", json!("vcu108")),
            "on vcu108; this one is",
        ),
        (with("/format", json!(2)), "manifest has format 2"),
        (with("/name", json!("../demo")), "name is out of range"),
        (with("/identity", json!(0)), "identity"),
        (with("/image/file", json!("image./../x")), "image.file"),
        (with("/image/file", json!("manifest.json")), "image.file"),
        (
            with("/image/bytes", json!(MAX_IMAGE_BYTES + 1)),
            "image.bytes",
        ),
        (with("/ciphers", json!([])), "ciphers"),
        (with("/ciphers/0/name", json!("a\nb")), "a cipher's name"),
        (with("/ciphers/0/key_bytes", json!(u64::MAX)), "key_bytes"),
        (
            with("/ciphers/0/strength_bits", json!(256)),
            "strength_bits",
        ),
        (
            with("/ciphers/0/self_test/ciphertext", json!("")),
            "self_test",
        ),
    ];
    for (bundle, reason) in cases {
        assert!(bundle.add_to(&library).unwrap_err().is_refusal());
        assert_says(bundle.add_to(&library), reason);
        if bundle.image.len() == 800 && !reason.starts_with("image of") {
            assert_says(
                library.check(&bundle.manifest, &bundle.signature, &target()),
                reason,
            );
        }
        assert_eq!(serving(&library), Some(2));
    }
    assert_eq!(serving(&site.open()), Some(2));
}

#[test]
fn no_damage_to_manifest_or_image_passes() {
    let site = Site::new();
    let (library, genuine) = (site.open(), site.release(1));
    let mut random = StdRng::seed_from_u64(1);
    for _ in 0..2000 {
        let mut bundle = genuine.clone();
        let part = match random.random() {
            true => &mut bundle.manifest,
            false => &mut bundle.image,
        };
        let place = random.random_range(0..part.len());
        match random.random_range(0..3) {
            0 => part[place] ^= 1 << random.random_range(0..8),
            1 => part.truncate(place),
            _ => part.insert(place, random.random()),
        }
        assert!(bundle.add_to(&library).unwrap_err().is_refusal());
    }
    assert_eq!(serving(&library), None);
}

#[test]
fn a_stranger_cannot_borrow_a_trusted_name() {
    let (site, stranger) = (Site::new(), Site::new());
    std::fs::copy(site.path("signer.der"), stranger.path("signer.der")).unwrap();
    assert_says(stranger.release(1).add_to(&site.open()), "does not match");
}
