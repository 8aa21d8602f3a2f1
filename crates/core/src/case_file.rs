//! Reading cases from the files that people keep them in.
