"""No value, extreme or quantile of a private column is stored or shown."""

import json
import random
import struct

import pytest
from warehouse import DAYS, configure, day, execute, orders, save, spoil

from headwater.privacy import columns

SALARY = 73519.25


def leaks(project, *secrets):
    stored = b"".join(path.read_bytes() for path in (project.folder / ".headwater").iterdir())
    spellings = {s: [str(s).encode(), *([struct.pack("d", s)] if isinstance(s, float) else [])] for s in secrets}
    return [secret for secret, forms in spellings.items() if any(form in stored for form in forms)]


def private(table):
    return {column.name for column in table.columns if column.private}


def test_private_columns_are_recognised_by_name_or_by_look(project, shop):
    draw = random.Random(0)
    secret = {
        "customer_name": lambda: draw.choice(["Xiomara Quill", "Thaddeus Okonkwo"]),
        "lastName": lambda: draw.choice(["Quill", "Okonkwo"]),
        "contact": lambda: f"user{draw.randrange(5)}@example.org",
        "c7": lambda: f"+49 30 55501{draw.randrange(10)}",
        "phone": lambda: 4930555000 + draw.randrange(999),
        "api_key": lambda: draw.choice(["hunter2", "swordfish"]),
        "password_hash": lambda: f"{draw.getrandbits(64):x}",
        "salary": lambda: SALARY + draw.randrange(2),
        "ssn": lambda: f"078-05-{draw.randrange(1000, 1005)}",
        "date_of_birth": lambda: day(-draw.randrange(9000, 20000)).date(),
    }
    plain = {
        "product_name": lambda: draw.choice(["Red Kettle", "Blue Mug"]),
        "email_verified": lambda: draw.random() < 0.5,
        "phone_type": lambda: draw.choice(["home", "work"]),
        "input_token_count": lambda: draw.randrange(900),
        "country": lambda: draw.choice(["United States", "New Zealand"]),
    }
    rows = [row | {name: make() for name, make in (secret | plain).items()} for row in orders(10)]
    assert private(project.scan(save(shop, rows)).tables[0]) == secret.keys()
    assert leaks(project, "Quill", "example.org", "55501", "hunter2", "078-05", SALARY, SALARY + 1) == []
    assert leaks(project, "Red Kettle") == ["Red Kettle"]


def test_a_private_column_keeps_its_counts_and_lengths(project, shop, cli):
    rows = [row | {"email": f"u{row['customer_id']}@example.org", "salary": SALARY} for row in orders()]
    project.scan(save(shop, spoil(rows, [30], email=None, salary=SALARY * 1000)))
    assert {"null_rate", "mean_length"} <= {series.metric for series in project.metrics("orders", "email")}
    assert not {"min", "max", "mean", "median"} & {series.metric for series in project.metrics("orders", "salary")}
    commands = (["incidents", "--all"], ["explain", 1], ["metrics", "orders"], ["tables", "orders"])
    shown = "".join(cli(*command, *form).out for command in commands for form in ([], ["--json"]))
    assert "email was null" in shown
    assert not any(secret in shown for secret in ("example.org", "73519", "73,519"))


def test_private_fields_inside_json(project, shop):
    document = {"user": {"email": "kim@example.org", "salary": SALARY}, "by_user": {"lee@example.org": 1}, "os": "ios"}
    project.scan(save(shop, [row | {"payload": json.dumps(document)} for row in orders(10)]))
    assert leaks(project, "example.org", SALARY, "ios") == ["ios"]


def test_private_values_that_stray_into_a_category_are_withheld(project, shop, clock):
    project.scan(save(shop, orders()))
    clock.to(DAYS + 1)
    result = project.scan(save(shop, spoil(orders(DAYS + 1), [DAYS], status="kim@example.org")))
    assert result.incidents
    assert leaks(project, "example.org") == []


def test_a_private_column_that_is_added_later(project, shop, clock):
    project.scan(save(shop, orders(10)))
    clock.to(DAYS + 1)
    project.scan(save(shop, [row | {"surname": "Okonkwo", "wage": SALARY} for row in orders(10)]), full=True)
    assert leaks(project, "Okonkwo", SALARY) == []


