//! A Llama's weights, quantised once and kept beside the download.

use std::collections::HashMap;
use std::io::{BufReader, BufWriter};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use candle_core::quantized::{GgmlDType, QTensor, gguf_file};
use candle_core::{DType, Device, Tensor};

use super::files::ModelFiles;
use super::hub_cache;
use crate::text::fingerprint;

/// Candle's fast kernels take only widths that are a multiple of this, so narrower rows are padded with zeros.
pub const WIDTH_STEP: usize = 256;
/// Past this many bytes of safetensors, 8 bits a weight is too slow to read for each token.
const LARGE: u64 = 2_000_000_000;
/// Changes when what is kept does.
const FORMAT: u32 = 1;

/// Each of a layer's tensors, and the published ones that are stacked to make it.
const LAYER: [(&str, &[&str]); 6] = [
    ("attention_norm", &["input_layernorm"]),
    ("qkv", &["self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj"]),
    ("attention_out", &["self_attn.o_proj"]),
    ("mlp_norm", &["post_attention_layernorm"]),
    ("gate_up", &["mlp.gate_proj", "mlp.up_proj"]),
    ("down", &["mlp.down_proj"]),
];

pub type Weights = HashMap<String, QTensor>;

pub fn load(files: &ModelFiles, layers: usize, device: &Device) -> Result<Weights> {
    let kept = kept_at(&files.weights);
    if let Some(weights) = kept.as_ref().ok().and_then(|path| read(path, device).ok()) {
        return Ok(weights);
    }
    let weights = quantise(files, layers, device)?;
    if let Err(cause) = kept.and_then(|path| write(&path, &weights)) {
        tracing::warn!("the quantised weights could not be kept: {cause:#}");
    }
    Ok(weights)
}

fn kept_at(original: &Path) -> Result<PathBuf> {
    let about = original.metadata()?;
    let name = fingerprint(format!("{FORMAT} {:?} {} {:?}", original.canonicalize()?, about.len(), about.modified()?));
    Ok(hub_cache::home()?.join("redtape").join(name).with_extension("gguf"))
}

fn read(path: &Path, device: &Device) -> Result<Weights> {
    let mut file = BufReader::new(std::fs::File::open(path)?);
    let content = gguf_file::Content::read(&mut file)?;
    content.tensor_infos.keys().map(|name| Ok((name.clone(), content.tensor(&mut file, name, device)?))).collect()
}

fn write(path: &Path, weights: &Weights) -> Result<()> {
    let folder = path.parent().context("no folder")?;
    std::fs::create_dir_all(folder)?;
    // Renamed when whole, so that an interrupted run leaves no half of a model to be read.
    let mut file = BufWriter::new(tempfile::NamedTempFile::new_in(folder)?);
    let tensors: Vec<_> = weights.iter().map(|(name, tensor)| (name.as_str(), tensor)).collect();
    gguf_file::write(&mut file, &[], &tensors)?;
    file.into_inner()?.persist(path)?;
    Ok(())
}

fn quantise(files: &ModelFiles, layers: usize, device: &Device) -> Result<Weights> {
    let published = files.tensors()?;
    let stack = |parts: &[String], kind| -> Result<QTensor> {
        let parts = parts.iter().map(|part| published.load(&format!("{part}.weight"), &Device::Cpu));
        let tensor = Tensor::cat(&parts.collect::<Result<Vec<_>, _>>()?, 0)?.to_dtype(DType::F32)?;
        ensure!(tensor.elem_count() > 0, "model.safetensors holds an empty tensor");
        Ok(match *tensor.dims() {
            [_, width] => {
                let padded = tensor.pad_with_zeros(1, 0, width.next_multiple_of(WIDTH_STEP) - width)?;
                QTensor::quantize_onto(&padded, kind, device)?
            }
            _ => QTensor::quantize_onto(&tensor, GgmlDType::F32, device)?,
        })
    };
    let mut plan = vec![("tokens".to_owned(), vec!["model.embed_tokens".to_owned()], GgmlDType::Q8_0)];
    plan.push(("norm".into(), vec!["model.norm".into()], GgmlDType::F32));
    if published.get("lm_head.weight").is_ok() {
        plan.push(("head".into(), vec!["lm_head".into()], GgmlDType::Q8_0));
    }
    let kind = if files.weights.metadata()?.len() > LARGE { GgmlDType::Q4K } else { GgmlDType::Q8_0 };
    for layer in 0..layers {
        for (name, parts) in LAYER {
            let parts = parts.iter().map(|part| format!("model.layers.{layer}.{part}")).collect();
            plan.push((format!("{layer}.{name}"), parts, kind));
        }
    }
    plan.into_iter().map(|(name, parts, kind)| Ok((name, stack(&parts, kind)?))).collect()
}
