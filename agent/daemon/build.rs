//! Generates the gRPC service from its description, with no protoc.

use std::error::Error;
use std::path::PathBuf;
use std::{env, fs};

use prost::Message;

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=../proto");
    let descriptors = protox::compile(["qtrunk/agent/v1/agent.proto"], ["../proto"])?;
    let reflection = PathBuf::from(env::var("OUT_DIR")?).join("descriptors.bin");
    fs::write(reflection, descriptors.encode_to_vec())?;
    tonic_prost_build::configure()
        .build_client(false)
        .compile_fds(descriptors)?;
    Ok(())
}
