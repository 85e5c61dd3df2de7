//! Tests of patches, tools and changes, on small worlds.

use serde_json::{Value, json};

use super::*;
use crate::pack::{DatabaseSource, Pack, Script};
use crate::types::{Call, Patch, Row};

/// A world from a SQL script and the text of its tools. `generated` is as in a manifest.
fn world(sql: &str, tools: &str, generated: &[&str]) -> World {
    let mut pack = Pack {
        database: Some(DatabaseSource::Script(Script { name: "seed.sql".into(), sql: sql.into() })),
        ..Pack::default()
    };
    pack.manifest.now = Some("2026-03-02 10:00:00".into());
    pack.manifest.generated = generated.iter().map(|name| (*name).to_owned()).collect();
    pack.set_tools("tools.toml", tools).unwrap();
    World::new(pack).unwrap()
}

fn after(world: &World, script: &str) -> Patch {
    world.set_up(&[script.to_owned()]).unwrap()
}

fn rows(world: &World, state: &Patch, sql: &str) -> Value {
    world.with(state, |db| Ok(json!(db.query(sql, Parameters::default(), 100)?))).unwrap()
}

const TANGLED: &str = "
CREATE TABLE owners (id TEXT PRIMARY KEY, pets INT DEFAULT 0, edits INT DEFAULT 0, photo BLOB, loud AS (upper(id)));
CREATE TABLE pets (id INTEGER PRIMARY KEY AUTOINCREMENT, owner TEXT REFERENCES owners ON DELETE CASCADE ON UPDATE CASCADE, tag TEXT UNIQUE);
CREATE TABLE visits (pet INT REFERENCES pets DEFERRABLE INITIALLY DEFERRED, day TEXT, PRIMARY KEY (pet, day)) WITHOUT ROWID;
INSERT INTO owners (id) VALUES ('a'), ('b');
INSERT INTO pets VALUES (1, 'a', 't1'), (2, 'b', 't2');";
const TRIGGERS: &str = "
CREATE TRIGGER count AFTER INSERT ON pets BEGIN UPDATE owners SET pets = pets + 1 WHERE id = NEW.owner; END;
CREATE TRIGGER touch AFTER UPDATE ON owners BEGIN UPDATE owners SET edits = edits + 1 WHERE id = NEW.id; END;";

/// Every row of the `TANGLED` tables.
fn dump(db: &Db) -> [Vec<Row>; 3] {
    ["owners", "pets", "visits"]
        .map(|table| db.query(&format!("SELECT * FROM {table}"), Parameters::default(), 100).unwrap())
}

#[test]
fn a_patch_restores_any_state_exactly_and_a_file_gives_it_back() {
    use rand::seq::IndexedRandom;
    let writes = [
        "INSERT INTO pets (owner, tag) VALUES ('a', hex(randomblob(4)))",
        "REPLACE INTO pets (owner, tag) VALUES ('b', 't1')",
        "UPDATE owners SET id = id || 'x' WHERE rowid = 1",
        "UPDATE owners SET photo = x'00ff'",
        "DELETE FROM owners WHERE id = 'b'",
        "INSERT INTO visits SELECT max(id), date('now') FROM pets",
        "UPDATE visits SET day = date(day, '+1 day')",
        "INSERT OR ROLLBACK INTO owners (id) SELECT id FROM owners",
    ];
    let mut rng = crate::types::seeded_rng(0, "patch");
    let folder = tempfile::tempdir().unwrap();
    for world in [world(TANGLED, "", &[]), world(&format!("{TANGLED}{TRIGGERS}"), "", &[])] {
        let base = world.with(&[], |db| Ok(dump(db))).unwrap();
        for round in 0..25 {
            let script: Vec<_> = (0..6).map(|_| writes.choose(&mut rng).unwrap()).collect();
            let (state, expected) = world
                .with(&[], |db| {
                    for sql in &script {
                        // Some of these fail, and must then leave no trace.
                        let _ = db.execute(sql);
                    }
                    Ok((db.state(), dump(db)))
                })
                .unwrap();
            assert_eq!(world.with(&state, |db| Ok(dump(db))).unwrap(), expected, "{script:?}");
            assert_eq!(world.with(&[], |db| Ok(dump(db))).unwrap(), base, "a trial leaked into the base");

            let file = folder.path().join(format!("{round}.db"));
            world.export(&state, &file).unwrap();
            assert_eq!(
                world.with(&world.diff_file(&file).unwrap(), |db| Ok(dump(db))).unwrap(),
                expected,
                "{script:?}"
            );
        }
    }
}

