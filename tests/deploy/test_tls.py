import ssl
import subprocess

import httpx
import pytest
from callers import Callers
from stack import GATE_PORTS, POSTGRES_USER, new_stack


def make_certificate(folder, name, *options):
    certificate, key = folder / f"{name}.pem", folder / f"{name}.key"
    request = ["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes"]
    files = ["-subj", f"/CN={name}", "-out", certificate, "-keyout", key]
    subprocess.run([*request, *files, *options], check=True, capture_output=True)
    return str(certificate), str(key)


def secured(text, authority):
    if text.startswith("postgres://"):
        return f"{text}?sslmode=verify-full&sslrootcert={authority}"
    if text.endswith(tuple(f":{port}" for port in GATE_PORTS.values())):
        return text.replace("http://", "https://")
    return text.replace("nats://", "tls://")


@pytest.fixture(scope="module")
def stack():
    """The Compose stack with the settings that docs/deploying.md gives for TLS. Plain text is refused."""
    with new_stack() as stack:
        folder = stack.folder
        authority, authority_key = make_certificate(folder, "authority")
        extensions = ["-addext", "subjectAltName=IP:127.0.0.1", "-addext", "basicConstraints=CA:false"]
        certificate, key = make_certificate(folder, "server", "-CA", authority, "-CAkey", authority_key, *extensions)
        if POSTGRES_USER:
            subprocess.run(["chown", POSTGRES_USER, key], check=True)

        for name, service in stack.services.items():
            environment = {key: secured(value, authority) for key, value in service.get("environment", {}).items()}
            service["environment"] = environment | {"SSL_CERT_FILE": authority}
            if name in GATE_PORTS:
                service["environment"] |= {"COUNTERSIGN_TLS_CERT": certificate, "COUNTERSIGN_TLS_KEY": key}
                service["healthcheck"]["test"] = [secured(part, authority) for part in service["healthcheck"]["test"]]
        (folder / "hba.conf").write_text("hostssl all all 127.0.0.1/32 scram-sha-256\n")
        settings = ["ssl=on", f"ssl_cert_file={certificate}", f"ssl_key_file={key}", f"hba_file={folder}/hba.conf"]
        stack.services["postgres"]["command"] += [f"--{setting}" for setting in settings]
        stack.services["nats"]["command"] += ["--tls", "--tlscert", certificate, "--tlskey", key]
        stack.up()
        yield stack


def test_a_lifecycle_runs_over_tls(stack):
    callers = Callers(stack, "https", ssl.create_default_context(cafile=stack.folder / "authority.pem"))
    callers.create_table()
    command = ["countersign", "actions", "--url", "https://gateway:7400", "--token", callers.tokens["person"]]
    result = stack.run("gateway", [*command, "confirm", "--json", action := callers.stage_product()])
    assert result.returncode == 0, result.stderr
    assert callers.steps(action)[-1] == "confirmed"


def test_plain_text_and_an_unknown_authority_are_refused(stack):
    with pytest.raises(httpx.TransportError):
        Callers(stack).send("person", "GET", "/actions")
    stranger, _ = make_certificate(stack.folder, "stranger")
    for command in [["health", "https://gateway:7400"], ["events", "replay"]]:
        assert stack.run("sweeper", ["countersign", *command]).returncode == 0
        assert stack.run("sweeper", ["env", f"SSL_CERT_FILE={stranger}", "countersign", *command]).returncode != 0
    url = stack.environment("sweeper")["COUNTERSIGN_DATABASE_URL"].replace("authority.pem", "stranger.pem")
    result = stack.run("sweeper", ["env", "-u", "SSL_CERT_FILE", "countersign", "sweep", "--database-url", url])
    assert "certificate" in result.stderr
