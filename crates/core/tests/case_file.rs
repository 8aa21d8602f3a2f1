//! Case files as people save them.
#![allow(clippy::unwrap_used)]

use std::io::{Cursor, Write};

use hivewright_core::Invalid;
use hivewright_core::case::Case;
use hivewright_core::case_file::{self, Columns, MAX_FILE_BYTES};
use hivewright_core::grader::Graders;
use rust_xlsxwriter::{ExcelDateTime, Format, Formula, Workbook, Worksheet};
use zip::CompressionMethod::{self, Deflated, Stored};

const CLEAN: &[(&str, &str)] = &[("Where is it, please?", "delivery"), ("退款\n환불", "refund")];

fn named(input: &str, expected: &str) -> Columns {
    Columns { input: vec![input.into()], expected: Some(expected.into()), group: None }
}

fn read(name: &str, bytes: impl AsRef<[u8]>, columns: &Columns) -> Result<Vec<Case>, Invalid> {
    Ok(case_file::read(name, bytes.as_ref(), columns, &[], Some(&Graders::default()))?.cases)
}

/// Reads a file, and compares with the cases that it holds or the start of its error.
#[track_caller]
fn check(name: &str, bytes: impl AsRef<[u8]>, wanted: Result<&[(&str, &str)], &str>) {
    let file = String::from_utf8_lossy(&bytes.as_ref()[..bytes.as_ref().len().min(200)]);
    match (read(name, &bytes, &Columns::default()), wanted) {
        (Ok(cases), Ok(wanted)) => {
            let pairs =
                cases.iter().map(|case| (case.input.text.as_str(), case.expected.as_deref().unwrap()));
            assert_eq!(pairs.collect::<Vec<_>>(), wanted, "{file:?}");
        }
        (Err(Invalid(error)), Err(wanted)) => assert!(error.starts_with(wanted), "{file:?}: {error}"),
        (got, wanted) => panic!("{file:?}: got {got:?}, wanted {wanted:?}"),
    }
}

fn workbook(fill: impl FnOnce(&mut Workbook)) -> Vec<u8> {
    let mut book = Workbook::new();
    fill(&mut book);
    book.save_to_buffer().unwrap()
}

/// A workbook's zip file, with these parts as they are given.
fn archive(method: CompressionMethod, parts: &[(&str, String)]) -> Vec<u8> {
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    let options = zip::write::SimpleFileOptions::default().compression_method(method);
    for (path, xml) in parts {
        archive.start_file(*path, options).unwrap();
        archive.write_all(xml.as_bytes()).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

/// A sheet with a header, and these inputs below it.
fn sheet<'a>(book: &'a mut Workbook, inputs: &[&str]) -> &'a mut Worksheet {
    let sheet = book.add_worksheet().write_row(0, 0, ["input", "expected"]).unwrap();
    sheet.write_column(1, 0, inputs.iter().copied()).unwrap()
}

#[test]
fn delimited_files_give_the_clean_result_however_they_are_saved() {
    for text in [
        "input,expected\n\"Where is it, please?\",delivery\n\"退款\n환불\",refund",
        "\u{feff}input,expected\r\n\"Where is it, please?\",delivery\r\n\"退款\r\n환불\",refund\r\n",
        "input,expected\r\"Where is it, please?\",delivery\r\"退款\r환불\",refund\r",
        "input;expected\nWhere is it, please?;delivery\n\"退款\n환불\";refund\n",
        "input\texpected\nWhere is it, please?\tdelivery\n\"退款\n환불\"\trefund\n",
        "input|expected\nWhere is it, please?|delivery\n\"退款\n환불\"|refund\n",
        "sep=^\ninput^expected\nWhere is it, please?^delivery\n\"退款\n환불\"^refund\n",
        " EXPECTED , Input\ndelivery,\"Where is it, please?\"\nrefund,\"退款\n환불\"\n",
        "Input\nBy,Ann,May\n\ninput;expected\nWhere is it, please?;delivery\n\"退款\n환불\";refund\n",
        ",,,\n,input,,expected\n\n,\"Where is it, please?\",,delivery\n,,,\n,\"退款\n환불\",,refund\n,,,\n",
        "input,expected\n\"Where is it, please?\",delivery,\n\"退款\n환불\",refund,\n",
        "input,expected\n\"Where is it, please?\" , \"delivery\"\ninput,expected\n\"退款\n환불\",refund\n",
    ] {
        check("a.csv", text, Ok(CLEAN));
    }
}

