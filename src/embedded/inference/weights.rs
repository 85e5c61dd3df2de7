//! A Llama's weights, quantised once and kept beside the download.

use std::collections::HashMap;
use std::io::{BufReader, BufWriter};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use candle_core::quantized::{GgmlDType, QTensor, gguf_file};
use candle_core::safetensors::MmapedSafetensors;
use candle_core::{DType, Device, Tensor};

use super::files::ModelFiles;
use super::hub_cache;
use super::quantised::{QuantisedLinear, padded_width, precise_format};
use super::threads::parallel_map;
use crate::text::fingerprint;

/// Past this many bytes of safetensors, more than 4 bits a weight is too slow to read for each token.
const LARGE_MODEL_BYTES: u64 = 2_000_000_000;
/// Quantising is slow enough to share among the cores, but each layer in progress is held as floats.
const LAYERS_AT_ONCE: usize = 4;
/// Changes when what is kept does.
const CACHE_VERSION: u32 = 1;

/// Each of a layer's tensors, and the published ones that are stacked to make it.
const LAYER_TENSORS: [(&str, &[&str]); 6] = [
    ("attention_norm", &["input_layernorm"]),
    ("qkv", &["self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj"]),
    ("attention_out", &["self_attn.o_proj"]),
    ("mlp_norm", &["post_attention_layernorm"]),
    ("gate_up", &["mlp.gate_proj", "mlp.up_proj"]),
    ("down", &["mlp.down_proj"]),
];

/// The tensors by name. A layer's are named `INDEX.PART`, and the others `tokens`, `norm` and `head`.
pub struct Weights {
    tensors: HashMap<String, QTensor>,
}

impl Weights {
    /// Reads them from the cache, or else quantises them and fills it.
    pub fn load(files: &ModelFiles, layers: usize, device: &Device) -> Result<Self> {
        let is_large = files.weights.metadata()?.len() > LARGE_MODEL_BYTES;
        let layer_format = if is_large { GgmlDType::Q4K } else { precise_format(device) };
        let cache_path = cache_path(&files.weights, layer_format);
        if let Ok(path) = &cache_path
            && let Ok(weights) = Self::read(path, device)
        {
            return Ok(weights);
        }
        let weights = Self::quantise(files, layers, layer_format, device)?;
        if let Err(cause) = cache_path.and_then(|path| weights.write(&path)) {
            tracing::warn!("the quantised weights could not be kept: {cause:#}");
        }
        Ok(weights)
    }

    pub fn contains(&self, name: &str) -> bool {
        self.tensors.contains_key(name)
    }

    pub fn take_vector(&mut self, name: &str, length: usize) -> Result<Vec<f32>> {
        Ok(self.take(name)?.dequantize(&Device::Cpu)?.reshape(length)?.to_vec1()?)
    }

    pub fn take_linear(&mut self, name: &str, rows: usize, width: usize) -> Result<QuantisedLinear> {
        let matrix = self.take(name)?;
        let fits = matrix.shape().dims() == [rows, padded_width(width)];
        ensure!(fits, "the weights of {name} do not have the shape that config.json gives them");
        QuantisedLinear::new(matrix, width)
    }

    fn take(&mut self, name: &str) -> Result<QTensor> {
        self.tensors.remove(name).with_context(|| format!("the weights lack {name}"))
    }

    fn quantise(files: &ModelFiles, layers: usize, layer_format: GgmlDType, device: &Device) -> Result<Self> {
        let quantiser = Quantiser { published: files.tensors()?, device };
        let mut tensors = HashMap::new();
        // The head is only ever multiplied by one row, which gains nothing from a tiled kernel.
        tensors.insert("tokens".to_owned(), quantiser.stack(&["model.embed_tokens"], GgmlDType::Q8_0)?);
        tensors.insert("norm".to_owned(), quantiser.stack(&["model.norm"], GgmlDType::F32)?);
        if quantiser.published.get("lm_head.weight").is_ok() {
            tensors.insert("head".to_owned(), quantiser.stack(&["lm_head"], GgmlDType::Q8_0)?);
        }
        for first in (0..layers).step_by(LAYERS_AT_ONCE) {
            let count = LAYERS_AT_ONCE.min(layers - first);
            for layer in parallel_map(count, |offset| quantiser.layer(first + offset, layer_format)) {
                tensors.extend(layer?);
            }
        }
        Ok(Self { tensors })
    }

    fn read(path: &Path, device: &Device) -> Result<Self> {
        let mut file = BufReader::new(std::fs::File::open(path)?);
        let content = gguf_file::Content::read(&mut file)?;
        let mut tensors = HashMap::new();
        for name in content.tensor_infos.keys() {
            tensors.insert(name.clone(), content.tensor(&mut file, name, device)?);
        }
        Ok(Self { tensors })
    }

    fn write(&self, path: &Path) -> Result<()> {
        let folder = path.parent().context("no folder")?;
        std::fs::create_dir_all(folder)?;
        // Renamed when whole, so that an interrupted run leaves no half of a model to be read.
        let mut file = BufWriter::new(tempfile::NamedTempFile::new_in(folder)?);
        let tensors: Vec<_> = self.tensors.iter().map(|(name, tensor)| (name.as_str(), tensor)).collect();
        gguf_file::write(&mut file, &[], &tensors)?;
        file.into_inner()?.persist(path)?;
        Ok(())
    }
}

/// Where the quantised form of the safetensors file `original` is kept.
fn cache_path(original: &Path, layer_format: GgmlDType) -> Result<PathBuf> {
    let metadata = original.metadata()?;
    let location = original.canonicalize()?;
    let name = fingerprint(format!("{CACHE_VERSION} {location:?} {} {:?}", metadata.len(), metadata.modified()?));
    // Machines that share a cache may need the same model in two formats.
    let extension = if layer_format == GgmlDType::Q6K { "q6k.gguf" } else { "gguf" };
    Ok(hub_cache::home()?.join("redtape").join(name).with_extension(extension))
}

/// Turns the published tensors into those that the network runs on.
struct Quantiser<'a> {
    published: MmapedSafetensors,
    device: &'a Device,
}

impl Quantiser<'_> {
    fn layer(&self, index: usize, format: GgmlDType) -> Result<HashMap<String, QTensor>> {
        let mut tensors = HashMap::new();
        for (name, parts) in LAYER_TENSORS {
            let parts: Vec<_> = parts.iter().map(|part| format!("model.layers.{index}.{part}")).collect();
            tensors.insert(format!("{index}.{name}"), self.stack(&parts, format)?);
        }
        Ok(tensors)
    }

    /// Stacks the published `parts` into one tensor. A matrix is quantised to `format`, and a vector stays as floats.
    fn stack(&self, parts: &[impl AsRef<str>], format: GgmlDType) -> Result<QTensor> {
        let mut loaded = Vec::new();
        for part in parts {
            loaded.push(self.published.load(&format!("{}.weight", part.as_ref()), &Device::Cpu)?);
        }
        let stacked = Tensor::cat(&loaded, 0)?.to_dtype(DType::F32)?;
        ensure!(stacked.elem_count() > 0, "model.safetensors holds an empty tensor");
        let [_, width] = *stacked.dims() else {
            return Ok(QTensor::quantize_onto(&stacked, GgmlDType::F32, self.device)?);
        };
        let padded = stacked.pad_with_zeros(1, 0, padded_width(width) - width)?;
        Ok(QTensor::quantize_onto(&padded, format, self.device)?)
    }
}
