//! From a model's name to its server's address and key.

use anyhow::{Context, Result, bail};
use reqwest::Url;
use reqwest::header::{AUTHORIZATION, HeaderMap};

use super::Price;
use super::http::{self, Peer};
use crate::text::nearest;
use crate::types::{ModelSettings, Role};

struct Preset {
    name: &'static str,
    base: &'static str,
    /// The variable that moves it elsewhere.
    base_env: &'static str,
    key_env: &'static str,
    /// It runs on the user's own hardware: it needs no key, and costs nothing.
    is_own: bool,
}

const fn hosted(name: &'static str, base: &'static str, base_env: &'static str, key_env: &'static str) -> Preset {
    Preset { name, base, base_env, key_env, is_own: false }
}

const fn own(name: &'static str, base: &'static str, base_env: &'static str, key_env: &'static str) -> Preset {
    Preset { name, base, base_env, key_env, is_own: true }
}

const PRESETS: [Preset; 9] = [
    hosted("openai", "https://api.openai.com/v1", "OPENAI_BASE_URL", "OPENAI_API_KEY"),
    hosted("azure", "", "AZURE_OPENAI_ENDPOINT", "AZURE_OPENAI_API_KEY"),
    hosted("anthropic", "https://api.anthropic.com/v1", "ANTHROPIC_BASE_URL", "ANTHROPIC_API_KEY"),
    hosted("gemini", "https://generativelanguage.googleapis.com/v1beta/openai", "GEMINI_BASE_URL", "GEMINI_API_KEY"),
    hosted("openrouter", "https://openrouter.ai/api/v1", "OPENROUTER_BASE_URL", "OPENROUTER_API_KEY"),
    hosted("groq", "https://api.groq.com/openai/v1", "GROQ_BASE_URL", "GROQ_API_KEY"),
    own("ollama", "http://localhost:11434/v1", "OLLAMA_HOST", "OLLAMA_API_KEY"),
    own("vllm", "http://localhost:8000/v1", "VLLM_BASE_URL", "VLLM_API_KEY"),
    own("llamacpp", "http://localhost:8080/v1", "LLAMA_BASE_URL", "LLAMA_API_KEY"),
];

const PATH: &str = "/chat/completions";

pub struct Endpoint {
    pub model: String,
    pub url: Url,
    pub peer: Peer,
    pub price: Option<Price>,
    /// What this server calls the limit on a reply's tokens.
    pub limit_field: &'static str,
}

impl Endpoint {
    pub fn new(role: Role, settings: &ModelSettings) -> Result<Self> {
        refuse_secrets(settings)?;
        let (model, preset, base) = split(settings.model.trim())?;
        let Key { value: key, variable } = Key::find(role, settings.key_env.as_deref(), preset)?;
        let name = preset.map_or("", |preset| preset.name);
        let (url, mut headers) = match name {
            "azure" => azure(&base, model, key.as_deref().unwrap_or_default())?,
            _ => openai(base, key.as_deref())?,
        };
        headers.values_mut().for_each(|value| value.set_sensitive(true));
        let wants_new_field = matches!(name, "openai" | "azure" | "groq") || url.host_str() == Some("api.openai.com");
        Ok(Self {
            model: model.to_owned(),
            url,
            peer: Peer { headers, secrets: Vec::from_iter(key), key_mend: format!("Put a valid key in {variable}") },
            price: preset.filter(|preset| preset.is_own).map(|_| Price::default()),
            limit_field: if wants_new_field { "max_completion_tokens" } else { "max_tokens" },
        })
    }
}

/// Refuses settings that hold a key, since settings are stored with each run.
pub fn refuse_secrets(settings: &ModelSettings) -> Result<()> {
    http::refuse_credentials(&settings.model)?;
    if let Some(field) = settings.extra.keys().find(|name| matches!(name.as_str(), "api_key" | "api-key" | "apiKey")) {
        bail!("`extra.{field}` would be stored with each run. Put the key in a variable, and name it in `key_env`");
    }
    let is_name = |name: &str| {
        let is_plain = !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        is_plain && (name == name.to_uppercase() || std::env::var_os(name).is_some())
    };
    if settings.key_env.as_deref().is_some_and(|name| !is_name(name)) {
        bail!("`key_env` must be the name of an environment variable, such as MY_API_KEY, and not the key itself");
    }
    Ok(())
}

