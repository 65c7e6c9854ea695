"""One suite each for `Database`, `Index` and `Cache`, run on every implementation.

`test_protocol.py` calls the protocol itself. The files beside it hold what the services promise through it.
A test whose outcome cannot depend on the back end belongs elsewhere, and runs once.
"""
