//! What every module does with text: showing it safely, naming things, and cutting it into sentences and words.

mod dates;
mod display;
mod markdown;
mod marks;
mod names;
mod normalize;
mod regexes;
mod sentences;
mod values;
mod words;

pub use dates::{MONTHS, move_dates, whole_days, without_dates};
pub use display::{count, line_at, mermaid_label, one_line, terminal_safe, truncate};
pub use marks::{opens_with_lone_one, readable, unstyled, without_superscripts};
pub use names::{fingerprint, nearest_name, stable_uuid, unused_name};
pub use normalize::{FRACTION_SLASH, UNSPACED_LETTERS, fold_case, fold_punctuation, normalize};
pub use regexes::static_regex;
pub use sentences::{Sentence, SentenceEnds, sentence_texts, sentences, split_sentences};
pub use values::{ValueFinder, shape_of};
pub use words::{
    PREFIX_LETTERS, covers, has_any_phrase, has_phrase, has_words, joined_words, padded_words, prefix, singular, stem,
    words,
};
