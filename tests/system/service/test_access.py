"""Only who belongs gets in, and those who linger at the door hold up nobody."""

import contextlib
import json
import os
import re
import resource
import ssl
import subprocess

import pytest
from harness import (
    ANY_PORT,
    PROGRAM,
    ROOT,
    Reader,
    connect,
    get,
    hello,
    needs,
    product,
    send,
    spectrad,
    stream,
    wait_for,
)
from load import PERIOD, Auditor, Flood, powers
from ports import free_ports
from reference import tone

SPECTRUM = ["fft", {"power": "spectrum"}]
TONE = tone(4096).astype("<c8").tobytes()
TOKEN = 's3cret"\\/+='


@pytest.fixture
def token(tmp_path):
    (tmp_path / "token").write_text(f"\ufeff{TOKEN}\r\n")
    return {"file": str(tmp_path / "token")}


@pytest.fixture
def locked(serve, token):
    output = {"listen": ANY_PORT, "token": token, "when_slow": "wait"}
    daemon = serve(
        stream(product(SPECTRUM, outputs=[output]), protocol="framed", token=token),
        http={"listen": ANY_PORT, "token": token},
    )
    daemon.headers = {"Authorization": f"Bearer {TOKEN}"}
    return daemon


def answer(address, request=b"", source="127.0.0.1"):
    """What comes until the peer closes, or its first line."""
    with contextlib.suppress(ConnectionError), connect(address, source_address=(source, 0)) as peer:
        peer.sendall(request)
        return peer.makefile("rb").readline()
    return b""


def test_a_port_alone_is_on_the_loopback_and_an_open_one_is_warned_of(serve, tmp_path):
    daemon = serve(stream(product(SPECTRUM, outputs=[{"listen": 0}]), listen=":0"), http=0)
    assert {place.split(":")[0] for place in (daemon.http, daemon.input(), daemon.output())} == {
        "127.0.0.1"
    }
    assert "anyone" not in daemon.log
    (tmp_path / "open.yaml").write_text(json.dumps({**daemon.config, "http": "0.0.0.0:0"}))
    assert "anyone who can reach 0.0.0.0" in spectrad("check", tmp_path / "open.yaml").stderr


@pytest.mark.parametrize("protocol", ["raw", "framed"])
def test_each_listener_lets_in_only_its_networks(serve, protocol):
    allow = ["127.0.0.0/30", "127.0.1.9", "::/0"]
    output = {"listen": ANY_PORT, "allow": allow}
    daemon = serve(
        stream(product(SPECTRUM, outputs=[output]), allow=allow, protocol=protocol),
        http={"listen": ANY_PORT, "allow": allow},
    )
    request = b"GET /healthz HTTP/1.0\r\n\r\n"
    for source, belongs in [
        ("127.0.0.3", True),
        ("127.0.0.4", False),
        ("127.0.1.9", True),
        ("127.0.1.8", False),
    ]:
        assert (b" 200 " in answer(daemon.http, request, source)) == belongs
        assert (b"description" in answer(daemon.output(), source=source)) == belongs
        with contextlib.suppress(ConnectionError):
            connect(daemon.input(), source_address=(source, 0)).close()
        daemon.logged(
            rf"sender {source}:\d+ connected"
            if belongs
            else rf"{daemon.input()}: turned away ({source}|\(already)"
        )


def test_a_reload_shuts_out_those_who_no_longer_belong(serve):
    def allowing(*allow):
        return stream(
            product(SPECTRUM, outputs=[{"listen": ANY_PORT, "allow": allow}]), allow=allow
        )

    daemon = serve(allowing("127.0.0.0/8"))
    stays = daemon.reader()
    outside = {"source_address": ("127.0.0.9", 0)}
    with (
        connect(daemon.output(), **outside) as reader,
        connect(daemon.input(), **outside) as sender,
    ):
        daemon.logged(r"reader 127\.0\.0\.9:\d+ connected")
        sender.sendall(TONE)
        wait_for(lambda: daemon.stream()["results"] == 4)
        daemon.reload(allowing("127.0.0.1"))
        assert sender.recv(1) == b""
        assert reader.makefile("rb").read().startswith(b'{"type":"description"')
    assert len(stays.segment().results) == 4


