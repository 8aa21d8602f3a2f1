//! Tables, their headers, and the numbers and dates in them.

use std::io::{Cursor, Read, Write};

use fastrand::Rng;
use hivewright_core::case_file::{self, Columns};
use hivewright_core::numbers::{self, Notation, Style};
use hivewright_core::{Grid, dates};
use hivewright_supervisor::detect::read_series;
use rust_xlsxwriter::{Format, Formula, Workbook};

use crate::{fuzz, mutate};

const FILES: [&str; 12] = [
    r#"{"messages": [{"role": "user", "content": "a"}, {"role": "assistant", "tool_calls": [{"function": {"name": "f"}}]}]}"#,
    r#"{"defaultTest": {"vars": {"b": 1}}, "tests": [{"vars": {"a": ["x", "y"]}, "assert": [{"type": "equals", "value": "{{b}}"}]}]}"#,
    r#"{"request": {"model": "m", "input": "a"}, "response": {"choices": [{"message": {"role": "assistant", "content": "b"}}]}}"#,
    r#"{"inputs": {"a": "x", "b": [{"type": "human", "data": {"content": "y"}}]}, "outputs": {"c": "z"}}"#,
    "input,expected\n\"Where, please?\",delivery\n\"退款\n\"\"환불\"\"\",refund\n",
    "Tickets\n\n;Input;Expected;price\n1;a, b;x;1.234,50\n2; \"c\" ;y;(7)\n",
    "sep=^\ninput^expected\n\"Hi\" she said^5\" nail\n",
    "timestamp\tvalue\n31.03.2024 14:05\t1 200,5\n01.04.2024 09:00\t12%\n",
    "timestamp,value\n45382.5,1e3\n45383,NaN\n",
    "20240331,1\n20240401,2\n",
    "{\"input\": \"a\", \"expected\": 1.10}\n{\"Input\": [1], \"expected\": \"2024年3月31日\"}\n",
    "[{\"timestamp\": 1711893900, \"value\": 2},\n {\"timestamp\": 1711893960000, \"value\": null}]",
];

/// Gives the file to everything that reads tables.
fn is_read(name: &str, bytes: &[u8]) -> bool {
    for case in case_file::read(name, bytes, &Columns::default(), &[], None).unwrap_or_default().cases {
        assert!(!case.input.text.is_empty() && case.input.text.trim() == case.input.text);
    }
    if let Ok(points) = read_series(name, bytes) {
        assert!(points.iter().any(|point| point.value.is_finite()));
    }
    let description = hivewright_tools::describe_table(name, bytes).unwrap_or_default();
    assert!(description.chars().count() <= 1200);
    let grid = Grid::read(name, bytes);
    match &grid {
        Ok(grid) => assert!(grid.rows.iter().all(|row| row.len() == grid.columns.len())),
        Err(error) => assert!(error.0.starts_with(name), "{error}"),
    }
    grid.is_ok()
}

#[test]
fn a_damaged_text_gives_a_table_or_an_error_that_names_the_file() {
    let make = |rng: &mut Rng| {
        (*mutate::pick(rng, &["a.csv", "a.tsv", "a.jsonl", "a.yaml", "a"]), mutate::text(rng, &FILES))
    };
    fuzz(1000, make, |(name, text)| is_read(name, text.as_bytes()));
}

#[test]
fn whatever_the_csv_library_writes_is_read_back() {
    let make = |rng: &mut Rng| {
        let mut cell = |mark: &str| {
            let [a, b] = [(); 2].map(|()| mutate::piece(rng).replace('\r', ""));
            format!("{a}{mark}{b}")
        };
        let rows: Vec<[String; 2]> = ["w", "x", "y"].map(|mark| [cell(mark), cell("z")]).into();
        (*mutate::pick(rng, b",;\t|"), rows)
    };
    fuzz(1000, make, |(delimiter, rows)| {
        let mut writer = csv::WriterBuilder::new().delimiter(*delimiter).from_writer(Vec::new());
        writer.write_record(["input", "expected"]).unwrap();
        rows.iter().for_each(|row| writer.write_record(row).unwrap());
        let bytes = writer.into_inner().unwrap();
        let cases = case_file::read("a.csv", &bytes, &Columns::default(), &[], None).unwrap().cases;
        let read = cases.iter().map(|case| [&*case.input.text, case.expected.as_deref().unwrap()]);
        assert!(read.eq(rows.iter().map(|row| [row[0].trim(), row[1].trim()])), "{cases:?}");
        assert_eq!(Grid::read("a.csv", &bytes).unwrap().rows, *rows);
        true
    });
}

