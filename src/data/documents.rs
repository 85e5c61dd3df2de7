//! Reads text, Markdown, HTML and PDF files as passages.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};

use super::passages::{MAX_PASSAGE_BYTES, Placement, split_passages};
use super::text::{extension, file_text, is_hidden, read_bytes};
use crate::types::Passage;

const READABLE_ENDINGS: [&str; 10] = ["txt", "text", "md", "markdown", "mdx", "rst", "adoc", "html", "htm", "pdf"];
/// Documents that cannot be read, and whose absence the user should hear of.
const OFFICE_ENDINGS: [&str; 5] = ["doc", "docx", "odt", "rtf", "pptx"];
const MAX_FOLDER_DEPTH: usize = 32;
/// Parsing takes time with the square of the depth.
const MAX_HTML_DEPTH: usize = 2000;
/// The HTML elements that can hold others of their own kind.
const NESTING_ELEMENTS: [&str; 6] = ["div", "section", "blockquote", "table", "ul", "ol"];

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
            let passages_before = documents.passages.len();
            if path.is_dir() {
                documents.read_folder(path, 0)?;
            } else {
                documents.passages.extend(read_file(path)?);
            }
            if documents.passages.len() == passages_before {
                let why = documents.skipped.last().map(|why| format!(" ({why})")).unwrap_or_default();
                bail!("{} holds no document that can be read{why}. Give text, Markdown, HTML or PDF", path.display());
            }
        }
        Ok(documents)
    }

    fn read_folder(&mut self, folder: &Path, depth: usize) -> Result<()> {
        if depth >= MAX_FOLDER_DEPTH {
            bail!("{} is over {MAX_FOLDER_DEPTH} folders deep. Is it a loop?", folder.display());
        }
        let entries = folder.read_dir().with_context(|| format!("cannot read {}", folder.display()))?;
        let mut paths: Vec<PathBuf> =
            entries.flatten().map(|entry| entry.path()).filter(|path| !is_hidden(path)).collect();
        paths.sort();
        for path in paths {
            let ending = extension(&path);
            if path.is_dir() {
                self.read_folder(&path, depth + 1)?;
            } else if path.is_file() && READABLE_ENDINGS.contains(&ending.as_str()) {
                match read_file(&path) {
                    Ok(passages) => self.passages.extend(passages),
                    Err(error) => self.skipped.push(format!("{error:#}")),
                }
            } else if OFFICE_ENDINGS.contains(&ending.as_str()) {
                self.skipped.push(format!("{}: export it as PDF or text", path.display()));
            }
        }
        Ok(())
    }
}

fn read_file(path: &Path) -> Result<Vec<Passage>> {
    let file = path.display().to_string();
    let bytes = read_bytes(path)?;
    let passages = if bytes.starts_with(b"%PDF-") || extension(path) == "pdf" {
        read_pdf(&file, &bytes)?
    } else {
        let text = file_text(bytes).context(file.clone())?;
        if is_html(path, &text) { read_html(&file, &text)? } else { split_passages(&file, &text, Placement::ByLine) }
    };
    ensure!(!passages.is_empty(), "{file} holds no text. If it is a scan, put it through text recognition first");
    Ok(passages)
}

fn is_html(path: &Path, text: &str) -> bool {
    let start = text.trim_start().get(.."<html".len()).unwrap_or_default().to_lowercase();
    extension(path).starts_with("htm") || start == "<!doc" || start == "<html"
}

fn read_html(file: &str, html: &str) -> Result<Vec<Passage>> {
    ensure!(html_depth(html) <= MAX_HTML_DEPTH, "{file} is over {MAX_HTML_DEPTH} elements deep. Save it as text");
    let text = html2text::config::plain_no_decorate()
        .raw_mode(true)
        .allow_width_overflow()
        .string_from_read(html.as_bytes(), MAX_PASSAGE_BYTES)
        .with_context(|| format!("{file}: cannot read this HTML"))?;
    Ok(split_passages(file, &text, Placement::Unknown))
}

/// Roughly how deep the elements are nested.
fn html_depth(html: &str) -> usize {
    let mut depth = 0_usize;
    let mut deepest = 0;
    for tag in html.split('<') {
        let name = tag.trim_start_matches('/').split(|c: char| !c.is_ascii_alphabetic()).next().unwrap_or_default();
        if NESTING_ELEMENTS.iter().any(|element| element.eq_ignore_ascii_case(name)) {
            depth = if tag.starts_with('/') { depth.saturating_sub(1) } else { depth + 1 };
            deepest = deepest.max(depth);
        }
    }
    deepest
}

fn read_pdf(file: &str, bytes: &[u8]) -> Result<Vec<Passage>> {
    let pages = pdf_pages(bytes).with_context(|| format!("{file}: cannot read this PDF. Export it as text"))?;
    let mut passages = Vec::new();
    for (text, page) in pages.iter().zip(1..) {
        passages.extend(split_passages(file, text, Placement::OnPage(page)));
    }
    Ok(passages)
}

/// The PDF reader panics on much that it does not expect, so its panics are caught and not printed.
fn pdf_pages(bytes: &[u8]) -> Result<Vec<String>> {
    let usual_hook = std::panic::take_hook();
    std::panic::set_hook(Box::new(|_| {}));
    let outcome = std::panic::catch_unwind(|| pdf_extract::extract_text_from_mem_by_pages(bytes));
    std::panic::set_hook(usual_hook);
    match outcome {
        Ok(pages) => Ok(pages?),
        Err(_) => Err(anyhow!("it is damaged, or uses something that is not supported")),
    }
}