#[test]
fn the_clock_stands_at_now_however_it_is_read() {
    let world = world("CREATE TABLE log (at DEFAULT CURRENT_TIMESTAMP, day)", "", &[]);
    let state = after(&world, "INSERT INTO log (day) VALUES (date('now', '+1 day'))");
    assert_eq!(
        rows(&world, &state, "SELECT * FROM log"),
        json!([{ "at": "2026-03-02 10:00:00", "day": "2026-03-03" }])
    );
}

#[test]
fn outside_sql_can_touch_no_file_and_no_schema() {
    let world = world(TANGLED, "", &[]);
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("out.db").display().to_string();
    let attempts = [
        &format!("ATTACH '{file}' AS x"),
        &format!("/**/ VACUUM INTO '{file}'"),
        "SELECT load_extension('x')",
        "DROP TABLE visits",
        "PRAGMA foreign_keys = OFF",
        "COMMIT",
        "DELETE FROM rt.calls",
    ];
    for sql in attempts {
        assert!(world.set_up(&[sql.to_owned()]).is_err(), "{sql}");
    }
    assert_eq!(std::fs::read_dir(folder.path()).unwrap().count(), 0);
}

/// The result of a call to `adopt`, and how many rows it wrote.
fn adopt(world: &World, args: Value) -> (String, usize) {
    world.with(&[], |db| Ok((db.call(&Call::new("adopt", args), &Value::Null)?.text, db.write_count()))).unwrap()
}

#[test]
fn a_tool_binds_its_arguments_and_writes_all_or_nothing() {
    let tools = r#"
        [[tool]]
        name = "adopt"
        parameters = { type = "object", required = ["owner"], properties = { owner = { type = "string" }, pet = { type = "integer" } } }
        let = { tag = "SELECT 'new-' || :owner", shout = "SELECT upper(:tag)" }
        error = "SELECT 'not you' WHERE :owner = 'b'"
        sql = "INSERT INTO pets (owner, tag) VALUES (:owner, :tag); INSERT INTO visits VALUES (coalesce(:pet, 1), @now); SELECT :shout AS result"
    "#;
    let world = world(TANGLED, tools, &[]);
    assert_eq!(adopt(&world, json!({ "owner": "a", "tag": "ignored" })), ("NEW-A".to_owned(), 2));
    assert_eq!(adopt(&world, json!({ "owner": "b" })), ("Error: not you".to_owned(), 0));
    for broken in [json!({ "owner": "a'); DELETE FROM pets; --" }), json!({ "owner": "a", "pet": 99 })] {
        assert_eq!(adopt(&world, broken), ("Error: FOREIGN KEY constraint failed".to_owned(), 0));
    }
    assert!(adopt(&world, json!({ "owner": 7 })).0.starts_with("Error: invalid arguments/owner"));
}

fn changes(world: &World, script: &str) -> Changes {
    Changes::between(&world.schema, &[], &after(world, script))
}

fn order(code: &str, who: &str, what: &str) -> String {
    format!(
        "INSERT INTO orders VALUES ('{code}', '{who}'); INSERT INTO lines (code, what) VALUES ('{code}', '{what}');"
    )
}

#[test]
fn changes_are_compared_by_value_and_invented_keys_through_their_references() {
    let schema = "CREATE TABLE orders (code TEXT PRIMARY KEY, who TEXT); CREATE TABLE lines (id INTEGER PRIMARY KEY, code REFERENCES orders, what);
                  CREATE TABLE carts (id TEXT PRIMARY KEY, doc TEXT, total); INSERT INTO carts VALUES ('c', '{}', 1)";
    let world = world(schema, "", &["orders.code"]);
    let expected = changes(
        &world,
        &(order("A", "ann", "tea")
            + &order("B", "bo", "jam")
            + r#"UPDATE carts SET doc = '{"a":1,"last":["A",2]}', total = 0.3"#),
    );
    let alike = changes(
        &world,
        &(order("Y", "bo", "jam")
            + &order("Z", "ann", "tea")
            + r#"UPDATE carts SET doc = '{"last": [2.0, "Z"], "a": 1}', total = 0.1 + 0.2"#),
    );
    assert_eq!(expected.compare(&alike).distance, 0);
    let crossed = changes(
        &world,
        &(order("A", "ann", "jam")
            + &order("B", "bo", "tea")
            + r#"UPDATE carts SET doc = '{"a":1,"last":["A",2]}', total = 0.3"#),
    );
    assert_eq!(expected.compare(&crossed).missing.len(), 2);
    assert!(changes(&world, "UPDATE carts SET total = 2; UPDATE carts SET total = 1.0, doc = '{ }'").is_empty());
}