def test_a_private_column_stays_private_under_a_new_name_or_type(project, shop, clock):
    configure(project, "tables: {orders: {columns: {bonus: private}}}")
    project.scan(save(shop, [row | {"bonus": 5, "salary": SALARY} for row in orders(10)]))
    clock.to(DAYS + 1)
    execute(
        shop, f"ALTER TABLE orders RENAME salary TO comp; ALTER TABLE orders ALTER bonus TYPE DOUBLE USING {SALARY}"
    )
    assert private(project.scan(full=True).tables[0]) == {"comp", "bonus"}
    assert leaks(project, SALARY) == []


@pytest.mark.parametrize("then", ["still there", "dropped", "excluded", "source gone"])
def test_marking_a_column_private_purges_it_without_a_scan(project, shop, clock, then):
    rows = [row | {"ward": "oncology", "dose": 1.5} for row in orders()]
    save(shop, orders(3), "other")
    project.scan(save(shop, spoil(rows, [30], ward="psychiatry", dose=SALARY)))
    assert leaks(project, "oncology", "psychiatry", SALARY) == ["oncology", "psychiatry", SALARY]
    clock.to(DAYS + 0.5)
    if then == "dropped":
        project.scan(save(shop, orders()))
    if then == "excluded":
        configure(project, "exclude: [orders]")
        project.scan()
    if then == "source gone":
        shop.unlink()
    configure(project, "tables: {orders: {columns: {ward: private, dose: private}}}")
    shown = repr(project.incidents(all=True))
    assert leaks(project, "oncology", "psychiatry", SALARY, "73,519") == []
    assert "psychiatry" not in shown


@pytest.mark.parametrize("by", ["settings", "a later release"])
def test_the_record_of_breakers_is_purged_too(project, shop, clock, monkeypatch, by):
    rows = [row | {"ward": ("oncology", "maternity")[n % 2]} for n, row in enumerate(orders())]
    spoil(rows, [DAYS - 1], ward="psychiatry")
    project.scan(save(shop, rows))
    project.gate("orders", check=False)
    assert "psychiatry" in project.breakers()[-1].cause
    if by == "settings":
        configure(project, "tables: {orders: {columns: {ward: private}}}")
    else:
        monkeypatch.setattr(columns, "_DIRECT", columns._DIRECT | {"ward"})
        clock.to(DAYS + 1)
        project.scan()
    assert "orders: something about ward" in project.breakers()[-1].cause
    assert leaks(project, "maternity", "psychiatry") == []


def test_what_a_rule_found_of_a_column_is_purged_with_it(project, shop):
    rules = "rules: [{column: DOSE, metric: max, max: 10}]"
    configure(project, f"tables: {{orders: {{{rules}}}}}")
    project.scan(save(shop, [row | {"dose": SALARY - n % 2} for n, row in enumerate(orders())]))
    assert "73,519" in project.incidents()[0].summary and "73,519" in project.breakers()[-1].cause
    configure(project, f"tables: {{orders: {{{rules}, columns: {{dose: private}}}}}}")
    assert not project.incidents()
    assert leaks(project, SALARY, "73,519") == []


def test_a_first_row_of_emails_does_not_name_the_columns(project):
    (project.folder / "users.csv").write_text("ann@example.com,hunter\nbob@example.com,swordfish\n")
    project.scan(project.folder / "users.csv")
    assert project.tables("users")[0].rows == 2
    assert leaks(project, "ann@example.com", "hunter") == []


def test_the_user_can_make_a_column_public(project, shop):
    configure(project, "tables: {orders: {columns: {salary: {private: false}}}}")
    project.scan(save(shop, [row | {"salary": SALARY} for row in orders(5)]))
    assert project.metrics("orders", "salary", "max")[0].points[0].value == SALARY


