//! What every module does with text: showing it safely, naming things, and cutting it into sentences and words.

mod display;
mod names;
mod regexes;
mod sentences;
mod words;

pub use display::{clip, count, inert, mermaid_label, one_line};
pub use names::{fingerprint, nearest, unused};
pub use regexes::pattern;
pub use sentences::{Sentence, SentenceEnds, sentence_texts, sentences, split_sentences};
pub use words::{PREFIX_LETTERS, covers, joined_words, prefix, singular, spaced, stem, words};
