//! Handshakes in memory, between certificates that the `openssl` program made.

use std::process::Command;
use std::sync::Arc;
use std::time::{Duration, SystemTime};
use std::{fs, io};

use qtrunk_tls::{Credentials, Expect, Files, Profile, explain};
use rustls::crypto::aws_lc_rs::{default_provider, kx_group, sign::any_supported_type};
use rustls::pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{
    ClientConfig, ClientConnection, Connection, NamedGroup, ServerConfig, ServerConnection,
};

/// A root, its intermediate `sub`, and `alice` and `bob` under that.
const HIERARCHY: &str = "
    root root; issue sub root ca; issue alice sub leaf; issue bob sub leaf
    cat sub.pem >> alice.pem; cat sub.pem >> bob.pem";

const FUNCTIONS: &str = r#"
    cat > openssl.cnf <<END
[ca]
basicConstraints = critical,CA:true
keyUsage = keyCertSign,cRLSign
[leaf]
extendedKeyUsage = serverAuth,clientAuth
subjectAltName = DNS:*.site.example,IP:192.0.2.1
[web]
extendedKeyUsage = serverAuth
[lists]
database = index
default_md = sha256
crlnumber = number
END
    key() { [ -e $1.key ] || openssl ecparam -name prime256v1 -genkey -out $1.key; }
    root() { key $1; openssl req -x509 -key $1.key -subj /CN=$1 -days 90 -out $1.pem "${@:2}"; }
    issue() {
        key $1
        openssl req -new -key $1.key -subj /CN=$1 | openssl x509 -req -CA $2.pem -CAkey $2.key \
            -days 30 -extfile openssl.cnf -extensions $3 -out $1.pem "${@:4}"
    }
    list() {
        : > index; echo 01 > number
        local ca="openssl ca -config openssl.cnf -name lists -cert $1.pem -keyfile $1.key"
        for name in $2; do $ca -revoke $name.pem; done
        $ca -gencrl -crldays 7 "${@:3}"
    }
    PAST="-not_before 20200101000000Z -not_after 20210101000000Z"
"#;

struct Pki(tempfile::TempDir);

impl Pki {
    fn new(script: &str) -> Self {
        let pki = Self(tempfile::tempdir().unwrap());
        pki.run(&format!("{HIERARCHY}\n{script}"));
        pki
    }

    fn run(&self, script: &str) -> String {
        let output = Command::new("bash")
            .args(["-ec", &format!("{FUNCTIONS}\n{script}")])
            .current_dir(self.0.path())
            .output()
            .unwrap();
        let log = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.success(), "{script}: {log}");
        String::from_utf8(output.stdout).unwrap()
    }

    /// `names` are the certificate, key, CA and perhaps CRL.
    fn load(&self, names: &str) -> Result<Credentials, String> {
        let mut paths = names.split(' ').map(|name| self.0.path().join(name));
        Credentials::load(Files {
            certificate: paths.next().unwrap(),
            key: paths.next().unwrap(),
            ca: paths.next().unwrap(),
            crl: paths.next(),
        })
        .map_err(|error| error.to_string())
    }

    fn party(&self, name: &str) -> Credentials {
        let files = format!("{name}.pem {name}.key root.pem");
        self.load(&files).unwrap()
    }
}

fn handshake(client: &ClientConfig, server: &ServerConfig) -> Result<NamedGroup, String> {
    let name = "unused.example".try_into().unwrap();
    let client = ClientConnection::new(Arc::new(client.clone()), name).unwrap();
    let server = ServerConnection::new(Arc::new(server.clone())).unwrap();
    let (mut from, mut to) = (Connection::from(client), Connection::from(server));
    while from.is_handshaking() || to.is_handshaking() {
        let mut flight = Vec::new();
        while from.wants_write() {
            from.write_tls(&mut flight).unwrap();
        }
        let mut unread = &flight[..];
        while !unread.is_empty() {
            to.read_tls(&mut unread).unwrap();
            to.process_new_packets()
                .map_err(|error| explain(&io::Error::other(error)))?;
        }
        (from, to) = (to, from);
    }
    Ok(from.negotiated_key_exchange_group().unwrap().name())
}

fn connect(client: &Credentials, name: &str, server: &Credentials) -> Result<NamedGroup, String> {
    let client = client.client_config(Profile::PostQuantum, Expect::Name(name.into()));
    handshake(&client, &server.server_config(Profile::PostQuantum))
}

#[track_caller]
fn assert_fails<T: std::fmt::Debug>(result: Result<T, String>, words: &[&str]) {
    let message = result.unwrap_err();
    assert!(words.iter().all(|word| message.contains(word)), "{message}");
}

