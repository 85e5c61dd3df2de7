//! A DeBERTa-v3 cross-encoder that judges entailment.
//!
//! Candle's own DeBERTa projects all 512 relative positions in every layer for every pair, which is most of the work
//! for a short one. Here that is done once, on loading.

use std::collections::HashMap;

use anyhow::{Context, Result, ensure};
use candle_core::safetensors::MmapedSafetensors;
use candle_core::{DType, Device, Module, Tensor};
use candle_nn::ops::softmax_last_dim;
use candle_nn::{LayerNorm, Linear, VarBuilder, layer_norm, linear};
use serde::Deserialize;
use tokenizers::Tokenizer;

use super::bert::{LayerOutput, project_by_head, weigh_values};
use super::files::{ModelFiles, clip_for_encoder};
use crate::embedded::types::Entailment;

const WORD_TABLE: &str = "deberta.embeddings.word_embeddings.weight";
/// A score is the sum of three: content against content, content against position, and position against content.
const SCORE_TERMS: f64 = 3.0;

/// The part of `config.json` that shapes the network.
#[derive(Deserialize)]
struct Config {
    hidden_size: usize,
    intermediate_size: usize,
    num_hidden_layers: usize,
    num_attention_heads: usize,
    max_position_embeddings: usize,
    position_buckets: usize,
    layer_norm_eps: f64,
    share_att_key: bool,
    position_biased_input: bool,
    label2id: HashMap<String, usize>,
}

impl Config {
    /// The row of the position table for the distance between two tokens.
    /// Near tokens have a row for each distance, and far ones share rows on a logarithmic scale.
    fn position_row(&self, from: usize, to: usize) -> usize {
        let buckets = self.position_buckets;
        let near = (buckets / 2) as f32;
        let far = self.max_position_embeddings as f32 - 1.0;
        let distance = from as f32 - to as f32;
        let shared = ((distance.abs() / near).ln() / (far / near).ln() * (near - 1.0)).ceil() + near;
        let bucket = if distance.abs() <= near { distance } else { shared.copysign(distance) };
        ((bucket + buckets as f32) as usize).min(2 * buckets - 1)
    }
}

pub struct Deberta {
    config: Config,
    tokenizer: Tokenizer,
    /// The word table is two thirds of the model, so its rows are read from the file as they are needed.
    file: MmapedSafetensors,
    word_norm: LayerNorm,
    layers: Vec<Layer>,
    pooler: Linear,
    classifier: Linear,
}

impl Deberta {
    pub fn load(files: &ModelFiles) -> Result<Self> {
        let config: Config = files.config("deberta-v2")?;
        let is_v3 = config.share_att_key && !config.position_biased_input && config.position_buckets >= 2;
        ensure!(is_v3 && config.num_attention_heads > 0, "only DeBERTa-v3 entailment models run here");

        let hidden = config.hidden_size;
        let weights = files.float_weights()?;
        let encoder = weights.pp("deberta.encoder");
        let positions = encoder.get((2 * config.position_buckets, hidden), "rel_embeddings.weight")?;
        let positions = layer_norm(hidden, config.layer_norm_eps, encoder.pp("LayerNorm"))?.forward(&positions)?;
        let tokenizer = files.truncating_tokenizer(config.max_position_embeddings)?;
        let word_norm = layer_norm(hidden, config.layer_norm_eps, weights.pp("deberta.embeddings.LayerNorm"))?;
        let mut layers = Vec::new();
        for index in 0..config.num_hidden_layers {
            layers.push(Layer::load(&encoder.pp(format!("layer.{index}")), &config, &positions)?);
        }
        Ok(Self {
            tokenizer,
            file: files.tensors()?,
            word_norm,
            layers,
            pooler: linear(hidden, hidden, weights.pp("pooler.dense"))?,
            classifier: linear(hidden, config.label2id.len(), weights.pp("classifier"))?,
            config,
        })
    }

    pub fn classify(&self, premise: &str, hypothesis: &str) -> Result<Entailment> {
        let pair = (clip_for_encoder(premise), clip_for_encoder(hypothesis));
        let encoding = self.tokenizer.encode_fast(pair, true).map_err(anyhow::Error::msg)?;
        let distances = Distances::new(&self.config, encoding.len())?;
        let mut state = self.word_norm.forward(&self.word_vectors(encoding.get_ids())?)?;
        for (index, layer) in self.layers.iter().enumerate() {
            let mut attended = layer.attend(&state, &distances)?;
            if index + 1 == self.layers.len() {
                // Only the first token is classified.
                attended = attended.narrow(0, 0, 1)?;
                state = state.narrow(0, 0, 1)?;
            }
            state = layer.output.forward(&attended, &state)?;
        }
        let logits = self.classifier.forward(&self.pooler.forward(&state)?.gelu_erf()?)?;
        let probabilities: Vec<f32> = softmax_last_dim(&logits)?.flatten_all()?.to_vec1()?;
        Ok(Entailment {
            entails: self.probability_of("entailment", &probabilities)?,
            neutral: self.probability_of("neutral", &probabilities)?,
            contradicts: self.probability_of("contradiction", &probabilities)?,
        })
    }

