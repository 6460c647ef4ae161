//! Generates the register constants from the SystemRDL descriptions.

use std::path::Path;
use std::process::Command;
use std::{env, fs};

const FPGA: &str = "../../fpga";
const INPUTS: [&str; 4] = [
    "regs/qt_regs.rdl",
    "board/qt_card_regs.rdl",
    "qtrunk_fpga/register_map.py",
    "qtrunk_fpga/vcu108/registers.py",
];

fn constants(generator: &str) -> Vec<u8> {
    let output = Command::new("python3")
        .args(["-B", "-m", generator])
        .current_dir(FPGA)
        .output()
        .expect("python3 runs");
    assert!(
        output.status.success(),
        "the register constants need python3 with systemrdl-compiler:\n{}",
        String::from_utf8_lossy(&output.stderr)
    );
    output.stdout
}

fn main() {
    for input in INPUTS {
        println!("cargo::rerun-if-changed={FPGA}/{input}");
    }
    let code = ["qtrunk_fpga.register_map", "qtrunk_fpga.vcu108.registers"].map(constants);
    let out = env::var_os("OUT_DIR").expect("cargo sets OUT_DIR");
    fs::write(Path::new(&out).join("registers.rs"), code.concat()).expect("OUT_DIR is writable");
}
