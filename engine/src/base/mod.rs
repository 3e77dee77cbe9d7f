pub mod canonical;
pub(crate) mod counts;
pub mod error;
pub mod json;
pub mod secrets;
pub mod words;

use std::sync::{Mutex, MutexGuard, PoisonError};

/// A panic leaves nothing half done that the bus does not throw away.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// For `skip_serializing_if`.
pub(crate) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
