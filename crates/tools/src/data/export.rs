//! A table as a file that a spreadsheet opens without running anything.

use rust_xlsxwriter::{Color, Format, FormatAlign, FormatBorder, Workbook, XlsxError};

use super::cell::Cell;
use super::formulas::defused_cell;
use super::table::Table;
use crate::ToolError;

const MAX_COLUMN_PIXELS: u32 = 420;

pub(super) fn csv(table: &Table) -> Result<Vec<u8>, ToolError> {
    let field = |cell: &Cell| match cell {
        Cell::Null => String::new(),
        Cell::Text(text) => defused_cell(text),
        number => number.to_string(),
    };
    let header: Vec<String> = table.columns.iter().map(|name| defused_cell(name)).collect();
    let mut writer = csv::Writer::from_writer(Vec::new());
    for record in std::iter::once(header).chain(table.rows.iter().map(|row| row.iter().map(field).collect()))
    {
        writer.write_record(record).map_err(cannot_encode)?;
    }
    let bytes = writer.into_inner().map_err(cannot_encode)?;
    // Without the mark, Excel reads anything beyond ASCII in the machine's legacy code page.
    Ok(if bytes.is_ascii() { bytes } else { ["\u{feff}".as_bytes(), &bytes].concat() })
}

pub(crate) fn xlsx(table: &Table) -> Result<Vec<u8>, ToolError> {
    workbook(table).map_err(cannot_encode)
}

fn workbook(table: &Table) -> Result<Vec<u8>, XlsxError> {
    let mut book = Workbook::new();
    let sheet = book.add_worksheet();
    let header = Format::new()
        .set_bold()
        .set_background_color(Color::RGB(0xE8_EE_F4))
        .set_border_bottom(FormatBorder::Thin);
    for (name, index) in table.columns.iter().zip(0_usize..) {
        let column = u16::try_from(index).map_err(|_| XlsxError::RowColumnLimitError)?;
        let is_numeric = table.rows.iter().any(|row| row[index].number().is_some());
        let align = if is_numeric { FormatAlign::Right } else { FormatAlign::Left };
        sheet.write_string_with_format(0, column, name, &header.clone().set_align(align))?;
        for (cells, row) in table.rows.iter().zip(1..) {
            match &cells[index] {
                Cell::Null => continue,
                Cell::Real(number) => sheet.write_number(row, column, *number),
                // A spreadsheet keeps 15 digits.
                Cell::Integer(number) if number.unsigned_abs() < 10_u64.pow(15) => {
                    sheet.write_number(row, column, *number as f64)
                }
                other => sheet.write_string(row, column, other.to_string()),
            }?;
        }
    }
    sheet.set_freeze_panes(1, 0)?.set_repeat_rows(0, 0)?;
    sheet.set_print_fit_to_pages(1, 0).set_autofit_max_width(MAX_COLUMN_PIXELS).autofit();
    book.save_to_buffer()
}

fn cannot_encode(error: impl std::fmt::Display) -> ToolError {
    ToolError(format!("cannot save the table: {error}"))
}
