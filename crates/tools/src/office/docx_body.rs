//! Turning Markdown into the paragraphs and tables of a Word document.

use std::mem::take;

use docx_rs::{
    AlignmentType, BreakType, Docx, Hyperlink, HyperlinkType, IndentLevel, NumberingId, Paragraph, Run,
};
use pulldown_cmark::{Alignment, Event, LinkType, Tag, TagEnd};

use super::docx_style as style;
use super::markdown::{self, alt_text, caption, is_safe_link};
use super::pictures::{Picture, Pictures};
use crate::xml::xml_text;

/// docx-rs keeps numbering 1 for itself.
const FIRST_LIST_ID: usize = 2;

pub(super) fn document(markdown: &str, pictures: &Pictures) -> Docx {
    let mut writer = Writer { document: style::blank_document(), ..Writer::default() };
    let mut events = markdown::events(markdown);
    while let Some(event) = events.next() {
        match event {
            Event::Start(Tag::Image { dest_url, .. }) => {
                writer.image(&dest_url, &alt_text(&mut events), pictures)
            }
            Event::Start(tag) => writer.start(tag),
            Event::End(tag) => writer.end(tag),
            Event::Text(text) => writer.text(&text, Run::new()),
            Event::Code(code) => writer.text(&code, Run::new().fonts(style::monospace())),
            Event::SoftBreak => writer.text(" ", Run::new()),
            Event::HardBreak => writer.push(Run::new().add_break(BreakType::TextWrapping)),
            Event::Rule => writer.rule(),
            // The rest belong to extensions that are switched off.
            _ => {}
        }
    }
    writer.document
}

#[derive(Default)]
struct Writer<'a> {
    document: Docx,
    /// The tags around the text that comes next, outermost first.
    open: Vec<Tag<'a>>,
    /// Begun by its first run, since Markdown marks no paragraph in a tight list or a cell.
    paragraph: Option<Paragraph>,
    /// Line ends wait for more text, so that a block of code does not end in a blank line.
    held_breaks: usize,
    /// The numberings of the open lists.
    lists: Vec<usize>,
    lists_begun: usize,
    needs_marker: bool,
    rows: Vec<Vec<Paragraph>>,
    cells: Vec<Paragraph>,
}

impl<'a> Writer<'a> {
    fn start(&mut self, tag: Tag<'a>) {
        if !is_inline(tag.to_end()) {
            self.finish_paragraph();
        }
        match tag {
            Tag::List(start) => {
                let id = FIRST_LIST_ID + self.lists_begun;
                self.lists_begun += 1;
                self.lists.push(id);
                self.edit(|document| style::add_list(document, id, start));
            }
            Tag::Item => self.needs_marker = true,
            _ => {}
        }
        self.open.push(tag);
    }

    fn end(&mut self, tag: TagEnd) {
        match tag {
            TagEnd::TableCell => {
                let cell = self.take_paragraph();
                self.cells.push(cell);
            }
            TagEnd::TableHead | TagEnd::TableRow => self.rows.push(take(&mut self.cells)),
            TagEnd::Table => {
                let table = style::table(take(&mut self.rows));
                // Word joins two tables that touch.
                self.edit(|document| document.add_table(table).add_paragraph(Paragraph::new().size(8)));
            }
            TagEnd::List(_) => self.lists.truncate(self.lists.len().saturating_sub(1)),
            // An empty item still takes its number.
            TagEnd::Item if self.needs_marker => self.push(Run::new()),
            _ => {}
        }
        if !is_inline(tag) {
            self.finish_paragraph();
        }
        self.open.pop();
    }

