//! The Llama network: tokens in, the next token's logits out.

use anyhow::{Context, Result, ensure};
use candle_core::quantized::QMatMul;
use candle_core::{Device, Module, Tensor};
use serde::Deserialize;

use super::attention::{Heads, LANES, PAGE, exp};
use super::files::ModelFiles;
use super::prefixes::Reading;
use super::threads;
use super::weights::{self, WIDTH_STEP, Weights};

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

pub struct Llama {
    config: Config,
    heads: Heads,
    tokens: Linear,
    layers: Vec<Layer>,
    norm: Vec<f32>,
    head: Linear,
}

struct Layer {
    attention_norm: Vec<f32>,
    qkv: Linear,
    attention_out: Linear,
    mlp_norm: Vec<f32>,
    gate_up: Linear,
    down: Linear,
}

#[derive(Clone)]
struct Linear {
    matrix: QMatMul,
    /// Before padding.
    width: usize,
    device: Device,
}

impl Linear {
    fn take(weights: &mut Weights, name: &str, rows: usize, width: usize) -> Result<Self> {
        let matrix = weights.remove(name).with_context(|| format!("the weights lack {name}"))?;
        let fits = matrix.shape().dims() == [rows, width.next_multiple_of(WIDTH_STEP)];
        ensure!(fits, "the weights of {name} do not have the shape that config.json gives them");
        Ok(Self { device: matrix.device(), matrix: QMatMul::from_qtensor(matrix)?, width })
    }

    fn apply(&self, rows: &[f32]) -> Result<Vec<f32>> {
        let shape = (rows.len() / self.width, self.width.next_multiple_of(WIDTH_STEP));
        let mut padded = vec![0.0; shape.0 * shape.1];
        for (padded, row) in padded.chunks_mut(shape.1).zip(rows.chunks(self.width)) {
            padded[..self.width].copy_from_slice(row);
        }
        Ok(self.matrix.forward(&Tensor::from_vec(padded, shape, &self.device)?)?.flatten_all()?.to_vec1()?)
    }
}

impl Llama {
    pub fn load(files: &ModelFiles) -> Result<Self> {
        let config: Config = files.config("llama")?;
        let Config { hidden_size: hidden, intermediate_size: inner, num_attention_heads: queries, .. } = config;
        let keys = config.num_key_value_heads.unwrap_or(queries);
        let width = hidden.checked_div(queries).unwrap_or(0);
        let heads = Heads { layers: config.num_hidden_layers, queries, keys, width };
        let is_plain = config.rope_scaling.is_none() && !config.attention_bias && heads.layers <= 1000;
        let divides = width > 0 && width.is_multiple_of(LANES) && queries.is_multiple_of(keys);
        ensure!(is_plain && divides, "only plain Llamas such as SmolLM2 run here: serve this one, and use NAME@URL");

        let weights = &mut weights::load(files, heads.layers, &device())?;
        let norm = |weights: &mut Weights, name: &str| -> Result<Vec<f32>> {
            let norm = weights.remove(name).with_context(|| format!("the weights lack {name}"))?;
            Ok(norm.dequantize(&Device::Cpu)?.reshape(hidden)?.to_vec1()?)
        };
        let layer = |index| {
            let name = |part| format!("{index}.{part}");
            Ok(Layer {
                attention_norm: norm(weights, &name("attention_norm"))?,
                qkv: Linear::take(weights, &name("qkv"), heads.row(), hidden)?,
                attention_out: Linear::take(weights, &name("attention_out"), hidden, hidden)?,
                mlp_norm: norm(weights, &name("mlp_norm"))?,
                gate_up: Linear::take(weights, &name("gate_up"), 2 * inner, hidden)?,
                down: Linear::take(weights, &name("down"), hidden, inner)?,
            })
        };
        let layers = (0..heads.layers).map(layer).collect::<Result<_>>()?;
        let tokens = Linear::take(weights, "tokens", config.vocab_size, hidden)?;
        let head = match weights.contains_key("head") {
            true => Linear::take(weights, "head", config.vocab_size, hidden)?,
            false => tokens.clone(),
        };
        let llama = Self { norm: norm(weights, "norm")?, config, heads, tokens, layers, head };
        // Candle lays weights out for its kernels on first use, which would spoil the first timing of a step.
        threads::alone(|| llama.read(&mut Reading::default(), &[0]))?;
        Ok(llama)
    }