/// The model's name, its preset and the base of its URL.
fn split(text: &str) -> Result<(&str, Option<&'static Preset>, Url)> {
    if let Some(at) = text.find("@http://").or_else(|| text.find("@https://")).filter(|at| *at > 0) {
        return Ok((&text[..at], None, http::parse_url(&text[at + 1..])?));
    }
    let names = || PRESETS.iter().map(|preset| preset.name);
    let (prefix, model) = text.split_once(':').unwrap_or((text, ""));
    let spelled = prefix.to_lowercase().replace(['.', '-', '_'], "");
    match PRESETS.iter().find(|preset| preset.name == spelled) {
        Some(preset) if !model.is_empty() => Ok((model, Some(preset), preset.base_url()?)),
        Some(preset) => bail!("`{text}` names no model. Write {}:NAME", preset.name),
        None if text.contains('@') || text.contains("://") => {
            bail!("a model on a server is written NAME@URL, as in qwen3@http://localhost:8000/v1")
        }
        None => {
            let guess =
                nearest(&spelled, names().chain(["local"])).filter(|near| strsim::levenshtein(near, prefix) < 3);
            bail!(
                "`{text}` is not a model.{} Write NAME@URL, `local`, or PRESET:NAME with one of {}",
                guess.map(|near| format!(" Did you mean `{near}`?")).unwrap_or_default(),
                names().collect::<Vec<_>>().join(", ")
            )
        }
    }
}

impl Preset {
    fn base_url(&self) -> Result<Url> {
        let Some(moved) = std::env::var(self.base_env).ok().filter(|text| !text.trim().is_empty()) else {
            let mend = || format!("set {} to your resource, as in https://NAME.openai.azure.com", self.base_env);
            return Url::parse(self.base).ok().with_context(mend);
        };
        let usual = Url::parse(self.base).ok();
        // Ollama's own variable is often a bare host.
        let is_bare = self.is_own && !moved.contains("://");
        let mut url =
            http::parse_url(&if is_bare { format!("http://{moved}") } else { moved }).context(self.base_env)?;
        if is_bare && url.port().is_none() {
            let _ = url.set_port(usual.as_ref().and_then(Url::port));
        }
        if let Some(usual) = usual.filter(|_| url.path() == "/") {
            url.set_path(usual.path());
        }
        Ok(url)
    }
}

pub struct Key {
    pub value: Option<String>,
    /// Where it is, or would be.
    pub variable: String,
}

impl Key {
    /// The key in the role's own variable, if there is one.
    pub fn of_role(role: Role, key_env: Option<&str>) -> Result<Self> {
        let variable = key_env.map_or_else(|| format!("REDTAPE_{}_KEY", role.name().to_uppercase()), str::to_owned);
        let value = http::secret(&variable)?;
        if value.is_none() && key_env.is_some() {
            bail!("`key_env` names {variable}, which is not set. Put the key in it");
        }
        Ok(Self { value, variable })
    }

    /// A preset takes its own variable and never the role's, which may be meant for another server.
    fn find(role: Role, key_env: Option<&str>, preset: Option<&Preset>) -> Result<Self> {
        let Some(preset) = preset.filter(|_| key_env.is_none()) else { return Self::of_role(role, key_env) };
        let value = http::secret(preset.key_env)?;
        if value.is_none() && !preset.is_own {
            bail!("{} needs a key. Put it in {}", preset.name, preset.key_env);
        }
        Ok(Self { value, variable: preset.key_env.to_owned() })
    }
}

fn openai(mut url: Url, key: Option<&str>) -> Result<(Url, HeaderMap)> {
    let base = url.path().trim_end_matches('/').trim_end_matches(PATH);
    url.set_path(&format!("{base}{PATH}"));
    let mut headers = HeaderMap::new();
    if let Some(key) = key {
        headers.insert(AUTHORIZATION, format!("Bearer {key}").parse()?);
    }
    Ok((url, headers))
}

/// Azure's v1 API, or the dated one where a version is set.
fn azure(resource: &Url, deployment: &str, key: &str) -> Result<(Url, HeaderMap)> {
    let root = resource.as_str().trim_end_matches('/').trim_end_matches("/v1").trim_end_matches("/openai");
    let url = match ["AZURE_OPENAI_API_VERSION", "OPENAI_API_VERSION"].iter().find_map(|name| std::env::var(name).ok())
    {
        Some(version) => Url::parse_with_params(
            &format!("{root}/openai/deployments/{deployment}{PATH}"),
            [("api-version", version)],
        )?,
        None => Url::parse(&format!("{root}/openai/v1{PATH}"))?,
    };
    let mut headers = HeaderMap::new();
    headers.insert("api-key", key.parse()?);
    Ok((url, headers))
}
