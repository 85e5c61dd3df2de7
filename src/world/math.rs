//! SQLite's math functions. The bundled SQLite is compiled without them, and no Cargo feature turns them on.

use rusqlite::Connection;
use rusqlite::functions::FunctionFlags;
use rusqlite::types::{Value as Cell, ValueRef};

type OfOne = fn(f64) -> f64;
type OfTwo = fn(f64, f64) -> f64;

/// These give an integer back as it is.
const ROUNDINGS: [(&str, OfOne); 4] =
    [("ceil", f64::ceil), ("ceiling", f64::ceil), ("floor", f64::floor), ("trunc", f64::trunc)];
const LOGARITHMS: [(&str, OfOne); 4] =
    [("ln", f64::ln), ("log", f64::log10), ("log10", f64::log10), ("log2", f64::log2)];
const OTHERS_OF_ONE: [(&str, OfOne); 16] = [
    ("sqrt", f64::sqrt),
    ("exp", f64::exp),
    ("degrees", f64::to_degrees),
    ("radians", f64::to_radians),
    ("sin", f64::sin),
    ("cos", f64::cos),
    ("tan", f64::tan),
    ("asin", f64::asin),
    ("acos", f64::acos),
    ("atan", f64::atan),
    ("sinh", f64::sinh),
    ("cosh", f64::cosh),
    ("tanh", f64::tanh),
    ("asinh", f64::asinh),
    ("acosh", f64::acosh),
    ("atanh", f64::atanh),
];
const OF_TWO: [(&str, OfTwo); 5] = [
    ("pow", f64::powf),
    ("power", f64::powf),
    ("mod", |dividend, divisor| dividend % divisor),
    ("atan2", f64::atan2),
    ("log", |base, number| if base > 1.0 && number > 0.0 { number.log(base) } else { f64::NAN }),
];

/// Each gives null for what is no number, and outside its domain, since SQLite stores NaN as null.
pub fn install(connection: &Connection, flags: FunctionFlags) -> rusqlite::Result<()> {
    for (name, round) in ROUNDINGS {
        connection.create_scalar_function(name, 1, flags, move |arguments| {
            Ok(match arguments.get_raw(0) {
                ValueRef::Integer(whole) => Cell::Integer(whole),
                other => number(other).map(round).into(),
            })
        })?;
    }
    for (name, logarithm) in LOGARITHMS {
        connection.create_scalar_function(name, 1, flags, move |arguments| {
            Ok(number(arguments.get_raw(0)).filter(|number| *number > 0.0).map(logarithm))
        })?;
    }
    for (name, function) in OTHERS_OF_ONE {
        connection
            .create_scalar_function(name, 1, flags, move |arguments| Ok(number(arguments.get_raw(0)).map(function)))?;
    }
    for (name, function) in OF_TWO {
        connection.create_scalar_function(name, 2, flags, move |arguments| {
            Ok(number(arguments.get_raw(0)).zip(number(arguments.get_raw(1))).map(|(one, other)| function(one, other)))
        })?;
    }
    connection.create_scalar_function("pi", 0, flags, |_| Ok(std::f64::consts::PI))
}

fn number(value: ValueRef) -> Option<f64> {
    match value {
        ValueRef::Integer(whole) => Some(whole as f64),
        ValueRef::Real(number) => Some(number),
        other => other.as_str().ok()?.trim().parse().ok().filter(|number: &f64| number.is_finite()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_math_functions_give_what_sqlites_own_do() {
        let db = Connection::open_in_memory().unwrap();
        crate::world::install_functions(&db).unwrap();
        for (calls, expected) in [
            ("floor(-1.5), ceil('1.2'), trunc(-1.9), ceiling(7)", "[-2.0,2.0,-1.0,7]"),
            ("mod(7.5, 2), mod(-7, 4), power(2, 10), sqrt(9), log(1000), log(2, 4)", "[1.5,-3.0,1024.0,3.0,3.0,2.0]"),
            ("sqrt(-1), ln(0), log(1, 5), mod(1, 0), floor('one'), pow(NULL, 2)", "[null,null,null,null,null,null]"),
            ("degrees(pi()), cos(0)", "[180.0,1.0]"),
        ] {
            let values: String = db.query_row(&format!("SELECT json_array({calls})"), [], |row| row.get(0)).unwrap();
            assert_eq!(values, expected, "{calls}");
        }
    }
}
