"""An operator and a sensor for Airflow 3. Both ask the breaker on the worker, never while a Dag is parsed."""

from collections.abc import Sequence
from typing import Any

from headwater.project.arguments import Folder, Names, Period
from headwater.project.facade import Project
from headwater.project.remote import Remote
from headwater.results.gate import BlockedError, GateResult

try:
    from airflow.sdk import BaseOperator, BaseSensorOperator, Context, PokeReturnValue
    from airflow.sdk.exceptions import AirflowSkipException
except ImportError as error:
    raise ImportError('this needs Airflow 3.3 or later; in a clone of Headwater: pip install ".[airflow]"') from error


class _AsksTheBreaker(BaseOperator):
    template_fields: Sequence[str] = ("table", "columns", "job", "project", "server", "period")

    def __init__(
        self,
        *,
        table: str | None = None,
        columns: Names = (),
        job: str | None = None,
        project: Folder = ".",
        server: str | None = None,
        period: Period | None = None,
        use_data_interval: bool = True,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        if (table is None) == (job is None) or (job is not None and columns):
            raise ValueError(f"{self.task_id} needs a table, with any columns, or else a job")
        self.table = table
        self.columns = columns
        self.job = job
        self.project = project
        self.server = server
        self.period = period
        self.use_data_interval = use_data_interval

    def _ask(self, context: Context) -> GateResult:
        result = (Remote(self.server) if self.server else Project(self.project)).gate(
            self.table, columns=self.columns, job=self.job, period=self._period(context), check=False
        )
        self.log.info("%s", result.caption())
        for reason in result.reasons:
            self.log.warning("%s", reason)
        for command in result.release:
            self.log.warning("To release it without a repair: %s", command)
        return result

    def _period(self, context: Context) -> Period | None:
        """A run that was triggered has no interval, or an empty one."""
        if self.period:
            return self.period
        start, end = context.get("data_interval_start"), context.get("data_interval_end")
        return (start, end) if self.use_data_interval and start and end and start < end else None


class HeadwaterGateOperator(_AsksTheBreaker):
    """Fails with `BlockedError` if the breaker is open or unknown. The verdict is its XCom, blocked or not.

    It asks about `table`, or some `columns` of it, or else the inputs of `job`. The period is `period`, or else the
    run's data interval; with neither, or with `use_data_interval=False`, it is every period. With `server`, it
    asks `headwater serve` at that address, with the token in HEADWATER_TOKEN.
    """

    def __init__(self, *, skip_when_blocked: bool = False, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.skip_when_blocked = skip_when_blocked

    def execute(self, context: Context) -> dict[str, Any]:
        result = self._ask(context)
        if result.passed:
            return result.to_dict()
        if self.do_xcom_push:
            context["ti"].xcom_push("return_value", result.to_dict())
        if self.skip_when_blocked:
            raise AirflowSkipException(str(BlockedError(result)))
        raise BlockedError(result)


class HeadwaterSensor(_AsksTheBreaker, BaseSensorOperator):
    """Asks as `HeadwaterGateOperator` does, until the breaker passes. Keeps nothing between pokes."""

    def poke(self, context: Context) -> PokeReturnValue:
        result = self._ask(context)
        return PokeReturnValue(result.passed, result.to_dict())
