use hivewright_core::Grid;

use crate::support::*;

const SNAPPY: &[u8] = include_bytes!("parquet/snappy.parquet");

#[test]
fn each_usual_compression_gives_the_same_table() {
    let rows = [
        ["Where is it, please?", "delivery", "1", "2024-03-01"],
        ["退款\n환불", "refund", "0.5", "2024-03-01"],
        ["Twice", "", "", "2024-03-01"],
    ];
    // The second has two row groups, and the third has version 2 pages.
    for bytes in [SNAPPY, include_bytes!("parquet/gzip.parquet"), include_bytes!("parquet/zstd.parquet")] {
        assert_eq!(Grid::read("a.parquet", bytes).unwrap().rows, rows);
        refused(read("a.parquet", bytes, "", &[]), "a.parquet, row 3: it has no expected answer");
    }
}

#[test]
fn nested_columns_and_class_names_are_read() {
    let bytes = include_bytes!("parquet/hugging_face.parquet");
    let wanted = ["system: Sort it. / user: late parcel -> delivery", "charged twice -> billing"];
    check(read("a.parquet", bytes, "--expected label", &[]), "chat fine-tuning", &wanted);
    let reading = read("a.parquet", bytes, "--input label --expected answers.text", &[]);
    assert_eq!(reading.unwrap().cases[0].answers(), ["a", "b"]);
}

#[test]
fn a_file_that_cannot_be_read_is_refused_with_the_cause() {
    refused(
        read("a.parquet", include_bytes!("parquet/brotli.parquet"), "", &[]),
        "is not Snappy, gzip or Zstandard",
    );
    refused(read("a.parquet", &SNAPPY[..SNAPPY.len() - 9], "", &[]), "it is cut off");
    // 5,000 rows that share one text of 100,000 letters.
    refused(
        read("a.parquet", include_bytes!("parquet/repeats.parquet"), "", &[]),
        "unpacks to more than 128 MiB",
    );
}

#[test]
fn damage_to_any_byte_gives_a_table_or_an_error_that_names_the_file() {
    for sample in [SNAPPY, include_bytes!("parquet/hugging_face.parquet")] {
        for (at, flipped) in (0..sample.len()).flat_map(|at| [(at, 0x01), (at, 0xf0)]) {
            let mut bytes = sample.to_vec();
            bytes[at] ^= flipped;
            match Grid::read("a.parquet", &bytes) {
                Ok(grid) => assert!(grid.rows.iter().all(|row| row.len() == grid.columns.len())),
                Err(error) => assert!(error.0.starts_with("a.parquet"), "{error}"),
            }
        }
    }
}