def test_senders_and_readers_need_the_token(locked, token, tmp_path):
    for address in (locked.input(), locked.output()):
        for request, reason in [
            (hello(TOKEN[:-1]), "wrong"),
            (hello(TOKEN * 2), "wrong"),
            (hello(""), "wrong"),
            (b'{"type":"hello"}\n', "needs a token"),
            (b"x" * 4096, "needs a token"),
        ]:
            assert reason in json.loads(answer(address, request))["reason"]
    (tmp_path / "tone.cf32").write_bytes(TONE)
    sending = ["send", tmp_path / "tone.cf32", locked.input(), "--protocol", "framed"]
    assert "needs a token" in spectrad(*sending, status=1).stderr
    assert "needs a token" in spectrad("tail", locked.output(), status=1).stderr
    key = ["--token-file", token["file"]]
    with subprocess.Popen(
        [PROGRAM, "tail", locked.output(), "-n", "4", *key], stdout=subprocess.PIPE
    ) as tail:
        spectrad(*sending, "--connections", 2, *key)
        assert tail.stdout.read().count(b"(bin 100)") == 4
    assert TOKEN not in locked.log + locked.get("/page/state")[1].decode()


def test_what_follows_the_hello_at_once_is_not_lost(locked):
    reader = Reader(locked.output(), TOKEN)
    data = json.dumps({"type": "data", "first_sample": 0, "bytes": len(TONE)}).encode()
    with connect(locked.input()) as sender:
        sender.sendall(hello(TOKEN) + data + b"\n" + TONE + b'{"type":"end","next_sample":4096}\n')
        assert reader.segment().results.argmax(-1).tolist() == [[100]] * 4
    reader.close()


def test_http_needs_the_token_for_all_data(locked, token):
    for path in ["/healthz", "/metrics", "/page/state", "/page/rows?product=s/p", "/"]:
        assert locked.get(path)[0] == 200
        for wrong in ["", "Bearer ", "Bearer x", f"Basic {TOKEN}", TOKEN]:
            assert locked.get(path, Authorization=wrong)[0] == 401
    assert "give --token-file" in spectrad("status", locked.http, status=1).stderr
    assert spectrad("status", locked.http, "--token-file", token["file"]).stdout.startswith("ok")


def test_a_new_token_shuts_out_the_old(locked, tmp_path):
    reader = Reader(locked.output(), TOKEN)
    (tmp_path / "token").write_text("another")
    assert locked.reload() is None
    assert (reader.next(), locked.get("/healthz")[0]) == (None, 401)
    reader.close()
    locked.headers = {"Authorization": "bearer another"}
    Reader(locked.output(), "another").close()


def test_a_token_can_be_a_systemd_credential(serve, token, tmp_path):
    web = {"listen": ANY_PORT, "token": {"credential": "token"}}
    environment = os.environ | {"CREDENTIALS_DIRECTORY": str(tmp_path)}
    daemon = serve(stream(product(SPECTRUM)), http=web, options={"env": environment})
    assert [
        daemon.get("/healthz", Authorization=f"Bearer {given}")[0] for given in (TOKEN, "")
    ] == [200, 401]
    assert "only there under systemd" in spectrad("check", daemon.path).stderr
    assert "only there under systemd" in spectrad("serve", daemon.path, status=2).stderr


def test_another_site_is_refused_by_its_name_or_by_the_browsers_word(serve):
    daemon = serve(
        stream(product(SPECTRUM)), http={"listen": ANY_PORT, "hosts": ["Spectra.example"]}
    )
    for host in ["localhost:1", "gpu7", "[::1]:80", "10.0.0.1", "spectra.EXAMPLE:443"]:
        assert daemon.get("/healthz", Host=host)[0] == 200
    for host in ["other.example", "127.0.0.1.other.example", "localhost.other.example:80"]:
        assert {daemon.get(path, Host=host)[0] for path in ("/", "/healthz", "/page/state")} == {
            403
        }
    assert daemon.get("/metrics", **{"Sec-Fetch-Site": "cross-site"})[0] == 403
    headers = get(f"http://{daemon.http}/healthz", headers={"Origin": "http://other.example"})[2]
    assert headers["Cross-Origin-Resource-Policy"] == "same-origin"
    assert not [name for name in headers if name.lower().startswith("access-control")]


