"""What sqlglot calls the engines that dbt, data contracts and people know by other names."""

# sqlglot's own registry has none of these. The empty name is its standard SQL.
_ALIASES = {
    "ansi": "",
    "glue": "spark",
    "mariadb": "mysql",
    "mssql": "tsql",
    "postgresql": "postgres",
    "sqlserver": "tsql",
    "synapse": "tsql",
}


def sqlglot_name(engine: str) -> str:
    return _ALIASES.get(engine, engine)
