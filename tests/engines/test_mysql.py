"""What is particular to MySQL and MariaDB: letter case, and whom TLS trusts."""

import subprocess

import pytest
from engines import servers
from engines.conftest import ON_MYSQL
from engines.servers import as_table
from warehouse import day, orders

from headwater import ConfigError, SourceError


def test_letter_case_in_rules_and_metrics(either_mysql, watch):
    codes = [f"{letters}-{n}" for n in range(len(orders(1)) // 4) for letters in ("AB", "ab", "Ab", "ÉCU")]
    rows = [row | {"code": code, "doc": f'{{"code": "{code}"}}'} for row, code in zip(orders(1), codes, strict=True)]
    either_mysql.load("orders", as_table(rows, doc="json"))
    project = watch(either_mysql, "tables: {orders: {rules: {check: 'code = upper(code)'}}}")
    (incident,) = project.scan(as_of=day(1)).incidents
    assert f"{len(rows) // 2} rows broke" in incident.summary
    for metric, share in {"upper_case_rate": 0.5, "lower_case_rate": 0.25}.items():
        shares = {each.column: each.points[0].value for each in project.metrics("orders", metric=metric)}
        assert (shares["code"], shares["doc.code"]) == (share, share)


def certificate(path, subject, *options):
    new = ["req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-subj", f"/CN={subject}"]
    subprocess.run(["openssl", *new, "-keyout", f"{path}.key", "-out", path, *options], check=True, capture_output=True)
    return path


@pytest.fixture(scope="module")
def serve(tmp_path_factory):
    """Has a server show a certificate for a host from a new authority. Gives its URL, and that authority's file."""
    folder = tmp_path_factory.mktemp("tls")
    shown = certificate(folder / "server.pem", "server")
    with servers.mariadb(f"--ssl-cert={shown}", f"--ssl-key={shown}.key") as port:
        (database := servers.MariaDB(port)).load("orders", as_table(orders(1)))

        def show(authority, host):
            ca = certificate(folder / "ca.pem", authority)
            names = ["-addext", f"subjectAltName={host}"] if host else []
            certificate(shown, "server", "-CA", ca, "-CAkey", f"{ca}.key", *names)
            database.execute("FLUSH SSL")
            return database.url, ca

        yield show


GENERATED = "MySQL_Server_8.4.2_Auto_Generated_CA_Certificate"


@pytest.mark.xdist_group("tls")
@pytest.mark.parametrize(
    ("authority", "host", "mode", "is_trusted"),
    [
        ("Shared", "IP:127.0.0.1", "", True),
        ("Shared", "DNS:other.invalid", "", False),
        ("Shared", None, "", False),
        ("Shared", "DNS:other.invalid", "verify_ca", True),
        (GENERATED, None, "", True),
        (GENERATED, None, "VERIFY_IDENTITY", False),
    ],
)
def test_when_the_host_name_is_checked(serve, project, authority, host, mode, is_trusted):
    url, ca = serve(authority, host)
    url += f"?ssl_ca={ca}&ssl_mode={mode}"
    if is_trusted:
        assert project.scan(url, as_of=day(1)).errors == ()
    else:
        with pytest.raises(SourceError, match="mismatch") as refusal:
            project.scan(url)
        assert "ssl_mode=VERIFY_CA" in refusal.value.hint


@pytest.mark.xdist_group("tls")
@pytest.mark.parametrize("mode", ["", "VERIFY_CA"])
def test_another_authority_is_never_trusted(serve, project, tmp_path, mode):
    url, _ = serve(GENERATED, None)
    with pytest.raises(SourceError, match="certificate verify failed"):
        project.scan(f"{url}?ssl_ca={certificate(tmp_path / 'other.pem', GENERATED)}&ssl_mode={mode}")


def test_a_server_without_tls_is_refused(mariadb, project, tmp_path):
    with pytest.raises(SourceError, match="SSL is required"):
        project.scan(f"{mariadb.url}?ssl_ca={certificate(tmp_path / 'ca.pem', 'Shared')}")


@pytest.mark.parametrize("options", ["ssl_mode=VERIFY_CA", "ssl_ca=&ssl_mode=VERIFY_CA", "ssl_verify_cert=true"])
def test_an_option_that_would_verify_nothing_is_refused(mariadb, project, options):
    with pytest.raises(ConfigError, match="ssl_"):
        project.scan(f"{mariadb.url}?{options}")


@pytest.mark.parametrize("path", ["missing.pem", __file__])
def test_an_authority_that_cannot_be_read_is_named(mariadb, project, path):
    with pytest.raises(ConfigError, match="ssl_ca"):
        project.scan(f"{mariadb.url}?ssl_ca={path}")


@pytest.mark.slow
@ON_MYSQL
def test_the_certificate_that_mysql_makes_for_itself(mysql, project):
    mysql.load("orders", as_table(orders(1)))
    ((folder,),) = mysql.execute("SELECT @@datadir")
    assert project.scan(f"{mysql.url}?ssl_ca={folder}ca.pem", as_of=day(1)).errors == ()
