"""Redundant brackets change no edge, whether a person wrote them or a server did."""

import re

import pytest
from engines import servers
from lineage.notation import expected, found

from headwater import Project
from headwater.lineage.standalone import read_standalone

# <...> stands for any number of brackets.
STATEMENTS = [
    (
        "select p.a, k.c from <<t p> join <u k> on <p.id = k.id>>",
        "q.a: t.a; q.c: u.c; q where: t.id u.id",
    ),
    (
        "select p.a, z.x from <t p left join <<u k join w z on z.id = k.c>> on p.id = k.id>",
        "q.a: t.a; q.x: w.x; q where: t.id u.id u.c w.id",
    ),
    (
        "select p.a, k.c from <<(<select id, b as a from t>) p> join u k on p.id = k.id>",
        "q.a: t.b; q.c: u.c; q where: t.id u.id",
    ),
    (
        "select j.a, j.c from (<(select id, b as a from t) p join (select id i, d c from u) k on p.id = k.i>) j",
        "q.a: t.b; q.c: u.d; q where: t.id u.id",
    ),
    (
        "select s.a from <(<<select a from t> union <select k.c from <u k>>>) s>",
        "q.a: t.a u.c",
    ),
    (
        "select p.a, v.n from <t p cross join lateral (<select p.b as n>) v>",
        "q.a: t.a; q.n: t.b",
    ),
    (
        "select p.a from <unnest(array[1]) v(n) join <(values (1)) m(n) join t p on p.b = m.n> on p.id = v.n>",
        "q.a: t.a; q where: t.id t.b",
    ),
    (
        "select * from <(select id from w) z "
        "join (<(select id from t) p join (select id from u) k using (id)>) using (id)>",
        "q.id: w.id; q where: w.id t.id u.id",
    ),
    (
        "with recursive r(n) as (<<select a from t> union select k.c from <r join u k on true>>) select n from <r>",
        "q.n: t.a u.c",
    ),
    ("<<select a into o from t> union <select c from u>>", "o.a: t.a u.c"),
    (
        "merge into w using (<t p join u k on k.id = p.id>) on w.id = p.id when matched then update set x = k.c",
        "w.x: u.c ~t.id ~u.id ~w.id",
    ),
    ("update <<w z join t p on z.id = p.id> join u k on true> set z.x = k.c", "w.x: u.c ~t.id ~w.id"),
    ("update z set x = p.a from <w z join t p on z.id = p.id>", "w.x: t.a ~t.id ~w.id"),
]


@pytest.mark.parametrize(("sql", "edges"), STATEMENTS)
def test_any_number_of_brackets(tmp_path, sql, edges):
    for depth in range(4):
        (tmp_path / "q.sql").write_text(sql.replace("<", "(" * depth).replace(">", ")" * depth))
        lineage = read_standalone(tmp_path / "q.sql", "postgres")
        assert (depth, lineage.problems, found(lineage)) == (depth, (), expected(edges))


VIEWS = {
    "chain": (
        "select p.a, z.x from t p join u k on p.id = k.id left join w z on z.id = k.c",
        "chain.a: t.a; chain.x: w.x; chain where: t.id u.id u.c w.id",
    ),
    "nested": (
        "select p.a, z.x from t p left join (u k join w z on z.id = k.c) on p.id = k.id",
        "nested.a: t.a; nested.x: w.x; nested where: t.id u.id u.c w.id",
    ),
    "derived": (
        "select p.a, k.c from (select id, b as a from t) p right join (select id, d as c from u) k on p.id = k.id",
        "derived.a: t.b; derived.c: u.d; derived where: t.id u.id",
    ),
    "unions": (
        "select s.a from ((select a from t) union all (select k.c from u k cross join w)) s join w z on z.id = s.a",
        "unions.a: t.a u.c; unions where: t.a u.c w.id",
    ),
    "within": (
        "select a from t where id in (select k.id from u k join w z on z.id = k.c)",
        "within.a: t.a; within where: t.id u.id u.c w.id",
    ),
    "shared": (
        "select z.x, k.c from w z join (t p join u k using (id)) using (id)",
        "shared.x: w.x; shared.c: u.c; shared where: t.id u.id w.id",
    ),
}


@pytest.mark.parametrize(
    ("server", "database"),
    [
        pytest.param(lambda: servers.Cluster().started(), servers.Postgres, id="postgres"),
        pytest.param(servers.mariadb, servers.MariaDB, id="mariadb"),
        pytest.param(servers.mysql, servers.MariaDB, id="mysql", marks=pytest.mark.slow),
    ],
)
def test_views_as_a_server_prints_them(tmp_path, server, database):
    with server() as port:
        its = database(port)
        for table in ("t (id int, a int, b int)", "u (id int, c int, d int)", "w (id int, x int)"):
            its.execute(f"create table {table}")
        for name, (sql, _) in VIEWS.items():
            its.execute(f"create view {name} as {sql}")
        (project := Project(tmp_path)).scan(its.url)
        lineage = project.lineage()
    edges = {tuple(re.sub(r"^\w+\.\w+\.", "", part) for part in edge) for edge in found(lineage)}
    assert edges == set().union(*(expected(each) for _, each in VIEWS.values()))
