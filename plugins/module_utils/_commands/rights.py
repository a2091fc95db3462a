"""Answer whether a work's executor may read an object that the work takes values from."""

from __future__ import annotations

from dataclasses import dataclass

from .._call import Call, Query
from .._kube.errors import ApiError
from .._kube.resources import Object
from .._manifest.identity import ObjectKey
from .._model.work import Work
from .._spoke.executor import ExecutorRights


@dataclass(frozen=True)
class ReviewExecutor(Query[str]):
    """Return why an executor may not get an object, or nothing if it may."""

    executor: Object
    key: ObjectKey

    def run(self, call: Call) -> str:
        work = Work({"metadata": {"name": "", "uid": "", "generation": 0}, "spec": {"executor": self.executor}})
        try:
            return "" if ExecutorRights(call.cluster.spoke).allows(work, "get", self.key) else "the spoke denies it"
        except ApiError as error:
            return f"its rights cannot be checked: {error}"
