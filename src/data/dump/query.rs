//! Writes a query for SQLite: its expressions and table names are put in SQLite's spelling, and the rest stays.

use anyhow::{Result, bail};
use sqlparser::ast::{
    Expr, GroupByExpr, Ident, JoinConstraint, JoinOperator, ObjectName, OrderByExpr, OrderByKind, OrderBySort, Query,
    Select, SelectItem, SetExpr, TableFactor, TableWithJoins,
};

use super::casts::wider;
use super::catalogue::TableName;
use super::expression::{Sql, Translator};
use super::nodes::{self, Node};
use super::types::Kind;

impl Translator<'_> {
    pub fn query(&self, nodes: &[Node]) -> Result<String> {
        self.write_query(&*nodes::parse_with(nodes, self.session.dialect, |parser| parser.parse_query())?)
    }

    pub fn write_query(&self, query: &Query) -> Result<String> {
        Ok(self.query_with_kind(query)?.text)
    }

    /// A query that stands for its one value.
    pub fn subquery(&self, query: &Query) -> Result<Sql> {
        let query = self.query_with_kind(query)?;
        Ok(Sql::new(format!("({})", query.text), query.kind))
    }

    /// The kind is that of the last column, here and below.
    fn query_with_kind(&self, query: &Query) -> Result<Sql> {
        let mut query = query.clone();
        let kind = self.respell_query(&mut query)?;
        // SQLite takes no brackets around a whole query.
        while let SetExpr::Query(inner) = &*query.body
            && query.with.is_none()
            && query.order_by.is_none()
            && query.limit_clause.is_none()
        {
            query = (**inner).clone();
        }
        Ok(Sql::new(query.to_string(), kind))
    }

    /// The terms of an `ORDER BY`.
    pub fn order(&self, terms: &[OrderByExpr]) -> Result<String> {
        let mut terms = terms.to_vec();
        terms.iter_mut().try_for_each(|term| self.respell_order(term))?;
        Ok(terms.iter().map(OrderByExpr::to_string).collect::<Vec<_>>().join(", "))
    }

    /// PostgreSQL sorts null above any value, and the others below.
    fn respell_order(&self, term: &mut OrderByExpr) -> Result<()> {
        if !self.session.is_mysql() {
            term.options.nulls_first.get_or_insert(matches!(term.options.sort, Some(OrderBySort::Desc)));
        }
        self.respell(&mut term.expr)
    }

    fn respell_query(&self, query: &mut Query) -> Result<Kind> {
        for table in query.with.iter_mut().flat_map(|with| &mut with.cte_tables) {
            self.respell_query(&mut table.query)?;
        }
        if let Some(OrderByKind::Expressions(terms)) = query.order_by.as_mut().map(|order| &mut order.kind) {
            terms.iter_mut().try_for_each(|term| self.respell_order(term))?;
        }
        self.respell_body(&mut query.body)
    }

    fn respell_body(&self, body: &mut SetExpr) -> Result<Kind> {
        match body {
            SetExpr::Select(select) => self.respell_select(select),
            SetExpr::Query(query) => self.respell_query(query),
            SetExpr::SetOperation { left, right, .. } => Ok(wider(self.respell_body(left)?, self.respell_body(right)?)),
            SetExpr::Values(values) => {
                values.rows.iter_mut().flat_map(|row| row.iter_mut()).try_for_each(|value| self.respell(value))?;
                Ok(Kind::Unknown)
            }
            _ => bail!("it is not a plain query"),
        }
    }

    fn respell_select(&self, select: &mut Select) -> Result<Kind> {
        let mut kind = Kind::Unknown;
        for item in &mut select.projection {
            if let SelectItem::UnnamedExpr(expr) = item
                && let Some(alias) = implied_name(expr)
            {
                *item = SelectItem::ExprWithAlias { expr: expr.clone(), alias };
            }
            if let SelectItem::UnnamedExpr(expr) | SelectItem::ExprWithAlias { expr, .. } = item {
                let value = self.write(expr)?;
                kind = value.kind;
                *expr = verbatim(value);
            }
        }
        select.from.iter_mut().try_for_each(|tables| self.respell_tables(tables))?;
        if let GroupByExpr::Expressions(terms, _) = &mut select.group_by {
            terms.iter_mut().try_for_each(|term| self.respell(term))?;
        }
        select.selection.iter_mut().chain(&mut select.having).try_for_each(|condition| self.respell(condition))?;
        Ok(kind)
    }

    fn respell_tables(&self, tables: &mut TableWithJoins) -> Result<()> {
        self.respell_table(&mut tables.relation)?;
        for join in &mut tables.joins {
            self.respell_table(&mut join.relation)?;
            if let JoinOperator::Join(constraint)
            | JoinOperator::Inner(constraint)
            | JoinOperator::Left(constraint)
            | JoinOperator::LeftOuter(constraint)
            | JoinOperator::Right(constraint)
            | JoinOperator::RightOuter(constraint)
            | JoinOperator::FullOuter(constraint) = &mut join.join_operator
                && let JoinConstraint::On(condition) = constraint
            {
                self.respell(condition)?;
            }
        }
        Ok(())
    }

    fn respell_table(&self, table: &mut TableFactor) -> Result<()> {
        match table {
            TableFactor::Table { name, args: None, .. } => {
                let mut parts = name.0.iter().rev().filter_map(|part| Some(part.as_ident()?.value.clone()));
                let own = TableName { table: parts.next().unwrap_or_default(), schema: parts.next() };
                let in_sqlite = self.catalogue.find(&own).map_or(own.table, |index| self.catalogue.sqlite_name(index));
                *name = ObjectName::from(vec![Ident::with_quote('"', in_sqlite)]);
                Ok(())
            }
            TableFactor::Derived { lateral: false, subquery, .. } => self.respell_query(subquery).map(drop),
            TableFactor::NestedJoin { table_with_joins, .. } => self.respell_tables(table_with_joins),
            other => bail!("SQLite cannot read from `{other}`"),
        }
    }

    fn respell(&self, expression: &mut Expr) -> Result<()> {
        *expression = verbatim(self.write(expression)?);
        Ok(())
    }
}

/// A name with no quotes is written out as it is, so it can stand for any SQL.
fn verbatim(sql: Sql) -> Expr {
    Expr::Identifier(Ident::new(sql.text))
}

/// The name that PostgreSQL gives a column which is a call or a cast, where SQLite would use all of its text.
fn implied_name(expression: &Expr) -> Option<Ident> {
    let name = match expression {
        Expr::Function(function) => function.name.0.last()?.as_ident()?,
        Expr::Cast { expr, .. } | Expr::Nested(expr) => match &**expr {
            Expr::Identifier(name) => name,
            Expr::CompoundIdentifier(parts) => parts.last()?,
            other => return implied_name(other),
        },
        _ => return None,
    };
    Some(Ident::with_quote('"', &name.value))
}
