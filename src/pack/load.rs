//! Finds a pack and reads its files, from a folder or from inside the binary.

use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail};
use include_dir::{Dir, include_dir};

use super::format::{PoliciesFile, ToolsFile};
use super::{Manifest, Pack, Problems, Script, Source, VERSION, read_toml};
use crate::data;

static POLICIES: Dir = include_dir!("$CARGO_MANIFEST_DIR/policies");
static SEEDS: Dir = include_dir!("$CARGO_MANIFEST_DIR/db_seeds");

const MANIFEST: &str = "redtape.toml";

/// Files given on the command line in place of the pack's own.
#[derive(Debug, Clone, Default, serde::Serialize, serde::Deserialize)]
pub struct Overrides {
    /// Use this database in place of the pack's
    pub database: Option<PathBuf>,
    /// Use this system prompt in place of the pack's
    pub prompt: Option<PathBuf>,
}

pub fn bundled_names() -> impl Iterator<Item = &'static str> {
    POLICIES.dirs().filter_map(|folder| folder.path().to_str())
}

struct Home {
    folder: PathBuf,
    bundled: bool,
}

impl Home {
    /// Where PACK is, and its manifest's name there.
    fn find(name: &str) -> Result<(Self, PathBuf)> {
        let path = Path::new(name);
        if let Some(file) = path.file_name().filter(|_| path.is_file()) {
            Ok((Self { folder: path.parent().unwrap_or(path).to_owned(), bundled: false }, file.into()))
        } else if path.join(MANIFEST).is_file() {
            Ok((Self { folder: path.to_owned(), bundled: false }, MANIFEST.into()))
        } else if bundled_names().any(|bundled| bundled == name) {
            Ok((Self { folder: Path::new("policies").join(name), bundled: true }, MANIFEST.into()))
        } else {
            let bundled = bundled_names().collect::<Vec<_>>().join(", ");
            bail!(
                "there is no pack at `{name}`. Give a {MANIFEST}, its folder or one of {bundled}; `redtape init` makes one"
            )
        }
    }

    /// A file's name, as messages give it, and its text.
    fn read(&self, file: impl AsRef<Path>) -> Result<(String, String)> {
        let path = self.folder.join(file);
        let text = if self.bundled { read_bundled(&path)? } else { data::read_text(&path)? };
        Ok((path.display().to_string(), text))
    }

    fn script(&self, file: &str) -> Result<Script> {
        self.read(file).map(|(name, sql)| Script { name, sql })
    }
}

fn read_bundled(path: &Path) -> Result<String> {
    let mut direct = PathBuf::new();
    for part in path.components() {
        match part {
            Component::ParentDir => drop(direct.pop()),
            part => direct.push(part),
        }
    }
    let find = |root: &'static Dir, name| root.get_file(direct.strip_prefix(name).ok()?)?.contents_utf8();
    let text = find(&POLICIES, "policies").or_else(|| find(&SEEDS, "db_seeds"));
    text.map(str::to_owned).with_context(|| format!("{} is not bundled", path.display()))
}

impl Pack {
    /// Reads PACK: a `redtape.toml`, its folder, or a bundled pack's name. Faults that leave the rest readable are in `problems`.
    pub fn load(name: &str, overrides: &Overrides) -> Result<Self> {
        let (home, manifest_file) = Home::find(name)?;
        let mut problems = Problems::default();
        let (file, text) = home.read(manifest_file)?;
        let Some((mut manifest, place)) = read_toml::<Manifest>(&file, &text, &mut problems) else {
            return Err(problems.into());
        };
        if let Some(version) = manifest.version.filter(|version| *version > VERSION) {
            bail!("{file} has format version {version}, and this redtape reads up to {VERSION}. Upgrade redtape");
        }
        manifest.place = place;
        let folder = (!home.bundled).then(|| std::path::absolute(home.folder.join("."))).transpose()?;
        let anchored = |path: &Option<PathBuf>| path.as_ref().map(std::path::absolute).transpose();
        let name = if home.bundled { name.to_owned() } else { std::path::absolute(name)?.display().to_string() };
        let origin =
            Some((name, Overrides { database: anchored(&overrides.database)?, prompt: anchored(&overrides.prompt)? }));
        let mut pack = Self { folder, origin, manifest, problems, ..Self::default() };

        // Without all of these, any further fault would be an echo of the missing file.
        let parts = [
            ("prompt", pack.read_prompt(&home, overrides)),
            ("database", pack.find_database(&home, overrides)),
            ("prepare", pack.read_prepare(&home)),
            ("tools", pack.read_tools(&home)),
            ("policies", pack.read_policies(&home)),
        ];
        let mut whole = true;
        for (key, outcome) in parts {
            if let Err(error) = outcome {
                whole = false;
                match error.downcast::<Problems>() {
                    Ok(found) => pack.problems.0.extend(found.0),
                    Err(error) => pack.problems.add(&pack.manifest.place.at(key), format!("`{key}`: {error:#}")),
                }
            }
        }
        if !whole {
            pack.problems.clone().into_result()?;
        }
        Ok(pack)
    }

