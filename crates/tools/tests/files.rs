//! The tools that read, write, edit, list and search files.
#![allow(clippy::unwrap_used)]

use hivewright_tools::{Workspace, data_tools, file_tools};
use serde_json::{Value, json};

fn holding(files: &[(&str, &str)]) -> Workspace {
    let workspace = Workspace::create_in(&std::env::temp_dir()).unwrap();
    files.iter().for_each(|(path, text)| workspace.write(path, text.as_bytes()).unwrap());
    workspace
}

async fn call(workspace: &Workspace, name: &str, arguments: Value) -> Result<String, String> {
    let tool = file_tools().into_iter().find(|tool| tool.spec().name == name).unwrap();
    let result = tool.call(workspace, arguments).await.map_err(|error| error.0);
    assert!(result.as_ref().unwrap_or_else(|error| error).len() < 16_384);
    result
}

#[test]
fn required_properties_come_first_in_each_file_and_data_tool() {
    for tool in file_tools().into_iter().chain(data_tools()) {
        let parameters = tool.spec().parameters;
        let names = parameters["properties"].as_object().unwrap().keys().map(|name| json!(name));
        assert!(names.collect::<Vec<_>>().starts_with(parameters["required"].as_array().unwrap()));
    }
}

#[tokio::test]
async fn long_file_can_be_read_whole_by_following_the_notes() {
    let text: String = (0..5_000).map(|number| format!("línea {number}\n")).collect();
    let workspace = holding(&[]);
    call(&workspace, "write_file", json!({"path": "a/b.txt", "content": text})).await.unwrap();
    let mut read = String::new();
    let mut offset = 1;
    loop {
        let page = call(&workspace, "read_file", json!({"path": "a/b.txt", "offset": offset})).await.unwrap();
        let Some((lines, note)) = page.split_once('[') else { break read += &page };
        read += lines;
        offset = note.trim_end_matches(']').rsplit(' ').next().unwrap().parse().unwrap();
    }
    assert!(offset > 1 && read == text);
}

#[tokio::test]
async fn reading_explains_what_it_cannot_show() {
    let long = "語".repeat(20_000);
    let workspace = holding(&[("abc", "a\nb\nc"), ("empty", ""), ("binary", "\0\x01"), ("long", &long)]);
    let read = async |arguments| call(&workspace, "read_file", arguments).await;
    let middle = read(json!({"path": "abc", "offset": 2, "lines": 1})).await.unwrap();
    assert_eq!(middle, "b\n[lines 2-2 of 3; read on with offset 3]");
    assert!(read(json!({"path": "abc", "offset": 4})).await.unwrap_err().contains("ends at line 3"));
    assert!(read(json!({"path": "empty"})).await.unwrap().contains("is empty"));
    assert!(read(json!({"path": "binary"})).await.unwrap_err().contains("not text"));
    assert!(read(json!({"path": "long"})).await.unwrap().contains("line 1 is cut"));
    assert!(read(json!({"path": "."})).await.unwrap_err().contains("folder"));
    assert!(read(json!({})).await.unwrap_err().contains("path"));
}

#[tokio::test]
async fn utf16_text_is_read_and_searched() {
    let workspace = holding(&[]);
    let bytes: Vec<u8> = "\u{feff}退款\t환불".encode_utf16().flat_map(u16::to_le_bytes).collect();
    workspace.write("a.txt", &bytes).unwrap();
    for tool in ["read_file", "search_files"] {
        let shown = call(&workspace, tool, json!({"path": "a.txt", "pattern": "환불"})).await.unwrap();
        assert!(shown.contains("退款\t환불"), "{shown}");
    }
}

#[tokio::test]
async fn a_pdf_that_cannot_be_read_is_not_shown_as_its_source() {
    let workspace = holding(&[("a.pdf", "%PDF-1.4\n1 0 obj\n")]);
    let refusal = call(&workspace, "read_file", json!({"path": "a.pdf"})).await.unwrap_err();
    assert!(refusal.contains("a.pdf can be read only if"), "{refusal}");
}

#[tokio::test]
async fn edit_needs_exactly_one_match() {
    let workspace = holding(&[("f", "aaa\n  x = 1\n")]);
    let edit =
        async |find| call(&workspace, "edit_file", json!({"path": "f", "find": find, "replace": "y"})).await;
    assert!(edit("aa").await.unwrap_err().contains("more than once"));
    assert!(edit("x = 2").await.unwrap_err().ends_with("from line 2, is below; use it as find.\n  x = 1"));
    assert!(edit("").await.unwrap_err().contains("empty"));
    assert_eq!(edit("x = 1").await.unwrap(), "edited f at line 2");
    assert_eq!(workspace.read("f").unwrap(), b"aaa\n  y\n");
}

