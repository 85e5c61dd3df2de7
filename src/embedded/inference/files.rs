//! A model's three files: where they come from, and how each is read.

use std::borrow::Cow;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail};
use candle_core::safetensors::MmapedSafetensors;
use candle_core::{DType, Device};
use candle_nn::VarBuilder;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokenizers::{Tokenizer, TruncationParams};

use super::download::Hub;
use super::hub_cache::RepoCache;
use crate::text::truncate;

const CONFIG: &str = "config.json";
const TOKENIZER: &str = "tokenizer.json";
const WEIGHTS: &str = "model.safetensors";
/// More text than an encoder can read, and little enough to tokenise quickly.
const MAX_ENCODER_TEXT: usize = 8000;

/// Where a model's files come from.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum ModelSource {
    /// A repository on the Hugging Face hub, as `OWNER/NAME`.
    Hub(String),
    Folder(PathBuf),
}

impl std::fmt::Display for ModelSource {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Hub(repo) => write!(f, "{repo}"),
            Self::Folder(folder) => write!(f, "{}", folder.display()),
        }
    }
}

impl ModelSource {
    /// A folder, if there is one of that name, and otherwise a repository.
    pub fn parse(name: &str) -> Result<Self> {
        let path = expand_home(name);
        if path.is_dir() {
            Ok(Self::Folder(path))
        } else if path.is_file() {
            bail!("{name} is a file: name the folder that holds {CONFIG}, {TOKENIZER}, {WEIGHTS}")
        } else if name.split_once('/').is_some_and(|(owner, model)| is_hub_name(owner) && is_hub_name(model)) {
            Ok(Self::Hub(name.to_owned()))
        } else {
            bail!("`{name}` is neither a folder nor a Hugging Face repository (OWNER/NAME)")
        }
    }

    /// Downloads what the cache lacks. When it lacks nothing, the network is not touched.
    pub async fn fetch(&self) -> Result<ModelFiles> {
        Ok(ModelFiles {
            config: self.fetch_file(CONFIG).await?,
            tokenizer: self.fetch_file(TOKENIZER).await?,
            weights: self.fetch_file(WEIGHTS).await?,
        })
    }

    async fn fetch_file(&self, name: &str) -> Result<PathBuf> {
        match self {
            Self::Folder(folder) => file_in_folder(folder, name),
            Self::Hub(repo) => file_from_hub(repo, name).await,
        }
    }
}

fn expand_home(name: &str) -> PathBuf {
    if let Some(rest) = name.strip_prefix("~/")
        && let Some(home) = std::env::home_dir()
    {
        return home.join(rest);
    }
    name.into()
}

/// Whether the hub allows this as the name of an owner or of a model.
fn is_hub_name(name: &str) -> bool {
    name.starts_with(char::is_alphanumeric) && name.chars().all(|c| c.is_alphanumeric() || "-_.".contains(c))
}

fn file_in_folder(folder: &Path, name: &str) -> Result<PathBuf> {
    let path = folder.join(name);
    if !path.is_file() {
        bail!("{} has no {name}: a model's folder holds {CONFIG}, {TOKENIZER}, {WEIGHTS}", folder.display());
    }
    Ok(path)
}

async fn file_from_hub(repo: &str, name: &str) -> Result<PathBuf> {
    let cache = RepoCache::from_env(repo)?;
    if let Some(path) = cache.find(name) {
        return Ok(path);
    }
    let downloaded = match Hub::from_env(&cache) {
        Ok(hub) => hub.download(&cache, name).await,
        Err(cause) => Err(cause),
    };
    downloaded.map_err(|cause| {
        // The HTTP client's errors repeat their causes.
        anyhow!(
            "cannot download {name} of {repo}: {}. Check the name and the network, set HF_ENDPOINT to a mirror, or \
             name a folder that holds the model",
            cause.root_cause()
        )
    })
}

/// The paths of a model's files on this machine.
pub struct ModelFiles {
    pub config: PathBuf,
    pub tokenizer: PathBuf,
    pub weights: PathBuf,
}

impl ModelFiles {
    pub fn folder(&self) -> PathBuf {
        self.weights.parent().map(Path::to_owned).unwrap_or_default()
    }

    /// The model's settings, provided that it is of the given type.
    pub fn config<T: DeserializeOwned>(&self, model_type: &str) -> Result<T> {
        let config = read_json(&self.config)?;
        if config["model_type"] != model_type {
            bail!("config.json has the model_type {}, and only \"{model_type}\" runs here", config["model_type"]);
        }
        serde_json::from_value(config).context(CONFIG)
    }

    /// A tokenizer that neither pads nor cuts, and reads a special token's name as plain text.
    pub fn tokenizer(&self) -> Result<Tokenizer> {
        // `Tokenizer::from_file` is generic, so it would compile the whole of that crate's parser again in this one.
        let json = std::fs::read_to_string(&self.tokenizer).context(TOKENIZER)?;
        let mut tokenizer: Tokenizer = json.parse().map_err(|cause| anyhow!("{TOKENIZER}: {cause}"))?;
        tokenizer.with_padding(None).with_truncation(None).map_err(anyhow::Error::msg)?;
        tokenizer.set_encode_special_tokens(true);
        Ok(tokenizer)
    }

    /// A tokenizer that keeps only the first `max_tokens` of a text.
    pub fn truncating_tokenizer(&self, max_tokens: usize) -> Result<Tokenizer> {
        let mut tokenizer = self.tokenizer()?;
        let truncation = TruncationParams { max_length: max_tokens, ..TruncationParams::default() };
        tokenizer.with_truncation(Some(truncation)).map_err(anyhow::Error::msg)?;
        Ok(tokenizer)
    }

    /// The weights as they were published.
    pub fn tensors(&self) -> Result<MmapedSafetensors> {
        // SAFETY: the map is only read, and a download replaces a file by renaming, never in place.
        unsafe { MmapedSafetensors::new(&self.weights) }.context("model.safetensors is damaged: fetch it again")
    }

    /// The weights, each turned into 32-bit floats as it is asked for.
    pub fn float_weights(&self) -> Result<VarBuilder<'static>> {
        Ok(VarBuilder::from_backend(Box::new(self.tensors()?), DType::F32, Device::Cpu))
    }
}

pub fn read_json(path: &Path) -> Result<Value> {
    let bytes = std::fs::read(path).with_context(|| path.display().to_string())?;
    serde_json::from_slice(&bytes).with_context(|| path.display().to_string())
}

pub fn clip_for_encoder(text: &str) -> Cow<'_, str> {
    truncate(text, MAX_ENCODER_TEXT)
}
