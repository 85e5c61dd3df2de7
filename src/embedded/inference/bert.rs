//! The BERT network, for one text at a time: tokens in, a vector for each token out.

use anyhow::{Result, ensure};
use candle_core::{Device, Module, Tensor};
use candle_nn::ops::softmax_last_dim;
use candle_nn::{LayerNorm, Linear, VarBuilder, layer_norm, linear};
use serde::Deserialize;

/// The part of `config.json` that shapes the network.
#[derive(Deserialize)]
pub struct Config {
    vocab_size: usize,
    hidden_size: usize,
    num_hidden_layers: usize,
    num_attention_heads: usize,
    intermediate_size: usize,
    hidden_act: Activation,
    max_position_embeddings: usize,
    type_vocab_size: usize,
    layer_norm_eps: f64,
    /// Read so that a model with any other kind of positions is refused.
    #[serde(default, rename = "position_embedding_type")]
    _positions: PositionKind,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Activation {
    Gelu,
    GeluApproximate,
    Relu,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "lowercase")]
enum PositionKind {
    #[default]
    Absolute,
}

pub struct Bert {
    word_embeddings: Tensor,
    position_embeddings: Tensor,
    /// What is added to every token of a pair's first text. There is never a second text here.
    first_segment_embedding: Tensor,
    embedding_norm: LayerNorm,
    layers: Vec<Layer>,
}

impl Bert {
    pub fn load(weights: &VarBuilder, config: &Config) -> Result<Self> {
        ensure!(config.num_attention_heads > 0, "config.json gives the model no attention heads");
        let hidden = config.hidden_size;
        let tables = weights.pp("embeddings");
        let word_embeddings = tables.get((config.vocab_size, hidden), "word_embeddings.weight")?;
        let position_embeddings = tables.get((config.max_position_embeddings, hidden), "position_embeddings.weight")?;
        let segment_embeddings = tables.get((config.type_vocab_size, hidden), "token_type_embeddings.weight")?;
        let embedding_norm = layer_norm(hidden, config.layer_norm_eps, tables.pp("LayerNorm"))?;
        let mut layers = Vec::new();
        for index in 0..config.num_hidden_layers {
            layers.push(Layer::load(&weights.pp(format!("encoder.layer.{index}")), config)?);
        }
        let first_segment_embedding = segment_embeddings.get(0)?;
        Ok(Self { word_embeddings, position_embeddings, first_segment_embedding, embedding_norm, layers })
    }

    /// Each token's vector out of context, as `[tokens, hidden]`.
    pub fn word_vectors(&self, tokens: &[u32]) -> Result<Tensor> {
        Ok(self.word_embeddings.index_select(&Tensor::new(tokens, &Device::Cpu)?, 0)?)
    }

    /// Each token's vector in the context of the others, as `[tokens, hidden]`.
    pub fn forward(&self, tokens: &[u32]) -> Result<Tensor> {
        let words = self.word_vectors(tokens)?.broadcast_add(&self.first_segment_embedding)?;
        let positions = self.position_embeddings.narrow(0, 0, tokens.len())?;
        let mut state = self.embedding_norm.forward(&(words + positions)?)?;
        for layer in &self.layers {
            state = layer.forward(&state)?;
        }
        Ok(state)
    }
}

struct Layer {
    heads: usize,
    query: Linear,
    key: Linear,
    value: Linear,
    output: LayerOutput,
}

impl Layer {
    fn load(weights: &VarBuilder, config: &Config) -> Result<Self> {
        let hidden = config.hidden_size;
        let attention = weights.pp("attention.self");
        let output = LayerOutput::load(weights, hidden, config.intermediate_size, config.layer_norm_eps)?;
        Ok(Self {
            heads: config.num_attention_heads,
            query: linear(hidden, hidden, attention.pp("query"))?,
            key: linear(hidden, hidden, attention.pp("key"))?,
            value: linear(hidden, hidden, attention.pp("value"))?,
            output: LayerOutput { activation: config.hidden_act, ..output },
        })
    }

    fn forward(&self, state: &Tensor) -> Result<Tensor> {
        let queries = project_by_head(&self.query, state, self.heads)?;
        let keys = project_by_head(&self.key, state, self.heads)?;
        let values = project_by_head(&self.value, state, self.heads)?;
        let scale = (queries.dim(2)? as f64).sqrt();
        let scores = (queries.matmul(&keys.t()?)? / scale)?;
        self.output.forward(&weigh_values(&scores, &values)?, state)
    }
}

/// All that a layer does after its attention. DeBERTa's layers end in the same way.
pub struct LayerOutput {
    attention_out: Linear,
    attention_norm: LayerNorm,
    up: Linear,
    activation: Activation,
    down: Linear,
    norm: LayerNorm,
}

impl LayerOutput {
    /// Reads it from the weights of one layer. The activation is GELU.
    pub fn load(weights: &VarBuilder, hidden: usize, intermediate: usize, epsilon: f64) -> Result<Self> {
        Ok(Self {
            attention_out: linear(hidden, hidden, weights.pp("attention.output.dense"))?,
            attention_norm: layer_norm(hidden, epsilon, weights.pp("attention.output.LayerNorm"))?,
            up: linear(hidden, intermediate, weights.pp("intermediate.dense"))?,
            activation: Activation::Gelu,
            down: linear(intermediate, hidden, weights.pp("output.dense"))?,
            norm: layer_norm(hidden, epsilon, weights.pp("output.LayerNorm"))?,
        })
    }

    /// The layer's result, from its `input` and what the attention made of that.
    pub fn forward(&self, attended: &Tensor, input: &Tensor) -> Result<Tensor> {
        let state = self.attention_norm.forward(&(self.attention_out.forward(attended)? + input)?)?;
        let widened = self.up.forward(&state)?;
        let activated = match self.activation {
            Activation::Gelu => widened.gelu_erf()?,
            Activation::GeluApproximate => widened.gelu()?,
            Activation::Relu => widened.relu()?,
        };
        Ok(self.norm.forward(&(self.down.forward(&activated)? + state)?)?)
    }
}

/// Projects `[rows, hidden]` to `[heads, rows, width]`.
pub fn project_by_head(projection: &Linear, rows: &Tensor, heads: usize) -> Result<Tensor> {
    let projected = projection.forward(rows)?.reshape((rows.dim(0)?, heads, ()))?;
    Ok(projected.transpose(0, 1)?.contiguous()?)
}

/// Averages each head's `values` by the softmax of its `scores`, and joins the heads into `[rows, hidden]`.
pub fn weigh_values(scores: &Tensor, values: &Tensor) -> Result<Tensor> {
    let by_head = softmax_last_dim(scores)?.matmul(values)?;
    Ok(by_head.transpose(0, 1)?.flatten_from(1)?)
}
