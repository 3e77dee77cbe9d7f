//! What sessions cost: recorded ones, replayed through the chain, and live ones, from their receipts.

pub mod input;
pub mod page;
pub mod prices;
pub mod replay;
pub mod sources;
pub mod spending;
pub mod words;
