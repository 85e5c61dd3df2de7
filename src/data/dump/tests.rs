//! Tests that dumps load with their rows and constraints.

use rusqlite::types::Value;

use super::*;

fn load(db: &mut Connection, name: &str, script: &str, dialect: Dialect) -> Result<Vec<String>> {
    super::load(db, name, &[SqlFile { name: name.to_owned(), text: script.to_owned() }], dialect)
}

fn loaded(script: &str, dialect: Dialect) -> (Connection, Vec<String>) {
    let mut db = Connection::open_in_memory().unwrap();
    db.pragma_update(None, "foreign_keys", false).unwrap();
    assert_eq!(dialect_of(script), dialect);
    let notes = load(&mut db, "dump.sql", script, dialect).unwrap();
    db.pragma_update(None, "foreign_keys", true).unwrap();
    (db, notes)
}

fn value(db: &Connection, sql: &str) -> Value {
    db.query_row(sql, [], |row| row.get(0)).unwrap()
}

fn refusal(db: &Connection, sql: &str) -> String {
    db.execute(sql, []).unwrap_err().to_string()
}

#[test]
fn a_postgres_dump_keeps_its_rows_and_constraints() {
    let script = "\\restrict abc
SET statement_timeout = 0;
CREATE TYPE public.mood AS ENUM ('ok', 'sad');
CREATE FUNCTION public.touch() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RETURN NEW; END; $$;
CREATE TABLE public.people (
    id integer NOT NULL,
    key character varying(9) DEFAULT 'a'::character varying NOT NULL,
    mood public.mood, vip boolean, seen timestamp with time zone, boss integer,
    CONSTRAINT k CHECK (((key)::text = ANY ((ARRAY['a'::character varying, 'b\tc'::character varying])::text[]))),
    CONSTRAINT s CHECK ((seen > (now() - '1 day'::interval)))
);
ALTER TABLE public.people OWNER TO me;
ALTER TABLE ONLY public.people ALTER COLUMN id SET DEFAULT nextval('public.people_id_seq'::regclass);
COPY public.people (id, key, mood, vip, seen, boss) FROM stdin;
7\tb\\tc\tok\tt\t2026-01-02 03:00:00+02\t\\N
\\.
ALTER TABLE ONLY public.people ADD CONSTRAINT p PRIMARY KEY (id);
ALTER TABLE ONLY public.people ADD CONSTRAINT f FOREIGN KEY (boss) REFERENCES public.people(id) ON DELETE SET NULL;";
    let (db, notes) = loaded(script, Dialect::Postgres);
    let row = value(&db, "SELECT json_array(key, vip, datetime(seen), boss) FROM people");
    assert_eq!(row, Value::Text(r#"["b\tc",1,"2026-01-02 01:00:00",null]"#.into()));
    assert_eq!(value(&db, "INSERT INTO people DEFAULT VALUES RETURNING id || key"), Value::Text("8a".into()));
    assert!(refusal(&db, "UPDATE people SET mood = 'glad'").starts_with("CHECK"));
    assert!(refusal(&db, "UPDATE people SET key = 'z'").starts_with("CHECK"));
    assert!(refusal(&db, "UPDATE people SET boss = 99").starts_with("FOREIGN KEY"));
    assert_eq!(notes, ["dump.sql:5: dropped from people: a CHECK on seen", "dump.sql: dropped 1 function: touch"]);
}

#[test]
fn a_mysql_dump_keeps_its_rows_and_constraints() {
    let script = r#"/*!40101 SET NAMES utf8mb4 */;
DROP TABLE IF EXISTS `order`;
CREATE TABLE `order` (
  `id` int(11) unsigned NOT NULL AUTO_INCREMENT COMMENT 'the; id',
  `note` varchar(20) CHARACTER SET utf8mb4 COLLATE utf8mb4_bin DEFAULT NULL,
  `status` enum('new','paid') NOT NULL DEFAULT 'new',
  `gift` tinyint(1) NOT NULL DEFAULT '0',
  `at` timestamp NULL DEFAULT CURRENT_TIMESTAMP ON UPDATE CURRENT_TIMESTAMP,
  PRIMARY KEY (`id`), UNIQUE KEY `n` (`note`(10)), KEY `s` (`status`) USING BTREE,
  CONSTRAINT `c` CHECK ((`note` <> _utf8mb4'bad'))
) ENGINE=InnoDB AUTO_INCREMENT=3 DEFAULT CHARSET=utf8mb4;
LOCK TABLES `order` WRITE;
INSERT INTO `order` VALUES (1,'it\'s;\n\"x\"','paid',1,NULL),(2,'','new',0,NULL);
UNLOCK TABLES;
DELIMITER ;;
CREATE DEFINER=`me`@`%` PROCEDURE `tidy`() BEGIN SELECT 1; END ;;
DELIMITER ;"#;
    let (db, notes) = loaded(script, Dialect::Mysql);
    assert_eq!(value(&db, "SELECT note FROM `order` WHERE gift"), Value::Text("it's;\n\"x\"".into()));
    assert_eq!(value(&db, "INSERT INTO `order` DEFAULT VALUES RETURNING id + gift"), Value::Integer(3));
    assert!(refusal(&db, "UPDATE `order` SET status = 'lost'").starts_with("CHECK"));
    assert!(refusal(&db, "UPDATE `order` SET note = 'bad' WHERE id = 1").starts_with("CHECK"));
    assert!(refusal(&db, "UPDATE `order` SET note = 'same'").starts_with("UNIQUE"));
    assert_eq!(notes, ["dump.sql:3: dropped from order: ON UPDATE of at", "dump.sql: dropped 1 procedure: tidy"]);
}

#[test]
fn an_insert_may_give_default_for_a_computed_column() {
    let script = "CREATE TABLE public.a (n integer, twice integer GENERATED ALWAYS AS (n * 2) STORED, note text);
                  INSERT INTO public.a OVERRIDING SYSTEM VALUE VALUES (1, DEFAULT, 'x');
                  INSERT INTO public.a (twice, n) VALUES (DEFAULT, 20);";
    assert_eq!(value(&loaded(script, Dialect::Postgres).0, "SELECT sum(twice) FROM a"), Value::Integer(42));
}

#[test]
fn a_function_that_is_not_known_to_mean_the_same_is_never_run() {
    let script = "CREATE TABLE public.a (id serial, name text CHECK (left(name, -1) <> ''), hash text NOT NULL);
                  CREATE AGGREGATE group_concat(text) (SFUNC = with_semicolons, STYPE = text);
                  CREATE VIEW names AS SELECT group_concat(name) FROM a;
                  INSERT INTO a VALUES (1, 'Bo', crypt('pw', gen_salt('bf')));";
    let (db, notes) = loaded(script, Dialect::Postgres);
    assert_eq!(value(&db, "SELECT hash FROM a"), Value::Text("crypt('pw', gen_salt('bf'))".into()));
    for words in ["a CHECK on name", "dropped 1 view: names", "kept as they are written: a.hash"] {
        assert!(notes.iter().any(|note| note.contains(words)), "{words}: {notes:?}");
    }
}

#[test]
fn exact_sums_pass_their_check_however_they_were_computed() {
    let script =
        "CREATE TABLE public.a (id serial, x numeric(4, 2), y numeric(4, 2), z numeric(4, 2), CHECK (z = x + y));
                  INSERT INTO a VALUES (1, 0.1, 0.2, 0.3);";
    let db = loaded(script, Dialect::Postgres).0;
    assert_eq!(db.execute("UPDATE a SET z = x + y", []), Ok(1));
    assert!(refusal(&db, "UPDATE a SET z = 0.31").starts_with("CHECK"));
}

#[test]
fn sqlite_is_not_mistaken_for_another_dialect() {
    let script = "CREATE TABLE parts (\n  serial TEXT, -- was a::b\n  note DEFAULT 'ENGINE=x');
                  INSERT INTO parts VALUES ('a', 'x SERIAL, y');";
    assert_eq!(dialect_of(script), Dialect::Sqlite);
}

/// The error from a script that has `sql` on its second line.
fn error(sql: &str) -> String {
    let mut db = Connection::open_in_memory().unwrap();
    load(&mut db, "dump.sql", &format!("SET a = 1;\n{sql}"), Dialect::Postgres).unwrap_err().to_string()
}

#[test]
fn broken_sql_is_an_error_at_its_line() {
    assert!(error("CREATE TABLE a (id serial name text);").starts_with("dump.sql:2: `name` is out of place"));
    assert!(error("CREATE TABLE a (id serial;").starts_with("dump.sql:2: a bracket is never closed"));
    assert!(error("CREATE TABEL a (id serial);").starts_with("dump.sql:2: this creates nothing"));
    assert!(error("INSERT INTO a VALUES (1);").starts_with("dump.sql:2: no such table: a"));
}

#[test]
fn no_piece_of_a_dump_causes_a_panic() {
    use rand::RngExt;
    let scripts = [
        (include_str!("../../../tests/it/init/files/hotel-postgres.sql"), Dialect::Postgres),
        (include_str!("../../../tests/it/dumps/postgres-values.sql"), Dialect::Postgres),
        (include_str!("../../../tests/it/dumps/postgres-changes.sql"), Dialect::Postgres),
        (include_str!("../../../tests/it/dumps/mysql-values.sql"), Dialect::Mysql),
        (include_str!("../../../tests/it/dumps/mysql-changes.sql"), Dialect::Mysql),
    ];
    let mut rng = crate::types::seeded_rng(1, "dumps");
    let mut refused = 0;
    for round in 0..150 {
        let (whole, dialect) = scripts[round % scripts.len()];
        let script: String = whole.split_inclusive([' ', '(']).filter(|_| !rng.random_ratio(1, 300)).collect();
        if let Err(error) = load(&mut Connection::open_in_memory().unwrap(), "dump.sql", &script, dialect) {
            assert!(error.to_string().starts_with("dump.sql:"), "{error}");
            refused += 1;
        }
    }
    assert!(refused > 10);
}

#[test]
fn the_longest_and_deepest_expressions_do_not_overflow_the_stack() {
    let chain = |terms: usize| vec!["n"; terms].join(" + ");
    let nested = format!("{}n{}", "abs(".repeat(95), ")".repeat(95));
    let doubling = format!("{}n{}", "greatest(1, ".repeat(90), ")".repeat(90));
    for expression in [doubling, chain(3900), chain(50_000), nested, format!("{}n", "NOT ".repeat(7000))] {
        let script =
            format!("CREATE TABLE a (n serial PRIMARY KEY, CHECK ({expression} > 0)); INSERT INTO a VALUES (1)");
        assert_eq!(value(&loaded(&script, Dialect::Postgres).0, "SELECT n FROM a"), Value::Integer(1));
    }
}
