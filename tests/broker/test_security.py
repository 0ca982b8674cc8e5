import pytest

from newsreel.errors import InputError
from newsreel_broker.security import read_security

SECRET = "s3cret = #pass"
LOGIN = f"security.protocol=SASL_SSL\nsasl.mechanism=PLAIN\nsasl.username=me\nsasl.password={SECRET}\n"


def read(tmp_path, text, encoding="utf-8"):
    path = tmp_path / "kafka.properties"
    path.write_bytes(text.encode(encoding))
    return read_security(path)


def test_a_file_as_a_hosted_service_hands_it_out_reads_like_a_clean_one(tmp_path):
    saved = (
        "# Connection\r\nbootstrap.servers=kafka.example:9092\r\n\r\nsecurity.protocol = sasl_ssl\r\n"
        f"sasl.mechanisms=PLAIN\r\n  sasl.username=me\r\nsasl.password={SECRET}\r\nclient.id=x"
    )
    security = read(tmp_path, saved, "utf-8-sig")
    assert security == read(tmp_path, LOGIN)
    assert security.properties["sasl.password"] == SECRET
    assert security.ssl_context().check_hostname
    assert SECRET not in repr(security)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (LOGIN + SECRET, "line 5: wanted KEY=VALUE"),
        (LOGIN + f"sasl.jaas.config={SECRET}", "line 5: wanted KEY=VALUE"),
        (LOGIN + f"sasl.password={SECRET}", "line 5: sasl.password is set twice"),
        (LOGIN.replace("PLAIN", SECRET), "line 2: sasl.mechanism must be one of"),
        (LOGIN.replace("SASL_SSL", "SSL"), "has sasl settings, but security.protocol is SSL"),
        (LOGIN.replace("sasl.username=me", ""), "needs sasl.username"),
        (LOGIN + "ssl.ca.location=absent.pem", "does not exist"),
        (LOGIN + "ssl.ca.location=kafka.properties", "cannot be loaded"),
        ("", "does not set security.protocol"),
        ("security.protocol=plaintext\nssl.key.password=s3cret", "has ssl settings, but"),
    ],
)
def test_a_mistake_is_named_without_any_secret(tmp_path, text, message):
    with pytest.raises(InputError, match=message) as raised:
        read(tmp_path, text)
    assert "s3cret" not in str(raised.value).lower()


def test_another_encoding_is_named(tmp_path):
    with pytest.raises(InputError, match="not UTF-8"):
        read(tmp_path, LOGIN, "utf-16")
