"""How the Python package reaches a broker. Logins are tested in test_nats_output.py."""

import asyncio
import socket
import subprocess
import sys
import threading

import pytest
import spectrad as client
from brokers import needs_nats, read
from harness import ROOT, product, send, stream, wait_for
from ports import free_ports
from reference import tone

pytestmark = needs_nats


@pytest.fixture
def server(serve, broker):
    """It holds one result of s/p, with its peak at bin 100."""
    server = broker().start()
    daemon = serve(stream(product(["fft", "power"], outputs=[{"nats": server.url}])))
    send(daemon.input(), tone(1024).astype("<c8").tobytes())
    return server


def test_without_its_extra_it_says_what_to_install():
    code = "import sys; sys.modules['nats'] = None; import spectrad; print(spectrad.Login().user)"
    code += f"; spectrad.read('nats://127.0.0.1:{free_ports(1)[0]}/s/p')"
    done = subprocess.run(
        [sys.executable, "-c", code], cwd=ROOT / "client", capture_output=True, text=True
    )
    assert done.stdout == "None\n"
    assert "pip install 'nats-py[nkeys]" in done.stderr.splitlines()[-1]


def test_it_reads_within_a_running_event_loop_as_in_a_notebook(server):
    async def cell():
        with read(f"{server.url}/s/p", from_start=True) as reader:
            return next(reader)

    assert asyncio.run(cell()).values.argmax() == 100


def test_it_passes_over_servers_that_are_down(server):
    down = ",".join(f"127.0.0.1:{port}" for port in free_ports(4))
    with read(f"nats://{down},{server.address}/s/p", from_start=True) as reader:
        assert next(reader).values.argmax() == 100
    with pytest.raises(ConnectionRefusedError):
        read(f"nats://{down}/s/p")


def test_a_closed_reader_leaves_no_thread(server):
    before = set(threading.enumerate())
    with read(f"{server.url}/s/p", from_start=True) as reader:
        next(reader)
    wait_for(lambda: set(threading.enumerate()) <= before)


def test_closing_ends_a_read_that_another_thread_is_waiting_in(server):
    reader, failures = read(f"{server.url}/s/absent"), []

    def wait():
        with pytest.raises(ValueError, match="closed") as failure:
            next(reader)
        failures.append(failure)

    (thread := threading.Thread(target=wait, daemon=True)).start()
    reader.close()
    wait_for(lambda: not thread.is_alive())
    assert failures


def test_tls_is_never_given_up_for_a_server_that_lacks_it(server):
    with pytest.raises(OSError, match="secure connection"):
        read(f"tls://{server.address}/s/p")


def test_a_peer_that_is_no_broker_is_refused(serve):
    with pytest.raises(client.Refused, match="is no NATS server"):
        read(f"nats://{serve(stream(product(['fft']))).output()}/s/p")


def test_a_peer_that_says_nothing_times_out():
    with socket.create_server(("127.0.0.1", 0)) as mute, pytest.raises(TimeoutError):
        read(f"nats://127.0.0.1:{mute.getsockname()[1]}/s/p")


@pytest.mark.parametrize(("user", "word"), [("stranger", "Authorization"), ("me", "permissions")])
def test_a_wrong_login_or_a_missing_permission_is_refused(broker, user, word):
    users = '[{user: me, password: sesame, permissions: {publish: "elsewhere"}}]'
    server = broker(f"authorization {{users: {users}}}").start()
    with pytest.raises(client.Refused, match=f"(?i)the broker says .*{word}"):
        read(f"{server.url}/s/p", login=client.Login(user, "sesame"))