#[test]
fn keys_and_certificates_load_in_their_usual_forms() {
    let pki = Pki::new(
        r"openssl genrsa -traditional -out rsa.key 2048; issue rsa root leaf
        openssl pkey -in rsa.key -out rsa.p8
        openssl genpkey -algorithm ed25519 -out ed.key; issue ed root leaf
        openssl ecparam -name secp384r1 -genkey -out p384.key; issue p384 root leaf
        openssl x509 -in rsa.pem -outform der -out rsa.cer
        openssl pkey -in rsa.key -outform der -out rsa.der
        openssl x509 -in alice.pem -text -out alice.only
        cat root.pem sub.pem alice.only alice.key > all.pem
        { printf '\xef\xbb\xbf'; sed 's/$/\r/' alice.pem; } > windows.pem
        sed 's/$/\r/' alice.key > windows.key",
    );
    let bob = pki.party("bob");
    for (files, name) in [
        ("alice.pem alice.key", "alice"),
        ("rsa.pem rsa.key", "rsa"),
        ("rsa.pem rsa.p8", "rsa"),
        ("rsa.cer rsa.der", "rsa"),
        ("ed.pem ed.key", "ed"),
        ("p384.pem p384.key", "p384"),
        ("all.pem all.pem", "alice"),
        ("windows.pem windows.key", "alice"),
    ] {
        let party = pki.load(&format!("{files} root.pem")).unwrap();
        let hybrid = Ok(NamedGroup::X25519MLKEM768);
        assert_eq!(connect(&party, "bob", &bob), hybrid, "{files}");
        assert_eq!(connect(&bob, name, &party), hybrid, "{files}");
    }
}

#[test]
fn unusable_files_are_named_with_the_cause() {
    let pki = Pki::new(
        "openssl pkey -in alice.key -aes256 -passout pass:secret -out locked.key
        openssl pkcs12 -export -in alice.pem -inkey alice.key -passout pass: -out alice.p12
        openssl genrsa -out weak.key 1024
        issue old root leaf $PAST; root oldroot $PAST
        issue early root leaf -not_before 20900101000000Z -not_after 20910101000000Z
        list sub '' -crl_lastupdate 20200101000000Z -crl_nextupdate 20200102000000Z > old.crl
        { list sub ''; list sub bob; } > two.crl
        head -3 alice.pem > cut.pem; truncate -s 17M huge.pem",
    );
    for (files, message) in [
        ("none.pem alice.key root.pem", "none.pem: No such file"),
        ("alice.key alice.key root.pem", "key: holds no certificate"),
        ("alice.pem alice.pem root.pem", "pem: holds no private key"),
        ("alice.pem bob.key root.pem", "bob.key: is not the key of"),
        ("alice.pem locked.key root.pem", "has a passphrase"),
        ("alice.pem weak.key root.pem", "weak.key: is not a key of a"),
        ("alice.p12 alice.key root.pem", "PKCS #7 or #12"),
        ("cut.pem alice.key root.pem", "cut.pem: a PEM section is"),
        ("huge.pem alice.key root.pem", "larger than 16 MiB"),
        ("old.pem old.key root.pem", "\"old\" expired at 2021-01-01"),
        ("early.pem early.key root.pem", "not valid before 2090"),
        ("bob.pem bob.key oldroot.pem", "oldroot.pem: holds no CA"),
        ("bob.pem bob.key root.pem root.pem", "no revocation list"),
        ("bob.pem bob.key root.pem old.crl", "expired at 2020-01-02"),
        ("bob.pem bob.key root.pem two.crl", "keep the newer"),
    ] {
        assert_fails(pki.load(files), &[message]);
    }
}

#[test]
fn only_the_expected_name_under_the_trusted_ca_passes() {
    let pki = Pki::new(
        "root other; issue mallory other leaf; issue web root web; issue bare sub leaf
        root retired $PAST; issue late retired leaf; cat retired.pem root.pem sub.pem > bundle.pem",
    );
    let (alice, bob) = (pki.party("alice"), pki.party("bob"));
    assert_eq!(bob.names(), ["bob", "*.site.example", "192.0.2.1"]);
    for name in ["bob", "KME.site.example", "192.0.2.1"] {
        connect(&alice, name, &bob).unwrap();
    }
    assert_fails(connect(&alice, "carol", &bob), &["not for \"carol\""]);

    let mallory = pki.party("mallory");
    assert_fails(connect(&alice, "mallory", &mallory), &["other", "root.pem"]);
    assert_fails(connect(&mallory, "bob", &bob), &["other", "root.pem"]);
    assert_fails(connect(&pki.party("web"), "bob", &bob), &["clientAuth"]);

    let bundled = pki.load("bob.pem bob.key bundle.pem").unwrap();
    assert_fails(connect(&pki.party("bare"), "bob", &bob), &["valid CA"]);
    connect(&pki.party("bare"), "bob", &bundled).unwrap();
    assert_fails(connect(&pki.party("late"), "bob", &bundled), &["valid CA"]);
}

