"""Keeps made-up input from leading this process anywhere but to the servers that it starts."""

import socket

import pytest


class Fence:
    """A repository's code and generated scripts are the sandbox's to hold."""

    def __init__(self, folder):
        self._folder, self._patch = folder, pytest.MonkeyPatch()
        self._ours, self._tried = set(), []

    def __enter__(self):
        listen, connect, look_up = socket.socket.listen, socket.socket.connect, socket.getaddrinfo

        def listening(listener, *arguments):
            self._ours.add(listener.getsockname())
            return listen(listener, *arguments)

        def connecting(client, address):
            self._require_ours(address)
            return connect(client, address)

        def looking_up(host, port, *arguments, **options):
            self._require_ours((host, port))
            return look_up(host, port, *arguments, **options)

        self._patch.setattr(socket.socket, "listen", listening)
        self._patch.setattr(socket.socket, "connect", connecting)
        self._patch.setattr(socket, "getaddrinfo", looking_up)
        self._folder.mkdir()
        self._patch.chdir(self._folder)
        return self

    def __exit__(self, *_):
        self._patch.undo()

    def crossings(self):
        """Each address that was refused, and each file that a relative path left behind."""
        return [*self._tried, *self._folder.iterdir()]

    def _require_ours(self, address):
        if address not in self._ours:
            self._tried.append(address)
            raise PermissionError(f"the test did not start {address}")
