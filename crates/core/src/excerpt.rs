//! Fitting long texts into what a model has room for.

use crate::retrieval::nearest_first;
use crate::text::{clip_middle, estimate_tokens, one_line};

/// A section that would take more than one part in this many of the room is shown by paragraphs.
const PIECES_IN_THE_ROOM: usize = 4;
const GIST_TOKENS: usize = 400;

/// The largest size to which all of `sizes` can be cut, so that they fit in `room`. The short ones stay whole.
pub fn fair_share(sizes: impl IntoIterator<Item = usize>, mut room: usize) -> usize {
    let mut sizes = Vec::from_iter(sizes);
    sizes.sort_unstable();
    for (position, size) in sizes.iter().enumerate() {
        let share = room / (sizes.len() - position);
        if *size > share {
            return share;
        }
        room -= size;
    }
    usize::MAX
}

/// The beginning and the end of `text`, in about `tokens`. A question is usually last, and what it is about first.
pub fn shortened(text: &str, tokens: usize) -> String {
    match estimate_tokens(text) {
        size if size <= tokens => text.to_owned(),
        size => clip_middle(text, text.chars().count() * tokens / size),
    }
}

/// As much of a text as it takes to compare it with others, so that the cost does not grow with its length.
pub fn gist(text: &str) -> String {
    shortened(text, GIST_TOKENS)
}

/// Markdown, cut before each heading.
pub fn sections(text: &str) -> Vec<&str> {
    let events = pulldown_cmark::Parser::new(text).into_offset_iter();
    let is_heading =
        |event: &_| matches!(event, pulldown_cmark::Event::Start(pulldown_cmark::Tag::Heading { .. }));
    let starts = events.filter(|(event, _)| is_heading(event)).map(|(_, range)| range.start);
    let cuts = Vec::from_iter([0].into_iter().chain(starts).chain([text.len()]));
    cuts.windows(2).map(|ends| &text[ends[0]..ends[1]]).filter(|section| !section.is_empty()).collect()
}

/// A section's first line.
pub fn heading(section: &str) -> String {
    one_line(section.trim().lines().next().unwrap_or_default(), 60)
}

/// The parts of a text that bear most on a subject.
pub struct Excerpt<'a> {
    whole: &'a str,
    /// Each with whether it is shown.
    pieces: Vec<(&'a str, bool)>,
}

impl<'a> Excerpt<'a> {
    /// The opening comes first, since it says what the rest is for.
    pub fn of(whole: &'a str, subject: &str, tokens: usize) -> Self {
        if estimate_tokens(whole) <= tokens {
            return Self { whole, pieces: vec![(whole, true)] };
        }
        let mut pieces = sections(whole);
        for separator in ["\n\n", "\n", ". ", "。"] {
            let split = |piece: &'a str| match estimate_tokens(piece) {
                size if size > tokens / PIECES_IN_THE_ROOM => piece.split_inclusive(separator).collect(),
                _ => vec![piece],
            };
            pieces = pieces.into_iter().flat_map(split).collect();
        }
        let order = nearest_first(&pieces, subject);
        let mut pieces = Vec::from_iter(pieces.into_iter().map(|piece| (piece, false)));
        let mut room = tokens;
        for position in [0].into_iter().chain(order) {
            let (piece, is_shown) = &mut pieces[position];
            // Each may bring a note of a gap with it.
            if let Some(left) = room.checked_sub(estimate_tokens(piece) + 8).filter(|_| !*is_shown) {
                room = left;
                *is_shown = true;
            }
        }
        Self { whole, pieces }
    }

    /// With a note in each gap.
    pub fn text(&self) -> String {
        let run = |run: &[(&str, bool)]| match run[0] {
            (_, true) => run.iter().map(|(piece, _)| *piece).collect(),
            (_, false) => "[a passage is left out]\n\n".to_owned(),
        };
        self.pieces.chunk_by(|one, next| one.1 == next.1).map(run).collect()
    }

    pub fn tokens_left_out(&self) -> usize {
        self.pieces.iter().filter(|(_, is_shown)| !is_shown).map(|(piece, _)| estimate_tokens(piece)).sum()
    }

    /// The text to put before `passage` so that it occurs once in the whole, where it does so only in what is shown.
    pub fn lead_in(&self, passage: &str) -> &'a str {
        let mut holders = self.pieces.iter().filter(|(piece, is_shown)| *is_shown && piece.contains(passage));
        match (holders.next(), holders.next()) {
            (Some((piece, _)), None)
                if piece.matches(passage).count() == 1 && self.whole.matches(passage).count() > 1 =>
            {
                piece.split(passage).next().unwrap_or_default()
            }
            _ => "",
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_longest_texts_are_cut() {
        assert_eq!(fair_share([10, 500, 900], 410), 200);
        assert_eq!(fair_share([10, 500, 900], 1410), usize::MAX);
    }

    #[test]
    fn a_comment_in_code_is_no_heading() {
        let text = "Intro\n\n# One\n```sh\n# not one\n```\n## Two\nEnd";
        assert_eq!(Vec::from_iter(sections(text).into_iter().map(heading)), ["Intro", "# One", "## Two"]);
    }

    #[test]
    fn a_long_text_keeps_its_opening_and_what_bears_on_the_subject() {
        let section = |topic: &str| format!("# {topic}\nBe brief. {}\n\n", format!("{topic} ").repeat(20));
        let topics = (0..40).map(|n| format!("t{n}")).chain(["refunds".to_owned()]);
        let whole: String = topics.map(|topic| section(&topic)).collect();
        let excerpt = Excerpt::of(&whole, "a refund", 200);
        let text = excerpt.text();
        assert!(
            text.starts_with("# t0\n")
                && text.ends_with(&section("refunds"))
                && estimate_tokens(&text) <= 200
        );
        assert!(excerpt.tokens_left_out() > 700);
    }

    #[test]
    fn a_passage_that_is_shown_once_is_told_from_its_hidden_twin() {
        let whole = "# A\nBe brief.\n# B\nBe brief.";
        let excerpt = Excerpt { whole, pieces: sections(whole).into_iter().zip([false, true]).collect() };
        assert_eq!(excerpt.lead_in("Be brief."), "# B\n");
    }
}
