//! Sentence embeddings from a BERT, pooled as sentence-transformers pools them.

use anyhow::Result;
use tokenizers::Tokenizer;

use super::bert::{Bert, Config};
use super::files::{ModelFiles, clip_for_encoder};

/// The model was trained on texts no longer than this.
const MAX_TOKENS: usize = 256;

pub struct SentenceEncoder {
    tokenizer: Tokenizer,
    bert: Bert,
}

impl SentenceEncoder {
    pub fn load(files: &ModelFiles) -> Result<Self> {
        let config: Config = files.config("bert")?;
        let bert = Bert::load(&files.float_weights()?, &config)?;
        Ok(Self { tokenizer: files.truncating_tokenizer(MAX_TOKENS)?, bert })
    }

    /// The text's embedding, scaled to length 1.
    pub fn embed(&self, text: &str) -> Result<Vec<f32>> {
        let tokens = self.tokens(text, true)?;
        let mean = self.bert.forward(&tokens)?.mean(0)?;
        let length = mean.sqr()?.sum_all()?.sqrt()?;
        Ok(mean.broadcast_div(&length)?.to_vec1()?)
    }

    /// The mean of the tokens' vectors out of context. It is empty for a text with no tokens.
    pub fn average_words(&self, text: &str) -> Result<Vec<f32>> {
        let tokens = self.tokens(text, false)?;
        if tokens.is_empty() {
            return Ok(Vec::new());
        }
        Ok(self.bert.word_vectors(&tokens)?.mean(0)?.to_vec1()?)
    }

    fn tokens(&self, text: &str, add_special_tokens: bool) -> Result<Vec<u32>> {
        let text = clip_for_encoder(text);
        let encoding = self.tokenizer.encode_fast(&*text, add_special_tokens).map_err(anyhow::Error::msg)?;
        Ok(encoding.get_ids().to_vec())
    }
}