    fn probability_of(&self, label: &str, probabilities: &[f32]) -> Result<f64> {
        let entry = self.config.label2id.iter().find(|(name, _)| name.eq_ignore_ascii_case(label));
        let probability = entry.and_then(|(_, index)| probabilities.get(*index));
        let probability = probability.with_context(|| format!("the model has no label `{label}`"))?;
        Ok(f64::from(*probability))
    }

    fn word_vectors(&self, tokens: &[u32]) -> Result<Tensor> {
        let table = self.file.get(WORD_TABLE)?;
        let dtype = DType::try_from(table.dtype())?;
        let width = self.config.hidden_size;
        let mut bytes = Vec::new();
        for token in tokens {
            let row = table.data().chunks_exact(width * dtype.size_in_bytes()).nth(*token as usize);
            bytes.extend_from_slice(row.context("a token is not in the word table")?);
        }
        Ok(Tensor::from_raw_buffer(&bytes, dtype, &[tokens.len(), width], &Device::Cpu)?.to_dtype(DType::F32)?)
    }
}

/// The rows of the position table that one pair of texts uses.
struct Distances {
    first_row: usize,
    row_count: usize,
    /// As `[tokens, tokens]`: the row for each two tokens, counted from `first_row`.
    rows: Tensor,
}

impl Distances {
    fn new(config: &Config, tokens: usize) -> Result<Self> {
        let last_token = tokens.saturating_sub(1);
        let first_row = config.position_row(0, last_token);
        let row_count = config.position_row(last_token, 0) - first_row + 1;
        let mut rows = Vec::with_capacity(tokens * tokens);
        for from in 0..tokens {
            for to in 0..tokens {
                rows.push((config.position_row(from, to) - first_row) as u32);
            }
        }
        Ok(Self { first_row, row_count, rows: Tensor::from_vec(rows, (tokens, tokens), &Device::Cpu)? })
    }

    /// Scores each token's vector against the positions that `rows` picks for it, in every head.
    fn scores(&self, vectors: &Tensor, positions: &Tensor, rows: &Tensor) -> Result<Tensor> {
        let used_positions = positions.narrow(1, self.first_row, self.row_count)?;
        let scores = vectors.matmul(&used_positions.t()?)?;
        Ok(scores.gather(&rows.broadcast_left(vectors.dim(0)?)?.contiguous()?, 2)?)
    }
}

struct Layer {
    heads: usize,
    query: Linear,
    key: Linear,
    value: Linear,
    position_queries: Tensor,
    position_keys: Tensor,
    output: LayerOutput,
}

impl Layer {
    fn load(weights: &VarBuilder, config: &Config, positions: &Tensor) -> Result<Self> {
        let hidden = config.hidden_size;
        let heads = config.num_attention_heads;
        let query = linear(hidden, hidden, weights.pp("attention.self.query_proj"))?;
        let key = linear(hidden, hidden, weights.pp("attention.self.key_proj"))?;
        Ok(Self {
            heads,
            position_queries: project_by_head(&query, positions, heads)?,
            position_keys: project_by_head(&key, positions, heads)?,
            query,
            key,
            value: linear(hidden, hidden, weights.pp("attention.self.value_proj"))?,
            output: LayerOutput::load(weights, hidden, config.intermediate_size, config.layer_norm_eps)?,
        })
    }

    fn attend(&self, state: &Tensor, distances: &Distances) -> Result<Tensor> {
        let queries = project_by_head(&self.query, state, self.heads)?;
        let keys = project_by_head(&self.key, state, self.heads)?;
        let values = project_by_head(&self.value, state, self.heads)?;
        let content = queries.matmul(&keys.t()?)?;
        let content_to_position = distances.scores(&queries, &self.position_keys, &distances.rows)?;
        let position_to_content = distances.scores(&keys, &self.position_queries, &distances.rows.t()?)?.t()?;
        let scores = (content + content_to_position + position_to_content)?;
        let scale = (SCORE_TERMS * queries.dim(2)? as f64).sqrt();
        weigh_values(&(scores / scale)?, &values)
    }
}
