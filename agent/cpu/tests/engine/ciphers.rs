//! The ciphers against other libraries and published vectors.

use std::path::PathBuf;
use std::{env, fs};

use qtrunk_cpu::codec::{Key, Receiver, Sender, ciphers};
use qtrunk_engine::{Error, Number};
use serde_json::{Value, json};

use crate::support::*;

const NUMBER: Number = Number::ALL[2];

fn frames() -> Vec<(u8, Bytes)> {
    let lengths = [14, 61, 1514, 9596, 62, 63];
    let frame = |(port, length)| (port, (0..length).map(|n| (n % 251) as u8).collect());
    (4..).zip(lengths).map(frame).collect()
}

fn cells_under(cipher: &str) -> Vec<Bytes> {
    let mut sender = Sender::new(settings(9216));
    send_with(&mut sender, cipher, NUMBER);
    for (port, frame) in frames() {
        sender.push(port, &frame).unwrap();
    }
    take_cells(&mut sender)
}

#[test]
fn all_seven_pass_their_known_answers_and_fail_a_wrong_one() {
    let names = Vec::from_iter(ciphers().iter().map(|cipher| cipher.name.as_str()));
    let expected = "aes-128-gcm aes-192-gcm aes-256-gcm camellia-256-gcm ascon-aead128 xor plain";
    assert_eq!(names.join(" "), expected);
    for mut cipher in ciphers().to_vec() {
        Key::self_test(&cipher).unwrap();
        cipher.self_test.ciphertext[5] ^= 1;
        assert!(matches!(Key::self_test(&cipher), Err(Error::SelfTest(_))));
        let short = Key::new(&cipher.name, &cipher.self_test.key[1..]);
        assert!(matches!(short, Err(Error::KeyLength { .. })));
    }
}

#[test]
fn scapy_and_other_libraries_make_the_same_cells() {
    let plain = Vec::from_iter(cells_under("plain").iter().map(hex::encode));
    let question = |name| json!([name, hex::encode(key_bytes(name, NUMBER.index())), plain]);
    let answers = ask_oracle(ciphers().iter().map(|c| question(&c.name)).collect());
    assert_eq!(answers.len(), ciphers().len());
    for (cipher, theirs) in ciphers().iter().zip(answers) {
        assert!(cells_under(&cipher.name) == theirs, "{}", cipher.name);
        let mut receiver = Receiver::default();
        let key = key(&cipher.name, NUMBER);
        receiver.keys.install(NUMBER, key).unwrap();
        assert!(receive(&mut receiver, &theirs) == frames());
    }
}

#[test]
fn no_flipped_bit_passes_a_tag() {
    for cipher in ciphers() {
        let cell = &cells_under(&cipher.name)[0];
        let protected = if cipher.strength_bits > 0 {
            0
        } else {
            cell.len() - 16
        };
        let mut receiver = Receiver::default();
        let key = key(&cipher.name, NUMBER);
        receiver.keys.install(NUMBER, key).unwrap();
        for bit in 8 * protected..8 * cell.len() {
            let mut damaged = cell.clone();
            damaged[bit / 8] ^= 1 << (bit % 8);
            receive(&mut receiver, &[damaged]);
        }
        assert_eq!(receiver.counters.accepted_cells, 0);
        receive(&mut receiver, std::slice::from_ref(cell));
        assert_eq!(receiver.counters.accepted_cells, 1, "{}", cipher.name);
    }
}

/// The vectors are no part of the project; `.ci/run` names them where they are at hand.
#[test]
fn published_vectors_pass() {
    let Some(folder) = env::var_os("QTRUNK_VECTORS").map(PathBuf::from) else {
        return eprintln!("QTRUNK_VECTORS is not set");
    };
    let read = |name| fs::read_to_string(folder.join(name)).unwrap();

    let ascon = read("ascon/LWC_AEAD_KAT_128_128.txt");
    let values = Vec::from_iter(
        ascon
            .lines()
            .filter_map(|l| Some(l.split_once('=')?.1.trim())),
    );
    assert_eq!(values.len(), 6 * 1089);
    for [count, fields @ ..] in values.as_chunks::<6>().0 {
        let [key, nonce, mut data, associated, sealed] = fields.map(|x| hex::decode(x).unwrap());
        let key = Key::new("ascon-aead128", &key).unwrap();
        let tag = key.seal(&nonce.try_into().unwrap(), &associated, &mut data);
        assert_eq!([&data[..], &tag].concat(), sealed, "{count}");
    }

    let camellia: Value = serde_json::from_str(&read("camellia/camellia-gcm.json")).unwrap();
    let mut count = 0;
    for vector in camellia["vectors"].as_array().unwrap() {
        let field = |name: &str| hex::decode(vector[name].as_str().unwrap_or("")).unwrap();
        let (key, iv, mut data) = (field("key"), field("iv"), field("ciphertext"));
        if key.len() == 32 && iv.len() == 12 {
            let key = Key::new("camellia-256-gcm", &key).unwrap();
            let nonce = [&iv[..], &[0; 4]].concat().try_into().unwrap();
            let tag = field("tag").try_into().unwrap();
            let authentic = key.open(&nonce, &field("aad"), &mut data, &tag);
            assert_eq!(authentic, vector["valid"]);
            assert!(!authentic || data == field("plaintext"));
            count += 1;
        }
    }
    assert!(count > 0);
}
