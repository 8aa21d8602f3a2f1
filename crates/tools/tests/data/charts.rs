//! The `chart` tool.

use serde_json::json;

use crate::fixture::{Fixture, assert_has};

async fn chart(text: &str, kind: &str) -> Result<String, String> {
    let fixture = Fixture::with(&[("t.csv", text)]);
    let arguments =
        json!({"path": "c.svg", "kind": kind, "title": "R&D <b>", "file": "t.csv", "x": "X", "y": "y"});
    fixture.call("chart", arguments).await.map(|reply| reply + &fixture.text("c.svg"))
}

#[tokio::test]
async fn bars_are_as_tall_as_their_values_and_text_is_escaped() {
    let svg = chart("x,y\n<a>,10\n서울\u{1},40\nnone,NA\n", "bar").await.unwrap();
    assert_has(&svg, &["from 2 rows. Left out 1 row", "R&amp;D &lt;b&gt;", "&lt;a&gt;", "\n서울\n"]);
    let height = |bar: &str| bar.split("height=\"").nth(1)?.split('"').next()?.parse().ok();
    let bars = svg.lines().filter(|line| line.starts_with("<rect") && !line.contains("#FFFFFF"));
    let heights: Vec<f64> = bars.filter_map(height).collect();
    assert!(heights.len() == 2 && (heights[1] / heights[0] - 4.0).abs() < 0.1, "{heights:?}");
}

#[tokio::test]
async fn years_are_ticked_whole_and_large_values_are_grouped() {
    let svg = chart("x,y\n2021,1000000\n2020,3000000\n2022,2000000\n", "line").await.unwrap();
    assert_has(&svg, &["\n2021\n", "\n2,000,000\n"]);
    assert!(!svg.contains("2020.5"));
}

#[tokio::test]
async fn flat_and_extreme_series_are_drawn() {
    for rows in [
        "1,0",
        "1,-5\n2,-5",
        "1,1e+90\n2,-1e+90",
        "1,1e-200\n2,2e-200",
        "1,999999999999998\n2,999999999999999",
    ] {
        for kind in ["bar", "line", "scatter"] {
            let svg = chart(&format!("x,y\n{rows}\n"), kind).await.unwrap();
            assert!(svg.trim_end().ends_with("</svg>") && !svg.contains("NaN"));
        }
    }
}

#[tokio::test]
async fn a_chart_that_cannot_be_drawn_says_what_to_do() {
    for (text, kind, remedy) in [
        ("x,total\na,1\n", "bar", r#"its columns are "x", "total""#),
        ("x,y\na,1\nb,ten\n", "bar", r#"but has "ten""#),
        ("x,y\na,1\na,2\n", "bar", r#"GROUP BY "x""#),
        ("x,y\na,1\n", "scatter", r#"column "x" must hold numbers"#),
        ("x,y\n", "line", "no row"),
        ("x,y\na,1\n", "pie", "`bar`"),
    ] {
        assert_has(&chart(text, kind).await.unwrap_err(), &[remedy]);
    }
}
