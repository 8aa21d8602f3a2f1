//! Writing workbooks, Word documents and pages, and reading a Word document.

use std::io::{Cursor, Write};

use hivewright_core::Grid;
use hivewright_tools::readable_text;
use serde_json::json;

use crate::fixture::{Fixture, assert_has};

const SVG: &str = "<svg></svg>";
/// The start of a PNG of 1200 by 300 pixels, which is all that is looked at.
const PNG: &[u8] = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\x04\xb0\0\0\x01\x2c\x08";

fn fixture() -> Fixture {
    let fixture = Fixture::with(&[("chart.svg", SVG), ("out/near.svg", SVG), ("notes.png", "private")]);
    fixture.workspace.write("photo.png", PNG).unwrap();
    fixture
}

/// The reply, and the document's XML.
async fn docx(fixture: &Fixture, markdown: &str) -> (String, String) {
    let reply = fixture.call("write_docx", json!({"path": "r.docx", "markdown": markdown})).await.unwrap();
    (reply, fixture.part("r.docx", "word/document.xml"))
}

async fn html(title: &str, markdown: &str) -> (String, String) {
    let fixture = fixture();
    let reply =
        fixture.call("write_html", json!({"path": "out/r.html", "title": title, "markdown": markdown})).await;
    (reply.unwrap(), fixture.text("out/r.html"))
}

/// The element with this tag that holds `text`.
fn around<'a>(xml: &'a str, tag: &str, text: &str) -> &'a str {
    xml.split(&format!("</w:{tag}>")).find(|element| element.contains(&format!(">{text}<"))).unwrap()
}

