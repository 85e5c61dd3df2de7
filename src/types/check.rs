//! What a case checks. Each kind of test defines its own checks, so here a check is only a name and some JSON.

use serde::de::{self, DeserializeOwned};
use serde::ser::SerializeMap;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value;

/// Where a check that asks one question keeps the answer that it expects, whatever its kind.
const REFERENCE_POINTER: &str = "/question/reference";

/// The data of one sort of check. A check that needs no data is a unit struct.
pub trait CheckData: Serialize + DeserializeOwned {
    /// The name that the check is stored under.
    const NAME: &'static str;
}

/// One thing that a case checks. It is stored as `"name"`, or as `{"name": data}` if it has data.
#[derive(Debug, Clone, PartialEq)]
pub struct Check {
    name: String,
    data: Option<Value>,
}

/// Why a stored check cannot be graded.
#[derive(Debug, thiserror::Error)]
pub enum CheckError {
    #[error("unknown check `{0}`")]
    Unknown(String),
    #[error("the check `{name}` is malformed")]
    Malformed { name: String, source: serde_json::Error },
}

impl Check {
    pub fn new<T: CheckData>(data: T) -> Self {
        let data = serde_json::to_value(data).expect("a check's data is plain JSON");
        Self::from_parts(T::NAME.to_owned(), data)
    }

    fn from_parts(name: String, data: Value) -> Self {
        let data = if data.is_null() { None } else { Some(data) };
        Self { name, data }
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn is<T: CheckData>(&self) -> bool {
        self.name == T::NAME
    }

    /// Reads the check's data. The caller has already matched its name with `T`.
    pub fn parse<T: CheckData>(&self) -> Result<T, CheckError> {
        let data = self.data.as_ref().unwrap_or(&Value::Null);
        T::deserialize(data).map_err(|source| CheckError::Malformed { name: self.name.clone(), source })
    }

    /// The check's data, if it is a well-formed `T`. Grading uses [`Check::parse`], which says what is wrong.
    pub fn get<T: CheckData>(&self) -> Option<T> {
        if self.is::<T>() { self.parse().ok() } else { None }
    }

    /// The answer that is expected, if the check asks one question. Reports show it without knowing the kind.
    pub fn reference(&self) -> Option<&str> {
        self.data.as_ref()?.pointer(REFERENCE_POINTER)?.as_str()
    }

    pub fn reference_mut(&mut self) -> Option<&mut Value> {
        self.data.as_mut()?.pointer_mut(REFERENCE_POINTER)
    }
}

impl Serialize for Check {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Some(data) = &self.data else {
            return serializer.serialize_str(&self.name);
        };
        let mut map = serializer.serialize_map(Some(1))?;
        map.serialize_entry(&self.name, data)?;
        map.end()
    }
}

impl<'de> Deserialize<'de> for Check {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match Value::deserialize(deserializer)? {
            Value::String(name) => return Ok(Self { name, data: None }),
            Value::Object(fields) if fields.len() == 1 => {
                if let Some((name, data)) = fields.into_iter().next() {
                    return Ok(Self::from_parts(name, data));
                }
            }
            _ => {}
        }
        Err(de::Error::custom("a check is a name, or an object with one key"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    struct Bare;

    impl CheckData for Bare {
        const NAME: &'static str = "bare";
    }

    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    struct Limits {
        upper: f64,
        lower: f64,
    }

    impl CheckData for Limits {
        const NAME: &'static str = "limits";
    }

    #[test]
    fn checks_are_stored_by_name_with_their_fields_in_order() {
        let checks = vec![Check::new(Bare), Check::new(Limits { upper: 1.0, lower: 0.1 })];
        let stored = r#"["bare",{"limits":{"upper":1.0,"lower":0.1}}]"#;
        assert_eq!(serde_json::to_string(&checks).unwrap(), stored);
        assert_eq!(serde_json::from_str::<Vec<Check>>(stored).unwrap(), checks);
        assert_eq!(checks[0].get::<Bare>(), Some(Bare));
        assert_eq!(checks[0].get::<Limits>(), None);
    }

    #[test]
    fn a_malformed_check_is_an_error() {
        for stored in ["3", "{}", r#"{"bare":null,"limits":{}}"#] {
            assert!(serde_json::from_str::<Check>(stored).is_err(), "{stored}");
        }
        let check: Check = serde_json::from_str(r#""limits""#).unwrap();
        assert!(check.parse::<Limits>().is_err());
    }
}
