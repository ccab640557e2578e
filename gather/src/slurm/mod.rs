//! Asks Slurm, through its own client commands.

mod client;
pub mod parse;

pub use client::{Client, Error, find_bin_dir};
