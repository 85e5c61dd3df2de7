//! Reads the names of tables and columns as words.

/// What tables of users are called, likeliest first.
pub const USER_TABLE_NAMES: [&str; 16] = [
    "customer",
    "user",
    "member",
    "client",
    "patient",
    "guest",
    "student",
    "passenger",
    "subscriber",
    "tenant",
    "policyholder",
    "patron",
    "person",
    "profile",
    "employee",
    "account",
];

/// The lower-case words of a name such as `orderItems`, `order_items` or `Order ID`.
pub fn name_words(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    for letter in name.chars() {
        if letter.is_uppercase() && spaced.ends_with(char::is_lowercase) {
            spaced.push(' ');
        }
        spaced.push(letter);
    }
    crate::text::words(&spaced).collect()
}

/// `order_item` for `OrderItems`.
pub fn singular(name: &str) -> String {
    crate::text::singular(&name_words(name).join("_"))
}
