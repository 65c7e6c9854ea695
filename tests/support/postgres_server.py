"""A real PostgreSQL on a loopback port."""

import signal
import subprocess
import uuid

from tests.support.installed_servers import InstalledServer


class PostgresServer(InstalledServer):
    package = "postgresql"
    # Its immediate shutdown, which also ends its children.
    stop_signal = signal.SIGQUIT

    def __init__(self, *, fsync=False, standby_of=None):
        """Only a crash of the whole machine needs `fsync`, which makes each new database slow."""
        super().__init__()
        self._fsync, self._primary = fsync, standby_of

    def url(self, database="postgres", user="postgres"):
        return f"postgresql://{user}@127.0.0.1:{self.port}/{database}"

    def new_database(self):
        """Its collation is a language's, so that nothing passes by leaning on byte order."""
        name = f"d{uuid.uuid4().hex}"
        self.sql(f"CREATE DATABASE {name} TEMPLATE template0 LOCALE_PROVIDER icu ICU_LOCALE 'en'")
        return self.url(name)

    def sql(self, statement, url=None):
        command = [self.prefix / "bin/psql", "-XAtc", statement, url or self.url()]
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()

    def answers(self):
        return not subprocess.run([self.prefix / "bin/pg_isready", "-qd", self.url()], check=False).returncode

    def _prepare(self):
        options = ("-U", "postgres", "-A", "trust", "-E", "UTF8", "--locale=C", "--no-sync")
        command = (self.prefix / "bin/initdb", *options, "data")
        if self._primary:
            options = ("-d", self._primary.url(), "--write-recovery-conf", "--checkpoint=fast", "--no-sync")
            command = (self.prefix / "bin/pg_basebackup", *options, "-D", "data")
        failed = self._run(*command).wait()
        assert not failed, (self.folder / "log").read_text()

    def _spawn(self):
        options = ("-D", "data", "-h", "127.0.0.1", "-p", self.port, "-k", "", f"--fsync={self._fsync}")
        self.process = self._run(self.prefix / "bin/postgres", *options)