def test_a_misspelt_private_column_stops_its_table_before_anything_is_stored(project, shop):
    configure(project, "tables: {orders: {columns: {wart: private}}}")
    result = project.scan(save(shop, [row | {"ward": "oncology"} for row in orders(5)]))
    assert (result.exit_code, result.errors[0].hint) == (2, "did you mean ward?")
    assert leaks(project, "oncology") == []


def test_engine_errors_quote_no_values(project, shop, cli):
    save(shop, [row | {"email": "kim@example.org"} for row in orders(5)])
    execute(shop, "CREATE VIEW cast_view AS SELECT created_at, CAST(email AS INT) AS n FROM orders")
    execute(shop, "CREATE VIEW raising AS SELECT error(email) AS n FROM orders")
    ran = cli("scan", shop)
    assert "could not be measured" in ran.out
    assert "example.org" not in ran.out + ran.err
    assert leaks(project, "example.org") == []


def test_a_numbered_column_is_as_private_as_its_name(project, shop):
    project.scan(save(shop, [{**row, "customer_name_2": f"Xq Zv{'w' * (row['order_id'] % 3)}"} for row in orders(3)]))
    assert [column.name for column in project.tables("orders")[0].columns if column.private] == ["customer_name_2"]


def test_names_that_are_run_together_or_plural_and_names_of_pay(project, shop):
    secret = """userpassword accesstoken apisecret customername shippingaddress cardnumber passwords addresses salaries
        pw user_pass base_pay net_pay income compensation wage_rate salary_rate hourly_rate homephone addressline1"""
    plain = """tablename hostname pass_rate pay_method microphone secretary input_tokens failed_logins sewage company
        boarding_pass emailtype income_type tax_rate"""
    rows = [row | dict.fromkeys(f"{secret} {plain}".split(), row["amount"]) for row in orders(3)]
    assert private(project.scan(save(shop, rows)).tables[0]) == set(secret.split())


def test_card_numbers_without_separators(project, shop):
    cards = [4111111111111111, 5555555555554444, 378282246310005]
    rows = [
        row | {"a": cards[n % 3], "b": str(cards[n % 3]), "serial": cards[0] + n % 20}
        for n, row in enumerate(orders(3))
    ]
    assert private(project.scan(save(shop, rows)).tables[0]) == {"a", "b"}
    assert leaks(project, *cards, *map(float, cards[1:])) == []


def test_a_name_that_was_not_known_to_be_private_is_purged_at_the_next_scan(project, shop, monkeypatch):
    with monkeypatch.context() as earlier_release:
        earlier_release.setattr("headwater.plan.inference.fields.is_private", lambda *_: False)
        project.scan(save(shop, [row | {"base_pay": SALARY, "pw": "hunter2"} for row in orders(5)]))
    assert leaks(project, SALARY, "hunter2") == [SALARY, "hunter2"]
    assert private(project.scan().tables[0]) == {"base_pay", "pw"}
    assert leaks(project, SALARY, "hunter2") == []


def columns_of(project, table, columns):
    """Which of some columns are private. Each is given by the values that it goes through."""
    rows = [row | {name: its[n % len(its)] for name, its in columns.items()} for n, row in enumerate(orders(2))]
    return private(project.scan(save(project.folder / f"{table}.parquet", rows, table)).tables[0])


def test_names_of_health_belief_and_origin_and_names_in_other_languages(project):
    secret = """diagnosis icd10_code medication allergies blood_type hiv_status religion ethnicity race medical_notes
        sexual_orientation contrasena Contraseña_2 kundenpasswort mot_de_passe senha wachtwoord lösenord hasło şifre
        пароль 密码 パスワード kunde cliente klant müşteri клиент 客户 kundenname nombre_del_cliente Geburtsdatum
        lieferadresse endereço teléfono номер_телефона 電話番号 bruttogehalt sueldo nazwisko фамилия 姓名 diagnóstico
        диагноз 诊断 dni_cliente codice_fiscale"""
    plain = """country product_name customer_segment kunden_id kundengruppe tipo_cliente segmento_cliente adresstyp
        nombre_producto artikelname tipo_telefono item_condition treatment health_check race_time lon liczba_dni
        alkoholgehalt diagnostics_level rx_bytes direccion_viento international_item patient_id drug_count статус"""
    values = dict.fromkeys(f"{secret} {plain}".split(), ("Xqz Vlorp", "Wug Blicket"))
    assert columns_of(project, "orders", values) == set(secret.split())


