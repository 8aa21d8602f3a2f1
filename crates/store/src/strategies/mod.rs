//! Strategies, and the archive of what they tried.
