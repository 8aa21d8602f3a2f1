//! The `sql` tool, and how it reads and describes tables.

use hivewright_core::Grid;
use hivewright_tools::describe_table;
use serde_json::json;

use crate::fixture::{Fixture, assert_has};

const SALES: &str = "region,units,price\nNorth,10,2.5\nSouth,9,4\nNorth,100,NA\n";

async fn sql(fixture: &Fixture, file: &str, query: &str) -> Result<String, String> {
    fixture.call("sql", json!({"file": file, "query": query})).await
}

async fn query(text: &str, query: &str) -> Result<String, String> {
    sql(&Fixture::with(&[("t.csv", text)]), "t.csv", query).await
}

#[tokio::test]
async fn numbers_sort_and_add_as_numbers() {
    let shown = query(SALES, "SELECT units, price FROM t ORDER BY units;").await.unwrap();
    assert_eq!(shown, "units | price\n9 | 4.0\n10 | 2.5\n100 | NULL\n(3 rows)");
    let shown = query(SALES, "SELECT avg(price) a, 0.1 + 0.2 b FROM data").await.unwrap();
    assert_eq!(shown, "a | b\n3.25 | 0.3\n(1 row)");
}

#[tokio::test]
async fn roots_medians_and_deviations_are_at_hand() {
    for (select, expected) in [
        ("median(units), median(price), stddev(price) = sqrt(1.125) FROM t", "10.0 | 3.25 | 1"),
        ("median(units), stddev(units) FROM t GROUP BY region ORDER BY 1 LIMIT 1", "9.0 | NULL"),
        ("median(price) FROM t WHERE price IS NULL", "NULL"),
        (
            "sqrt(9), power(2, 3), log10(100), ln(exp(2)), floor(-1.5), ceil(1.5)",
            "3.0 | 8.0 | 2.0 | 2.0 | -2.0 | 2.0",
        ),
        ("sqrt(-1), ln(0), pow(NULL, 2)", "NULL | NULL | NULL"),
    ] {
        let shown = query(SALES, &format!("SELECT {select}")).await.unwrap();
        assert_eq!(shown.lines().nth(1), Some(expected), "{select}");
    }
    assert_has(&query(SALES, "SELECT median(region) FROM t").await.unwrap_err(), &["given text"]);
}

#[tokio::test]
async fn a_table_may_have_two_thousand_columns() {
    let count = async |columns: usize| {
        let names = Vec::from_iter((0..columns).map(|column| format!("c{column}"))).join(",");
        query(&format!("{names}\n{}\n", vec!["1"; columns].join(",")), "SELECT count(*) FROM t").await
    };
    assert_has(&count(2000).await.unwrap(), &["\n1\n"]);
    assert_has(&count(2001).await.unwrap_err(), &["over 2000 columns"]);
}

#[tokio::test]
async fn files_are_read_as_people_save_them() {
    for (text, rows) in [
        (
            "\u{feff}Bericht 2024\r\n\r\nOrt;Umsatz\r\nKöln;1.234,50\r\n;\r\nUlm;2.000\r\n",
            "Köln | 1234.5\nUlm | 2000.0",
        ),
        ("Umsatz;;\n;;\na;b;c\nx;1,5;N/A\ny;-0,25;3\n", "x | 1.5 | NULL\ny | -0.25 | 3"),
        ("a;b\nx;1.234\ny;2.5\n", "x | 1.234\ny | 2.5"),
        ("a,b\n\"1,234.5\",\"1,2\"\n1e-3,3\n", "1234.5 | 1,2\n0.001 | 3"),
        ("销售表\n城市,금액\n北京,12\n서울,\n", "北京 | 12\n서울 | NULL"),
        (",total\n0,5\n1,6\n", "0 | 5\n1 | 6"),
        ("a\tb\nx, y\t1\nz\t2\n", "x, y | 1\nz | 2"),
    ] {
        let shown = query(text, "SELECT * FROM t").await.unwrap();
        assert_has(&shown, &[&format!("\n{rows}\n(2 rows)")]);
    }
}

