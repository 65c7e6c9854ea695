"""A real PgBouncer in transaction mode, before a real PostgreSQL."""

import socket

from tests.support.installed_servers import InstalledServer


class PgBouncerServer(InstalledServer):
    package = "pgbouncer"

    def __init__(self, postgres, sessions):
        super().__init__()
        self._postgres, self._sessions = postgres, sessions

    def before(self, url):
        return url.replace(f":{self._postgres.port}/", f":{self.port}/")

    def answers(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def _prepare(self):
        settings = {
            "listen_addr": "127.0.0.1",
            "listen_port": self.port,
            "unix_socket_dir": "",
            "auth_type": "any",
            "pool_mode": "transaction",
            "default_pool_size": self._sessions,
            # So that a client's next transaction does land in another session.
            "server_round_robin": 1,
        }
        lines = ["[databases]", f"* = host=127.0.0.1 port={self._postgres.port} user=postgres", "[pgbouncer]"]
        lines += [f"{name} = {value}" for name, value in settings.items()]
        (self.folder / "pgbouncer.ini").write_text("\n".join(lines) + "\n")

    def _spawn(self):
        self.process = self._run(self.prefix / "bin/pgbouncer", "pgbouncer.ini")
