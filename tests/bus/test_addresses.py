import pytest

from roadstead.bus import RefusedError
from roadstead.bus.addresses import parse_urls, shown
from roadstead.bus.topology import Topology
from roadstead.cli.broker import password_from


@pytest.mark.parametrize("separator", [",", ", ", " ", "\n"])
def test_several_urls_and_a_comma_in_a_password(separator):
    first, second = parse_urls(f"amqp://u:a,b@one/{separator}amqps://two:5671/prod?heartbeat=9")
    assert (first.password, first.query["heartbeat"]) == ("a,b", "5")
    assert (second.host, second.query["heartbeat"]) == ("two", "9")
    assert shown(first) == "amqp://one/"


def test_a_separate_password_may_hold_any_character():
    [url] = parse_urls("amqp://user:old@one/", "p@ss/w%41rd#?")
    assert (url.user, url.password, url.host) == ("user", "p@ss/w%41rd#?", "one")


@pytest.mark.parametrize(
    "text",
    [
        "",
        "one",
        "http://u:hunter2@one/",
        "amqp://u:hunter2/x@one/",
        "amqp://u:1/hunter2@one",
        "amqp://u:1#hunter2@a",
    ],
)
def test_a_malformed_url_is_refused_without_being_quoted(text):
    with pytest.raises(RefusedError, match="must look like") as refusal:
        parse_urls(text)
    assert "hunter2" not in str(refusal.value)


def test_certificates_are_checked_before_connecting(tmp_path):
    (tmp_path / "junk.pem").write_text("junk")
    for url, cause in [
        (f"amqps://one/?cafile={tmp_path}/absent.pem", "no such file"),
        (f"amqps://one/?cafile={tmp_path}/junk.pem", "cannot load"),
        (f"amqp://one/?cafile={tmp_path}/junk.pem", "needs amqps"),
    ]:
        with pytest.raises(RefusedError, match=cause):
            parse_urls(url)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_password_file_reads_as_it_was_meant(tmp_path, encoding, capsys):
    (tmp_path / "password").write_bytes("\r\nsécret\r\n  \r\n".encode(encoding))
    assert password_from(tmp_path / "password") == "sécret"
    assert capsys.readouterr().err == ""


def test_a_space_around_a_password_is_kept_and_pointed_out(tmp_path, capsys):
    (tmp_path / "password").write_text("sécret \n", "utf-8")
    assert password_from(tmp_path / "password") == "sécret "
    assert "starts or ends with a space" in capsys.readouterr().err


@pytest.mark.parametrize("name", ["", "a.b", "#", "x" * 64])
def test_a_cluster_name_cannot_reach_into_other_routes(name):
    with pytest.raises(RefusedError, match="cluster name"):
        Topology(name)