fn workbook_parts() -> Vec<(String, String)> {
    let mut book = Workbook::new();
    let sheet = book.add_worksheet().write_row(1, 0, ["input", "expected"]).unwrap();
    sheet.write_column(2, 0, ["a", "b", "c", "d"]).unwrap().write(2, 1, Formula::new("1/0")).unwrap();
    sheet.write_with_format(3, 1, 45382.5, &Format::new().set_num_format("d/m/yy h:mm")).unwrap();
    sheet.merge_range(4, 1, 5, 1, "both", &Format::new()).unwrap();
    let mut archive = zip::ZipArchive::new(Cursor::new(book.save_to_buffer().unwrap())).unwrap();
    let names = ["_rels/.rels", "xl/_rels/workbook.xml.rels", "xl/workbook.xml", "xl/styles.xml"];
    let part = |name: &str| {
        let mut text = String::new();
        archive.by_name(name).unwrap().read_to_string(&mut text).unwrap();
        (name.to_owned(), text)
    };
    names.into_iter().chain(["xl/sharedStrings.xml", "xl/worksheets/sheet1.xml"]).map(part).collect()
}

#[test]
fn a_damaged_workbook_gives_a_table_or_an_error_that_names_the_file() {
    let parts = workbook_parts();
    let make = |rng: &mut Rng| {
        let index = rng.usize(1..2 * parts.len()).min(parts.len() - 1);
        (index, mutate::text(rng, &[&parts[index].1]))
    };
    fuzz(100, make, |(damaged, new)| {
        let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
        let stored =
            zip::write::SimpleFileOptions::default().compression_method(zip::CompressionMethod::Stored);
        for (index, (name, text)) in parts.iter().enumerate() {
            archive.start_file(name.as_str(), stored).unwrap();
            archive.write_all(if index == *damaged { new } else { text }.as_bytes()).unwrap();
        }
        is_read("a.xlsx", &archive.finish().unwrap().into_inner())
    });
}

#[test]
fn a_column_that_passes_for_numbers_keeps_every_digit() {
    let samples = ["1,234.5", "1.234,5", "-12", "(1 200)", "7-", "1.2e-3", "１２.５", "1'200", ".5", "N/A"];
    let digits = |text: &str| text.chars().filter(|c| c.is_numeric()).count();
    let make = |rng: &mut Rng| [mutate::text(rng, &samples), mutate::pick(rng, &samples).to_string()];
    fuzz(2000, make, |cells| {
        let notation: Notation =
            match numbers::styles(&[cells.iter().map(String::as_str).collect()], Some(b';'))[0] {
                Style::Sure(notation) | Style::Unsure(notation, _) => notation,
                Style::NotNumbers(_) => return false,
            };
        for cell in cells.iter().filter(|cell| !numbers::is_missing(cell)) {
            let number = notation.respell(cell).unwrap();
            assert!(number.parse::<f64>().is_ok() && digits(&number) == digits(cell), "{number}");
        }
        true
    });
}

#[test]
fn a_date_that_is_read_means_the_same_in_iso_form() {
    let samples = [
        "2024-03-31T14:05:00.5+02:00",
        "31.03.2024 14:05",
        "3/31/24 2:05 PM",
        "Sun, 31 Mar 2024 09:05:00 -0500",
        "March 31st, 2024",
        "2024年3月31日 下午2时05分",
        "2024. 3. 31. 오후 2:05:00",
    ];
    fuzz(
        2000,
        |rng| mutate::text(rng, &samples),
        |cell| {
            let Ok(moments) = dates::read(&[cell]) else { return false };
            let iso = moments[0].to_string();
            assert_eq!(dates::read(&[&iso]).unwrap()[0].to_string(), iso);
            true
        },
    );
}
