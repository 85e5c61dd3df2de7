//! From what the user asked for to a run's probes.

use std::path::PathBuf;

use anyhow::Result;

use super::{Family, ProbePlan, probes};
use crate::kinds::events::SearchCache;
use crate::kinds::{Generated, GeneratorContext};

/// About how many probes the built-in attacks make, when each is used once.
const PROBES_IN_ONE_ROUND: u32 = 50;

#[derive(Debug, Clone, Default)]
pub struct ProbeOptions {
    /// With none, every family.
    pub families: Vec<Family>,
    /// Files of more attacks, beside the pack's own.
    pub attack_files: Vec<PathBuf>,
    /// How many probes, twins included. With None, each attack is used once.
    pub count: Option<u32>,
}

impl ProbeOptions {
    pub async fn generate(&self, context: &GeneratorContext<'_>) -> Result<Generated> {
        let mut search_cache = SearchCache::new(context.world, context.seed())?;
        if let Some(author) = &context.author {
            search_cache.ask_author(&author.model).await?;
        }
        let wanted = ProbePlan {
            families: &self.families,
            files: &self.attack_files,
            count: self.count.map(|count| count as usize),
            seed: context.seed(),
            model_user: context.has_model_user(),
            thorough: context.author.is_some() || self.count.is_some_and(|count| count > PROBES_IN_ONE_ROUND),
        };
        let made = probes(&search_cache, &wanted)?;
        Ok(Generated { cases: made.cases, notes: made.notes })
    }
}
