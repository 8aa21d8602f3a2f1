//! Errors of C calls.

use std::io;

/// Turns the result of a C call into Rust's.
pub(super) fn checked<T: PartialOrd + Default>(result: T) -> io::Result<T> {
    if result < T::default() { Err(io::Error::last_os_error()) } else { Ok(result) }
}
