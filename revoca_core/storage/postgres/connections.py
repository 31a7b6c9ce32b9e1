"""Connections to the database, and its errors in Revoca's terms. No message holds a password."""

from __future__ import annotations

import contextlib
import os
import weakref
from collections.abc import Iterator, Sequence
from typing import Any

import psycopg
from psycopg import errors
from psycopg.conninfo import conninfo_to_dict

from revoca_core.errors import InputError, RevocaError, TamperedError, UnavailableError

# An address may set others. With these, a machine that has vanished is given up within seconds.
_DEFAULTS = {
    "connect_timeout": 5,
    "tcp_user_timeout": 15_000,
    "keepalives_idle": 5,
    "keepalives_interval": 2,
    "application_name": "revoca",
    "client_encoding": "utf8",
}
TIME_LIMITS = "SET lock_timeout = '120s'; SET idle_in_transaction_session_timeout = '120s'"
_LASTING_COMMITS = (
    "SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'"
)
# Roles with different search paths must agree on the schema, for the locks go by its name.
_THE_RUNS_SCHEMA = (
    "SELECT set_config('search_path', relnamespace::regnamespace::text, false)"
    " FROM pg_catalog.pg_class WHERE oid = pg_catalog.to_regclass('revoca_files')"
)
_SECONDS_TO_ANSWER = 150.0  # longer than a lock is waited for
_NOT_DAMAGE = (
    psycopg.OperationalError,
    psycopg.InterfaceError,
    errors.InsufficientPrivilege,
    errors.InvalidSchemaName,
    errors.ReadOnlySqlTransaction,
    errors.IdleInTransactionSessionTimeout,
)


class _Connection(psycopg.Connection[Any]):
    """A frozen server keeps no time limit, and its machine still answers keepalives, so this keeps one."""

    is_patient = False

    def wait(self, gen: Any, interval: float = 0.1, timeout: float | None = None) -> Any:
        return super().wait(gen, interval, None if self.is_patient else timeout or _SECONDS_TO_ANSWER)


class Session:
    """One connection, as `Statements`."""

    def __init__(self, connection: _Connection) -> None:
        self.connection, self._cursor = connection, connection.cursor(binary=True)

    def query(self, statement: str, *values: Any) -> list[Any]:
        self._cursor.execute(statement.replace("?", "%s"), values)
        return self._cursor.fetchall() if self._cursor.rownumber is not None else []

    def repeat(self, statement: str, rows: Sequence[Sequence[Any]]) -> None:
        if len(rows) == 1:
            self.query(statement, *rows[0])
        elif rows:
            self._cursor.executemany(statement.replace("?", "%s"), rows)

    def script(self, statements: str, *, however_long: bool = False) -> None:
        self.connection.is_patient = however_long
        try:
            self.connection.execute(statements, prepare=False)
        finally:
            self.connection.is_patient = False


class Connections:
    """Keeps each connection for the next call. There are as many as calls have run at once."""

    def __init__(self, address: str) -> None:
        self._settings = {**_DEFAULTS, **_parsed(address)}
        user, host, port, name = (self._settings.get(key, "") for key in ("user", "host", "port", "dbname"))
        self.location = f"postgresql://{user}{'@' * bool(user)}{host}{':' * bool(port)}{port}/{name}"
        self._idle: dict[int, list[Session]] = {}  # by process, for a fork must not use its parent's
        weakref.finalize(self, _close, self._idle)

    @contextlib.contextmanager
    def session(self, opening: str) -> Iterator[Session]:
        """Begins with the script `opening`. A transaction that it opens commits if the block ends well."""
        idle = self._idle.setdefault(os.getpid(), [])
        with self._explaining_errors():
            session = self._opened(idle, opening)
            try:
                yield session
                if session.connection.info.transaction_status == psycopg.pq.TransactionStatus.INERROR:
                    raise TamperedError(self.location)  # a COMMIT would roll back, and report nothing
                session.connection.commit()
            except RevocaError:
                if session.connection.info.transaction_status != psycopg.pq.TransactionStatus.INTRANS:
                    session.connection.close()  # it may hold a lock that no transaction ends
                    raise
                session.connection.rollback()
                idle.append(session)
                raise
            except BaseException:
                session.connection.close()
                raise
        idle.append(session)

    def _opened(self, idle: list[Session], opening: str) -> Session:
        """A connection that a restart has broken fails at its first statement, and the next is tried."""
        while True:
            try:
                session, fresh = idle.pop(), False
            except IndexError:
                session, fresh = Session(_Connection.connect(autocommit=True, **self._settings)), True
            try:
                if fresh:
                    session.script(f"{TIME_LIMITS}; {_LASTING_COMMITS}; {_THE_RUNS_SCHEMA}")
                session.script(opening)
            except BaseException:
                broken = session.connection.broken
                session.connection.close()
                if fresh or not broken:
                    raise
            else:
                return session

    @contextlib.contextmanager
    def _explaining_errors(self) -> Iterator[None]:
        try:
            yield
        except _NOT_DAMAGE as error:
            cause = str(error).partition("\n")[0] or "no answer"
            raise UnavailableError(f"{self.location}: {cause}; check the database and the address") from None
        except psycopg.Error as error:  # its text may quote a row
            raise TamperedError(f"{self.location}: the database ({type(error).__name__})") from None


def _parsed(address: str) -> dict[str, Any]:
    """An unescaped @ or / would turn the rest of a password into the host's or the database's name."""
    server, _, rest = address.partition("://")[2].partition("/")
    with contextlib.suppress(psycopg.Error, ValueError):
        settings = conninfo_to_dict(address)
        if (
            server.count("@") <= 1
            and "@" not in rest
            and not str(settings.get("port", "")).strip(",0123456789")
        ):
            return settings
    raise InputError(
        "not an address of PostgreSQL; write postgresql://USER:PASSWORD@HOST:PORT/DATABASE, with @ as %40, "
        "/ as %2F and % as %25 inside a password"
    )


def _close(idle: dict[int, list[Session]]) -> None:
    for session in idle.get(os.getpid(), ()):
        session.connection.close()