    fn text(&mut self, text: &str, plain: Run) {
        let mut run = self.open.iter().fold(plain, |run, tag| match tag {
            Tag::Strong | Tag::TableHead => run.bold(),
            Tag::Emphasis => run.italic(),
            Tag::Strikethrough => run.strike(),
            _ => run,
        });
        for (index, line) in xml_text(text).split('\n').enumerate() {
            self.held_breaks += usize::from(index > 0);
            if !line.is_empty() {
                run = (0..take(&mut self.held_breaks))
                    .fold(run, |run, _| run.add_break(BreakType::TextWrapping));
                run = run.add_text(line.replace('\t', "    "));
            }
        }
        self.push(run);
    }

    fn image(&mut self, source: &str, alt: &str, pictures: &Pictures) {
        match pictures.get(source) {
            Some(Picture::Png { bytes, width, height }) => {
                self.push(Run::new().add_image(style::picture(bytes, *width, *height)));
            }
            // docx-rs packs every image as a PNG, and Word will not show an SVG under that name.
            Some(Picture::Svg(_)) | None => self.text(&caption(alt, source), Run::new().italic()),
        }
    }

    fn rule(&mut self) {
        self.finish_paragraph();
        let rule = Paragraph::new().style(style::BODY).align(AlignmentType::Center);
        self.edit(|document| document.add_paragraph(rule.add_run(Run::new().add_text("* * *"))));
    }

    fn push(&mut self, run: Run) {
        let target = self.open.iter().find_map(|tag| match tag {
            Tag::Link { link_type: LinkType::Email, dest_url, .. } => Some(format!("mailto:{dest_url}")),
            Tag::Link { dest_url, .. } if is_safe_link(dest_url) => {
                Some(xml_text(dest_url).replace(' ', "%20"))
            }
            _ => None,
        });
        let paragraph = self.take_paragraph();
        self.paragraph = Some(match target {
            Some(target) => {
                let run = run.color(style::LINK_COLOUR).underline("single");
                paragraph.add_hyperlink(Hyperlink::new(target, HyperlinkType::External).add_run(run))
            }
            None => paragraph.add_run(run),
        });
    }

    /// The paragraph in progress, or a new one in the style of the block that it is in.
    fn take_paragraph(&mut self) -> Paragraph {
        if let Some(paragraph) = self.paragraph.take() {
            return paragraph;
        }
        let new = Paragraph::new;
        let styled = self.open.iter().rev().find_map(|tag| match tag {
            Tag::Heading { level, .. } => Some(new().style(&style::heading(*level as usize)).keep_next(true)),
            Tag::Table(columns) => {
                Some(new().style(style::CELL).align(match columns.get(self.cells.len()) {
                    Some(Alignment::Right) => AlignmentType::Right,
                    Some(Alignment::Center) => AlignmentType::Center,
                    _ => AlignmentType::Left,
                }))
            }
            Tag::CodeBlock(_) => Some(new().style(style::CODE)),
            Tag::BlockQuote(_) => Some(new().style(style::QUOTE)),
            Tag::Item => Some(new().style(style::ITEM)),
            _ => None,
        });
        let paragraph = styled.unwrap_or_else(|| new().style(style::BODY));
        let in_cell = self.open.contains(&Tag::TableCell);
        let Some(&list) = self.lists.last().filter(|_| !in_cell) else { return paragraph };
        let level = (self.lists.len() - 1).min(style::DEEPEST_LEVEL);
        if take(&mut self.needs_marker) {
            paragraph.numbering(NumberingId::new(list), IndentLevel::new(level))
        } else {
            paragraph.indent(Some(style::list_indent(level)), None, None, None)
        }
    }

    fn finish_paragraph(&mut self) {
        self.held_breaks = 0;
        if let Some(paragraph) = self.paragraph.take() {
            self.edit(|document| document.add_paragraph(paragraph));
        }
    }

    /// docx-rs builds by value.
    fn edit(&mut self, change: impl FnOnce(Docx) -> Docx) {
        self.document = change(take(&mut self.document));
    }
}

fn is_inline(tag: TagEnd) -> bool {
    matches!(tag, TagEnd::Emphasis | TagEnd::Strong | TagEnd::Strikethrough | TagEnd::Link)
}
