from warehouse import DAYS, day, on, orders


def soft_then_hard(load, between=lambda: None):
    rows = orders(DAYS + 2)
    for row in on(rows, DAYS, DAYS + 1):
        row["amount"] *= 2
    load(DAYS + 1, rows=[row for row in rows if row["created_at"] < day(DAYS + 1)])
    between()
    for row in on(rows, DAYS, DAYS + 1)[::3]:
        row["amount"] = None
    load(DAYS + 2, rows=rows)