#[tokio::test]
async fn a_sheet_has_numbers_codes_and_a_bold_frozen_header() {
    let fixture = fixture();
    let csv = "名前,zip,total\n\"Kim, 김\",01234,1.50\n=1+1,99999,unknown\nLee,,-3\n";
    let reply = fixture.call("write_xlsx", json!({"path": "t.xlsx", "csv": csv})).await.unwrap();
    assert_eq!(reply, r#"Wrote t.xlsx: 3 rows under "名前", "zip", "total"."#);
    let grid = Grid::read("t.xlsx", &fixture.workspace.read("t.xlsx").unwrap()).unwrap();
    assert_eq!(grid.columns, ["名前", "zip", "total"]);
    assert_eq!(grid.rows, [["Kim, 김", "01234", "1.5"], ["=1+1", "99999", "unknown"], ["Lee", "", "-3"]]);
    let sheet = fixture.part("t.xlsx", "xl/worksheets/sheet1.xml");
    assert_has(
        &sheet,
        &[r#"state="frozen""#, r#"<c r="C2"><v>1.5<"#, r#"<c r="A3" t="s">"#, r#"<c r="B3" t="s">"#],
    );
    assert_has(&fixture.part("t.xlsx", "xl/styles.xml"), &["<b/>"]);
}

#[tokio::test]
async fn csv_that_would_lose_text_is_refused() {
    for (csv, remedy) in [
        ("Title\na,b\n1,2\n", "no title"),
        ("a,b\n1,2\n3,4,5\n", "line 3"),
        ("sales.csv", "save_as"),
        ("", "header"),
    ] {
        assert_has(
            &fixture().call("write_xlsx", json!({"path": "t.xlsx", "csv": csv})).await.unwrap_err(),
            &[remedy],
        );
    }
}

#[tokio::test]
async fn a_file_must_be_named_for_its_format_and_stay_in_the_workspace() {
    for format in ["docx", "xlsx", "html"] {
        for (path, cause) in [("r.txt".to_owned(), format), (format!("../r.{format}"), "cannot write")] {
            let arguments = json!({"path": path, "title": "t", "markdown": "m", "csv": "a,b"});
            assert_has(&fixture().call(&format!("write_{format}"), arguments).await.unwrap_err(), &[cause]);
        }
    }
}

#[tokio::test]
async fn a_document_keeps_headings_and_emphasis() {
    let (_, xml) =
        docx(&fixture(), "## 보고서\n\n**strong** *slanted* `code` plain\n\n```\na\n  b\n```\n\n> said")
            .await;
    assert_has(around(&xml, "p", "보고서"), &["Heading2"]);
    assert_has(around(&xml, "r", "strong"), &["<w:b "]);
    assert_has(around(&xml, "r", "slanted"), &["<w:i "]);
    assert_has(around(&xml, "r", "code"), &["Courier New"]);
    assert!(!around(&xml, "r", " plain").contains("<w:b "));
    assert_eq!(around(&xml, "p", "  b").matches("<w:br ").count(), 1);
    assert_has(around(&xml, "p", "said"), &["Quote"]);
}

#[tokio::test]
async fn lists_nest_and_each_counts_from_its_own_start() {
    let fixture = fixture();
    let (_, xml) = docx(&fixture, "1. one\n   - inner\n2. two\n\ntext\n\n7. seven\n\n   more").await;
    for (text, id, level) in [("one", 2, 0), ("inner", 3, 1), ("two", 2, 0), ("seven", 4, 0)] {
        assert_has(
            around(&xml, "p", text),
            &[&format!("numId w:val=\"{id}\""), &format!("ilvl w:val=\"{level}\"")],
        );
    }
    assert!(!around(&xml, "p", "more").contains("numId"));
    assert_has(&fixture.part("r.docx", "word/numbering.xml"), &["w:start w:val=\"7\"", "bullet"]);
}

#[tokio::test]
async fn a_table_keeps_its_cells_alignment_and_links() {
    let fixture = fixture();
    let (_, xml) =
        docx(&fixture, "| city | n |\n|---|--:|\n| [北京](https://example.org/?a&b) | 12 |\n| | 3 |").await;
    assert_eq!((xml.matches("</w:tr>").count(), xml.matches("</w:tc>").count()), (3, 6));
    assert_has(around(&xml, "r", "city"), &["<w:b "]);
    assert_has(around(&xml, "p", "12"), &["w:jc w:val=\"right\""]);
    assert_has(&fixture.part("r.docx", "word/_rels/document.xml.rels"), &["https://example.org/?a&amp;b"]);
}

#[tokio::test]
async fn markup_and_control_characters_cannot_break_a_document() {
    let (_, xml) = docx(&fixture(), "a\u{1}b & <i>c</i> [d](javascript:x)").await;
    assert_has(&xml, &["ab &amp; ", "&lt;i&gt;", ">d<"]);
    assert!(!xml.contains("<w:hyperlink"));
}

#[tokio::test]
async fn a_png_is_fitted_to_the_page_and_other_images_get_a_caption() {
    let (reply, xml) = docx(&fixture(), "![](photo.png)\n\n![*Sales*](chart.svg)\n\n![](gone.png)").await;
    assert_has(
        &xml,
        &[r#"cx="5715000" cy="1428750""#, "[Figure: Sales, see chart.svg]", "[Figure: see gone.png]"],
    );
    assert_has(&reply, &["cannot read gone.png", "An SVG cannot be embedded"]);
}

#[tokio::test]
async fn a_page_has_one_title_and_its_tables() {
    let (_, page) = html("R&D {body}", "| a |\n|---|\n| {title} |").await;
    assert_has(&page, &["<title>R&amp;D {body}</title>", "<h1>R&amp;D {body}</h1>", "<td>{title}</td>"]);
    assert_eq!(html("Tab", "# Own").await.1.matches("<h1>").count(), 1);
}

#[tokio::test]
async fn raw_html_stays_text_and_only_plain_links_are_kept() {
    let markdown = "<script>x()</script>\n\n<b onclick=x>b</b> [c](JavaScript:x) [d](java&#9;script:x) \
                    <javascript:x> [e](data:text/html,x) [f](//host/x) [g](https://example.org) [h](t.xlsx) <i@example.org>";
    let (_, page) = html("t", markdown).await;
    assert_has(
        &page,
        &["&lt;script&gt;", "&lt;b onclick", " c d ", "\"https://example.org\">g</a>", "\"t.xlsx\">h</a>"],
    );
    assert_eq!((page.matches("<a ").count(), page.matches("</a>").count()), (3, 3));
}

#[tokio::test]
async fn a_page_embeds_the_images_of_the_workspace_and_no_others() {
    let markdown =
        "![a\"b](chart.svg) ![](near.svg) ![](photo.png) ![](notes.png) ![](https://example.org/x.png)";
    let (reply, page) = html("t", markdown).await;
    let svg = r#"<img alt="a&quot;b" src="data:image/svg+xml;base64,PHN2Zz48L3N2Zz4=">"#;
    assert_has(&page, &[svg, "image/png;base64,iVBORw0KGgoAAAANSUhEUgAABLAAAAEsCA==\""]);
    assert_eq!(page.matches("<img").count(), 3);
    assert_has(&reply, &["notes.png is not a PNG or an SVG", "x.png is not in the workspace"]);
}

#[tokio::test]
async fn a_fence_around_the_whole_document_is_not_code() {
    assert_eq!(html("T", "```markdown\n# Sales\n```").await.1, html("T", "# Sales").await.1);
}

#[tokio::test]
async fn a_document_past_a_limit_is_refused() {
    for (markdown, cause) in [
        ("a".repeat((1 << 20) + 1), "1 MiB"),
        ("a\n\n".repeat(25_001), "50000 elements"),
        (">".repeat(32) + "a", "32 levels"),
        ("- a\n+ b\n".repeat(501), "1000 lists"),
        (format!("[a]({})", "b".repeat(2001)), "2000 bytes"),
    ] {
        for format in ["docx", "html"] {
            let arguments = json!({"path": format!("r.{format}"), "title": "t", "markdown": markdown});
            assert_has(&fixture().call(&format!("write_{format}"), arguments).await.unwrap_err(), &[cause]);
        }
    }
}

fn text_of_document(body: &str) -> String {
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    archive.start_file("word/document.xml", zip::write::SimpleFileOptions::default()).unwrap();
    archive.write_all(format!("<w:body>{body}</w:body>").as_bytes()).unwrap();
    readable_text("a.DOCX", &archive.finish().unwrap().into_inner()).unwrap()
}

#[test]
fn a_word_document_reads_as_word_shows_it() {
    let body = "<w:p><w:pPr><w:tabs><w:tab/></w:tabs></w:pPr><w:t>R&amp;D</w:t><w:tab/><w:delText>9</w:delText>\
                <w:t>5 &#20803;</w:t><w:br/><w:instrText>PAGE</w:instrText><w:t>환불</w:t></w:p>";
    assert_eq!(text_of_document(body), "R&D\t5 元\n환불\n");
}

#[test]
fn a_word_document_that_unpacks_hugely_is_read_in_part_and_says_so() {
    let text = text_of_document(&format!("<w:p><w:t>First</w:t></w:p><w:t>{}</w:t>", "长".repeat(3 << 20)));
    assert!(text.starts_with("First\n") && text.ends_with("too long to read]") && text.len() < 9 << 20);
}

#[tokio::test]
async fn a_hundred_missing_images_get_captions_and_more_are_refused() {
    let write = async |images: usize| {
        let markdown: String = (0..images).map(|image| format!("![a]({image}.png)")).collect();
        fixture().call("write_docx", json!({"path": "r.docx", "markdown": markdown})).await
    };
    assert_has(&write(100).await.unwrap(), &["A caption stands in"]);
    assert_has(&write(101).await.unwrap_err(), &["over 100 images"]);
}
