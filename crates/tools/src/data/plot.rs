//! Drawing a series as SVG.

use std::error::Error;
use std::ops::Range;

use hivewright_core::text::one_line;
use plotters::coord::Shift;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};
use serde::Deserialize;

use crate::ToolError;
use crate::xml::xml_text;

const WIDTH: u32 = 800;
const HEIGHT: u32 = 480;
/// About what the margins and the y axis leave of the width.
const PLOT_WIDTH: u32 = 660;
const CHAR_WIDTH: u32 = 8;
const LABEL_CHARS: usize = 28;
const MAX_MARKED_POINTS: usize = 40;

const FONT: &str = "sans-serif";
const INK: RGBColor = RGBColor(0x24, 0x29, 0x2f);
const GRID: RGBColor = RGBColor(0xe3, 0xe6, 0xea);
const AXIS: RGBColor = RGBColor(0x8c, 0x95, 0x9f);
const ACCENT: RGBColor = RGBColor(0x2f, 0x6f, 0xad);

#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Kind {
    Bar,
    Line,
    Scatter,
}

pub(super) struct Series {
    pub(super) x_name: String,
    pub(super) y_name: String,
    /// At least one, in the order of x.
    pub(super) points: Vec<(f64, f64)>,
    /// What x = 0, 1, 2… stand for. Empty where x is a quantity.
    pub(super) labels: Vec<String>,
}

pub(super) fn svg(kind: Kind, title: &str, series: &Series) -> Result<String, ToolError> {
    let labels: Vec<String> = series.labels.iter().map(|label| tidy(label, LABEL_CHARS)).collect();
    let bars = labels.len() as u32;
    // Every bar needs its label, so bars lie down when the labels would collide.
    let sideways = kind == Kind::Bar && (widest(&labels) + CHAR_WIDTH) * bars > PLOT_WIDTH;
    let height = if sideways { (bars * 22 + 130).max(300) } else { HEIGHT };
    let mut svg = String::new();
    {
        let page = SVGBackend::with_string(&mut svg, (WIDTH, height)).into_drawing_area();
        draw(&page, &tidy(title, 90), &Plot { kind, series, labels, sideways })
            .map_err(|error| ToolError(format!("cannot draw the chart: {error}")))?;
    }
    Ok(svg)
}

struct Plot<'a> {
    kind: Kind,
    series: &'a Series,
    labels: Vec<String>,
    sideways: bool,
}

impl Plot<'_> {
    /// Where a point of the series goes. Bars that lie down are read from the top.
    fn place(&self, (x, y): (f64, f64)) -> (f64, f64) {
        if self.sideways { (y, self.labels.len() as f64 - 1.0 - x) } else { (x, y) }
    }

    /// The axis along the bottom, and the one up the side.
    fn axes(&self) -> (Axis, Axis) {
        let Series { x_name, y_name, points, .. } = self.series;
        let x = match self.labels.as_slice() {
            [] => Axis::numeric(x_name, points.iter().map(|point| point.0).collect(), false),
            labels => Axis::labelled(x_name, labels),
        };
        let y = Axis::numeric(y_name, points.iter().map(|point| point.1).collect(), self.kind == Kind::Bar);
        if self.sideways { (y, x) } else { (x, y) }
    }
}

struct Axis {
    name: String,
    range: Range<f64>,
    /// None on an axis of labels, which are drawn apart.
    ticks: usize,
    decimals: usize,
    label_width: u32,
}

impl Axis {
    fn labelled(name: &str, labels: &[String]) -> Self {
        let range = -0.6..labels.len() as f64 - 0.4;
        Self { name: tidy(name, 50), range, ticks: 0, decimals: 0, label_width: widest(labels) }
    }

    fn numeric(name: &str, mut values: Vec<f64>, from_zero: bool) -> Self {
        values.extend(from_zero.then_some(0.0));
        let low = values.iter().copied().fold(f64::INFINITY, f64::min);
        let high = values.iter().copied().fold(f64::NEG_INFINITY, f64::max);
        // Values that floats can hardly tell apart would send the search for ticks into an endless loop.
        let is_flat = high - low <= (high.abs() * 1e-9).max(1e-12);
        let room = if is_flat { (high.abs() * 0.1).max(1.0) } else { (high - low) * 0.05 };
        let range = if from_zero && low == 0.0 { 0.0 } else { low - room }..high + room;
        let span = range.end - range.start;
        // No tick falls between two years, or two counts.
        let is_whole = values.iter().all(|value| value.fract() == 0.0);
        let ticks = if is_whole { span.ceil().clamp(2.0, 10.0) as usize } else { 10 };
        let decimals = (2.0 - span.log10()).ceil().max(0.0) as usize;
        let mut axis = Self { name: tidy(name, 50), range, ticks, decimals, label_width: 0 };
        axis.label_width = widest(&[axis.tick(axis.range.start), axis.tick(axis.range.end)]);
        if axis.label_width > 7 * CHAR_WIDTH {
            axis.ticks = axis.ticks.min(6);
        }
        axis
    }

