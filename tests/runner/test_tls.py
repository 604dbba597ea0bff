"""The workaround for OpenSSL errors that leak from one TLS connection to another."""

import socket
import ssl
from concurrent.futures import ThreadPoolExecutor

import pytest
from distributed import Security


def test_broken_tls_connection_does_not_affect_other_connection(client):
    def get_read_error_type():
        """Break one connection, and return the type of the error from a non-blocking read of an idle one."""
        security = Security.temporary()
        server_context = security.get_listen_args("scheduler")["ssl_context"]
        client_context = security.get_connection_args("client")["ssl_context"]
        with socket.create_server(("127.0.0.1", 0)) as server, ThreadPoolExecutor() as executor:

            def create_socket_pair():
                peer_socket = socket.create_connection(server.getsockname())
                peer_future = executor.submit(client_context.wrap_socket, peer_socket)
                accepted_socket, _ = server.accept()
                return server_context.wrap_socket(accepted_socket, server_side=True), peer_future.result()

            broken_socket, closed_peer = create_socket_pair()
            idle_socket, idle_peer = create_socket_pair()
        closed_peer.close()
        with broken_socket, pytest.raises(ConnectionError):
            while True:
                broken_socket.send(b"x")
        idle_socket.setblocking(False)
        with idle_socket, idle_peer, pytest.raises(OSError) as raised:
            idle_socket.recv(1)
        return raised.type

    assert list(client.run(get_read_error_type).values()) == [ssl.SSLWantReadError] * 2
    assert get_read_error_type() is ssl.SSLWantReadError