@pytest.mark.parametrize(
    "beginning", [b"", b'{"type":"da', b"GET /healthz HTTP/1.1\r\nHo"], ids=["idle", "json", "http"]
)
def test_a_thousand_loiterers_at_each_port_hold_up_nothing(serve, token, beginning, tmp_path):
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    outputs = [
        {"listen": ANY_PORT, "when_slow": "wait"},
        {"listen": ANY_PORT},
        {"listen": ANY_PORT, "token": token},
    ]
    daemon = serve(
        {
            "s": stream(powers(1024, 0, 64, outputs=outputs), format="ci16_le"),
            "framed": stream(product(SPECTRUM, outputs=[{"listen": ANY_PORT}]), protocol="framed"),
        }
    )
    auditor, flood = Auditor(daemon.output()), Flood(daemon.input())
    auditor.wait_for_more()
    ports = [output["listen"] for output in daemon.stream()["outputs"][1:]]
    with contextlib.ExitStack() as loiterers:
        for address in [*ports, daemon.input(), daemon.input("framed"), daemon.http]:
            for _ in range(1000):
                with contextlib.suppress(ConnectionError):
                    loiterers.enter_context(connect(address)).sendall(beginning)
            assert daemon.get("/healthz")[0] == 200
            auditor.wait_for(auditor.next + PERIOD)
        assert len(os.listdir(f"/proc/{daemon.process.pid}/fd")) < 1000
        Reader(ports[1], TOKEN).close()
        (tmp_path / "tone.cf32").write_bytes(TONE)
        spectrad("send", tmp_path / "tone.cf32", daemon.input("framed"), "--protocol", "framed")
        auditor.wait_for(flood.end())
    assert len(daemon.log.splitlines()) < 200


def test_silent_connections_make_way_for_a_raw_sender(serve):
    daemon = serve(stream(product(SPECTRUM)))
    with contextlib.ExitStack() as loiterers:
        for _ in range(100):
            with contextlib.suppress(ConnectionError):
                loiterers.enter_context(connect(daemon.input()))
        send(daemon.input(), TONE)
    assert len(daemon.reader().segment().results) == 4


@needs("nginx", "openssl")
def test_the_manuals_proxy_carries_all_three_over_tls(locked, tmp_path):
    (recipe,) = re.findall(
        r"```nginx\n(.*?)```", (ROOT / "docs/how-to/access.md").read_text(), re.S
    )
    ports = dict(zip(["9443", "7400", "7401"], free_ports(3), strict=True))
    places = {
        "127.0.0.1:9470": locked.http,
        "127.0.0.1:7100": locked.input(),
        "127.0.0.1:7101": locked.output(),
        "/etc/spectrad": tmp_path,
    }
    places |= {f"listen {port}": f"listen 127.0.0.1:{own}" for port, own in ports.items()}
    recipe = re.sub("|".join(places), lambda found: str(places[found[0]]), recipe)
    (tmp_path / "nginx.conf").write_text(recipe.replace("http {", "http { access_log off;"))
    certificate = "req -x509 -newkey ed25519 -nodes -keyout tls.key -out tls.crt -subj /CN=t"
    certificate += " -addext subjectAltName=IP:127.0.0.1"
    subprocess.run(["openssl", *certificate.split()], cwd=tmp_path, check=True, capture_output=True)
    context = ssl.create_default_context(cafile=tmp_path / "tls.crt")
    settings = f"daemon off; master_process off; pid {tmp_path}/pid;"

    def secure(port):
        with contextlib.suppress(ConnectionRefusedError):
            return context.wrap_socket(
                connect(f"127.0.0.1:{ports[port]}"), server_hostname="127.0.0.1"
            )

    with subprocess.Popen(
        ["nginx", "-e", "stderr", "-c", tmp_path / "nginx.conf", "-g", settings]
    ) as nginx:
        try:
            with wait_for(lambda: secure("7400")) as sender, secure("7401") as reader:
                data = json.dumps({"type": "data", "first_sample": 0, "bytes": 8192}).encode()
                sender.sendall(hello(TOKEN) + data + b"\n" + TONE[:8192])
                reader.sendall(hello(TOKEN))
                lines = reader.makefile("rb")
                assert [json.loads(lines.readline())["type"] for _ in range(2)] == [
                    "description",
                    "data",
                ]
            url = f"https://127.0.0.1:{ports['9443']}/healthz"
            assert [
                get(url, headers=headers, context=context)[0] for headers in (locked.headers, {})
            ] == [200, 401]
        finally:
            nginx.terminate()
