//! Checks of what a document says. Each returns what is wrong, in words from which a model can put it right.

pub mod figures;
pub mod prose;
pub mod quotations;

/// The most faults of one kind that are named.
const MOST_NAMED: usize = 5;
const DOCUMENTS: [&str; 4] = [".md", ".txt", ".docx", ".html"];

/// Whether a file is for people to read, and not code or data.
pub fn is_document(path: &str) -> bool {
    DOCUMENTS.iter().any(|kind| path.ends_with(kind))
}

/// Only the words, in one letter case, so that punctuation and line breaks make no difference.
fn letters(text: &str) -> String {
    crate::text::fold(text).chars().filter(|c| c.is_alphanumeric()).collect()
}
