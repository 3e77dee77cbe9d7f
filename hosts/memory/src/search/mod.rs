//! From a query to excerpts within a budget.

pub mod bm25;
pub mod excerpt;
pub mod pack;
pub mod passages;
pub mod rank;
mod relevance;
pub mod terms;