#[tokio::test]
async fn numbers_add_up_however_they_are_written() {
    for text in [
        "n\n1200.5\n(200)\nNaN\n",
        "n\n１２００.５\n200-\n#N/A\n",
        "a\tn\nx\t1 200,5\ny\t−200\n",
        "a,n\nx,\"1.200,5\"\ny,-200\n",
    ] {
        assert_has(&query(text, "SELECT sum(n) FROM t").await.unwrap(), &["\n1000.5\n"]);
    }
}

#[tokio::test]
async fn date_functions_work_however_dates_are_written() {
    for days in [
        "1/3/2024\n14/3/2024",
        "3/1/24\n3/14/24 2:05 PM",
        "01.03.2024\n14.03.2024",
        "1 Mar 2024\nN/A\n14 Mar 2024",
        "2024-03-01 9:05\n2024-03-14 10:05",
        "2024年3月1日\n2024년 3월 14일",
    ] {
        let shown = query(&format!("day\n{days}\n"), "SELECT group_concat(date(day)) FROM t").await.unwrap();
        assert_has(&shown, &["\n2024-03-01,2024-03-14\n", "is read as 2024-03-01"]);
    }
    let versions = query("version\n1.2.10\n1.2.11\n", "SELECT * FROM t").await.unwrap();
    assert_eq!(versions, "version\n1.2.10\n1.2.11\n(2 rows)");
}

