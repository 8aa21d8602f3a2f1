// Each function is given a list, and returns a weight for each item. The heaviest is picked first, and zero never.

// A variant has: score, cases, gain, children, best_on, on_front, room, is_live.
fn parents(archive) {
    archive.map(|variant| {
        // A score from few cases is drawn towards zero.
        let score = (variant.score * variant.cases + 1.0) / (variant.cases + 4.0);
        let front = if variant.on_front { 1.5 } else { 1.0 };
        if variant.room == 0 { 0.0 } else { score * score * front / (1.0 + variant.children / 4.0) }
    })
}

// A failure has: score, length, commented, repeats, missed_by.
fn failures(failures) {
    failures.map(|failure| {
        let attention = if failure.commented { 4.0 } else { 1.0 };
        attention * (1.0 - failure.score) / (1.0 + failure.repeats)
    })
}

// An operator has: name, tried, wins, lift. Its record covers every skill.
fn operators(operators) {
    operators.map(|operator| (operator.wins + 1.0) / (operator.tried + 2.0))
}
