//! Folders of migrations, binary values, and scripts in languages that are not read.

use super::answers;
use crate::support::Desk;

fn refusal(file: &str, content: &[u8]) -> String {
    let desk = Desk::new();
    desk.write(file, content).write("prompt.md", "You must never lend a book twice.");
    desk.run(&format!("init pack --prompt prompt.md --database {file}")).exits(2).stderr
}

#[test]
fn a_folder_of_migrations_is_run_in_order_without_what_undoes_them() {
    let layouts = [
        ["20240101_a/migration.sql", "20240102_b/migration.sql", "20240110_c/migration.sql", "20240110_c/down.sql"],
        ["V1__start.sql", "V1.1__more.sql", "V10__last.sql", "U10__last.sql"],
        ["1_a.up.sql", "2_b.up.sql", "10_c.up.sql", "10_c.down.sql"],
    ];
    for key in ["SERIAL PRIMARY KEY", "INTEGER PRIMARY KEY AUTOINCREMENT", "INT AUTO_INCREMENT PRIMARY KEY"] {
        let steps = [
            format!("CREATE TABLE visit (id {key}, mins int, old int); INSERT INTO visit (mins) VALUES (5)"),
            "ALTER TABLE visit RENAME COLUMN mins TO minutes;\n-- migrate:down\nDROP TABLE visit;".to_owned(),
            "UPDATE visit SET minutes = minutes * 2; ALTER TABLE visit DROP COLUMN old;".to_owned(),
            "DROP TABLE visit;".to_owned(),
        ];
        for layout in layouts {
            let desk = Desk::new();
            desk.write("db/migration_lock.toml", "provider = 'any'");
            for (name, sql) in layout.iter().zip(&steps) {
                desk.write(&format!("db/{name}"), sql);
            }
            let queries =
                ["SELECT minutes FROM visit", "SELECT count(*) FROM (SELECT * FROM visit UNION SELECT 1, 10)"];
            assert_eq!(answers(&desk, "db", &queries).0, ["10", "1"], "{key} {layout:?}");
        }
    }
}

#[test]
fn an_error_in_a_migration_names_its_file_and_line() {
    let desk = Desk::new();
    desk.write("db/1.sql", "CREATE TABLE a (id serial PRIMARY KEY);")
        .write("db/2.sql", "\nALTER TABLE a DROP COLUMN b;");
    desk.run("check library --database db").exits(2).warns("2.sql:2: a has no column b");
}

#[test]
fn bytes_in_a_mysql_dump_leave_its_text_alone() {
    let desk = Desk::new();
    let table = "-- MySQL dump\nCREATE TABLE t (id binary(4), name text, old text);\nINSERT INTO t VALUES (".as_bytes();
    desk.write("db.sql", [table, b"_binary '\xff\\0\\'\x01','Tom\xc3\xa1s','K\xf6ln'),('\xfe','','');"].concat());
    let queries = ["SELECT group_concat(hex(id)) FROM t", "SELECT max(name) || max(old) FROM t"];
    assert_eq!(answers(&desk, "db.sql", &queries).0, ["FF002701,FE", "TomásKöln"]);
}

#[test]
fn a_short_script_with_no_sure_sign_is_tried_as_postgres() {
    let desk = Desk::new();
    desk.write("auth.sql", "create table profiles (id uuid references auth.users not null primary key, extra jsonb);");
    assert!(
        answers(&desk, "auth.sql", &["SELECT count(*) FROM profiles"])
            .1
            .contains("the reference from id to auth.users")
    );
    desk.write("db.sql", "create table a (n int);\ninsert into a values (1);\ntruncate a;\ninsert into a values (2);");
    let (values, notes) = answers(&desk, "db.sql", &["SELECT sum(n) FROM a"]);
    assert!(values == ["2"] && notes.contains("read as PostgreSQL's"), "{notes}");
}

#[test]
fn what_cannot_keep_its_meaning_is_named() {
    let desk = Desk::new();
    desk.write(
        "db.sql",
        "CREATE TABLE a (id serial PRIMARY KEY, wait interval, day date, big numeric, sum text GENERATED ALWAYS AS (md5(wait::text)) STORED);
         INSERT INTO a (day, big) VALUES ('0044-03-15 BC', 12345678901234567890.5);
         UPDATE a SET day = to_date('1', 'J');
         CREATE FUNCTION fill() RETURNS void AS 'DELETE FROM a' LANGUAGE sql; SELECT public.fill();
         DO $$ BEGIN IF EXISTS (SELECT 1 FROM a WHERE big > 0) THEN DROP TABLE a; END IF; END $$;",
    );
    let (_, notes) = answers(&desk, "db.sql", &["SELECT count(*) FROM a"]);
    for note in [
        "compute with: a.wait",
        "as they are written: a.day",
        "15 digits: a.big",
        "the formula of sum",
        ":3: this could not be run",
        "dropped 1 statement: line 4",
        ":5: this DO block was not run",
    ] {
        assert!(notes.contains(note), "{note}: {notes}");
    }
    desk.write("own.sql", "CREATE TABLE a (born DATE, seen DATE); INSERT INTO a VALUES ('1962/2/18', '1962-02-18');");
    let (_, notes) = answers(&desk, "own.sql", &["SELECT count(*) FROM a"]);
    assert!(notes.contains("cannot read a.born") && !notes.contains("a.seen"), "{notes}");
}

#[test]
fn amounts_saved_as_text_and_odd_dates_are_named_and_codes_are_not() {
    let desk = Desk::new();
    desk.write(
        "db/accounts.json",
        r#"[{"user_id": "7", "zip": "9000", "last4": "1234", "held": "0", "points": "900", "closed": null},
            {"user_id": "123", "zip": "78701", "last4": "5678", "held": "129.02", "points": "12", "closed": "May 3, 2026"}]"#,
    );
    desk.write("db/fees.csv", "id,fee,plain,day\n1,\"$1,234.50\",2.5,3/1/26\n2,$4,4,3/2/26\n");
    let (_, notes) = answers(&desk, "db", &["SELECT count(*) FROM accounts"]);
    for column in ["accounts.held", "accounts.points", "fees.fee"] {
        assert!(notes.contains(&format!("{column} holds numbers as text")), "{column}: {notes}");
    }
    assert_eq!(notes.matches("numbers as text").count(), 3, "{notes}");
    assert!(notes.contains("cannot read closed") && notes.contains("cannot read day"), "{notes}");
}

#[test]
fn another_language_is_named_with_the_way_round() {
    for (file, content, words) in [
        (
            "a.sql",
            &b"CREATE TABLE [dbo].[a] ([id] INT IDENTITY(1,1))\nGO"[..],
            "T-SQL, for SQL Server, which is not read. Export",
        ),
        ("a.sql", b"CREATE TABLE a (n VARCHAR2(9 BYTE));", "Oracle's SQL, which is not read"),
        ("a.sql", "CREATE\u{a0}TABLE a (n int);".as_bytes(), "no-break spaces"),
        ("schema.prisma", b"model Guest {\n  id Int @id\n}", "prisma/migrations"),
        ("a.dump", b"PGDMP\x01\x0e\x00", "pg_restore -f"),
        ("a.sql", b"SET client_encoding = 'WIN1251';\nSELECT '\xc0';", "the encoding win1251"),
        (
            "a.sql",
            b"CREATE TABLE a (id serial PRIMARY KEY);\n\\copy a FROM 'a.csv'",
            "a.sql:2: this reads another file",
        ),
    ] {
        let message = refusal(file, content);
        assert!(message.contains(words) && !message.contains("missing comma"), "{message}");
    }
}
