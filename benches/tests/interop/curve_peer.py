"""A CURVE peer on pyzmq: ROLE ENDPOINT KEYS. It writes KEYS/theirs.* and reads KEYS/ours.*."""

import sys

import zmq
import zmq.auth
from zmq.auth.thread import ThreadAuthenticator


def open_socket(context: zmq.Context, kind: int, keys: str) -> zmq.Socket:
    _, secret_file = zmq.auth.create_certificates(keys, "theirs", {"name": "public-key = x"})
    socket = context.socket(kind)
    socket.curve_publickey, socket.curve_secretkey = zmq.auth.load_certificate(secret_file)
    socket.rcvtimeo, socket.linger = 30_000, 0
    socket.heartbeat_ivl, socket.heartbeat_timeout = 3, 30_000
    return socket


def serve(context: zmq.Context, endpoint: str, keys: str) -> None:
    """Echoes for the keys in the directory until it is told to stop."""
    authenticator = ThreadAuthenticator(context)
    authenticator.start()
    try:
        authenticator.configure_curve(domain="*", location=keys)
        router = open_socket(context, zmq.ROUTER, keys)
        router.curve_server = True
        router.bind(endpoint)
        print(router.last_endpoint.decode(), flush=True)
        while (message := router.recv_multipart())[1] != b"stop":
            router.send_multipart(message)
    finally:
        authenticator.stop()


def subscribe(context: zmq.Context, endpoint: str, keys: str) -> None:
    public, secret = zmq.auth.load_certificate(f"{keys}/ours.key_secret")
    assert zmq.curve_public(secret) == public
    subscriber = open_socket(context, zmq.SUB, keys)
    subscriber.curve_serverkey = zmq.auth.load_certificate(f"{keys}/ours.key")[0]
    subscriber.subscribe(b"topic")
    subscriber.connect(endpoint)
    print("ready", flush=True)
    assert subscriber.recv_multipart() == [b"topic", b"\x07" * 100_000]


role, *arguments = sys.argv[1:]
{"server": serve, "client": subscribe}[role](zmq.Context(), *arguments)
