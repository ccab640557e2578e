//! Generates bindings to the `spank.h` of the Slurm release that the plugin will run in.

use std::{env, path::PathBuf};

fn main() {
    println!("cargo:rerun-if-env-changed=SLURM_INCLUDE_DIR");
    // Slurm unloads plugins while thread-local destructors of ours may still be registered.
    println!("cargo:rustc-cdylib-link-arg=-Wl,-z,nodelete");

    let mut builder = bindgen::builder()
        .header("include/wrapper.h")
        .parse_callbacks(Box::new(bindgen::CargoCallbacks::new()))
        .allowlist_function("spank_.*|slurm_(error|info)")
        .allowlist_type("spank_.*")
        .allowlist_var("SLURM_VERSION_NUMBER")
        .prepend_enum_name(false);
    if let Some(folder) = env::var_os("SLURM_INCLUDE_DIR").filter(|value| !value.is_empty()) {
        let folder = PathBuf::from(folder);
        // Without this check the system's headers, of another release, would be used silently.
        assert!(
            folder.join("slurm/spank.h").is_file(),
            "SLURM_INCLUDE_DIR is {}, which has no slurm/spank.h",
            folder.display()
        );
        builder = builder.clang_arg(format!("-I{}", folder.display()));
    }
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
    builder
        .generate()
        .expect("cannot read slurm/spank.h: install libslurm-dev (or slurm-devel), or set SLURM_INCLUDE_DIR")
        .write_to_file(out.join("spank.rs"))
        .expect("cannot write the bindings");
}
