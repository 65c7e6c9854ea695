"""`UserService`."""

from __future__ import annotations

from sheaf import v1
from sheaf_assembler.users import Users


class UserServicer:
    def __init__(self, users: Users) -> None:
        self._users = users

    def PutFact(self, request: v1.PutFactRequest) -> v1.PutFactResponse:
        return self._users.put_fact(request)

    def ListFacts(self, request: v1.ListFactsRequest) -> v1.ListFactsResponse:
        return self._users.facts(request)

    def DeleteFact(self, request: v1.DeleteFactRequest) -> v1.DeleteFactResponse:
        return self._users.delete_fact(request)

    def ForgetUser(self, request: v1.ForgetUserRequest) -> v1.ForgetUserResponse:
        return self._users.forget(request)
