//! Reads the values of flags.

use anyhow::{Context, Result};
use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use strum::{EnumMessage, VariantArray};

use crate::engine::Quota;
use crate::report::Format;
use crate::types::Shard;

/// One variant of an enum, by its name.
pub fn one_of<T>() -> impl TypedValueParser<Value = T>
where
    T: VariantArray + Copy + Into<&'static str> + Send + Sync + 'static,
{
    PossibleValuesParser::new(T::VARIANTS.iter().map(|variant| (*variant).into()))
        .try_map(|name| T::VARIANTS.iter().copied().find(|variant| (*variant).into() == name).ok_or("no such value"))
}

pub fn report_format() -> impl TypedValueParser<Value = Format> {
    let formats = Format::VARIANTS.iter().map(|&format| {
        let alias = (format == Format::Markdown).then_some("md");
        PossibleValue::new(<&str>::from(format)).help(format.get_documentation()).aliases(alias)
    });
    PossibleValuesParser::new(formats).try_map(|name| Format::from_extension(&name).ok_or("no such format"))
}

pub fn chance(text: &str) -> Result<f64> {
    text.parse().ok().filter(|chance| (0.0..=1.0).contains(chance)).context("give a number from 0 to 1, as in 0.3")
}

pub fn shard(text: &str) -> Result<Shard> {
    let shard =
        text.split_once('/').and_then(|(index, of)| Some(Shard { index: index.parse().ok()?, of: of.parse().ok()? }));
    shard.filter(|shard| (1..=shard.of).contains(&shard.index)).context("write it as I/N with I from 1 to N, as in 2/8")
}

pub fn share(text: &str) -> Result<f64, String> {
    let share = match text.strip_suffix('%') {
        Some(percent) => percent.trim().parse::<f64>().map(|percent| percent / 100.0),
        None => text.trim().parse(),
    };
    share
        .ok()
        .filter(|share| (0.0..=1.0).contains(share))
        .ok_or_else(|| "give a share from 0 to 1, as 0.9 or 90%".into())
}

/// 1 is a share, which is all of them. A count starts at 2.
pub fn quota(text: &str) -> Result<Quota, String> {
    match text.parse() {
        Ok(trials @ 2..) => Ok(Quota::Trials(trials)),
        _ => share(text).map(Quota::Share).map_err(|advice| format!("{advice}, or a number of trials")),
    }
}