#[tokio::test]
async fn whatever_could_make_a_result_wrong_is_noted_under_it() {
    for (text, note) in [
        ("a,n\nx,$5\ny,$12\n", r#""n" is TEXT because of "$5""#),
        ("a,n\n,kg\nx,5\ny,12\n", r#""n" is TEXT because of "kg""#),
        ("a,n\nx,\"1,200\"\n", r#""1,200", which is read as 1200"#),
        ("a;n\nx;1.200\ny;900\n", r#""1.200", which is read as 1200"#),
        ("a,n\nx,\"1,5\"\n", r#""1,5", which is read as 1.5"#),
        ("day\n1/3/2024\n2/3/2024\n", "the day or the month first"),
        ("a,n\nx,1\ny,2\n合计,3\n", r#"a row labelled "合计""#),
    ] {
        assert_has(&query(text, "SELECT 1").await.unwrap(), &[note]);
    }
    let mut book = rust_xlsxwriter::Workbook::new();
    book.add_worksheet().write_column(0, 0, ["n", "1"]).unwrap();
    book.add_worksheet().write_column(0, 0, ["n", "1", "2"]).unwrap();
    let fixture = Fixture::with(&[]);
    fixture.workspace.write("s.xlsx", &book.save_to_buffer().unwrap()).unwrap();
    assert_has(
        &sql(&fixture, "s.xlsx", "SELECT 1").await.unwrap(),
        &[r#"longest sheet of s.xlsx, "Sheet2""#],
    );
}

#[tokio::test]
async fn codes_stay_as_written() {
    let text = "zip,phone,card,seat,grade,land\n01234,+4930123456,12345678901234567890,12E3,E-3,NA\n99999,1,1,1,1,DE\n";
    let shown = query(text, "SELECT *, typeof(zip) FROM t").await.unwrap();
    assert_has(&shown, &["01234 | +4930123456 | 12345678901234567890 | 12E3 | E-3 | NA | text", "DE | text"]);
}

#[tokio::test]
async fn unnamed_and_repeated_columns_get_names() {
    assert_has(&query(",a,A\n1,2,3\n", "SELECT * FROM t").await.unwrap(), &["column_1 | a | A_3\n1 | 2 | 3"]);
}

#[tokio::test]
async fn several_files_join_under_their_stems() {
    let fixture = Fixture::with(&[
        ("in/q1 sales.csv", SALES),
        ("地区.json", r#"[{"region": "South", "boss": "Kim"}]"#),
    ]);
    let shown = sql(
        &fixture,
        "in/q1 sales.csv, 地区.json",
        "SELECT boss, units FROM q1_sales JOIN 地区 USING (region)",
    );
    assert_eq!(shown.await.unwrap(), "boss | units\nKim | 9\n(1 row)");
    let fixture = Fixture::with(&[("a, b.csv", SALES), ("data.csv", SALES)]);
    for file in ["a, b.csv", "data.csv"] {
        assert_has(&sql(&fixture, file, "SELECT sum(units) FROM data").await.unwrap(), &["119"]);
    }
}

#[tokio::test]
async fn a_wrong_name_lists_the_right_ones() {
    for wrong in ["SELECT \"unit\" FROM t", "SELECT unit FROM data", "SELECT * FROM sales"] {
        assert_has(
            &query(SALES, wrong).await.unwrap_err(),
            &["no such", r#""t" has "region", "units", "price""#],
        );
    }
}

#[tokio::test]
async fn only_one_select_runs() {
    let fixture = Fixture::with(&[("t.csv", SALES)]);
    let copy = fixture.workspace.path().join("copy.db");
    let attach = format!("ATTACH '{}' AS c", copy.display());
    let vacuum = format!("VACUUM INTO '{}'", copy.display());
    let writes = ["DELETE FROM t RETURNING *", "DELETE FROM data", "CREATE TABLE u AS SELECT 1"];
    for refused in
        [&attach, &vacuum, "PRAGMA table_info(t)", "SELECT 1; SELECT 2", ""].into_iter().chain(writes)
    {
        assert_has(&sql(&fixture, "t.csv", refused).await.unwrap_err(), &["one SELECT"]);
    }
    assert!(!copy.exists());
}

#[tokio::test]
async fn a_runaway_query_is_stopped_by_the_limit_that_it_meets() {
    for (select, limit) in [
        ("SELECT count(*) FROM n", "10 seconds"),
        ("SELECT i FROM n", "200000 rows"),
        ("SELECT i, hex(zeroblob(50000)) || i FROM n ORDER BY -i", "MiB of memory"),
        ("SELECT zeroblob(2000000)", "over 1 MiB"),
        ("SELECT hex(zeroblob(400000)) LIKE '%' || hex(zeroblob(20000)) || '1'", "over 500 bytes"),
    ] {
        let endless = format!("WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) {select}");
        assert_has(&query(SALES, &endless).await.unwrap_err(), &[limit]);
    }
}

#[tokio::test]
async fn thirty_rows_are_shown_and_all_are_saved() {
    let text = (1..=50).fold("n\n".to_owned(), |text, n| format!("{text}{n}\n"));
    let fixture = Fixture::with(&[("t.csv", &text)]);
    for path in ["out/all.csv", "all.xlsx"] {
        let shown =
            fixture.call("sql", json!({"file": "t.csv", "query": "SELECT n FROM t", "save_as": path})).await;
        assert_has(&shown.unwrap(), &["\n30\n(50 rows, first 30 shown)", path]);
        assert_has(&sql(&fixture, path, "SELECT sum(n) FROM data").await.unwrap(), &["\n1275\n"]);
    }
    assert_eq!(fixture.text("out/all.csv"), text);
    for (path, cause) in [("all.txt", ".csv or .xlsx"), ("../all.csv", "cannot write")] {
        let refused =
            fixture.call("sql", json!({"file": "t.csv", "query": "SELECT 1", "save_as": path})).await;
        assert_has(&refused.unwrap_err(), &[cause]);
    }
}

#[tokio::test]
async fn saved_text_never_becomes_a_formula() {
    let fixture = Fixture::with(&[("t.csv", SALES)]);
    let query = "SELECT '=1+1' \"=a\", '@é' b, '-x' c, '+A1' d, -2 e, '-2.5' f";
    for path in ["o.csv", "o.xlsx"] {
        fixture.call("sql", json!({"file": "t.csv", "query": query, "save_as": path})).await.unwrap();
    }
    assert_eq!(fixture.text("o.csv"), "\u{feff}'=a,b,c,d,e,f\n'=1+1,'@é,'-x,'+A1,-2,-2.5\n");
    let grid = Grid::read("o.xlsx", &fixture.workspace.read("o.xlsx").unwrap()).unwrap();
    assert_eq!(grid.rows, [["=1+1", "@é", "-x", "+A1", "-2", "-2.5"]]);
    assert!(!fixture.part("o.xlsx", "xl/worksheets/sheet1.xml").contains("<f>"));
}

#[tokio::test]
async fn a_workbook_with_a_title_and_a_failed_formula_is_read_with_a_note() {
    let mut book = rust_xlsxwriter::Workbook::new();
    let sheet = book.add_worksheet();
    sheet.write(0, 1, "Stock").unwrap().write_row(2, 1, ["item", "count"]).unwrap();
    sheet.write_column(3, 1, ["nut", "bolt"]).unwrap().write(3, 2, 7).unwrap();
    sheet.write(4, 2, rust_xlsxwriter::Formula::new("=1/0").set_result("#DIV/0!")).unwrap();
    let fixture = Fixture::with(&[]);
    fixture.workspace.write("s.xlsx", &book.save_to_buffer().unwrap()).unwrap();
    let shown = sql(&fixture, "s.xlsx", "SELECT * FROM s").await.unwrap();
    assert_has(&shown, &["item | count\nnut | 7\nbolt | NULL", "skipped 1 row", "(1 in s.xlsx)"]);
}

#[test]
fn a_description_gives_the_name_the_types_and_two_rows() {
    let expected = "SQL table \"q1_sales\", 3 rows\nColumns: \"region\" TEXT, \"units\" INTEGER, \"price\" REAL\n\
                    Row 1: North | 10 | 2.5\nRow 2: South | 9 | 4.0";
    assert_eq!(describe_table("q1-sales.CSV", SALES.as_bytes()).unwrap(), expected);
    for (name, text) in [("notes.txt", "a, b\nc, d"), ("settings.json", r#"{"a": 1}"#), ("empty.csv", "")] {
        assert_eq!(describe_table(name, text.as_bytes()), None);
    }
}

#[test]
fn a_wide_table_is_described_briefly() {
    let line = |word: &str| (0..300).map(|n| format!("{word}{n}")).collect::<Vec<_>>().join(",");
    let text = [line("column"), line(&"长".repeat(99)), line("b")].join("\n");
    let description = describe_table(&format!("{}.csv", "x".repeat(200)), text.as_bytes()).unwrap();
    assert!(description.chars().count() <= 1_200 && description.contains(" more\nRow 1"), "{description}");
}

/// The answers were computed with Python's `csv` module and plain arithmetic.
#[tokio::test]
#[ignore = "needs the public data sets"]
async fn public_data_gives_the_answers_that_python_gives() {
    let folder = std::path::PathBuf::from(std::env::var_os("HIVEWRIGHT_TEST_DATA").unwrap());
    for (file, query, rows) in [
        (
            "penguins.csv",
            "SELECT species, count(body_mass_g), round(avg(body_mass_g), 2) FROM penguins GROUP BY 1",
            "Adelie | 151 | 3700.66\nChinstrap | 68 | 3733.09\nGentoo | 123 | 5076.02",
        ),
        (
            "penguins_raw.csv",
            r#"SELECT count("Delta 13 C (o/oo)"), min("Delta 13 C (o/oo)") FROM penguins_raw"#,
            "331 | -27.01854",
        ),
        (
            "seattle-weather.csv",
            "SELECT strftime('%Y', date), round(sum(precipitation), 1) FROM seattle_weather GROUP BY 1",
            "2012 | 1226.0\n2013 | 828.0\n2014 | 1232.8\n2015 | 1139.2",
        ),
        (
            "airports.csv",
            "SELECT count(*), sum(latitude > 60), sum(state = 'AK') FROM data",
            "3376 | 160 | 263",
        ),
        ("airports.csv", "SELECT name FROM airports WHERE iata = '0E0'", "Moriarty"),
    ] {
        let text = std::fs::read_to_string(folder.join("tasks/tables").join(file)).unwrap();
        assert_has(
            &sql(&Fixture::with(&[(file, &text)]), file, query).await.unwrap(),
            &[&format!("\n{rows}\n(")],
        );
    }
}
