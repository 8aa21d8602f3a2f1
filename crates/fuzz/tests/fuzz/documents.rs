//! Markdown on its way to a Word document or a page.

use std::io::{Cursor, Read};

use hivewright_tools::{Workspace, data_tools, readable_text};
use quick_xml::events::Event;
use serde_json::json;

use crate::{fuzz, mutate};

const SAMPLES: [&str; 4] = [
    "# 보고서\n\n**a *b* `c`** ~~d~~ [e](https://example.org/?a&b \"t\") <f@example.org>\n\n---\n",
    "1. one\n   - inner\n\n     > said\n2. ![alt *x*](gone.png)\n\n```\na\tb\n```\n",
    "| a | b |\n|:-:|--:|\n| [x][r]<br>y | |\n\n[r]: notes.md\n",
    "<script>x()</script>\n\n<b onclick=x>b</b> [c](javascript:x) &lt; &#x1F600;\n",
];

fn assert_well_formed(xml: &str) {
    assert!(!xml.contains(|c| (c < ' ' && !"\t\n\r".contains(c)) || c == '\u{fffe}' || c == '\u{ffff}'));
    let mut reader = quick_xml::Reader::from_str(xml);
    loop {
        match reader.read_event().unwrap() {
            Event::Start(tag) | Event::Empty(tag) => assert!(tag.attributes().all(|pair| pair.is_ok())),
            Event::Eof => return,
            _ => {}
        }
    }
}

#[test]
fn any_markdown_gives_a_well_formed_document_and_a_page_with_no_script() {
    let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
    let workspace = Workspace::create_in(&std::env::temp_dir()).unwrap();
    let write = |format: &str, markdown: &str| {
        let tool =
            data_tools().into_iter().find(|tool| tool.spec().name == format!("write_{format}")).unwrap();
        let path = format!("a.{format}");
        match runtime
            .block_on(tool.call(&workspace, json!({"path": path, "title": "", "markdown": markdown})))
        {
            Ok(_) => Some(workspace.read(&path).unwrap()),
            Err(error) if error.0.starts_with("the document has") => None,
            Err(error) => panic!("{error}"),
        }
    };
    fuzz(
        60,
        |rng| mutate::text(rng, &SAMPLES),
        |markdown| {
            let Some((document, page)) = write("docx", markdown).zip(write("html", markdown)) else {
                return false;
            };
            let mut archive = zip::ZipArchive::new(Cursor::new(&document)).unwrap();
            for part in ["word/document.xml", "word/_rels/document.xml.rels"] {
                let mut xml = String::new();
                archive.by_name(part).unwrap().read_to_string(&mut xml).unwrap();
                assert_well_formed(&xml);
            }
            assert!(readable_text("a.docx", &document).is_some());
            let page = String::from_utf8(page).unwrap().to_lowercase();
            assert!(["<script", "<b ", "<a href=\"javascript:"].iter().all(|active| !page.contains(active)));
            true
        },
    );
}