    /// The most tokens that a prompt and its reply may have.
    pub fn window(&self) -> usize {
        self.config.max_position_embeddings
    }

    /// Adds `tokens`, of which there is at least one, to `reading`.
    pub fn read(&self, reading: &mut Reading, tokens: &[u32]) -> Result<Vec<f32>> {
        let (first, hidden) = (reading.tokens.len(), self.config.hidden_size);
        reading.pages.resize_with((first + tokens.len()).div_ceil(PAGE), || self.heads.empty_page());
        let embedded = self.tokens.matrix.embedding(&Tensor::new(tokens, &self.tokens.device)?)?;
        let mut state: Vec<f32> = embedded.narrow(1, 0, hidden)?.flatten_all()?.to_vec1()?;
        let turns: Vec<_> = (first..first + tokens.len()).map(|position| self.turns(position)).collect();
        for (index, layer) in self.layers.iter().enumerate() {
            let mut rows = layer.qkv.apply(&self.normalised(&state, &layer.attention_norm))?;
            rows.chunks_mut(self.heads.row()).zip(&turns).for_each(|(row, turns)| self.rotate(row, turns));
            let found = self.heads.attend(index, &rows, first, &mut reading.pages);
            add(&mut state, &layer.attention_out.apply(&found)?);
            let gate_up = layer.gate_up.apply(&self.normalised(&state, &layer.mlp_norm))?;
            add(&mut state, &layer.down.apply(&self.gated(&gate_up))?);
        }
        reading.tokens.extend(tokens);
        self.head.apply(&self.normalised(&state[state.len() - hidden..], &self.norm))
    }

    fn normalised(&self, state: &[f32], gains: &[f32]) -> Vec<f32> {
        let mut output = Vec::with_capacity(state.len());
        for row in state.chunks(gains.len()) {
            let mean_square = row.iter().map(|x| x * x).sum::<f32>() / row.len() as f32;
            let scale = (mean_square + self.config.rms_norm_eps).sqrt().recip();
            output.extend(row.iter().zip(gains).map(|(x, gain)| x * scale * gain));
        }
        output
    }

    /// The sine and cosine by which each pair in a head is turned at `position`.
    fn turns(&self, position: usize) -> Vec<(f32, f32)> {
        let (pairs, base) = (self.heads.width / 2, self.config.rope_theta.unwrap_or(10_000.0));
        (0..pairs).map(|pair| (position as f32 / base.powf(pair as f32 / pairs as f32)).sin_cos()).collect()
    }

    fn rotate(&self, row: &mut [f32], turns: &[(f32, f32)]) {
        for head in row.chunks_mut(self.heads.width).take(self.heads.queries + self.heads.keys) {
            let (low, high) = head.split_at_mut(turns.len());
            for ((low, high), (sin, cos)) in low.iter_mut().zip(high).zip(turns) {
                (*low, *high) = (*low * cos - *high * sin, *low * sin + *high * cos);
            }
        }
    }

    fn gated(&self, gate_up: &[f32]) -> Vec<f32> {
        let mut output = Vec::with_capacity(gate_up.len() / 2);
        for row in gate_up.chunks(2 * self.config.intermediate_size) {
            let (gates, ups) = row.split_at(row.len() / 2);
            output.extend(gates.iter().zip(ups).map(|(gate, up)| gate / (1.0 + exp(-gate)) * up));
        }
        output
    }
}

fn add(state: &mut [f32], change: &[f32]) {
    state.iter_mut().zip(change).for_each(|(state, change)| *state += change);
}

/// A graphics card, in a build with the `cuda` or `metal` feature on a machine that has one.
fn device() -> Device {
    Device::new_cuda(0).or_else(|_| Device::new_metal(0)).unwrap_or(Device::Cpu)
}
