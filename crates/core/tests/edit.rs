//! Edits that a model writes: replacing a passage, and taking files from a reply's code blocks.
#![allow(clippy::unwrap_used)]

use hivewright_core::edit::{Folder, replace};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

#[test]
fn an_edit_forgives_spacing_and_keeps_the_files_own() {
    let text = "def f(x):\n\tif x>1:\n\n\t\treturn x\n\treturn 0\n";
    let edited = replace(text, "if x > 1:\n    return x", "if x > 2:\n    x += 1\n    return x").unwrap();
    assert_eq!(edited.text, "def f(x):\n\tif x > 2:\n\t\tx += 1\n\t\treturn x\n\treturn 0\n");
    assert_eq!(edited.line, 2);
    assert_eq!(replace("a\r\nb\r\nc\r\n", "a\\nb", "d\\ne").unwrap().text, "d\r\ne\r\nc\r\n");
}

#[test]
fn an_edit_that_is_ambiguous_or_idle_or_unfounded_says_so() {
    let error = |find, new| replace("x = 1\n  x=1\ntotal = price * count\n", find, new).unwrap_err();
    assert!(error("x  = 1", "y").contains("first on line 1 and last on line 2"));
    assert!(error("count", "count").contains("the same"));
    assert!(error("total = price * amount", "y").ends_with("use it as find.\ntotal = price * count"));
    assert!(error("unrelated words", "y").contains("read the file"));
}

/// `path` after a reply, if that changed it.
fn after(given: &[(&str, &str)], reply: &str, path: &str) -> Option<String> {
    let given = given.iter().map(|(path, text)| ((*path).to_owned(), (*text).to_owned())).collect();
    Folder { given, ..Folder::default() }.take(reply, false).files.remove(path)
}

#[test]
fn a_function_takes_the_place_of_its_namesake_and_the_rest_stays() {
    let old = "\"\"\"Areas.\n\ndef area(r): see below\n\"\"\"\nimport sys\n\n@cache\ndef area(r):\n    \"\"\"Of a circle.\"\"\"\n    return r\n\n\ndef other():\n    pass\n";
    let reply = "It forgot pi.\n```python\nimport math\n\ndef square(x):\n    return x * x\n\ndef area(r):\n    return math.pi * square(r)\n\n# Try it\nprint(area(2))\n```";
    let new = "\"\"\"Areas.\n\ndef area(r): see below\n\"\"\"\nimport sys\nimport math\n\ndef square(x):\n    return x * x\n\n@cache\ndef area(r):\n    \"\"\"Of a circle.\"\"\"\n    return math.pi * square(r)\n\n\ndef other():\n    pass\n";
    assert_eq!(after(&[("a.py", old), ("b.py", "def b():\n    pass\n")], reply, "a.py").unwrap(), new);
}

#[test]
fn methods_are_found_in_their_classes_in_any_language() {
    let class = "class A:\n    def one(self):\n        return 1\n\n    def two(self):\n        return 3\n";
    for code in ["def two(self):\n    return 2", "class A:\n    def two(self):\n        return 2"] {
        assert_eq!(
            after(&[("a.py", class)], &format!("```\n{code}\n```"), "a.py").unwrap(),
            class.replace('3', "2")
        );
    }
    let script = "function a() {\r\n  return 1;\r\n}\r\n\r\nfunction b(x) {\r\n  return 3;\r\n}\r\n";
    let reply = "```js\nfunction b(x) {\n  return 2;\n}\n```";
    assert_eq!(after(&[("a.js", script)], reply, "a.js").unwrap(), script.replace('3', "2"));
}

#[test]
fn a_class_keeps_the_members_that_a_reply_leaves_out() {
    let class = "class A:\n    def one(self):\n        return 1\n";
    let reply = "```\nclass A:\n    # as before\n    ...\n    def two(self):\n        return 2\n```";
    assert_eq!(
        after(&[("a.py", class)], reply, "a.py").unwrap(),
        format!("{class}\n    def two(self):\n        return 2\n")
    );
    let ruby = "class A\n  def one\n    1\n  end\n  def two\n    3\n  end\nend\n";
    let reply = "```ruby\nclass A\n  def two\n    2\n  end\nend\n```";
    assert_eq!(after(&[("a.rb", ruby)], reply, "a.rb").unwrap(), ruby.replace('3', "2"));
}

#[test]
fn a_namesake_or_a_comment_at_the_margin_does_not_mislead() {
    let old = "def area(r):\n    return r\n\nclass A:\n    def area(self):\n# print(1)\n        return 3\n";
    let new = after(&[("a.py", old)], "```\ndef area(self):\n    return 2\n```", "a.py").unwrap();
    assert_eq!(new, old.replace("# print(1)\n", "").replace('3', "2"));
}

#[test]
fn a_file_that_was_not_shown_is_not_replaced() {
    let mut folder = Folder { existing: ["package.json".into()].into(), ..Folder::default() };
    assert!(folder.take("package.json\n```json\n{}\n```", false).files.is_empty());
}

#[test]
fn commands_quotations_and_fragments_change_no_file() {
    let given = [("app.py", "def f():\n    return 1\n\nx = f()\n")];
    for reply in [
        "Run `app.py`:\n```bash\npython app.py\n```",
        "app.py\n```\npython app.py\n```",
        "The faulty code:\n```python\ndef f():\n    return 1\n```",
        "```python\n    return 2\n```",
        "Try:\n```python\nx = 5\nprint(f())\n```",
    ] {
        assert_eq!(after(&given, reply, "app.py"), None, "{reply}");
    }
    let twice = [given[0], ("copy.py", given[0].1)];
    assert_eq!(after(&twice, "```\ndef f():\n    return 2\n```", "app.py"), None);
}

#[test]
fn a_new_file_is_named_by_a_heading_a_comment_or_its_fence_and_a_cut_off_one_is_left_out() {
    let reply = "### `one.py`\n```python\na\n```\n```python\n# src/two.py\nb\n```\n```python three.py\nc\n```\n../up.py\n```\nd\n```\nfour.py\n```python\ne";
    let written = Folder::default().take(reply, true);
    assert_eq!(Vec::from_iter(written.files.keys()), ["one.py", "src/two.py", "three.py"]);
}

#[test]
fn a_short_script_is_written_anew_but_not_by_a_part_of_it() {
    let given = [("a.py", "import sys\nprint(sys.argv[1])\n")];
    let taken = |code: &str| after(&given, &format!("a.py\n```python\n{code}```"), "a.py");
    let whole = "import sys\nprint(sys.argv[1].lower())\n";
    assert_eq!(taken(whole).as_deref(), Some(whole));
    assert_eq!(taken("print(sys.argv[1].lower().strip().title())\n"), None);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn any_edit_is_refused_or_changes_the_text_from_its_line_on(texts in prop::array::uniform3("(def f|class A|func \\(|@|\"\"\"|[ \t(){}:=é\u{a0}]|\r?\n|x){0,30}")) {
        let [old, find, new] = &texts;
        if let Ok(edited) = replace(old, find, new) {
            prop_assert_ne!(&edited.text, old);
            let above = String::from_iter(old.split_inclusive('\n').take(edited.line - 1));
            prop_assert!(edited.text.starts_with(&above));
        }
        // Taking the same texts from a reply must not panic.
        drop(after(&[("a.py", old)], &format!("a.py\n```\n{find}\n```\n```\n{new}\n```"), "a.py"));
    }
}
