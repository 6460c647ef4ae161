use std::fs;

use qtrunk_library::{Library, Signer, module_folders};

use crate::fixture::{Site, assert_says, manifest, serving, target};

#[test]
fn the_qtrunk_command_and_openssl_sign_alike() {
    let site = Site::new();
    site.release(1).write(&site.path("built/by-openssl"));
    site.run("qtrunk library verify built --signer signer.pub");

    site.run("qtrunk library keygen own.key");
    site.release(2).write(&site.path("built/by-qtrunk"));
    site.run("qtrunk library sign built/by-qtrunk --key own.key");
    site.release(3).write(&site.path("built/.partial"));

    let own = Signer::read(&site.path("own.pub")).unwrap();
    let library = Library::open(&site.path("both"), [site.signers(), own].concat()).unwrap();
    let folders = module_folders(&site.path("built")).unwrap();
    let import = |folder| library.import(folder, &target()).unwrap().version;
    let versions: Vec<_> = folders.iter().map(|folder| import(folder)).collect();
    assert_eq!(versions, [1, 2]);

    let listing = site.run("qtrunk library list --json built/by-qtrunk");
    let listing: serde_json::Value = serde_json::from_slice(&listing).unwrap();
    let refusal = site.open().import(&folders[1], &target());
    assert_says(refusal, listing[0]["signer"].as_str().unwrap());
}

#[test]
fn a_folder_without_a_signature_is_unsigned() {
    let site = Site::new();
    site.release(1).write(&site.path("built"));
    fs::remove_file(site.path("built/signature.json")).unwrap();
    assert_says(
        site.open().import(&site.path("built"), &target()),
        "unsigned",
    );
}

#[test]
fn key_files_are_read_as_people_save_them() {
    let (site, other) = (Site::new(), Site::new());
    let text = |site: &Site| fs::read_to_string(site.path("signer.pub")).unwrap();
    let both = format!("\u{feff}{}Second signer\n{}", text(&site), text(&other));
    fs::write(site.path("both.pub"), both.replace('\n', "\r\n").trim_end()).unwrap();
    let signers = Signer::read(&site.path("both.pub")).unwrap();
    assert_eq!(signers, [site.signers(), other.signers()].concat());
}

#[test]
fn other_keys_are_refused_when_they_are_read() {
    let site = Site::new();
    for curve in ["secp384r1", "secp256k1"] {
        site.run(&format!(
            "openssl ecparam -genkey -name {curve} -out other.key"
        ));
        site.run("openssl pkey -in other.key -pubout -out other.pub");
        assert_says(Signer::read(&site.path("other.pub")), "must be ECDSA P-256");
    }
    assert_says(Signer::read(&site.path("signer.key")), "no PUBLIC KEY");
    assert_says(
        Signer::read(&site.path("absent.pub")),
        "absent.pub: No such",
    );
}

#[test]
fn removing_a_signer_takes_its_modules_away() {
    let (site, successor) = (Site::new(), Site::new());
    site.release(2).add_to(&site.open()).unwrap();
    let library = Library::open(&site.path("agent"), successor.signers()).unwrap();
    assert!(library.list(&target()).is_empty());
    assert_eq!(serving(&library), None);

    assert_says(successor.release(1).add_to(&library), "older");
    let same_module = successor.sign(&manifest("demo", 2));
    same_module.add_to(&library).unwrap();
    assert_eq!(serving(&library), Some(2));
}
