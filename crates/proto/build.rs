use std::path::PathBuf;
use std::{env, fs};

use prost::Message;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo:rerun-if-changed=proto");
    let files = ["v1/prepare", "v1/execution", "v1/sweeper", "v1/tool_provider", "internal/v1/gateway"];
    let files = files.map(|name| format!("countersign/{name}.proto"));
    let descriptors = protox::compile(files, ["proto"])?;
    fs::write(PathBuf::from(env::var("OUT_DIR")?).join("descriptors.bin"), descriptors.encode_to_vec())?;

    let mut config = tonic_prost_build::Config::new();
    config.enable_type_names();
    tonic_prost_build::configure().codec_path("crate::codec::Codec").compile_fds_with_config(descriptors, config)?;
    Ok(())
}
