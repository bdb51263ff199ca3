"""Every check that reads several tables, in order."""

from headwater.lineage.graph import Graph
from headwater.model.errors import HeadwaterError, unexpected
from headwater.model.learned_relationships import LearnedRelationship
from headwater.store import lineage
from headwater.workflows.across_tables.scanned import ScannedTables


def check_across_tables(tables: ScannedTables) -> list[HeadwaterError]:
    """Gives the errors. Each check is imported only where a table needs it, since most scans of one table do not."""
    errors = []
    for check in (_inherit_maturities, _count_orphans, _find_references, _locate, _reconcile):
        try:
            check(tables)
        except HeadwaterError:
            raise
        except Exception as bug:  # whatever odd data has set it off, what was found is still worth grouping
            errors.append(unexpected(bug))
        finally:
            tables.release()
    return errors


def _inherit_maturities(tables: ScannedTables) -> None:
    suspected = {
        name: its for name, each in tables.examined.items() if (its := each.settling.suspected(each.last_scan))
    }
    if suspected and len(tables.examined) > 1:
        from headwater.workflows.across_tables.maturities import inherit_maturities

        inherit_maturities(tables, suspected)


def _count_orphans(tables: ScannedTables) -> None:
    if any(each.other for history in tables.examined.values() for each in history.relationships.learned):
        from headwater.workflows.across_tables.references import count_orphans

        count_orphans(tables)


def _find_references(tables: ScannedTables) -> None:
    its = (history.relationships for history in tables.examined.values())
    if any(each.searched_rows and not each.references_searched for each in its):
        from headwater.workflows.across_tables.reference_search import find_references

        find_references(tables)


def _reconcile(tables: ScannedTables) -> None:
    """The models that were examined, or are below a table that was. The tables that were models lose what they had."""
    with tables.scan.store.reading() as connection:
        graph = Graph(lineage.load(connection, tables.names if tables.examined else ()))
    models = {name for name, each in tables.examined.items() if each.reconciliations}
    for name in (each for each in tables.names if graph.parents(each) and not graph.is_view(each)):
        if name in tables.examined or not tables.examined.keys().isdisjoint(graph.above(name)):
            models.add(name)
    if models:
        from headwater.workflows.across_tables.models import reconcile_models

        reconcile_models(tables, graph, models)


def _locate(tables: ScannedTables) -> None:
    learned = {name: each.relationships for name, each in tables.examined.items()} | tables.amended
    broken = [name for name, its in learned.items() if any(e.located_in or _has_excess(e) for e in its.learned)]
    # References that have only just been learned are not among these yet, but a first scan has them too.
    joined = [
        n
        for n, its in learned.items()
        if n in tables.unlocated and (not its.references_searched or any(e.other for e in its.learned))
    ]
    if broken or joined:
        from headwater.workflows.across_tables import segments

        for name in broken:
            segments.locate_breaks(tables, name)
        for name in joined:
            segments.locate_anomalies(tables, name)


def _has_excess(relationship: LearnedRelationship) -> bool:
    return any(each.excess for each in relationship.violations)
