//! How requests share: one statement among many of them, and a few places among tenants.

mod combiner;
mod places;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use combiner::Combiner;
pub use places::{Holder, Place, Places};

/// For state that is whole between any two statements, so that a panic elsewhere can't have spoiled it.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