def test_a_word_of_care_is_private_in_a_table_of_patients(project):
    assert columns_of(project, "patients", dict.fromkeys(("condition", "treatment", "room"), ("a", "b"))) == {
        "condition",
        "treatment",
    }


def test_values_decide_where_a_name_says_nothing(project):
    secret = [
        ("Jürgen Vogt", "Sabine Kranz", "Heike Lorenz"),
        ("Kowalski", "Ivanova", "Fernández", "Lindqvist"),
        ("王伟", "李娜", "张秀英"),
        ("Иван Петров", "Ольга Смирнова"),
        ("06 12 34 56 78", "07 98 76 54 32"),
        ("Hauptstraße 5", "Lindenweg 12"),
        ("221B Baker Street", "9 Elm Way, Dover, DE 19901"),
        ("529.982.247-25", "111.444.777-35"),
        (44051401359, 90090515836, 92071314764, 81100216357),
        ("12345678Z", "00000000T", "00000001R", "99999999R"),
        ("E11.9", "I10", "J45.909", "F32.1"),
        ("Type 2 diabetes", "Asthma", "Fracture"),
        ("Catholic", "Muslim", "None"),
        ("A+", "O-", "B+"),
        ("5f4dcc3b5aa765d61d8327deb882cf99", "e10adc3949ba59abbe56e057f20f883e"),
        ("pbkdf2_sha256$600000$abc$def", "$6$salt$hash"),
        ("00:1a:2b:3c:4d:5e", "00:1a:2b:3c:4d:5f"),
    ]
    plain = [
        ("San Jose", "San Diego", "Santa Barbara", "Boston"),
        ("State-gov", "Local-gov", "Federal-gov", "Private"),
        ("A01", "B12", "C07"),
        ("V10.1", "V10.2", "V11.0"),
        ("A+", "A-", "B+"),
        ("White", "Black", "Red"),
        ("Asian", "Italian", "Mexican", "Other"),
        ("12 Red Cups", "6 Blue Mugs"),
        (4006381333931, 5901234123457, 9780306406157, 4012345678901),
        tuple(range(100_000_000, 100_000_040)),
    ]
    named = {"customer": ("C001", "C002"), "row_hash": secret[14], "brand": ("Johnson", "Wilson", "Miller")}
    values = {f"col{n}": its for n, its in enumerate(secret + plain)} | named
    assert columns_of(project, "orders", values) == {f"col{n}" for n in range(len(secret))}


def test_values_that_were_not_known_to_be_private_are_purged_at_the_next_scan(project, shop, clock, monkeypatch):
    rows = [row | {"col3": ("E11.9", "J45.909")[n % 2]} for n, row in enumerate(orders())]
    with monkeypatch.context() as earlier_release:
        earlier_release.setattr("headwater.plan.inference.fields.is_private", lambda *_: False)
        earlier_release.setattr("headwater.plan.planner.SPEC_VERSION", 0)
        assert project.scan(save(shop, spoil(rows, [30], col3="F32.1"))).incidents
    assert leaks(project, "J45.909", "F32.1") == ["J45.909", "F32.1"]
    clock.to(DAYS + 1)
    assert private(project.scan().tables[0]) == {"col3"}
    assert leaks(project, "J45.909", "F32.1") == []


def test_numbers_that_are_only_named_like_private_columns(project):
    numbers = {name: [1.5, 2.5, 7.0] for name in ("rx", "nir", "vaccine_doses", "glucose_syrup_kg", "glucose")}
    assert columns_of(project, "plant", numbers) == {"glucose"}
    assert columns_of(project, "patients", {"rx": ["abc", "xyz"], "vaccine_doses": [0, 2, 3]}) == {
        "rx",
        "vaccine_doses",
    }
