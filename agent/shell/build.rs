//! Generates the register constants from the SystemRDL description.

use std::path::Path;
use std::process::Command;
use std::{env, fs};

fn main() {
    let fpga = Path::new("../../fpga");
    for input in ["regs/qt_regs.rdl", "qtrunk_fpga/register_map.py"] {
        println!("cargo::rerun-if-changed={}", fpga.join(input).display());
    }
    let output = Command::new("python3")
        .args(["-B", "-m", "qtrunk_fpga.register_map"])
        .current_dir(fpga)
        .output()
        .expect("python3 runs");
    assert!(
        output.status.success(),
        "the register constants need python3 with systemrdl-compiler:\n{}",
        String::from_utf8_lossy(&output.stderr)
    );
    let out = env::var_os("OUT_DIR").expect("cargo sets OUT_DIR");
    fs::write(Path::new(&out).join("registers.rs"), output.stdout).expect("OUT_DIR is writable");
}