#[tokio::test]
async fn edit_keeps_windows_line_endings() {
    let workspace = holding(&[("f", "a\r\nb\r\n")]);
    call(&workspace, "edit_file", json!({"path": "f", "find": "a\nb", "replace": "c\nd"})).await.unwrap();
    assert_eq!(workspace.read("f").unwrap(), b"c\r\nd\r\n");
}

#[tokio::test]
async fn a_formula_in_a_written_table_becomes_text() {
    let workspace = holding(&[("theirs.csv", "a,=SUM(1)\n")]);
    let content = "a,b\n=1+1,\"@x,=y\"\n-1.5;+cmd\t-\n";
    let said = call(&workspace, "write_file", json!({"path": "t.CSV", "content": content})).await.unwrap();
    assert!(said.contains("formulas"), "{said}");
    assert_eq!(workspace.read("t.CSV").unwrap(), b"a,b\n'=1+1,\"'@x,=y\"\n-1.5;'+cmd\t-\n");
    for (path, find) in [("t.CSV", "b"), ("theirs.csv", "a")] {
        call(&workspace, "edit_file", json!({"path": path, "find": find, "replace": "=A1"})).await.unwrap();
    }
    assert!(workspace.read("t.CSV").unwrap().starts_with(b"a,'=A1\n"));
    assert_eq!(workspace.read("theirs.csv").unwrap(), b"=A1,=SUM(1)\n");
}

#[tokio::test]
async fn an_error_says_what_to_do_next() {
    let workspace = holding(&[("src/app.py", ""), (".skill/references/api.md", "The API.")]);
    let error = call(&workspace, "read_file", json!({"path": "app.py"})).await.unwrap_err();
    assert!(error.contains("The files are: src/app.py"), "{error}");
    let error = call(&workspace, "write_file", json!({"path": "a.docx", "content": "x"})).await.unwrap_err();
    assert!(error.contains("use write_docx"), "{error}");
    assert_eq!(
        call(&workspace, "read_file", json!({"file_path": "references/api.md"})).await.unwrap(),
        "The API."
    );
}

#[tokio::test]
async fn scripts_of_the_skill_cannot_be_rewritten() {
    let workspace = holding(&[(".skill/x.py", "old"), ("a/b", "")]);
    for path in [".skill/x.py", "a/../.skill/x.py"] {
        let arguments = json!({"path": path, "content": "new", "find": "old", "replace": "new"});
        assert!(call(&workspace, "write_file", arguments.clone()).await.is_err());
        assert!(call(&workspace, "edit_file", arguments).await.is_err());
    }
    assert_eq!(workspace.read(".skill/x.py").unwrap(), b"old");
}

#[tokio::test]
async fn listing_is_sorted_and_bounded() {
    let workspace = holding(&[("b", "12"), ("a/c", ""), (".git/HEAD", "")]);
    let list = async |arguments| call(&workspace, "list_files", arguments).await.unwrap();
    assert_eq!(list(json!({})).await, "a/c (0 bytes)\nb (2 bytes)\n");
    assert_eq!(list(json!({"path": "./a/"})).await, "a/c (0 bytes)\n");
    (0..200).for_each(|name| workspace.write(&format!("{name:0100}"), b"").unwrap());
    assert!(list(json!({"path": ""})).await.contains("more files left out"));
}

#[tokio::test]
async fn search_shows_each_match_in_its_place() {
    let wide = "é".repeat(9_000) + "needle";
    let many = "hay\n".repeat(9_000);
    let workspace = holding(&[("a", "x\npin 7\n"), ("binary", "pin 8\0"), ("wide", &wide), ("many", &many)]);
    let search = async |arguments| call(&workspace, "search_files", arguments).await;
    assert_eq!(search(json!({"pattern": r"pin \d"})).await.unwrap(), "a:2:pin 7\n");
    assert_eq!(search(json!({"pattern": "pin", "path": "wide"})).await.unwrap(), "no matches");
    assert!(search(json!({"pattern": "needle"})).await.unwrap().ends_with("éneedle\n"));
    assert!(search(json!({"pattern": "hay"})).await.unwrap().contains("more matches left out"));
    assert!(search(json!({"pattern": "f("})).await.unwrap_err().contains("put \\ before"));
}
