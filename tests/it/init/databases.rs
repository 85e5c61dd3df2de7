//! Every form of database, and the rows made for a bare schema.

use rusqlite::Connection;
use serde_json::{Value, json};

use super::{assert_yields_events, library, number, seeded, toml};
use crate::support::Desk;

/// The rows of a query over the database at `path`, as a request's `given` sees them.
fn rows(desk: &Desk, path: &str, query: &str) -> Value {
    let policies = format!(
        "[[request]]\nid = 'r'\nask = '{{rows}}'\ngiven = '''SELECT 1 AS user, ({query}) AS rows'''\n\
         [[policy]]\nid = 'p'\ntext = 'Be kind.'"
    );
    desk.write("policies.toml", policies)
        .write("redtape.toml", "policies = 'policies.toml'\nusers = 'SELECT 1 AS user'");
    let events = desk.run(&format!("events . --database {path} --events 1 --json")).exits(0).json();
    serde_json::from_str(events["cases"][0]["requests"][0]["ask"].as_str().unwrap()).unwrap()
}

#[test]
fn csv_and_json_give_the_same_table() {
    let desk = Desk::new();
    let records = r#"[{"id": "00123", "owed": 2.5, "tags": [ "a", 1 ]}, {"id": "7", "visits": 3}]"#;
    desk.write("json/people.json", records).write("all.json", format!(r#"{{"people": {records}, "version": 2}}"#));
    desk.write(
        "csv/people.csv",
        b"\xef\xbb\xbfPeople, March\r\n\r\nid;owed;tags;visits\r\n00123;2,5;['a', 1];\r\n;;;\r\n7;;;3\r\n",
    );
    for path in ["json", "all.json", "csv"] {
        let found = rows(&desk, path, "SELECT json_group_array(json_array(id, owed, tags, visits)) FROM people");
        assert_eq!(found, json!([["00123", 2.5, "[\"a\",1]", null], ["7", null, null, 3]]), "{path}");
    }
}

#[test]
fn an_object_of_objects_is_keyed_and_stays_in_order() {
    let desk = Desk::new();
    desk.write("data/a.json", r#"{"z": {"n": 1}, "b": {"n": 2.0, "deep": {"x y": "a  b"}}}"#);
    let found = rows(&desk, "data", "SELECT json_group_array(json_array(key, n, deep)) FROM a");
    assert_eq!(found, json!([["z", 1, null], ["b", 2.0, "{\"x y\":\"a  b\"}"]]));
}

#[test]
fn a_wal_file_is_read_whole_and_left_alone() {
    let desk = Desk::new();
    desk.write("data/keep", "");
    let db = Connection::open(desk.path("data/a.db")).unwrap();
    db.execute_batch(
        "PRAGMA page_size = 1024; PRAGMA journal_mode = WAL; CREATE TABLE a (n); INSERT INTO a VALUES (5)",
    )
    .unwrap();
    assert_eq!(rows(&desk, "data/a.db", "SELECT json_array(n) FROM a"), json!([5]));
    drop(db);
    let before = std::fs::read(desk.path("data/a.db")).unwrap();
    assert_eq!(rows(&desk, "data/a.db", "SELECT json_array(n) FROM a"), json!([5]));
    assert_eq!(std::fs::read(desk.path("data/a.db")).unwrap(), before);
    assert_eq!(desk.path("data").read_dir().unwrap().count(), 2);
}

#[test]
fn csv_files_with_no_declared_key_give_a_pack() {
    let desk = library();
    desk.write("csv/Customers.csv", "Customer ID,Full Name,Email\nC1,Ana,a@example.org\nC2,Bo,b@example.org\n");
    desk.write("csv/order.csv", "id,customerId,status\n1,C1,open\n2,C2,sent\n");
    desk.run("init pack --prompt prompt.md --database csv").exits(0);
    assert_eq!(
        toml(&desk, "pack/redtape.toml")["users"],
        r#"SELECT "Customer ID" AS user, "Full Name", Email FROM Customers"#
    );
    assert!(desk.read("pack/policies.toml").contains("update_order"));
    assert_yields_events(&desk);
}

#[test]
fn seed_rows_keep_every_constraint() {
    let schema = "
        CREATE TABLE teams (id TEXT PRIMARY KEY CHECK (id GLOB 'T-[0-9][0-9]'), lead INT NOT NULL UNIQUE REFERENCES users);
        CREATE TABLE users (id INT PRIMARY KEY CHECK (id >= 500), team TEXT NOT NULL REFERENCES teams,
          boss INT REFERENCES users CHECK (boss <> id), pin TEXT NOT NULL CHECK (length(pin) = 6), email TEXT UNIQUE NOT NULL);
        CREATE TABLE orders (user_id INT REFERENCES users, n INT, price REAL NOT NULL, quantity INT NOT NULL,
          total REAL NOT NULL CONSTRAINT adds_up CHECK (total = price * quantity), starts DATE NOT NULL, ends DATE NOT NULL,
          status TEXT NOT NULL CHECK (status IN ('open', 'closed')), closed_at TEXT, PRIMARY KEY (user_id, n),
          CHECK (starts > ends), CHECK ((status = 'closed') = (closed_at IS NOT NULL))) WITHOUT ROWID;
        CREATE TABLE lines (user_id INT NOT NULL, n INT NOT NULL, share REAL NOT NULL CHECK (share > 0.1 AND share < 0.2),
          FOREIGN KEY (user_id, n) REFERENCES orders, UNIQUE (user_id, n)) STRICT;";
    let make = |seed: u32| {
        let desk = library();
        desk.write("a.sql", schema)
            .run(&format!("init pack --prompt prompt.md --database a.sql --seed {seed}"))
            .exits(0);
        for table in ["teams", "users", "orders", "lines"] {
            assert!(number(&seeded(&desk), &format!("SELECT count(*) FROM {table}")) >= 10, "{table}");
        }
        desk.read("pack/database.sql")
    };
    let first = make(1);
    assert_eq!(first, make(1));
    assert_ne!(first, make(2));
}

#[test]
fn a_postgres_schema_is_translated_and_seeded() {
    let desk = library();
    desk.write("hotel.sql", include_str!("files/hotel-postgres.sql"));
    let ran = desk.run("init pack --prompt prompt.md --database hotel.sql").exits(0);
    ran.says("stays_touch");
    let db = seeded(&desk);
    assert_eq!(number(&db, "SELECT count(*) FROM stays WHERE julianday(check_out) - julianday(check_in) > 90"), 0);
    assert_eq!(number(&db, "SELECT count(DISTINCT status) FROM stays"), 3);
    assert!(number(&db, "SELECT count(*) FROM open_stays WHERE email LIKE '%@example.org'") > 0);
    assert_yields_events(&desk);
}

#[test]
fn seed_rows_meet_a_check_on_exact_sums() {
    let desk = library();
    desk.write(
        "a.sql",
        "CREATE TABLE users (id serial PRIMARY KEY, net numeric(8, 2) NOT NULL, tax numeric(8, 2) NOT NULL,
           total numeric(8, 2) NOT NULL CHECK (total = net + tax), nights int NOT NULL CHECK (nights BETWEEN 70 AND 72));",
    );
    desk.run("init pack --prompt prompt.md --database a.sql").exits(0);
    assert!(number(&seeded(&desk), "SELECT count(*) FROM users WHERE abs(total - net - tax) < 0.001") >= 10);
}

#[test]
fn a_check_that_opens_with_a_quoted_name_is_met() {
    let desk = library();
    desk.write(
        "s.sql",
        r#"CREATE TABLE rooms (id INTEGER PRIMARY KEY, "code" TEXT NOT NULL CHECK ("code" GLOB 'R[0-9]'));"#,
    );
    desk.run("init pack --prompt prompt.md --database s.sql").exits(0);
    assert!(number(&seeded(&desk), "SELECT count(*) FROM rooms") > 0);
}

#[test]
fn a_point_that_may_group_thousands_gets_a_note() {
    let desk = Desk::new();
    desk.write("redtape.toml", "database = 'people.csv'");
    desk.write("people.csv", "id;income\na;41.000\nb;900\n")
        .run("check .")
        .says("the point in 41.000, in the column income");
    for settled in ["id;income\na;41.000\nb;2.5\n", "id;income\na;41.000\nb;2,5\n", "id,income\na,41.000\n"] {
        let ran = desk.write("people.csv", settled).run("check .");
        assert!(!(ran.stdout + &ran.stderr).contains("the point"), "{settled}");
    }
}
