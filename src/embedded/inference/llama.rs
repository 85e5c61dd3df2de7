//! The Llama network: tokens in, the next token's logits out.

use anyhow::{Result, ensure};
use candle_core::Device;
use serde::Deserialize;

use super::attention::{AttentionShape, LANES, PAGE_TOKENS, fast_exp};
use super::files::ModelFiles;
use super::prefix_cache::Sequence;
use super::quantised::QuantisedLinear;
use super::threads::on_one_thread;
use super::weights::Weights;

/// A config with more is damaged, and must not be allowed to ask for all the memory.
const MAX_LAYERS: usize = 1000;
const DEFAULT_ROPE_THETA: f32 = 10_000.0;

/// The part of `config.json` that shapes the network.
#[derive(Deserialize)]
struct Config {
    hidden_size: usize,
    intermediate_size: usize,
    num_hidden_layers: usize,
    num_attention_heads: usize,
    num_key_value_heads: Option<usize>,
    max_position_embeddings: usize,
    vocab_size: usize,
    rms_norm_eps: f32,
    rope_theta: Option<f32>,
    rope_scaling: Option<serde_json::Value>,
    #[serde(default)]
    attention_bias: bool,
}

impl Config {
    /// Fails for a model that this code cannot run.
    fn attention_shape(&self) -> Result<AttentionShape> {
        let query_heads = self.num_attention_heads;
        let key_heads = self.num_key_value_heads.unwrap_or(query_heads);
        let head_width = self.hidden_size.checked_div(query_heads).unwrap_or(0);
        let is_plain = self.rope_scaling.is_none() && !self.attention_bias && self.num_hidden_layers <= MAX_LAYERS;
        let divides = head_width > 0 && head_width.is_multiple_of(LANES) && query_heads.is_multiple_of(key_heads);
        ensure!(is_plain && divides, "only plain Llamas such as SmolLM2 run here: serve this one, and use NAME@URL");
        Ok(AttentionShape { layers: self.num_hidden_layers, query_heads, key_heads, head_width })
    }
}

pub struct Llama {
    config: Config,
    attention: AttentionShape,
    embeddings: QuantisedLinear,
    layers: Vec<Layer>,
    final_norm: Vec<f32>,
    /// Turns the last token's state into logits.
    head: QuantisedLinear,
}

struct Layer {
    attention_norm: Vec<f32>,
    /// The projections for queries, keys and values, stacked so that one product gives all three.
    qkv: QuantisedLinear,
    attention_out: QuantisedLinear,
    mlp_norm: Vec<f32>,
    /// The gate and up projections, stacked likewise.
    gate_up: QuantisedLinear,
    down: QuantisedLinear,
}

impl Layer {
    fn load(weights: &mut Weights, index: usize, config: &Config, attention: AttentionShape) -> Result<Self> {
        let hidden = config.hidden_size;
        let intermediate = config.intermediate_size;
        Ok(Self {
            attention_norm: weights.take_vector(&format!("{index}.attention_norm"), hidden)?,
            qkv: weights.take_linear(&format!("{index}.qkv"), attention.row_length(), hidden)?,
            attention_out: weights.take_linear(&format!("{index}.attention_out"), hidden, hidden)?,
            mlp_norm: weights.take_vector(&format!("{index}.mlp_norm"), hidden)?,
            gate_up: weights.take_linear(&format!("{index}.gate_up"), 2 * intermediate, hidden)?,
            down: weights.take_linear(&format!("{index}.down"), hidden, intermediate)?,
        })
    }
}

/// The angle by which the rotary position embedding turns one pair of a head's numbers.
struct Rotation {
    sin: f32,
    cos: f32,
}

impl Llama {
    pub fn load(files: &ModelFiles) -> Result<Self> {
        let config: Config = files.config("llama")?;
        let attention = config.attention_shape()?;
        let mut weights = Weights::load(files, attention.layers, &best_device())?;
        let mut layers = Vec::new();
        for index in 0..attention.layers {
            layers.push(Layer::load(&mut weights, index, &config, attention)?);
        }
        let embeddings = weights.take_linear("tokens", config.vocab_size, config.hidden_size)?;
        let head = if weights.contains("head") {
            weights.take_linear("head", config.vocab_size, config.hidden_size)?
        } else {
            embeddings.clone()
        };
        let final_norm = weights.take_vector("norm", config.hidden_size)?;
        let llama = Self { config, attention, embeddings, layers, final_norm, head };
        // Candle lays weights out for its kernels on first use, which would spoil the first timing of a step.
        on_one_thread(|| llama.forward(&mut Sequence::default(), &[0]))?;
        Ok(llama)
    }

