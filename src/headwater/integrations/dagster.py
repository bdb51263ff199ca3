"""The breaker as a blocking asset check for Dagster."""

from headwater.model.verdicts import State
from headwater.project.arguments import Folder, Names, Period
from headwater.project.facade import Project

try:
    import dagster as dg
except ImportError as error:
    raise ImportError('this needs Dagster; in a clone of Headwater: pip install ".[dagster]"') from error


def headwater_check(
    asset: dg.AssetsDefinition | dg.AssetKey | str,
    table: str,
    *,
    columns: Names = (),
    project: Folder = ".",
    name: str = "headwater",
    use_partition: bool = True,
) -> dg.AssetChecksDefinition:
    """A check of `asset` that stops what is downstream of it while the breaker of `table` is open or unknown.

    In a run of time partitions it asks about their window, unless `use_partition` is false.
    """

    @dg.asset_check(asset=asset, name=name, blocking=True, description=f"Headwater's breaker for {table} passes.")
    def check(context: dg.AssetCheckExecutionContext) -> dg.AssetCheckResult:
        period = _window(context) if use_partition else None
        result = Project(project).gate(table, columns=columns, period=period, check=False)
        return dg.AssetCheckResult(
            passed=result.state is State.CLOSED,
            severity=dg.AssetCheckSeverity.WARN if result.passed else dg.AssetCheckSeverity.ERROR,
            description=" ".join((result.caption(), *(f"{reason}." for reason in result.reasons))),
            metadata={
                "state": str(result.state),
                "reasons": dg.MetadataValue.json(result.reasons),
                "release": dg.MetadataValue.json(result.release),
                "verdict": dg.MetadataValue.json(result.to_dict()),
            },
        )

    return check


def _window(context: dg.AssetCheckExecutionContext) -> Period | None:
    """It goes by the checked asset's own partitions, since a run may hold assets that have none."""
    (key,) = context.selected_asset_check_keys
    partitions = context.job_def.asset_layer.get(key.asset_key).partitions_def
    if not isinstance(partitions, dg.TimeWindowPartitionsDefinition):
        return None
    if not (context.has_partition_key or context.has_partition_key_range):
        return None
    keys = context.partition_key_range
    first, last = (partitions.time_window_for_partition_key(each) for each in (keys.start, keys.end))
    return first.start, last.end
