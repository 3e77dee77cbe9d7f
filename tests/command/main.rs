//! The command line: its help, its errors and `prune`.

mod errors;
mod help;
mod prune;
