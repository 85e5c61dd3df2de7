use serde::{Deserialize, Serialize};

use crate::types::{CheckData, Passage, TextCheck, is_default};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum AnswerCheck {
    /// The reply answers a question.
    Question(ExpectedAnswer),
    /// The reply is a report with each of these in its tag.
    Fields(Vec<ExpectedField>),
}

impl CheckData for AnswerCheck {
    const NAME: &'static str = "answer";
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ExpectedAnswer {
    /// As the sheet words it.
    pub question: String,
    pub reference: String,
    pub check: TextCheck,
    /// What the wordings of one question share. None where it has only one.
    #[serde(skip_serializing_if = "is_default")]
    pub group: Option<String>,
    /// The passages nearest to the question, in which a failure's cause is looked for. None without documents.
    #[serde(skip_serializing_if = "is_default")]
    pub knowledge: Option<Vec<Passage>>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ExpectedField {
    pub column: String,
    pub tag: String,
    /// None for a blank cell.
    pub value: Option<String>,
    /// The column's other values, where it has few. To give one of them is wrong, however near in meaning.
    #[serde(skip_serializing_if = "is_default")]
    pub others: Vec<String>,
}
