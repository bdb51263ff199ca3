from engines.servers import as_table
from warehouse import DAYS, anomalies, on, orders, utc


def test_ids_from_another_range_are_found(engine, watch):
    project, rows = watch(engine), orders()
    for row in on(rows, DAYS - 2, DAYS - 1):
        row["customer_id"] += 600
    engine.load("orders", as_table(rows))
    (found,) = anomalies(project.scan().incidents, "new_id_range")
    assert (found.column, found.start, round(found.upper, -2)) == ("customer_id", utc(DAYS - 2), 500)
