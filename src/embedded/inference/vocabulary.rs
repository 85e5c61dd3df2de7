//! The chat model's tokens, as both the prompt and llguidance need them.

use anyhow::{Context, Result};
use llguidance::toktrie::{TokRxInfo, TokTrie, TokenizerEnv};
use tokenizers::Tokenizer;

use super::files::{ModelFiles, read_json};

pub struct Vocabulary {
    tokenizer: Tokenizer,
    trie: TokTrie,
    pub turn_start: u32,
    pub turn_end: u32,
}

impl Vocabulary {
    pub fn load(files: &ModelFiles) -> Result<Self> {
        let tokenizer = files.tokenizer()?;
        let turn_start = special_token(&tokenizer, "<|im_start|>")?;
        let turn_end = special_token(&tokenizer, "<|im_end|>")?;
        let bytes = llguidance::token_bytes_from_tokenizer_json(&read_json(&files.tokenizer)?)?;
        let trie = TokTrie::from(&TokRxInfo::new(u32::try_from(bytes.len())?, turn_end), &bytes);
        Ok(Self { tokenizer, trie, turn_start, turn_end })
    }

    pub fn encode(&self, text: &str) -> Vec<u32> {
        match self.tokenizer.encode_fast(text, false) {
            Ok(encoding) => encoding.get_ids().to_vec(),
            Err(_) => self.trie.greedy_tokenize(text.as_bytes()),
        }
    }

    pub fn decode(&self, tokens: &[u32]) -> String {
        String::from_utf8_lossy(&self.trie.decode_ext(tokens, false)).into_owned()
    }
}

fn special_token(tokenizer: &Tokenizer, name: &str) -> Result<u32> {
    tokenizer.token_to_id(name).with_context(|| format!("it is no ChatML model: tokenizer.json lacks {name}"))
}

impl TokenizerEnv for Vocabulary {
    fn tok_trie(&self) -> &TokTrie {
        &self.trie
    }

    fn tokenize_bytes(&self, bytes: &[u8]) -> Vec<u32> {
        self.trie.tokenize_with_greedy_fallback(bytes, |text| self.encode(text))
    }
}
