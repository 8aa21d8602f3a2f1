//! How a Word document looks. Lengths are in twentieths of a point, and type sizes in half points.

use docx_rs::{
    AbstractNumbering, Docx, Level, LevelJc, LevelText, LineSpacing, NumberFormat, Numbering, PageMargin,
    Paragraph, Pic, RunFonts, Shading, SpecialIndentType, Start, Style, StyleType, Table, TableBorder,
    TableBorderPosition, TableCell, TableCellMargins, TableLayoutType, TableRow, WidthType,
};

pub(super) const BODY: &str = "BodyText";
pub(super) const ITEM: &str = "ListParagraph";
pub(super) const CELL: &str = "TableText";
pub(super) const CODE: &str = "SourceCode";
pub(super) const QUOTE: &str = "Quote";
pub(super) const LINK_COLOUR: &str = "1F5F9E";
/// Word has nine levels of list.
pub(super) const DEEPEST_LEVEL: usize = 8;

const MARGIN: i32 = 1440;
/// A4 within its margins.
const TEXT_WIDTH: usize = 11_906 - 2 * MARGIN as usize;

pub(super) fn blank_document() -> Docx {
    let style = |id: &str, name: &str, before, after| {
        let spacing = LineSpacing::new().before(before).after(after);
        Style::new(id, StyleType::Paragraph).name(name).based_on("Normal").line_spacing(spacing)
    };
    let mut document = Docx::new()
        .page_margin(PageMargin::new().top(MARGIN).bottom(MARGIN).left(MARGIN).right(MARGIN))
        .default_fonts(font("Calibri"))
        .default_size(22)
        .add_style(style(BODY, "Body Text", 120, 120))
        .add_style(style(ITEM, "List Paragraph", 30, 30))
        .add_style(style(CELL, "Table Text", 50, 50).size(20))
        .add_style(style(CODE, "Source Code", 120, 120).fonts(monospace()).size(19).indent(
            Some(280),
            None,
            None,
            None,
        ))
        .add_style(style(QUOTE, "Quote", 120, 120).italic().color("57606A").indent(
            Some(480),
            None,
            None,
            None,
        ));
    for (size, level) in [36, 28, 24, 22, 22, 22].into_iter().zip(1..) {
        let style = style(&heading(level), &format!("heading {level}"), 280, 100);
        document =
            document.add_style(style.next(BODY).size(size).bold().color("1F3A5F").outline_lvl(level - 1));
    }
    document
}

pub(super) fn heading(level: usize) -> String {
    format!("Heading{level}")
}

pub(super) fn monospace() -> RunFonts {
    font("Courier New")
}

fn font(name: &str) -> RunFonts {
    RunFonts::new().ascii(name).hi_ansi(name).cs(name)
}

pub(super) fn list_indent(level: usize) -> i32 {
    400 * level as i32 + 560
}

/// Each list has a numbering of its own, or it would count on from the one before. Bullets have no `start`.
pub(super) fn add_list(document: Docx, id: usize, start: Option<u64>) -> Docx {
    let level = |level: usize| {
        let (format, text) = match start {
            Some(_) => ("decimal", format!("%{}.", level + 1)),
            None => ("bullet", ["•", "–"][level % 2].to_owned()),
        };
        let start = Start::new(start.unwrap_or(1) as usize);
        Level::new(level, start, NumberFormat::new(format), LevelText::new(text), LevelJc::new("left"))
            .indent(Some(list_indent(level)), Some(SpecialIndentType::Hanging(360)), None, None)
    };
    let levels =
        (0..=DEEPEST_LEVEL).map(level).fold(AbstractNumbering::new(id), AbstractNumbering::add_level);
    document.add_abstract_numbering(levels).add_numbering(Numbering::new(id, id))
}

/// The first row is the header. Columns share the page by the length of their text.
pub(super) fn table(rows: Vec<Vec<Paragraph>>) -> Table {
    use TableBorderPosition::{Bottom, InsideH, InsideV, Left, Right, Top};

    let share = |column: usize| {
        let lengths =
            rows.iter().filter_map(|row| row.get(column)).map(|cell| cell.raw_text().chars().count());
        lengths.max().unwrap_or(0).clamp(4, 40) + 4
    };
    let shares: Vec<usize> = (0..rows.first().map_or(0, Vec::len)).map(share).collect();
    let total: usize = shares.iter().sum();
    let widths: Vec<usize> = shares.iter().map(|share| TEXT_WIDTH * share / total).collect();
    let row = |(index, cells): (usize, Vec<Paragraph>)| {
        let cells = cells.into_iter().zip(&widths).map(|(text, width)| {
            let cell = TableCell::new().width(*width, WidthType::Dxa).add_paragraph(text);
            if index == 0 { cell.shading(Shading::new().fill("E8EEF4")) } else { cell }
        });
        TableRow::new(cells.collect()).cant_split()
    };
    let table = Table::new(rows.into_iter().enumerate().map(row).collect())
        .set_grid(widths)
        .width(TEXT_WIDTH, WidthType::Dxa)
        .layout(TableLayoutType::Fixed)
        .margins(TableCellMargins::new().margin(0, 100, 0, 100));
    let borders = [Top, Bottom, Left, Right, InsideH, InsideV]
        .map(|side| TableBorder::new(side).size(4).color("C4CCD4"));
    borders.into_iter().fold(table, Table::set_border)
}

/// A PNG at 96 pixels to the inch, or as large as fits on a page.
pub(super) fn picture(png: &[u8], width: u32, height: u32) -> Pic {
    let width = f64::from(width);
    let height = f64::from(height);
    let scale = (600.0 / width).min(880.0 / height).min(1.0);
    Pic::new_with_dimensions(png.to_vec(), (width * scale).ceil() as u32, (height * scale).ceil() as u32)
}