    fn read_prompt(&mut self, home: &Home, overrides: &Overrides) -> Result<()> {
        let (file, prompt) = match (&overrides.prompt, &self.manifest.prompt) {
            (Some(path), _) => (path.display().to_string(), data::read_text(path)?),
            (None, Some(file)) => home.read(file)?,
            (None, None) => return Ok(()),
        };
        if prompt.trim().is_empty() {
            bail!("{file} is empty. Put the agent's system prompt in it");
        }
        self.prompt = prompt;
        Ok(())
    }

    fn find_database(&mut self, home: &Home, overrides: &Overrides) -> Result<()> {
        let path = match (&overrides.database, &self.manifest.database) {
            (Some(path), _) => path.clone(),
            (None, Some(file)) if home.bundled => {
                self.database = Some(Source::Script(home.script(file)?));
                return Ok(());
            }
            (None, Some(file)) => home.folder.join(file),
            (None, None) if self.manifest.prepare.is_some() => {
                bail!("there is none. Name one here, or give --database")
            }
            (None, None) => return Ok(()),
        };
        if !path.exists() {
            bail!("{} does not exist. Mend the path, or give --database", path.display());
        }
        self.database = Some(Source::Path(std::path::absolute(path)?));
        Ok(())
    }

    /// `prepare` names a script, or is one.
    fn read_prepare(&mut self, home: &Home) -> Result<()> {
        let is_sql = |text: &str| {
            text.contains(char::is_whitespace) && !home.folder.join(text).exists() && !text.ends_with(".sql")
        };
        self.prepare = match self.manifest.prepare.as_deref() {
            Some(sql) if is_sql(sql) => Some(Script { name: "`prepare`".to_owned(), sql: sql.to_owned() }),
            file => file.map(|file| home.script(file)).transpose()?,
        };
        Ok(())
    }

    fn read_tools(&mut self, home: &Home) -> Result<()> {
        let Some(file) = &self.manifest.tools else { return Ok(()) };
        let (file, text) = home.read(file)?;
        self.set_tools(&file, &text)
    }

    fn read_policies(&mut self, home: &Home) -> Result<()> {
        let Some(file) = &self.manifest.policies else { return Ok(()) };
        let (file, text) = home.read(file)?;
        self.set_policies(&file, &text)
    }

    /// Takes the tools from the text of a `tools.toml`.
    pub fn set_tools(&mut self, file: &str, text: &str) -> Result<()> {
        let (read, top) = self.parse::<ToolsFile>(file, text)?;
        self.tools = read.tool;
        self.tools.iter_mut().enumerate().for_each(|(i, tool)| tool.place = top.at("tool").at(i));
        Ok(())
    }

    /// Takes the requests and policies from the text of a `policies.toml`.
    pub fn set_policies(&mut self, file: &str, text: &str) -> Result<()> {
        let (read, top) = self.parse::<PoliciesFile>(file, text)?;
        (self.requests, self.policies) = (read.request, read.policy);
        self.requests.iter_mut().enumerate().for_each(|(i, request)| request.place = top.at("request").at(i));
        for (i, policy) in self.policies.iter_mut().enumerate() {
            policy.place = top.at("policy").at(i);
            policy.rules.iter_mut().enumerate().for_each(|(j, rule)| rule.place = policy.place.at("rule").at(j));
        }
        Ok(())
    }

    fn parse<T: serde::de::DeserializeOwned>(&mut self, file: &str, text: &str) -> Result<(T, super::Place)> {
        let mut problems = Problems::default();
        let read = read_toml(file, text, &mut problems).ok_or_else(|| anyhow!(problems.clone()))?;
        self.problems.0.extend(problems.0);
        Ok(read)
    }
}