    /// The most tokens that a prompt and its reply may have.
    pub fn window(&self) -> usize {
        self.config.max_position_embeddings
    }

    /// Adds `tokens`, of which there is at least one, to `sequence`, and returns the logits of the next.
    pub fn forward(&self, sequence: &mut Sequence, tokens: &[u32]) -> Result<Vec<f32>> {
        let positions = sequence.tokens.len()..sequence.tokens.len() + tokens.len();
        sequence.pages.resize_with(positions.end.div_ceil(PAGE_TOKENS), || self.attention.empty_page());
        let rotations: Vec<_> = positions.clone().map(|position| self.rotations_at(position)).collect();
        let mut state = self.embeddings.rows(tokens)?;
        for (index, layer) in self.layers.iter().enumerate() {
            let mut qkv = layer.qkv.forward(&self.rms_norm(&state, &layer.attention_norm))?;
            for (row, rotations) in qkv.chunks_mut(self.attention.row_length()).zip(&rotations) {
                self.rotate_queries_and_keys(row, rotations);
            }
            let attended = self.attention.attend(index, &qkv, positions.start, &mut sequence.pages);
            add(&mut state, &layer.attention_out.forward(&attended)?);
            let gate_up = layer.gate_up.forward(&self.rms_norm(&state, &layer.mlp_norm))?;
            add(&mut state, &layer.down.forward(&self.swiglu(&gate_up))?);
        }
        sequence.tokens.extend(tokens);
        let last_state = &state[state.len() - self.config.hidden_size..];
        self.head.forward(&self.rms_norm(last_state, &self.final_norm))
    }

    fn rms_norm(&self, state: &[f32], gains: &[f32]) -> Vec<f32> {
        let mut output = Vec::with_capacity(state.len());
        for row in state.chunks(gains.len()) {
            let mean_square = row.iter().map(|x| x * x).sum::<f32>() / row.len() as f32;
            let scale = (mean_square + self.config.rms_norm_eps).sqrt().recip();
            output.extend(row.iter().zip(gains).map(|(x, gain)| x * scale * gain));
        }
        output
    }

    fn rotations_at(&self, position: usize) -> Vec<Rotation> {
        let pairs = self.attention.head_width / 2;
        let theta = self.config.rope_theta.unwrap_or(DEFAULT_ROPE_THETA);
        let mut rotations = Vec::with_capacity(pairs);
        for pair in 0..pairs {
            let angle = position as f32 / theta.powf(pair as f32 / pairs as f32);
            let (sin, cos) = angle.sin_cos();
            rotations.push(Rotation { sin, cos });
        }
        rotations
    }

    /// Each number in the first half of a head is paired with its like in the second.
    fn rotate_queries_and_keys(&self, row: &mut [f32], rotations: &[Rotation]) {
        let rotated_heads = self.attention.query_heads + self.attention.key_heads;
        for head in row.chunks_mut(self.attention.head_width).take(rotated_heads) {
            let (first_half, second_half) = head.split_at_mut(rotations.len());
            for ((x, y), Rotation { sin, cos }) in first_half.iter_mut().zip(second_half).zip(rotations) {
                let rotated_x = *x * cos - *y * sin;
                *y = *x * sin + *y * cos;
                *x = rotated_x;
            }
        }
    }

    fn swiglu(&self, gate_up: &[f32]) -> Vec<f32> {
        let mut output = Vec::with_capacity(gate_up.len() / 2);
        for row in gate_up.chunks(2 * self.config.intermediate_size) {
            let (gates, ups) = row.split_at(row.len() / 2);
            output.extend(gates.iter().zip(ups).map(|(gate, up)| gate / (1.0 + fast_exp(-gate)) * up));
        }
        output
    }
}

fn add(state: &mut [f32], changes: &[f32]) {
    for (value, change) in state.iter_mut().zip(changes) {
        *value += change;
    }
}

/// A graphics card, in a build with the `cuda` or `metal` feature on a machine that has one.
fn best_device() -> Device {
    Device::new_cuda(0).or_else(|_| Device::new_metal(0)).unwrap_or(Device::Cpu)
}