    fn tick(&self, value: f64) -> String {
        if value.abs() >= 1e15 {
            return format!("{value:.3e}");
        }
        let text = format!("{:.*}", self.decimals, value.abs());
        let (whole, fraction) = text.split_once('.').unwrap_or((&text, ""));
        let mut tick = whole.to_owned();
        // Four digits may be a year.
        if self.range.start.abs().max(self.range.end.abs()) >= 10_000.0 {
            (1..=(whole.len() - 1) / 3).for_each(|group| tick.insert(whole.len() - 3 * group, ','));
        }
        let tick = format!("{tick}.{}", fraction.trim_end_matches('0'));
        let tick = tick.trim_end_matches('.');
        if value < 0.0 && tick != "0" { format!("-{tick}") } else { tick.to_owned() }
    }
}

fn draw(
    page: &DrawingArea<SVGBackend<'_>, Shift>,
    title: &str,
    plot: &Plot<'_>,
) -> Result<(), Box<dyn Error>> {
    let (bottom, side) = plot.axes();
    let style = |size: u32, across, up| (FONT, size).into_font().color(&INK).pos(Pos::new(across, up));
    page.fill(&WHITE)?;
    let title_size = (24 * 70 * CHAR_WIDTH / width(title).max(1)).clamp(10, 24);
    page.draw_text(title, &style(title_size, HPos::Center, VPos::Center), (WIDTH as i32 / 2, 28))?;
    let mut chart = ChartBuilder::on(page)
        .margin(14)
        .margin_top(56)
        .margin_right(40)
        .x_label_area_size(52)
        .y_label_area_size(side.label_width + 40)
        .build_cartesian_2d(bottom.range.clone(), side.range.clone())?;
    chart
        .configure_mesh()
        .x_labels(bottom.ticks)
        .y_labels(side.ticks)
        .x_label_formatter(&|value| bottom.tick(*value))
        .y_label_formatter(&|value| side.tick(*value))
        .x_desc(&bottom.name)
        .y_desc(&side.name)
        .max_light_lines(0)
        .bold_line_style(GRID)
        .axis_style(AXIS)
        .label_style((FONT, 16).into_font().color(&INK))
        .axis_desc_style((FONT, 18).into_font().color(&INK))
        .draw()?;

    let points = || plot.series.points.iter().copied();
    let dot = |point, opacity: f64| Circle::new(point, 3, ACCENT.mix(opacity).filled());
    match plot.kind {
        Kind::Bar => chart.draw_series(points().map(|(x, y)| {
            Rectangle::new([plot.place((x - 0.36, 0.0)), plot.place((x + 0.36, y))], ACCENT.filled())
        }))?,
        Kind::Scatter => chart.draw_series(points().map(|point| dot(point, 0.6)))?,
        Kind::Line if points().len() > MAX_MARKED_POINTS => {
            chart.draw_series(LineSeries::new(points(), ACCENT))?
        }
        Kind::Line => {
            chart.draw_series(LineSeries::new(points(), ACCENT.stroke_width(2)))?;
            chart.draw_series(points().map(|point| dot(point, 1.0)))?
        }
    };

    let fitting = (PLOT_WIDTH / (widest(&plot.labels) + 3 * CHAR_WIDTH)).max(1) as usize;
    let stride = if plot.kind == Kind::Bar { 1 } else { plot.labels.len().div_ceil(fitting).max(1) };
    let floor = if plot.sideways { bottom.range.start } else { side.range.start };
    for (index, label) in plot.labels.iter().enumerate().step_by(stride) {
        let (x, y) = chart.backend_coord(&plot.place((index as f64, floor)));
        if plot.sideways {
            page.draw_text(label, &style(16, HPos::Right, VPos::Center), (x - 8, y))?;
        } else {
            page.draw(&PathElement::new([(x, y), (x, y + 5)], AXIS))?;
            page.draw_text(label, &style(16, HPos::Center, VPos::Top), (x, y + 11))?;
        }
    }
    Ok(page.present()?)
}

fn tidy(text: &str, most: usize) -> String {
    xml_text(&one_line(text, most))
}

/// An estimate in pixels, since the viewer picks the font. East Asian characters take two places.
fn width(text: &str) -> u32 {
    text.chars().map(|c| if c < '\u{1100}' { CHAR_WIDTH } else { 2 * CHAR_WIDTH }).sum()
}

fn widest(labels: &[String]) -> u32 {
    labels.iter().map(|label| width(label)).max().unwrap_or(0)
}
