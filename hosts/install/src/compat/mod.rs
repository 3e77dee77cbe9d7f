//! What serves the predecessors' formats.

pub mod carrier_claims;
