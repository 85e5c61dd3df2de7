//! Text, Markdown, HTML and PDF files, as passages.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};

use super::text::{file_text, read_bytes};
use crate::text::one_line;
use crate::types::Passage;

const ENDINGS: [&str; 10] = ["txt", "text", "md", "markdown", "mdx", "rst", "adoc", "html", "htm", "pdf"];
/// In bytes. A paragraph is cut at the first sentence that ends past the one, and at any word past the other.
const USUAL_PASSAGE: usize = 800;
const LONGEST_PASSAGE: usize = 2000;
const DEEPEST_FOLDER: usize = 32;
/// Parsing takes time with the square of the depth.
const DEEPEST_HTML: usize = 2000;

#[derive(Debug, Default)]
pub struct Documents {
    pub passages: Vec<Passage>,
    /// Each file of a folder that gave nothing, and why.
    pub skipped: Vec<String>,
}

impl Documents {
    /// A file that is named must be readable. In a folder, one that is not is skipped.
    pub fn read(paths: &[PathBuf]) -> Result<Self> {
        let mut documents = Self::default();
        for path in paths {
            let before = documents.passages.len();
            if path.is_dir() {
                documents.read_folder(path, 0)?;
            } else {
                documents.passages.extend(read_file(path)?);
            }
            if documents.passages.len() == before {
                let why = documents.skipped.last().map(|why| format!(" ({why})")).unwrap_or_default();
                bail!("{} holds no document that can be read{why}. Give text, Markdown, HTML or PDF", path.display());
            }
        }
        Ok(documents)
    }

    fn read_folder(&mut self, folder: &Path, depth: usize) -> Result<()> {
        ensure!(depth < DEEPEST_FOLDER, "{} is over {DEEPEST_FOLDER} folders deep. Is it a loop?", folder.display());
        let entries = folder.read_dir().with_context(|| format!("cannot read {}", folder.display()))?;
        let mut paths: Vec<_> = entries.flatten().map(|entry| entry.path()).collect();
        paths.retain(|path| !path.file_name().unwrap_or_default().to_string_lossy().starts_with(['.', '~']));
        paths.sort();
        for path in paths {
            if path.is_dir() {
                self.read_folder(&path, depth + 1)?;
            } else if path.is_file() && ENDINGS.contains(&ending(&path).as_str()) {
                match read_file(&path) {
                    Ok(passages) => self.passages.extend(passages),
                    Err(error) => self.skipped.push(format!("{error:#}")),
                }
            } else if ["doc", "docx", "odt", "rtf", "pptx"].contains(&ending(&path).as_str()) {
                self.skipped.push(format!("{}: export it as PDF or text", path.display()));
            }
        }
        Ok(())
    }
}

/// A file's extension, in lower case.
pub fn ending(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_lowercase()
}

fn read_file(path: &Path) -> Result<Vec<Passage>> {
    let (file, bytes) = (path.display().to_string(), read_bytes(path)?);
    let passages: Vec<_> = if bytes.starts_with(b"%PDF-") || ending(path) == "pdf" {
        let pages = pdf_pages(&bytes).with_context(|| format!("{file}: cannot read this PDF. Export it as text"))?;
        pages.iter().zip(1..).flat_map(|(text, page)| passages(&file, text, |_| format!(", page {page}"))).collect()
    } else {
        let text = file_text(bytes).context(file.clone())?;
        let start = text.trim_start().get(..5).unwrap_or_default().to_lowercase();
        if ending(path).starts_with("htm") || ["<!doc", "<html"].contains(&start.as_str()) {
            ensure!(depth(&text) <= DEEPEST_HTML, "{file} is over {DEEPEST_HTML} elements deep. Save it as text");
            let reader = html2text::config::plain_no_decorate().raw_mode(true).allow_width_overflow();
            let text = reader.string_from_read(text.as_bytes(), LONGEST_PASSAGE);
            passages(&file, &text.with_context(|| format!("{file}: cannot read this HTML"))?, |_| String::new())
        } else {
            passages(&file, &text, |line| format!(":{line}"))
        }
    };
    ensure!(!passages.is_empty(), "{file} holds no text. If it is a scan, put it through text recognition first");
    Ok(passages)
}

/// Roughly how deep the elements that can hold themselves are nested.
fn depth(html: &str) -> usize {
    let (mut open, mut deepest) = (0_usize, 0);
    for tag in html.split('<') {
        let name = tag.trim_start_matches('/').split(|c: char| !c.is_ascii_alphabetic()).next().unwrap_or_default();
        if ["div", "section", "blockquote", "table", "ul", "ol"].iter().any(|known| known.eq_ignore_ascii_case(name)) {
            open = if tag.starts_with('/') { open.saturating_sub(1) } else { open + 1 };
            deepest = deepest.max(open);
        }
    }
    deepest
}

/// The PDF reader panics on much that it does not expect.
fn pdf_pages(bytes: &[u8]) -> Result<Vec<String>> {
    let report = std::panic::take_hook();
    std::panic::set_hook(Box::new(|_| {}));
    let pages = std::panic::catch_unwind(|| pdf_extract::extract_text_from_mem_by_pages(bytes));
    std::panic::set_hook(report);
    Ok(pages.map_err(|_| anyhow!("it is damaged, or uses something that is not supported"))??)
}

fn passages(file: &str, text: &str, within: impl Fn(usize) -> String) -> Vec<Passage> {
    let (mut found, mut heading, mut paragraph, mut start) = (Vec::new(), String::new(), String::new(), 1);
    let mut close = |paragraph: &mut String, heading: &str, start: usize| {
        let text = std::mem::take(paragraph).trim().to_owned();
        if text.contains(char::is_alphanumeric) {
            found.push(Passage { file: file.to_owned(), within: within(start), heading: heading.to_owned(), text });
        }
    };
    for (line, number) in text.lines().zip(1..) {
        let title = line.strip_prefix('#').and_then(|rest| rest.trim_start_matches('#').strip_prefix(' '));
        if title.is_some() || line.trim().is_empty() {
            // A question, or the lead-in to a list, belongs with what follows it.
            if title.is_some() || !paragraph.trim_end().ends_with([':', '?']) {
                close(&mut paragraph, &heading, start);
            }
            heading = title.map_or(heading, one_line);
            continue;
        }
        for word in line.split_inclusive([' ', '。']).chain(["\n"]) {
            if paragraph.trim_start().is_empty() {
                start = number;
            }
            paragraph.push_str(word);
            let ends_sentence = word.trim_end().ends_with(['.', '!', '。']);
            if paragraph.len() > if ends_sentence { USUAL_PASSAGE } else { LONGEST_PASSAGE } {
                close(&mut paragraph, &heading, start);
            }
        }
    }
    close(&mut paragraph, &heading, start);
    found
}

#[cfg(test)]
#[test]
fn passages_keep_their_heading_and_line() {
    let text = format!("# Loans\n\nHow long?\n\nThree weeks.\n\n## Fines\nNone.\n\n{}", "A long one. ".repeat(100));
    let found = passages("a.md", &text, |line| format!(":{line}"));
    let places: Vec<_> = found.iter().map(|passage| format!("{} {}", passage.place(), passage.heading)).collect();
    assert_eq!(places, ["a.md:3 Loans", "a.md:8 Fines", "a.md:10 Fines", "a.md:10 Fines"]);
    assert_eq!(found[0].text, "How long?\nThree weeks.");
}