#[test]
fn excel_unicode_text_is_read() {
    let text = "\u{feff}input\texpected\r\nWhere is it, please?\tdelivery\r\n\"退款\n환불\"\trefund\r\n";
    check("a.txt", text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>(), Ok(CLEAN));
}

#[test]
fn quotes_that_belong_to_the_text_are_kept() {
    let text = "input,expected\n\"Hi\" she said,a\n5\" nail,b\n\"say \"\"no\"\"\",c\n\"\"\"\",d";
    check(
        "a.csv",
        text,
        Ok(&[("\"Hi\" she said", "a"), ("5\" nail", "b"), ("say \"no\"", "c"), ("\"", "d")]),
    );
}

#[test]
fn json_objects_are_rows_on_lines_or_in_an_array() {
    let first = r#"{"input": "Where is it, please?", "expected": "delivery", "id": 1}"#;
    let second = r#"{"Expected": "refund", "Input": "退款\n환불"}"#;
    check("a.jsonl", format!("\u{feff}{first}\r\n\r\n{second}"), Ok(CLEAN));
    check("a.json", format!("[\n{first},\n{second}\n]"), Ok(CLEAN));
    check("-", format!("{first}\n{second}"), Ok(CLEAN));
}

#[test]
fn json_values_that_are_not_strings_become_their_text() {
    let text =
        r#"{"input": 12345678901234567890123, "expected": 1.10} {"input": true, "expected": {"a": [1]}}"#;
    check("a.jsonl", text, Ok(&[("12345678901234567890123", "1.10"), ("true", r#"{"a":[1]}"#)]));
}

#[test]
fn repeats_collapse_into_one_case() {
    check("a.csv", "input,expected\na,x\nb,y\n a ,x\n", Ok(&[("a", "x"), ("b", "y")]));
}

#[test]
fn a_header_too_far_down_is_an_error_that_says_so() {
    let under_notes = |count| format!("{}input,expected\na,x\n", "A note\n".repeat(count));
    check("a.csv", under_notes(49), Ok(&[("a", "x")]));
    check(
        "a.csv",
        under_notes(50),
        Err("a.csv, line 51: it has 2 cells but the rows above have one; if it is the header"),
    );
}

#[test]
fn a_doubtful_row_is_an_error_that_names_it() {
    for (rows, error) in [
        ("a,x\n\"b,y\nc,z\n", "line 3: a quote is not closed"),
        ("a,\"x\nb,y\n", "line 2: a quote is not closed"),
        ("\"a,x\n\"b\",y\n", "line 2: a quote is not closed"),
        ("a,x\n\n\nb, c,y\n", "line 5: it has 3 cells but the header has 2"),
        ("a,x\nb, c,\n", "line 3: it has 3 cells"),
        ("\"a\nb\",x\n,y\n", "line 4 (row 3 in a spreadsheet): the input is empty"),
        ("a,x\nb\n", "line 3: it has no expected answer"),
        ("a,x\na,y\n", "line 3: its answer is \"y\", but line 2 has the same input"),
    ] {
        check("a.csv", format!("input,expected\n{rows}"), Err(&format!("a.csv, {error}")));
    }
    for (row, error) in [
        (r#"{"input": "b", "expected": "y""#, "it is not valid JSON"),
        ("7", "it is not a JSON object"),
        (r#"{"input": "b", "input": "c", "expected": "y"}"#, "it has the key \"input\" twice"),
        (r#"{"text": "b", "label": "y"}"#, "it has no key \"input\""),
        (r#"{"input": "b", "expected": null}"#, "it has no expected answer"),
    ] {
        let text = format!("{{\"input\": \"a\", \"expected\": \"x\"}}\n\n{row}\n");
        check("a.jsonl", text, Err(&format!("a.jsonl, line 3: {error}")));
    }
}

#[test]
fn an_unusable_file_is_an_error_that_names_the_cause() {
    let files: [(&[u8], &str); 8] = [
        (b"", "a.csv has no cases"),
        (b"input,expected\n,\n", "a.csv has no cases"),
        (b"input,expected,Input\na,b,c\n", "a.csv: columns 1 and 3 are both named \"input\""),
        (b"input,expected\ncaf\xe9,x\n", "a.csv, line 2: the text is not UTF-8; save the file as UTF-8"),
        (b"i\0n\0", "a.csv, line 1: the text has a NUL character; save the file as UTF-8"),
        (b"\xD0\xCF\x11\xE0", "a.csv is an .xls workbook"),
        (b"PK\x03\x04", "a.csv is not a readable Excel workbook"),
        (b"id;text\n1;a, b\n2;input\n", "a.csv has no column \"input\" (found: id, text); pass --input text"),
    ];
    for (bytes, error) in files {
        check("a.csv", bytes, Err(error));
    }
}

#[test]
fn a_missing_answer_column_is_an_error_unless_it_is_neither_named_nor_needed() {
    let text = b"text,category\nhello,greeting\n";
    let input_only = Columns { input: vec!["text".into()], ..Columns::default() };
    assert_eq!(
        read("tickets.csv", text, &input_only).unwrap_err().0,
        "tickets.csv has no column \"expected\" (found: text, category); pass --expected category"
    );
    let lenient = |columns| case_file::read("a.csv", text, columns, &[], None).map(|reading| reading.cases);
    assert_eq!(lenient(&input_only), Ok(vec![Case::new("hello", None).unwrap()]));
    assert!(lenient(&named("text", "label")).is_err());
    assert!(read("a.csv", text, &named("text", "TEXT")).is_err());
}

#[test]
fn workbook_values_read_as_the_user_sees_them() {
    let book = workbook(|book| {
        let sheet = sheet(book, &["whole", "fraction", "truth", "day", "moment", "time", "merged", "too"]);
        sheet.write(1, 1, 42.0).unwrap().write(2, 1, 0.1 + 0.2).unwrap().write(3, 1, true).unwrap();
        let moments =
            [("2024-03-01", "d/m/yy"), ("2024-03-01T09:30:00", "d/m/yy h:mm"), ("09:30:00", "h:mm")];
        for (row, (moment, format)) in (4..).zip(moments) {
            let moment = ExcelDateTime::parse_from_str(moment).unwrap();
            sheet.write_with_format(row, 1, &moment, &Format::new().set_num_format(format)).unwrap();
        }
        sheet.merge_range(7, 1, 8, 1, "both", &Format::new()).unwrap();
    });
    let cases = [
        ("whole", "42"),
        ("fraction", "0.3"),
        ("truth", "true"),
        ("day", "2024-03-01"),
        ("moment", "2024-03-01T09:30:00"),
        ("time", "09:30:00"),
        ("merged", "both"),
        ("too", "both"),
    ];
    check("a.xlsx", book, Ok(&cases));
}

#[test]
fn the_table_is_found_on_any_sheet_below_a_title_and_beside_a_far_cell() {
    let book = workbook(|book| {
        book.add_worksheet().write_column(0, 0, ["Notes", "See the next sheet"]).unwrap();
        let sheet = book.add_worksheet().write(0, 0, "Tickets").unwrap();
        sheet.write_row(3, 2, ["Input", "Expected"]).unwrap().write(1_048_575, 16_383, "stray").unwrap();
        sheet.write_row_matrix(4, 2, CLEAN.iter().map(|&(input, answer)| [input, answer])).unwrap();
    });
    check("a.xlsx", book, Ok(CLEAN));
}

#[test]
fn two_sheets_with_the_columns_are_ambiguous() {
    let book = workbook(|book| {
        sheet(book, &["a"]);
        sheet(book, &["b"]);
    });
    check("a.xlsx", book, Err("a.xlsx is ambiguous: several sheets have the columns (Sheet1, Sheet2)"));
}

#[test]
fn an_error_cell_matters_only_in_a_column_that_is_read() {
    let with_error_in = |column| {
        workbook(|book| {
            let sheet = sheet(book, &["a"]).write(1, 1, "x").unwrap();
            sheet.write(1, column, Formula::new("1/0").set_result("#DIV/0!")).unwrap();
        })
    };
    check("a.xlsx", with_error_in(1), Err("a.xlsx, sheet \"Sheet1\", row 2: a cell holds the error #DIV/0!"));
    check("a.xlsx", with_error_in(2), Ok(&[("a", "x")]));
}

#[test]
fn a_file_beyond_the_limits_is_refused() {
    let rows = |count| format!("input,expected\n{}", "a,x\n".repeat(count));
    check("a.csv", rows(200_000), Ok(&[("a", "x")]));
    check("a.csv", rows(200_001), Err("a.csv has more than 200000 rows"));
    check("a.csv", vec![0; MAX_FILE_BYTES as usize + 1], Err("a.csv is larger than 64 MiB"));
}

#[test]
fn a_workbook_that_unpacks_hugely_is_refused_before_it_is_unpacked() {
    let mut bytes = archive(Deflated, &[("xl/sharedStrings.xml", "<sst/>".into())]);
    // The unpacked size stands 24 bytes into the part's directory entry.
    let size = bytes.windows(4).position(|window| window == b"PK\x01\x02").unwrap() + 24;
    bytes[size..size + 4].copy_from_slice(&(1_u32 << 30).to_le_bytes());
    check("a.xlsx", bytes, Err("a.xlsx unpacks to more than 256 MiB"));
}

#[test]
fn a_workbook_whose_tags_never_close_is_refused() {
    let bytes = archive(Deflated, &[("xl/worksheets/sheet1.xml", "<a>".repeat(10_001))]);
    check("a.xlsx", bytes, Err("a.xlsx has XML that is nested more than 10000 deep"));
}

#[test]
fn a_row_past_the_limit_is_refused_wherever_it_stands_and_whatever_it_holds() {
    for filler in [",", "长", "\n"] {
        let text = format!("input,expected\na,x\n\"{}\nb,y\n", filler.repeat(4 << 20));
        check("a.csv", text, Err("a.csv, line 3: it is longer than 4 MiB"));
    }
    let wide = |columns: usize| format!("input;expected{}\na;x", ";".repeat(columns - 2));
    check("a.csv", wide(16_384), Ok(&[("a", "x")]));
    check("a.csv", wide(16_385), Err("a.csv, line 1: it has more than 16384 columns"));
}

#[test]
fn a_workbook_cannot_multiply_its_size_by_naming_one_part_many_times() {
    let with_sheets = |count: usize| {
        let sheets: String = (0..count).map(|n| format!(r#"<sheet name="s{n}" r:id="a"/>"#)).collect();
        let link = |kind: &str, target: &str| {
            let kind = format!("http://schemas.openxmlformats.org/officeDocument/2006/relationships/{kind}");
            format!(
                r#"<Relationships><Relationship Id="a" Type="{kind}" Target="{target}"/></Relationships>"#
            )
        };
        let parts = [
            ("_rels/.rels", link("officeDocument", "xl/workbook.xml")),
            ("xl/workbook.xml", format!("<workbook><sheets>{sheets}</sheets></workbook>")),
            ("xl/_rels/workbook.xml.rels", link("worksheet", "worksheets/a.xml")),
            ("xl/worksheets/a.xml", format!("<worksheet>{}<sheetData/></worksheet>", " ".repeat(100_000))),
        ];
        read("a.xlsx", archive(Stored, &parts), &Columns::default()).unwrap_err().0
    };
    for (count, cause) in [(1, "has no cases"), (50, "repeat one part"), (1001, "more than 1000 sheets")] {
        assert!(with_sheets(count).contains(cause), "{}", with_sheets(count));
    }
}

#[test]
#[ignore = "needs the public data sets"]
fn public_data_sets_are_read_whole() {
    let folder = std::path::PathBuf::from(std::env::var_os("HIVEWRIGHT_TEST_DATA").unwrap());
    for (path, columns, count) in [
        ("tasks/banking77/train.csv", named("text", "category"), 9_999),
        ("tasks/gsm8k/train.jsonl", named("question", "answer"), 300),
    ] {
        assert_eq!(read(path, std::fs::read(folder.join(path)).unwrap(), &columns).unwrap().len(), count);
    }
}
