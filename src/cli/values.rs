//! Reads the values of flags.

use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use strum::{EnumMessage, VariantArray};

use crate::report::Format;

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
    PossibleValuesParser::new(formats).try_map(|name| Format::of_ending(&name).ok_or("no such format"))
}
