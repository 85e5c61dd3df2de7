//! The embedded models, on candle. Each is loaded once for the process, and works off the async threads.

mod attention;
mod bert;
mod chat;
mod deberta;
mod download;
mod encoders;
mod files;
mod generate;
mod grammar;
mod hub_cache;
mod llama;
mod prefix_cache;
mod progress;
mod prompt;
mod quantised;
mod queue;
mod sentences;
#[cfg(test)]
mod tests;
mod threads;
mod vocabulary;
mod weights;

pub use chat::{chat_model, prepare};
pub use encoders::{entailment, prepare_encoder, sentence_vectors, word_vectors};
