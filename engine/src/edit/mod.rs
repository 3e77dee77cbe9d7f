pub(crate) mod checked;
pub(crate) mod claims;
pub(crate) mod in_force;
pub(crate) mod ledger;
pub mod patch;
pub(crate) mod pending;
pub(crate) mod redaction;
pub(crate) mod span;
