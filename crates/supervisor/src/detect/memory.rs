//! Three bounded memories of a series. Each says how far a new value lies from what it holds, in the value's own
//! units, and says nothing until it holds something to compare with.

use std::collections::VecDeque;

use jiff::Timestamp;

use super::surprise::Mean;

/// Holds items back, so that a slow average is not compared with its own last few steps.
#[derive(Debug, Clone)]
pub(super) struct Delay<T> {
    waiting: VecDeque<T>,
    steps: usize,
}

impl<T> Delay<T> {
    pub(super) fn new(steps: usize) -> Self {
        Self { waiting: VecDeque::new(), steps }
    }

    /// The item that went in `steps` calls ago.
    pub(super) fn pass(&mut self, item: T) -> Option<T> {
        let oldest = if self.waiting.len() == self.steps { self.waiting.pop_front() } else { None };
        self.waiting.push_back(item);
        oldest
    }

    pub(super) fn heap(&self) -> usize {
        heap(self.waiting.capacity(), self.steps, size_of::<T>())
    }
}

/// The bytes of a buffer that doubles up to `most` items, counting its next growth so that a charge made before
/// a value arrives still holds after it.
fn heap(capacity: usize, most: usize, item: usize) -> usize {
    (capacity * 2).min(most.next_power_of_two()).max(4) * item
}

#[derive(Debug, Clone, Copy)]
struct Span {
    low: f64,
    high: f64,
}

impl Span {
    const EMPTY: Self = Self { low: f64::INFINITY, high: f64::NEG_INFINITY };

    fn of(value: f64) -> Self {
        Self { low: value, high: value }
    }

    fn join(self, other: Self) -> Self {
        Self { low: self.low.min(other.low), high: self.high.max(other.high) }
    }

    fn distance(self, value: f64) -> f64 {
        (value - self.high).max(self.low - value).max(0.0)
    }
}

/// The lowest and highest values of this era and the last, so that an old extreme is forgotten in the end.
#[derive(Debug, Clone)]
pub(super) struct Range {
    eras: [Span; 2],
    age: usize,
}

impl Range {
    const ERA: usize = 4096;

    pub(super) fn new() -> Self {
        Self { eras: [Span::EMPTY; 2], age: 0 }
    }

    pub(super) fn learn(&mut self, value: f64) {
        if self.age == Self::ERA {
            self.eras = [self.eras[1], Span::EMPTY];
            self.age = 0;
        }
        self.eras[1] = self.eras[1].join(Span::of(value));
        self.age += 1;
    }

    pub(super) fn distance(&self, value: f64) -> Option<f64> {
        (self.age > 0).then(|| self.eras[0].join(self.eras[1]).distance(value))
    }
}

/// A few figures that sum up the recent past.
pub(super) type Shape = [f64; 3];

/// Examples of the shapes seen. A shape close to an example only refreshes it, so rare shapes are not crowded
/// out by common ones; when there is no room, the example matched longest ago goes.
#[derive(Debug, Clone, Default)]
pub(super) struct Shapes {
    /// Each with the `clock` at which it was last matched.
    examples: Vec<(Shape, u64)>,
    clock: u64,
    usual_distance: Mean<512>,
}

impl Shapes {
    const MOST: usize = 256;

    pub(super) fn learn(&mut self, shape: Shape) {
        self.clock += 1;
        match self.nearest(shape) {
            Some((index, distance)) if distance <= self.usual_distance.get() / 2.0 => {
                self.examples[index].1 = self.clock;
            }
            _ if self.examples.len() < Self::MOST => self.examples.push((shape, self.clock)),
            _ => {
                if let Some(stalest) = self.examples.iter_mut().min_by_key(|(_, matched)| *matched) {
                    *stalest = (shape, self.clock);
                }
            }
        }
    }

    pub(super) fn distance(&mut self, shape: Shape) -> Option<f64> {
        let (_, distance) = self.nearest(shape)?;
        self.usual_distance.add(distance);
        Some(distance)
    }

    fn nearest(&self, [x, y, z]: Shape) -> Option<(usize, f64)> {
        let mut nearest = None;
        let mut least = f64::INFINITY;
        for (index, ([a, b, c], _)) in self.examples.iter().enumerate() {
            let square = (a - x).powi(2) + (b - y).powi(2) + (c - z).powi(2);
            if square < least {
                nearest = Some(index);
                least = square;
            }
        }
        Some((nearest?, least.sqrt()))
    }

    pub(super) fn heap(&self) -> usize {
        heap(self.examples.capacity(), Self::MOST, size_of::<(Shape, u64)>())
    }
}

/// What the series did at the same time on earlier days or weeks.
#[derive(Debug, Clone)]
pub(super) struct Season {
    slot_seconds: i64,
    slots_in_cycle: i64,
    visits: VecDeque<Visit>,
}

#[derive(Debug, Clone, Copy)]
struct Visit {
    /// Counted from 1970. Every `Timestamp` fits, since a slot is at least half an hour.
    slot: i32,
    /// The slot's place in its cycle.
    phase: i32,
    span: Span,
}

impl Season {
    /// Two weeks of half hours, or four weeks of hours.
    const MOST: usize = 672;

    pub(super) fn daily() -> Self {
        Self { slot_seconds: 1800, slots_in_cycle: 48, visits: VecDeque::new() }
    }

    pub(super) fn weekly() -> Self {
        Self { slot_seconds: 3600, slots_in_cycle: 168, visits: VecDeque::new() }
    }

    /// Compares the value with earlier cycles, and then learns it.
    pub(super) fn observe(&mut self, at: Timestamp, value: f64) -> Option<f64> {
        let slot = at.as_second().div_euclid(self.slot_seconds);
        let phase = slot.rem_euclid(self.slots_in_cycle);
        let now = Visit { slot: slot as i32, phase: phase as i32, span: Span::of(value) };
        let distance = self.distance(now, value);
        match self.visits.back_mut() {
            Some(last) if last.slot == now.slot => last.span = last.span.join(now.span),
            _ => {
                if self.visits.len() == Self::MOST {
                    self.visits.pop_front();
                }
                self.visits.push_back(now);
            }
        }
        distance
    }

    /// The neighbouring slots count too, since a routine may run a little early or late.
    fn distance(&self, now: Visit, value: f64) -> Option<f64> {
        let mut nearest = f64::INFINITY;
        let mut slot_is_known = false;
        for visit in &self.visits {
            let apart = i64::from((visit.phase - now.phase).abs());
            if (apart <= 1 || apart == self.slots_in_cycle - 1) && (visit.slot - now.slot).abs() > 1 {
                nearest = nearest.min(visit.span.distance(value));
                slot_is_known |= apart == 0;
            }
        }
        slot_is_known.then_some(nearest)
    }

    pub(super) fn heap(&self) -> usize {
        heap(self.visits.capacity(), Self::MOST, size_of::<Visit>())
    }
}