#[test]
fn a_pin_admits_one_certificate_and_only_with_its_key() {
    let pki = Pki::new("root device -x509v1; root twin -x509v1");
    let printed = pki.run("openssl x509 -in device.pem -noout -fingerprint -sha256");
    let pin = Expect::Pin(printed.split_once('=').unwrap().1.parse().unwrap());
    let client = pki.party("alice").client_config(Profile::Compatible, pin);
    let server = |name| pki.party(name).server_config(Profile::Compatible);
    handshake(&client, &server("device")).unwrap();
    assert_fails(handshake(&client, &server("twin")), &["not the pinned"]);

    // A server that shows the pinned certificate, but signs with some key.
    for version in rustls::ALL_VERSIONS {
        for (key, accepted) in [("device.key", true), ("twin.key", false)] {
            let chain = CertificateDer::from_pem_file(pki.0.path().join("device.pem")).unwrap();
            let key = PrivateKeyDer::from_pem_file(pki.0.path().join(key)).unwrap();
            let key = any_supported_type(&key).unwrap();
            let shown = SingleCertAndKey::from(CertifiedKey::new(vec![chain], key));
            let server = ServerConfig::builder_with_provider(Arc::new(default_provider()))
                .with_protocol_versions(&[version])
                .unwrap()
                .with_no_client_auth()
                .with_cert_resolver(Arc::new(shown));
            assert_eq!(handshake(&client, &server).is_ok(), accepted);
        }
    }
}

#[test]
fn revocation_covers_certificates_and_intermediates() {
    let pki = Pki::new(
        "list sub '' > clean.crl; list sub alice | openssl crl -outform der -out alice.crl
        list root sub > root.crl; cat root.crl clean.crl > both.crl; cat root.pem sub.pem > ca.pem",
    );
    let alice = pki.party("alice");
    let bob = |crl| pki.load(&format!("bob.pem bob.key ca.pem {crl}")).unwrap();
    connect(&alice, "bob", &bob("clean.crl")).unwrap();
    for (crl, cause) in [
        ("alice.crl", "revoked"),
        ("both.crl", "revoked"),
        ("root.crl", "has no list"),
    ] {
        assert_fails(connect(&alice, "bob", &bob(crl)), &[crl, cause]);
        assert_fails(connect(&bob(crl), "alice", &alice), &[crl, cause]);
    }

    let days_left = |party: Credentials| {
        let left = party.expiry().duration_since(SystemTime::now()).unwrap();
        (left + Duration::from_secs(3600)).as_secs() / 86400
    };
    assert_eq!((days_left(alice), days_left(bob("clean.crl"))), (30, 7));
}

#[test]
fn replaced_files_reach_old_configurations_and_broken_ones_do_not() {
    let pki = Pki::new("issue carol root leaf; root other");
    let (alice, bob) = (pki.party("alice"), pki.party("bob"));
    let server = bob.server_config(Profile::PostQuantum);
    let reach = |name: &str| {
        let expect = Expect::Name(name.into());
        handshake(&alice.client_config(Profile::PostQuantum, expect), &server)
    };
    let replace = |old, new| fs::copy(pki.0.path().join(new), pki.0.path().join(old)).unwrap();
    assert!(!bob.reload().unwrap());

    replace("bob.key", "carol.key");
    assert!(bob.reload().is_err());
    reach("bob").unwrap();

    replace("bob.pem", "carol.pem");
    assert!(bob.reload().unwrap());
    reach("carol").unwrap();

    replace("root.pem", "other.pem");
    assert!(bob.reload().unwrap());
    assert_fails(reach("carol"), &["\"alice\"", "valid CA"]);
}

#[test]
fn the_post_quantum_profile_does_not_step_down() {
    let pki = Pki::new("");
    let bob = pki.party("bob");
    let mut provider = default_provider();
    provider.kx_groups = vec![kx_group::X25519];
    let provider = Arc::new(provider);
    for version in rustls::ALL_VERSIONS {
        let classical = ServerConfig::builder_with_provider(provider.clone())
            .with_protocol_versions(&[version])
            .unwrap()
            .with_no_client_auth()
            .with_cert_resolver(Arc::new(bob.clone()));
        let reach = |profile| {
            let client = (pki.party("alice")).client_config(profile, Expect::Name("bob".into()));
            handshake(&client, &classical)
        };
        assert_eq!(reach(Profile::Compatible), Ok(NamedGroup::X25519));
        assert_fails(reach(Profile::PostQuantum), &["incompatible"]);
    }
}
